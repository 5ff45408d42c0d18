//! Changing the fields of a provider or a profile.

use anyhow::Result;

use super::{Risk, switch::notes_on_settings};
use crate::{
    agents::{Agent, GatewayProfile},
    apply::{Applied, Change},
    profile::{Field, KeySource, Provider},
    store::{Pin, check_provider},
    sys::Host,
};

pub struct FieldChanges<'a> {
    /// The profile to change, or `None` for the provider itself.
    pub agent: Option<&'static Agent>,
    /// Each field's name and its new text. Empty text clears the field.
    pub assignments: Vec<(&'a str, &'a str)>,
    pub allow_http: bool,
}

impl FieldChanges<'_> {
    /// The provider as it would be after the changes.
    pub fn applied_to(&self, host: &Host, provider: &Provider) -> Result<Provider> {
        let agent_id = self.agent.map(|agent| agent.id);
        let mut changed = provider.clone();
        if let Some(agent_id) = agent_id {
            changed.add_profile(agent_id);
        }
        for &(name, text) in &self.assignments {
            if name == Field::SessionDir.name() && !text.is_empty() {
                // The agent will be started in other folders than this one.
                changed.set(agent_id, name, &host.absolute(text).to_string_lossy())?;
            } else {
                changed.set(agent_id, name, text)?;
            }
        }
        if self.allow_http {
            changed.set(agent_id, Field::AllowHttp.name(), "true")?;
        }
        check_provider(&changed)?;
        Ok(changed)
    }

    pub fn names(&self) -> Vec<&str> {
        self.assignments.iter().map(|(name, _)| *name).collect()
    }

    fn changes(&self, field: Field) -> bool {
        let mut fields = self
            .assignments
            .iter()
            .filter_map(|(name, _)| Field::parse(name));
        fields.any(|(changed, _)| changed == field)
    }
}

/// A provider's key goes wherever its URLs point.
pub fn risks_of_new_origins(old: &Provider, new: &Provider) -> Vec<Risk> {
    let origins: Vec<String> = new.origins().difference(&old.origins()).cloned().collect();
    if origins.is_empty() || new.key_source() == KeySource::NoKey {
        return Vec::new();
    }
    let provider = new.name.clone();
    vec![Risk::NewOrigins { provider, origins }]
}

pub fn set_fields<'a>(host: &'a Host, name: &str, changes: &FieldChanges) -> Result<Applied<'a>> {
    let mut change = Change::begin(host)?;
    let provider = changes.applied_to(host, change.store().config.get(name)?)?;
    change.put_providers(std::slice::from_ref(&provider))?;
    let target = Pin::new(name, changes.agent);
    let label = format!("set {target} {}", changes.names().join(" "));
    let mut applied = change.commit(Some(label.trim()))?;
    applied.notes.extend(notes_on_changes(&provider, changes));
    Ok(applied)
}

/// Tells the user about the changed fields that will not do what they might expect.
fn notes_on_changes(provider: &Provider, changes: &FieldChanges) -> Vec<String> {
    let mut notes = Vec::new();
    for profile in GatewayProfile::all_of(provider) {
        if changes.agent.is_none_or(|agent| agent == profile.agent) {
            notes.extend(notes_on_settings(&profile, |field| changes.changes(field)));
        }
    }
    if changes.agent.is_none() && changes.changes(Field::BaseUrl) {
        for (protocol, url) in &provider.settings.urls {
            notes.push(format!(
                "`urls.{protocol}` is still {url}, and overrides `base_url`."
            ));
        }
    }
    notes.sort();
    notes.dedup();
    notes
}
