//! Finding a gateway in Gemini CLI's variables.

use serde_json::Value;

use super::{GeminiCli, KEY_VARIABLE, MODEL_VARIABLE, OFFICIAL_URL, URL_VARIABLE};
use crate::{
    agents::{FindProviders, RawProvider},
    edit::tree,
    profile::Field,
    wire::Protocol,
};

const OTHER_URL_VARIABLE: &str = "GEMINI_BASE_URL";

impl FindProviders for GeminiCli {
    fn in_config(&self, config: &Value, variables: &Value) -> Vec<RawProvider> {
        let key = tree::text(variables, KEY_VARIABLE);
        let mut raw = RawProvider::default();
        raw.fill(Field::BaseUrl, variables[URL_VARIABLE].clone());
        raw.fill(Field::BaseUrl, variables[OTHER_URL_VARIABLE].clone());
        raw.fill(Field::Model, variables[MODEL_VARIABLE].clone());
        if key.is_some() {
            raw.fill(Field::BaseUrl, OFFICIAL_URL);
        }
        if !raw.has_url() {
            return Vec::new();
        }
        raw.fill(Field::Protocol, Protocol::Gemini);
        raw.fill(Field::Model, config["model"]["name"].clone());
        raw.fill_key(key, &Value::Null);
        vec![raw]
    }

    /// A row has its variables either in `env` or at the top level.
    fn in_cc_switch_row(&self, row: &Value) -> Vec<RawProvider> {
        self.in_config(&row["config"], row.get("env").unwrap_or(row))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_key_without_a_url_is_for_googles_own_api() {
        let config = json!({ "model": { "name": "m" } });
        let found = GeminiCli.in_config(&config, &json!({ "GEMINI_API_KEY": "secret" }));
        assert_eq!(found[0].get(Field::BaseUrl), Some(OFFICIAL_URL));
        assert_eq!(found[0].get(Field::Model), Some("m"));
        assert_eq!(found[0].key.as_deref(), Some("secret"));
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
