//! Replacing `config.toml` with text that the user edited.

use anyhow::Result;

use super::{Risk, risks_of_new_origins};
use crate::{
    apply::{Applied, Change},
    store::{Config, State},
    sys::Host,
};

/// `old_text` is the file before the edit. It is `None` if there was no file.
pub fn risks_of_edit(host: &Host, old_text: Option<&str>, new: &Config) -> Result<Vec<Risk>> {
    let old = parse_or_empty(old_text);
    let mut risks = Vec::new();
    for provider in &old.providers {
        if let Some(edited) = new.find(&provider.name) {
            risks.extend(risks_of_new_origins(provider, edited));
        }
    }
    let deleted = deleted_with_keys(&old, new, &State::read(host)?);
    if !deleted.is_empty() {
        risks.push(Risk::DeletesKeys(deleted));
    }
    Ok(risks)
}

/// Fails if the file is no longer `old_text`.
pub fn replace_config<'a>(
    host: &'a Host,
    old_text: Option<String>,
    new_text: &str,
) -> Result<Applied<'a>> {
    let old = parse_or_empty(old_text.as_deref());
    let mut change = Change::replace_config(host, old_text, new_text)?;
    let store = change.store();
    for provider in deleted_with_keys(&old, &store.config, &store.state) {
        change.delete_key(&provider);
    }
    change.commit(Some("edit"))
}

/// The user may be editing the file because it does not parse.
fn parse_or_empty(text: Option<&str>) -> Config {
    Config::parse_each_provider(text.unwrap_or_default()).unwrap_or_default()
}

/// The providers that the edit deletes and that have a stored key.
fn deleted_with_keys(old: &Config, new: &Config, state: &State) -> Vec<String> {
    let valid_names = old.providers.iter().map(|provider| provider.name.clone());
    let broken_names = old.broken.iter().map(|provider| provider.name.clone());
    valid_names
        .chain(broken_names)
        .filter(|name| !new.contains(name) && state.keys.contains_key(name))
        .collect()
}
