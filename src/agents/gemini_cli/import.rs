//! Finding a gateway in Gemini CLI's variables.

use serde_json::Value;

use super::{GeminiCli, KEY_VARIABLE, MODEL_VARIABLE, OFFICIAL_URL, URL_VARIABLE};
use crate::{
    agents::{ConfigReader, FindProviders, RawProvider},
    profile::Field,
    wire::Protocol,
};

const OTHER_URL_VARIABLE: &str = "GEMINI_BASE_URL";
const VENDOR_KEY_PREFIXES: [&str; 2] = ["AIza", "AQ."];

impl FindProviders for GeminiCli {
    fn in_config(&self, config: &Value, variables: &Value) -> Vec<RawProvider> {
        let config = ConfigReader::new(config);
        let variables = ConfigReader::new(variables);
        let mut found = Vec::from_iter(read_gateway(&config, &variables));
        RawProvider::list_rest(&mut found, &variables);
        RawProvider::list_rest(&mut found, &config);
        found
    }

    /// A row has its variables either in `env` or at the top level.
    fn in_cc_switch_row(&self, row: &Value) -> Vec<RawProvider> {
        let row = ConfigReader::new(row);
        let variables = match row.peek().get("env") {
            Some(_) => row.at("env"),
            None => row.clone(),
        };
        let mut found = Vec::from_iter(read_gateway(&row.at("config"), &variables));
        RawProvider::list_rest(&mut found, &row);
        found
    }
}

fn read_gateway(config: &ConfigReader, variables: &ConfigReader) -> Option<RawProvider> {
    let mut raw = RawProvider {
        is_current: true,
        ..RawProvider::default()
    };
    let urls = [variables.at(URL_VARIABLE), variables.at(OTHER_URL_VARIABLE)];
    for url in &urls {
        raw.read(Field::BaseUrl, url);
    }
    raw.read_key(&variables.at(KEY_VARIABLE), &Value::Null);
    if urls.iter().all(|url| url.peek().is_null()) {
        raw.fill_vendor_url(OFFICIAL_URL, &VENDOR_KEY_PREFIXES);
    }
    if !raw.has_url() && !raw.has_key() {
        return None;
    }
    raw.read(Field::Model, &variables.at(MODEL_VARIABLE));
    raw.fill(Field::Protocol, Protocol::Gemini);
    raw.read(Field::Model, &config.at("model.name"));
    Some(raw)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn googles_key_without_a_url_is_for_googles_own_api() {
        let config = json!({ "model": { "name": "m" } });
        let found = GeminiCli.in_config(&config, &json!({ "GEMINI_API_KEY": "AIza1" }));
        assert_eq!(found[0].get(Field::BaseUrl), Some(OFFICIAL_URL));
        assert_eq!(found[0].get(Field::Model), Some("m"));
        assert_eq!(found[0].key.as_deref(), Some("AIza1"));
    }

    #[test]
    fn a_model_alone_is_not_a_gateway() {
        let found = GeminiCli.in_config(&json!({}), &json!({ "GEMINI_MODEL": "m" }));
        assert!(found.is_empty());
    }

    #[test]
    fn both_shapes_of_a_cc_switch_row_are_read() {
        let variables = json!({ "GEMINI_BASE_URL": "https://gateway.example" });
        for row in [json!({ "env": variables }), variables] {
            let found = GeminiCli.in_cc_switch_row(&row);
            assert_eq!(
                found[0].get(Field::BaseUrl),
                Some("https://gateway.example")
            );
        }
    }
}
