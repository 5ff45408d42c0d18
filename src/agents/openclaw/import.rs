//! Finding gateways in an OpenClaw config.

use std::path::Path;

use serde_json::Value;

use super::{API_NAMES, OpenClaw};
use crate::{
    agents::{
        ConfigReader, FindProviders, PROVIDER_ID_PREFIX, RawProvider, raw_provider::TutorialLayout,
    },
    edit::tree,
    profile::Field,
};

const TUTORIAL_SESSION_FILE: &str = "session.persist_path";
const TUTORIAL: TutorialLayout = TutorialLayout {
    name: "provider.name",
    key: "provider.api_key",
    fields: &[
        (Field::BaseUrl, "provider.base_url"),
        (Field::Model, "provider.model"),
        (Field::Timeout, "agent.timeout_seconds"),
        (Field::MaxRetries, "agent.max_retries"),
        (Field::FallbackModel, "agent.fallback_model"),
    ],
    read_elsewhere: &[TUTORIAL_SESSION_FILE],
    unsupported: &[],
};

impl FindProviders for OpenClaw {
    fn in_config(&self, config: &Value, variables: &Value) -> Vec<RawProvider> {
        let mut variables = variables.clone();
        for (name, value) in tree::fields(&config["env"]["vars"]) {
            tree::put(&mut variables, &[name], Some(value.clone()));
        }
        let config = ConfigReader::new(config);
        let mut found = Vec::new();
        for table in config.at("models.providers").children() {
            if table.name().starts_with(PROVIDER_ID_PREFIX) {
                table.mark_read();
                continue;
            }
            let mut raw = RawProvider::named(table.name());
            read_selected_models(&mut raw, table.name(), &config);
            read_table(&mut raw, &table, &variables);
            found.push(raw);
        }
        RawProvider::list_rest(&mut found, &config);
        found
    }

    fn in_cc_switch_row(&self, row: &Value) -> Vec<RawProvider> {
        let mut raw = RawProvider::default();
        read_table(&mut raw, &ConfigReader::new(row), &Value::Null);
        vec![raw]
    }

    fn in_tutorial(&self, config: &Value) -> Option<RawProvider> {
        let mut raw = RawProvider::from_tutorial(config, &TUTORIAL)?;
        if let Some(file) = tree::text(config, TUTORIAL_SESSION_FILE) {
            raw.fill(Field::SessionDir, folder_of(file));
        }
        Some(raw)
    }
}

/// Fills each model that the config selects from the provider `id`.
fn read_selected_models(raw: &mut RawProvider, id: &str, config: &ConfigReader) {
    let defaults = config.at("agents.defaults");
    let prefix = format!("{id}/");
    for (field, path) in [
        (Field::Model, "model"),
        (Field::Model, "model.primary"),
        (Field::FallbackModel, "model.fallbacks.0"),
        (Field::SmallModel, "utilityModel"),
    ] {
        raw.read_model_after(&prefix, field, &defaults.at(path));
    }
    raw.is_current = raw.get(Field::Model).is_some();
}

fn read_table(raw: &mut RawProvider, table: &ConfigReader, variables: &Value) {
    raw.read(Field::BaseUrl, &table.at("baseUrl"));
    raw.read(Field::Timeout, &table.at("timeoutSeconds"));
    raw.fill_protocol(table.at("api").text(), &API_NAMES);
    if let Some(model) = raw.read_models(&table.at("models")) {
        raw.read(Field::ContextWindow, &model.at("contextWindow"));
    }
    let key = table.at("apiKey");
    raw.read_key(&key, variables);
    if key.at("source").peek() == "env" {
        raw.read_key_variable(&key.at("id"), variables);
        key.mark_read();
    }
    raw.read_headers(&table.at("headers"));
    raw.list_unread(table);
}

/// The folder that a file is in. For a bare file name, that is `.`.
fn folder_of(file: &str) -> Option<String> {
    let path = Path::new(".").join(file);
    let folder = path.parent()?.to_str()?;
    Some(folder.trim_start_matches("./").into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_provider_gets_only_its_own_selected_models() {
        let config = json!({
            "agents": { "defaults": { "model": { "primary": "a/big", "fallbacks": ["b/spare"] } } },
            "models": { "providers": {
                "a": { "models": [{ "id": "listed" }] },
                "ccs-c": {},
                "b": { "models": [{ "id": "listed" }] },
            } },
        });
        let [a, b] = &OpenClaw.in_config(&config, &Value::Null)[..] else {
            panic!("expected the providers a and b");
        };
        assert_eq!(a.get(Field::Model), Some("big"));
        assert_eq!(a.get(Field::FallbackModel), None);
        assert_eq!(b.get(Field::Model), Some("listed"));
        assert_eq!(b.get(Field::FallbackModel), Some("spare"));
    }

    #[test]
    fn a_variable_in_the_config_overrides_the_variable_file() {
        let config = json!({
            "env": { "vars": { "KEY": "from-config" } },
            "models": { "providers": { "a": { "apiKey": { "source": "env", "id": "KEY" } } } },
        });
        let found = OpenClaw.in_config(&config, &json!({ "KEY": "from-file" }));
        assert_eq!(found[0].key.as_deref(), Some("from-config"));
    }

    #[test]
    fn a_key_from_a_command_is_not_taken_for_a_variable() {
        let row = json!({ "apiKey": { "source": "exec", "id": "KEY" } });
        assert!(!OpenClaw.in_cc_switch_row(&row)[0].has_key());
    }

    #[test]
    #[cfg(unix)]
    fn the_session_file_of_a_tutorial_becomes_its_folder() {
        for (file, folder) in [("~/chats/s.json", "~/chats"), ("s.json", ".")] {
            let config = json!({
                "provider": { "base_url": "https://g.example" },
                "session": { "persist_path": file },
            });
            let raw = OpenClaw.in_tutorial(&config).unwrap();
            assert_eq!(raw.get(Field::SessionDir), Some(folder));
            assert!(raw.skipped.is_empty());
        }
    }
}
