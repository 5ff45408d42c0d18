//! Finding gateways in an OpenCode config.

use serde_json::Value;

use super::{OpenCode, PACKAGES};
use crate::{
    agents::{ConfigReader, FindProviders, PROVIDER_ID_PREFIX, RawProvider},
    profile::Field,
};

/// OpenCode replaces `{file:PATH}` with the content of that file.
const FILE_REFERENCE: &str = "{file:";

impl FindProviders for OpenCode {
    fn in_config(&self, config: &Value, _: &Value) -> Vec<RawProvider> {
        let config = ConfigReader::new(config);
        config.at("$schema").mark_read();
        let mut found = Vec::new();
        for table in config.at("provider").children() {
            if table.name().starts_with(PROVIDER_ID_PREFIX) {
                table.mark_read();
                continue;
            }
            let mut raw = RawProvider::named(table.name());
            let prefix = format!("{}/", table.name());
            raw.read_model_after(&prefix, Field::Model, &config.at("model"));
            raw.read_model_after(&prefix, Field::SmallModel, &config.at("small_model"));
            raw.is_current = raw.get(Field::Model).is_some();
            read_table(&mut raw, &table);
            found.push(raw);
        }
        RawProvider::list_rest(&mut found, &config);
        found
    }

    fn in_cc_switch_row(&self, row: &Value) -> Vec<RawProvider> {
        let mut raw = RawProvider::default();
        read_table(&mut raw, &ConfigReader::new(row));
        vec![raw]
    }
}

fn read_table(raw: &mut RawProvider, table: &ConfigReader) {
    let options = table.at("options");
    raw.read(Field::BaseUrl, &options.at("baseURL"));
    raw.fill_protocol(table.at("npm").text(), &PACKAGES);
    if let Some(model) = raw.read_models(&table.at("models")) {
        raw.read(Field::ContextWindow, &model.at("limit.context"));
    }
    for key in [options.at("apiKey"), options.at("authToken")] {
        if !key
            .peek_text()
            .is_some_and(|text| text.contains(FILE_REFERENCE))
        {
            raw.read_key(&key, &Value::Null);
        }
    }
    raw.read_timeout_ms(&options.at("timeout"));
    raw.read_headers(&options.at("headers"));
    raw.list_required(&options.at("queryParams"));
    raw.list_unread(table);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_provider_gets_only_its_own_selected_models() {
        let config = json!({
            "model": "a/vendor/big",
            "small_model": "b/small",
            "provider": {
                "a": { "models": { "listed": {} } },
                "ccs-c": {},
                "b": { "models": { "listed": {} } },
            },
        });
        let [a, b] = &OpenCode.in_config(&config, &Value::Null)[..] else {
            panic!("expected the providers a and b");
        };
        assert_eq!(a.get(Field::Model), Some("vendor/big"));
        assert_eq!(a.get(Field::SmallModel), None);
        assert_eq!(b.get(Field::Model), Some("listed"));
        assert_eq!(b.get(Field::SmallModel), Some("small"));
    }

    #[test]
    fn the_options_become_fields() {
        let row = json!({
            "npm": "@ai-sdk/anthropic",
            "options": { "baseURL": "https://g.example", "authToken": "{env:A}", "timeout": 1500 },
        });
        let raw = &OpenCode.in_cc_switch_row(&row)[0];
        assert_eq!(raw.get(Field::BaseUrl), Some("https://g.example"));
        assert_eq!(raw.get(Field::Protocol), Some("anthropic"));
        assert_eq!(raw.get(Field::KeyEnv), Some("A"));
        assert_eq!(raw.get(Field::Timeout), Some("2"));
    }
}
