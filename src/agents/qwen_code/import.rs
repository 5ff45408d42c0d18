//! Finding gateways in Qwen Code's settings.

use serde_json::Value;

use super::{AUTH_TYPES, QwenCode, RESPONSES_WIRE_API};
use crate::{
    agents::{FindProviders, KEY_VARIABLE_PREFIX, RawProvider},
    edit::tree,
    profile::Field,
    wire::Protocol,
};

impl FindProviders for QwenCode {
    fn in_config(&self, config: &Value, variables: &Value) -> Vec<RawProvider> {
        let mut variables = variables.clone();
        for (name, value) in tree::fields(&config["env"]) {
            tree::put(&mut variables, &[name], Some(value.clone()));
        }
        let mut found = Vec::new();
        for (auth_type, row) in users_rows(config) {
            found.push(read_row(auth_type, row, &variables));
        }
        found.push(read_legacy_settings(config, &variables));
        found.retain(RawProvider::has_url);
        found
    }
}

/// The rows that ccs did not write, each with its auth type. The selected model comes first.
fn users_rows(config: &Value) -> Vec<(&str, &Value)> {
    let mut rows = Vec::new();
    for (auth_type, list) in tree::fields(&config["modelProviders"]) {
        for row in tree::items(list) {
            let key_variable = row["envKey"].as_str().unwrap_or_default();
            if !key_variable.starts_with(KEY_VARIABLE_PREFIX) {
                rows.push((auth_type.as_str(), row));
            }
        }
    }
    rows.sort_by_key(|(_, row)| row["id"] != config["model"]["name"]);
    rows
}

fn read_row(auth_type: &str, row: &Value, variables: &Value) -> RawProvider {
    let generation = &row["generationConfig"];
    let mut raw = RawProvider::default();
    raw.fill(Field::BaseUrl, row["baseUrl"].clone());
    raw.fill(Field::Model, row["id"].clone());
    raw.fill(Field::MaxRetries, generation["maxRetries"].clone());
    if row["wireApi"] == RESPONSES_WIRE_API {
        raw.fill(Field::Protocol, Protocol::OpenAiResponses);
    } else {
        raw.fill_protocol(Some(auth_type), &AUTH_TYPES);
    }
    raw.fill_key_from_variable(row["envKey"].as_str(), variables);
    raw.fill_timeout_ms(&generation["timeout"]);
    raw.fill_headers(&generation["customHeaders"]);
    raw
}

/// An older style of config has one gateway, in `security.auth` or in OpenAI's variables.
fn read_legacy_settings(config: &Value, variables: &Value) -> RawProvider {
    let auth = &config["security"]["auth"];
    let openai = Protocol::OpenAiChat.variables();
    let mut raw = RawProvider::default();
    raw.fill(Field::BaseUrl, auth["baseUrl"].clone());
    raw.fill(Field::Model, config["model"]["name"].clone());
    raw.fill(Field::BaseUrl, variables[openai.base_url].clone());
    raw.fill(Field::Model, variables[openai.model].clone());
    raw.fill(Field::Protocol, Protocol::OpenAiChat);
    let key = tree::text(auth, "apiKey").or(tree::text(variables, openai.key));
    raw.fill_key(key, variables);
    raw
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const URL: &str = "https://gateway.example";

    #[test]
    fn the_selected_model_comes_first_and_our_own_rows_are_left_out() {
        let config = json!({
            "model": { "name": "selected" },
            "modelProviders": {
                "openai": [
                    { "id": "ours", "baseUrl": URL, "envKey": "CCS_KEY_0123ABCD" },
                    { "id": "other", "baseUrl": URL, "wireApi": "responses" },
                    { "id": "selected", "baseUrl": URL },
                ],
            },
        });
        let found = QwenCode.in_config(&config, &Value::Null);
        let summary: Vec<_> = found
            .iter()
            .map(|raw| (raw.get(Field::Model), raw.get(Field::Protocol)))
            .collect();
        assert_eq!(
            summary,
            [
                (Some("selected"), Some("openai-chat")),
                (Some("other"), Some("openai-responses")),
            ]
        );
    }

    #[test]
    fn the_env_table_overrides_the_file_of_variables() {
        let config = json!({ "env": { "OPENAI_API_KEY": "from-table" } });
        let variables = json!({ "OPENAI_BASE_URL": URL, "OPENAI_API_KEY": "from-file" });
        let found = QwenCode.in_config(&config, &variables);
        assert_eq!(found[0].get(Field::BaseUrl), Some(URL));
        assert_eq!(found[0].key.as_deref(), Some("from-table"));
    }
}
