//! Keeping the global profile's variables out of a run.
//!
//! `ccs use` writes them to Codex's `.env`, which overrides the environment and cannot be skipped.
//! So a run cancels each one's effect, or else does not start.

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::{
    agents::{LaunchPlan, RunContext, read_config},
    edit::{Format, tree},
    sys::Variables,
};

pub const FILE_NAME: &str = ".env";
const PROXY_VARIABLES: [&str; 3] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];
const NO_PROXY: &str = "NO_PROXY";
/// Codex's HTTP client does not match `*` against an IP address.
const EVERY_HOST: &str = "*,0.0.0.0/0,::/0";
/// A variable with one of these in its name can change a request, or who is able to read it.
const REQUEST_WORDS: [&str; 4] = ["PROXY", "CERT", "OPENAI_", "OTEL_"];

/// `own` has the variables of the run's profile.
pub fn cancel_global_variables(
    run: &RunContext,
    own: &Variables,
    overlay: &mut Value,
    launch: &mut LaunchPlan,
) -> Result<()> {
    let Some(global) = &run.global else {
        return Ok(());
    };
    if global.settings.env.is_empty() {
        return Ok(());
    }
    // `wanted` has the variables that Codex would see if no profile had written to the file.
    let mut wanted = run.host.variables.clone();
    let mut from_global = Variables::new();
    let file = read_config(&run.home.folder.join(FILE_NAME), Format::Dotenv)?;
    for (name, value) in tree::fields(&file) {
        let value = value.as_str().unwrap_or_default().to_owned();
        if global.settings.env.contains_key(name) {
            from_global.insert(name.clone(), value);
        } else {
            wanted.insert(name.clone(), value);
        }
    }
    wanted.extend(own.clone());
    from_global.retain(|name, value| wanted.get(name) != Some(value));

    let can_turn_proxies_off = file.get(NO_PROXY).is_none() && !has_proxy(&wanted);
    for name in from_global.keys() {
        ensure!(
            !changes_requests(name, &wanted, can_turn_proxies_off),
            "Codex would also use `env.{name}` of the global profile, {global}. \
             Switch globally with `ccs use` instead."
        );
        restore_for_commands(overlay, name, wanted.get(name));
    }
    if has_proxy(&from_global) {
        log::debug!("turning proxies off, because the one in .env belongs to {global}");
        launch.set_variable(NO_PROXY, EVERY_HOST);
        restore_for_commands(overlay, NO_PROXY, wanted.get(NO_PROXY));
    }
    Ok(())
}

/// Whether the global profile's value of this variable would have an effect on the run's requests.
fn changes_requests(name: &str, wanted: &Variables, can_turn_proxies_off: bool) -> bool {
    let upper_case = name.to_uppercase();
    if is_proxy(name) {
        return !can_turn_proxies_off;
    }
    if upper_case == NO_PROXY {
        return has_proxy(wanted);
    }
    REQUEST_WORDS.iter().any(|word| upper_case.contains(word))
}

fn is_proxy(name: &str) -> bool {
    PROXY_VARIABLES.contains(&name.to_uppercase().as_str())
}

fn has_proxy(variables: &Variables) -> bool {
    variables
        .iter()
        .any(|(name, value)| is_proxy(name) && !value.is_empty())
}

/// Hides the variable from the commands that Codex runs, and gives them `value` in its place.
/// A value with a password in it is left out, because the overlay is on the command line.
fn restore_for_commands(overlay: &mut Value, name: &str, value: Option<&String>) {
    let policy = &mut overlay["shell_environment_policy"];
    if let Some(excluded) = policy["exclude"].as_array_mut() {
        excluded.push(name.into());
    }
    if let Some(value) = value
        && !value.contains('@')
    {
        policy["set"][name] = value.as_str().into();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_variable_that_cannot_be_cancelled_changes_requests() {
        let no_proxy = Variables::new();
        let own_proxy = Variables::from([("https_proxy".into(), "http://own.example".into())]);
        for (name, wanted, can_turn_proxies_off, expected) in [
            ("TEAM", &no_proxy, true, false),
            ("http_proxy", &no_proxy, true, false),
            ("HTTP_PROXY", &own_proxy, false, true),
            ("NO_PROXY", &no_proxy, false, false),
            ("NO_PROXY", &own_proxy, false, true),
            ("SSL_CERT_FILE", &no_proxy, true, true),
        ] {
            let found = changes_requests(name, wanted, can_turn_proxies_off);
            assert_eq!(found, expected, "{name}");
        }
    }
}
