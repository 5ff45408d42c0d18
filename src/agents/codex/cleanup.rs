//! Recognising what ccs wrote into Codex's files.

use serde_json::Value;

use super::{Codex, PROVIDER_ID};
use crate::{
    agents::{CleanUp, KEY_VARIABLE_PREFIX, UrlGroup, cleanup::remove_items},
    edit::tree,
    wire::Protocol,
};

/// The fields that choose a provider and its model, at the top or in one of Codex's profiles.
const SELECTION: [&str; 3] = ["model_provider", "model", "model_context_window"];

impl CleanUp for Codex {
    fn remove_selection(&self, config: &mut Value) {
        let path = tree::path("shell_environment_policy.exclude");
        let own_pattern = format!("{KEY_VARIABLE_PREFIX}*");
        let excluded = tree::get(config, &path).unwrap_or(&Value::Null);
        if !tree::items(excluded).any(|item| *item == own_pattern) {
            return;
        }
        remove_items(config, &path, |item| *item == own_pattern);
        for protocol in Protocol::ALL {
            for variable in protocol.variables().keys() {
                remove_items(config, &path, |item| *item == *variable);
            }
        }
    }

    /// Codex does not start if the selected provider is not defined.
    fn remove_references(&self, config: &mut Value, exists: &dyn Fn(&str) -> bool) {
        if exists(PROVIDER_ID) {
            return;
        }
        let mut tables = vec![Vec::new()];
        for (name, _) in tree::fields(&config["profiles"]) {
            tables.push(tree::child_path("profiles", name));
        }
        for table in tables {
            let path_of = |field: &str| [table.as_slice(), &[field.into()]].concat();
            if tree::get(config, &path_of("model_provider")).is_none_or(|id| id != PROVIDER_ID) {
                continue;
            }
            for field in SELECTION {
                // A profile stays even if it is empty, because `profile` may name it.
                tree::put(config, &path_of(field), None);
            }
        }
    }

    fn url_groups(&self, _: &Value) -> Vec<UrlGroup> {
        vec![UrlGroup {
            url: tree::path("openai_base_url"),
            default_url: Some("https://api.openai.com"),
            gets_login: true,
            ..UrlGroup::default()
        }]
    }
}
