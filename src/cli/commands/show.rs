//! `ccs show`

use anyhow::Result;
use serde_json::{Map, Value};

use crate::{
    agents::GatewayProfile,
    apply,
    cli::{
        args::{NameArgs, Options},
        names, output, report,
    },
    profile::{Field, FieldKind, Provider},
    store::Store,
    sys::{Host, text::printable},
};

/// The names and values to show, in order.
type Facts = Map<String, Value>;

pub fn run(host: &Host, options: Options, args: NameArgs) -> Result<()> {
    let store = apply::open_store(host)?;
    report::store_warnings(&store);
    let (provider, agent) = names::provider_and_agent(&store, &args.name)?;
    let mut facts = match agent {
        Some(agent) => profile_facts(&store, &GatewayProfile::new(provider, agent)),
        None => provider_facts(&store, provider),
    };
    let settings = provider.settings.list();
    if settings
        .iter()
        .all(|setting| setting.field.kind() != FieldKind::KeySource)
    {
        let key_ref = store.state.keys.get(&provider.name);
        facts.insert(
            "key_store".into(),
            key_ref.map(|key_ref| key_ref.backend.name()).into(),
        );
    }
    if options.json {
        return output::print_json(&facts);
    }
    let width = facts.keys().map(String::len).max().unwrap_or_default();
    let mut text = String::new();
    for (name, value) in &facts {
        text += &format!("{name:<width$}  {}\n", printable(&value_text(value)));
    }
    output::print(text)
}

fn profile_facts(store: &Store, profile: &GatewayProfile) -> Facts {
    let mut facts = Facts::new();
    facts.insert("profile".into(), profile.to_string().into());
    facts.insert(
        "active".into(),
        store.is_active(&profile.provider, profile.agent).into(),
    );
    let skipped = profile.skipped_settings();
    for setting in profile.settings.list() {
        if setting.field != Field::Protocol && !skipped.contains(&setting) {
            facts.insert(setting.name(), setting.value);
        }
    }
    // The agent may use another protocol than the provider prefers.
    facts.insert("protocol".into(), profile.protocol().into());
    if let Ok(requests) = profile.requests()
        && let Some((_, main)) = requests.first()
    {
        facts.insert("request_url".into(), main.url().into());
    }
    if !skipped.is_empty() {
        facts.insert(
            "skipped".into(),
            skipped.iter().map(|setting| setting.name()).collect(),
        );
    }
    facts
}

fn provider_facts(store: &Store, provider: &Provider) -> Facts {
    let mut facts = Facts::new();
    facts.insert("provider".into(), provider.name.as_str().into());
    for setting in provider.settings.list() {
        facts.insert(setting.name(), setting.value);
    }
    let profiles: Vec<GatewayProfile> = GatewayProfile::all_of(provider).collect();
    let active = profiles
        .iter()
        .filter(|each| store.is_active(&each.provider, each.agent));
    facts.insert(
        "profiles".into(),
        profiles.iter().map(ToString::to_string).collect(),
    );
    facts.insert("active".into(), active.map(ToString::to_string).collect());
    for GatewayProfile { agent, .. } in &profiles {
        let Some(own) = provider.own_settings(agent.id) else {
            continue;
        };
        for setting in own.list() {
            facts.insert(format!("{}.{}", agent.id, setting.name()), setting.value);
        }
    }
    facts
}

fn value_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => "none".into(),
        Value::Array(items) if items.is_empty() => "none".into(),
        Value::Array(items) => items.iter().map(value_text).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}
