//! Finding gateways in an OpenCode config.

use serde_json::Value;

use super::{OpenCode, PACKAGES};
use crate::{
    agents::{FindProviders, PROVIDER_ID_PREFIX, RawProvider},
    edit::tree,
    profile::Field,
};

impl FindProviders for OpenCode {
    fn in_config(&self, config: &Value, _: &Value) -> Vec<RawProvider> {
        let mut found = Vec::new();
        for (id, table) in tree::fields(&config["provider"]) {
            if id.starts_with(PROVIDER_ID_PREFIX) {
                continue;
            }
            let mut raw = RawProvider::named(id);
            raw.fill(Field::Model, selected_model(config, "model", id));
            raw.fill(Field::SmallModel, selected_model(config, "small_model", id));
            fill_from_table(&mut raw, table);
            found.push(raw);
        }
        found
    }

    fn in_cc_switch_row(&self, row: &Value) -> Vec<RawProvider> {
        let mut raw = RawProvider::default();
        fill_from_table(&mut raw, row);
        vec![raw]
    }
}

/// The model that `field` selects, if it is one of this provider's.
fn selected_model<'a>(config: &'a Value, field: &str, provider_id: &str) -> Option<&'a str> {
    tree::text(config, field)?.strip_prefix(&format!("{provider_id}/"))
}

fn fill_from_table(raw: &mut RawProvider, table: &Value) {
    let options = &table["options"];
    raw.fill(Field::BaseUrl, options["baseURL"].clone());
    raw.fill_protocol(table["npm"].as_str(), &PACKAGES);
    if let Some((id, _)) = tree::fields(&table["models"]).next() {
        raw.fill(Field::Model, id.as_str());
    }
    let key = options["apiKey"].as_str().or(options["authToken"].as_str());
    raw.fill_key(key, &Value::Null);
    raw.fill_timeout_ms(&options["timeout"]);
    raw.fill_headers(&options["headers"]);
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
