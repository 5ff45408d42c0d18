//! Finding gateways in Qwen Code's settings.

use serde_json::Value;

use super::{AUTH_TYPES, QwenCode, RESPONSES_WIRE_API};
use crate::{
    agents::{ConfigReader, FindProviders, KEY_VARIABLE_PREFIX, RawProvider},
    edit::tree,
    profile::Field,
    wire::Protocol,
};

impl FindProviders for QwenCode {
    fn in_config(&self, config: &Value, file_variables: &Value) -> Vec<RawProvider> {
        let mut variables = file_variables.clone();
        for (name, value) in tree::fields(&config["env"]) {
            tree::put(&mut variables, &[name], Some(value.clone()));
        }
        let config = ConfigReader::new(config);
        let mut found = Vec::new();
        for (auth_type, row) in users_rows(&config) {
            let mut raw = read_row(&auth_type, &row, &variables);
            if row.at("id").peek() == config.at("model.name").peek() {
                raw.is_current = true;
                config.at("model.name").mark_read();
            }
            if let Some(variable) = row.at("envKey").peek_text()
                && raw.key.is_some()
            {
                config.at("env").child(variable).mark_read();
            }
            found.push(raw);
        }
        found.extend(read_legacy_settings(&config, file_variables));
        RawProvider::list_rest(&mut found, &config);
        found
    }
}

/// The rows with a URL that ccs did not write, each with its auth type.
/// The selected model comes first.
fn users_rows<'a>(config: &ConfigReader<'a>) -> Vec<(String, ConfigReader<'a>)> {
    let mut rows = Vec::new();
    for list in config.at("modelProviders").children() {
        for row in list.children() {
            let key_variable = row.at("envKey").peek_text().unwrap_or_default();
            if key_variable.starts_with(KEY_VARIABLE_PREFIX) {
                row.mark_read();
            } else if row.at("baseUrl").peek_text().is_some() {
                rows.push((list.name().to_owned(), row));
            }
        }
    }
    rows.sort_by_key(|(_, row)| row.at("id").peek() != config.at("model.name").peek());
    rows
}

fn read_row(auth_type: &str, row: &ConfigReader, variables: &Value) -> RawProvider {
    let generation = row.at("generationConfig");
    let mut raw = RawProvider::default();
    raw.read(Field::BaseUrl, &row.at("baseUrl"));
    raw.read(Field::Model, &row.at("id"));
    raw.read(Field::MaxRetries, &generation.at("maxRetries"));
    raw.read(Field::ContextWindow, &generation.at("contextWindowSize"));
    if row.at("wireApi").text() == Some(RESPONSES_WIRE_API) {
        raw.fill(Field::Protocol, Protocol::OpenAiResponses);
    } else {
        raw.fill_protocol(Some(auth_type), &AUTH_TYPES);
    }
    raw.read_key_variable(&row.at("envKey"), variables);
    raw.read_timeout_ms(&generation.at("timeout"));
    raw.read_headers(&generation.at("customHeaders"));
    raw.list_unread(row);
    raw
}

/// An older style of config has a gateway in `security.auth` or in OpenAI's variables. Each place
/// is read by itself, because a key in one place may not be for the URL in another.
fn read_legacy_settings(config: &ConfigReader, file_variables: &Value) -> Vec<RawProvider> {
    let openai = Protocol::OpenAiChat.variables();
    let file = ConfigReader::new(file_variables);
    let mut found = Vec::new();
    for (place, url, key) in [
        (config.at("security.auth"), "baseUrl", "apiKey"),
        (config.at("env"), openai.base_url, openai.key),
        (file.clone(), openai.base_url, openai.key),
    ] {
        let mut raw = RawProvider::default();
        raw.read(Field::BaseUrl, &place.at(url));
        if !raw.has_url() {
            continue;
        }
        raw.read(Field::Model, &config.at("model.name"));
        raw.read(Field::Model, &place.at(openai.model));
        raw.fill(Field::Protocol, Protocol::OpenAiChat);
        raw.read_key(&place.at(key), file_variables);
        found.push(raw);
    }
    RawProvider::list_rest(&mut found, &file);
    found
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
    fn a_url_gets_the_key_from_its_own_place() {
        let config = json!({ "env": { "OPENAI_API_KEY": "from-table" } });
        let variables = json!({ "OPENAI_BASE_URL": URL, "OPENAI_API_KEY": "from-file" });
        let found = QwenCode.in_config(&config, &variables);
        assert_eq!(found[0].get(Field::BaseUrl), Some(URL));
        assert_eq!(found[0].key.as_deref(), Some("from-file"));
    }
}
