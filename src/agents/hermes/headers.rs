//! The user's own headers that would take a credential to the gateway.

use serde_json::Value;

use super::provider_url;
use crate::{
    agents::{AgentContext, FilePlan},
    edit::tree,
    profile::Role,
    sys::mask,
    wire::{KeyHeader, Protocol},
};

/// Hermes sends the headers in these tables of `model` to every provider.
const SHARED_TABLES: [&str; 2] = ["default_headers", "extra_headers"];

pub(super) fn remove_credentials(file: &mut FilePlan) {
    for table in SHARED_TABLES {
        file.edit(&format!("model.{table}"), |headers| {
            if let Some(headers) = headers.as_object_mut() {
                headers.retain(|name, value| !is_credential(name, value));
            }
        });
    }
}

/// A sentence on the first header that would take another credential to the gateway.
pub(super) fn find_credential(config: &Value, context: &AgentContext) -> Option<String> {
    // Hermes's Anthropic client ignores all these headers, but a fallback may use another client.
    let has_fallback = context.profile.model(Role::Fallback).is_some();
    if context.endpoint.protocol == Protocol::Anthropic && !has_fallback {
        return None;
    }
    find_in_shared_tables(config, context).or_else(|| find_in_other_providers(config, context))
}

fn find_in_shared_tables(config: &Value, context: &AgentContext) -> Option<String> {
    for table in SHARED_TABLES {
        for (name, value) in tree::fields(&config["model"][table]) {
            if is_credential(name, value) {
                return Some(format!(
                    "`model.{table}.{}` would send another credential to the gateway. \
                     Remove it, or run `ccs use {}`.",
                    mask::text(name),
                    context.profile
                ));
            }
        }
    }
    None
}

/// Hermes finds a provider's headers by its URL, and so also uses those of another provider.
fn find_in_other_providers(config: &Value, context: &AgentContext) -> Option<String> {
    let named = tree::fields(&config["providers"]).map(|(_, table)| table);
    for table in named.chain(tree::items(&config["custom_providers"])) {
        let url = provider_url(table)
            .unwrap_or_default()
            .trim_end_matches('/');
        if !url.eq_ignore_ascii_case(&context.endpoint.base_url) {
            continue;
        }
        for (name, _) in tree::fields(&table["extra_headers"]) {
            if is_key_header(name) {
                return Some(format!(
                    "Another provider there has the same URL, so Hermes would send its header \
                     {name} in place of the key. Remove that header."
                ));
            }
        }
    }
    None
}

fn is_key_header(name: &str) -> bool {
    KeyHeader::ALL
        .iter()
        .any(|header| name.eq_ignore_ascii_case(header.name()))
}

/// A value that comes from a variable counts too, since ccs cannot know what it will be.
fn is_credential(name: &str, value: &Value) -> bool {
    if value.is_null() {
        return false;
    }
    let text = value.as_str().unwrap_or_default();
    mask::is_credential_name(name) || text.contains("${") || mask::text(text) != text
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::agents::hermes::AGENT;

    fn is_refused(protocol: &str, config: &Value) -> bool {
        AGENT.with_test_context(&[("protocol", protocol)], |context| {
            find_credential(config, context).is_some()
        })
    }

    #[test]
    fn a_credential_is_known_by_its_name_or_its_value() {
        assert!(is_credential("Authorization", &json!("Basic a")));
        assert!(is_credential("X-Team", &json!("${TEAM}")));
        assert!(is_credential(
            "X-Team",
            &json!("sk-made-up-9f3c1d7e5b2a4c6d")
        ));
        assert!(!is_credential("User-Agent", &json!("curl/8.7.1")));
    }

    #[test]
    fn a_shared_header_matters_only_where_hermes_sends_it() {
        let config = json!({ "model": { "extra_headers": { "Authorization": "Bearer old" } } });
        assert!(is_refused("openai-chat", &config));
        assert!(!is_refused("anthropic", &config));
    }

    #[test]
    fn the_key_header_of_another_provider_matters_only_at_the_same_url() {
        let config_with = |url: &str| {
            let headers = json!({ "Authorization": "Bearer old" });
            json!({ "custom_providers": [{ "base_url": url, "extra_headers": headers }] })
        };
        assert!(is_refused(
            "openai-chat",
            &config_with("https://gateway.example/v1/")
        ));
        assert!(!is_refused(
            "openai-chat",
            &config_with("https://old.example/v1")
        ));
    }
}
