//! The proxy variables of a live run: those that the agent gets, and those that it would have had.

use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use crate::{
    agents::{AgentHome, GatewayProfile},
    edit::tree,
    store::Store,
    sys::{Host, OUTER_VARIABLE, Variables},
};

const ADDRESS_VARIABLES: [&str; 3] = ["http_proxy", "https_proxy", "all_proxy"];
const EXEMPTION_VARIABLE: &str = "no_proxy";
/// It matches no host. With an empty list, some agents would use a list from their own settings.
const NO_EXEMPTION: &str = "none.invalid";

/// The variables that send all of an agent's requests to `proxy_url`.
pub(super) fn for_proxy(proxy_url: &str) -> Variables {
    let mut variables = Variables::new();
    let addresses = ADDRESS_VARIABLES.map(|name| (name, proxy_url));
    for (name, value) in addresses
        .into_iter()
        .chain([(EXEMPTION_VARIABLE, NO_EXEMPTION)])
    {
        variables.insert(name.into(), value.into());
        variables.insert(name.to_uppercase(), value.into());
    }
    variables
}

/// Sets `variables`, and records the earlier values for the key hook, whose `key_command` may
/// need other hosts.
pub(super) fn set(command: &mut Command, variables: &Variables, host: &Host) -> Result<()> {
    let recorded = command.get_envs().find(|(name, _)| *name == OUTER_VARIABLE);
    let mut earlier: Variables = match recorded {
        Some((_, Some(json))) => serde_json::from_str(&json.to_string_lossy())?,
        _ => Variables::new(),
    };
    for name in variables.keys() {
        earlier.insert(name.clone(), host.var(name).unwrap_or_default().into());
    }
    command
        .envs(variables)
        .env(OUTER_VARIABLE, serde_json::to_string(&earlier)?);
    Ok(())
}

/// This machine with the proxy that the agent would use on `profile` outside a live run.
pub(super) fn host_of_agent(store: &Store, profile: &GatewayProfile) -> Host {
    let mut host = store.host.clone();
    for layer in [
        &store.host.variables,
        &in_agent_settings(store, profile),
        &profile.settings.env,
    ] {
        override_proxy(&mut host.variables, layer);
    }
    host
}

/// Unlike curl, the agents read each of these variables in both spellings.
fn override_proxy(variables: &mut Variables, layer: &Variables) {
    for name in ADDRESS_VARIABLES.into_iter().chain([EXEMPTION_VARIABLE]) {
        let upper_case = name.to_uppercase();
        if let Some(value) = layer.get(name).or(layer.get(&upper_case)) {
            variables.insert(name.into(), value.clone());
            variables.insert(upper_case, value.clone());
        }
    }
}

/// The variables that the user wrote into the agent's own files.
fn in_agent_settings(store: &Store, profile: &GatewayProfile) -> Variables {
    let agent = profile.agent;
    let home = AgentHome::locate(agent, store.host);
    let mut values = home.read_variables();
    if let Some(table) = agent.env_table
        && let Ok(config) = home.read_config()
        && config[table].is_object()
    {
        tree::merge(&mut values, &config[table]);
    }
    // The global profile's variables are in those files too, but they belong to that profile.
    let global = global_variables(store, profile).unwrap_or_default();
    let mut variables = Variables::new();
    for (name, value) in tree::fields(&values) {
        if let Value::String(text) = value
            && global.get(name) != Some(text)
        {
            variables.insert(name.clone(), text.clone());
        }
    }
    variables
}

fn global_variables(store: &Store, profile: &GatewayProfile) -> Option<Variables> {
    let global = store.profile_of(store.active(profile.agent)?).ok()?;
    Some(global.as_gateway()?.settings.env.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_layer_overrides_both_spellings() {
        let mut variables = Variables::from([("https_proxy".into(), "shell".into())]);
        let layer = Variables::from([("HTTPS_PROXY".into(), "profile".into())]);
        override_proxy(&mut variables, &layer);
        assert_eq!(variables["https_proxy"], "profile");
    }
}
