//! Finding gateways in a Hermes config.

use serde_json::Value;

use super::{API_MODES, CUSTOM_PREFIX, Hermes, provider_url};
use crate::{
    agents::{FindProviders, PROVIDER_ID_PREFIX, RawProvider, raw_provider::TutorialLayout},
    edit::tree,
    profile::Field,
};

const TUTORIAL: TutorialLayout = TutorialLayout {
    name: "llm.provider",
    key: "llm.api_key",
    fields: &[
        (Field::BaseUrl, "llm.base_url"),
        (Field::Model, "llm.model"),
        (Field::MaxTurns, "agent.max_tool_iterations"),
        (Field::Timeout, "agent.timeout_seconds"),
        (Field::MaxRetries, "agent.max_retries"),
        (Field::FallbackModel, "agent.fallback_model"),
    ],
    read_elsewhere: &[],
    unsupported: &[
        (
            "agent.warn_at_percent",
            "Hermes has no such setting. It does not warn before it reaches its limit on turns.",
        ),
        (
            "agent.wall_clock_timeout_minutes",
            "Hermes has no time limit for a whole run. `timeout` limits one request.",
        ),
        (
            "context.compressor",
            "Hermes has only one compressor, which is already structured.",
        ),
        (
            "context.summary_template",
            "The headings of Hermes's summaries cannot be changed.",
        ),
    ],
};

impl FindProviders for Hermes {
    fn in_config(&self, config: &Value, variables: &Value) -> Vec<RawProvider> {
        let model = &config["model"];
        let selected = model["provider"]
            .as_str()
            .map(|provider| provider.trim_start_matches(CUSTOM_PREFIX));
        let mut found = Vec::new();
        for (name, table) in named_providers(config) {
            if name.starts_with(PROVIDER_ID_PREFIX) {
                continue;
            }
            let mut raw = RawProvider::named(name);
            if selected == Some(name) {
                raw.fill(Field::Model, model["default"].as_str());
            }
            fill_from_table(&mut raw, table, variables);
            found.push(raw);
        }
        found.push(read_inline_provider(model, variables));
        found.retain(RawProvider::has_url);
        found
    }

    fn in_cc_switch_row(&self, row: &Value) -> Vec<RawProvider> {
        let mut raw = RawProvider::default();
        fill_from_table(&mut raw, row, &Value::Null);
        vec![raw]
    }

    fn in_tutorial(&self, config: &Value) -> Option<RawProvider> {
        RawProvider::from_tutorial(config, &TUTORIAL)
    }
}

/// Hermes reads providers from the mapping `providers` and from the list `custom_providers`.
fn named_providers(config: &Value) -> Vec<(&str, &Value)> {
    let mut providers = Vec::new();
    for (name, table) in tree::fields(&config["providers"]) {
        providers.push((name.as_str(), table));
    }
    for table in tree::items(&config["custom_providers"]) {
        providers.push((table["name"].as_str().unwrap_or_default(), table));
    }
    providers
}

/// The table `model` can have a URL and a key of its own.
fn read_inline_provider(model: &Value, variables: &Value) -> RawProvider {
    let mut raw = RawProvider::default();
    raw.fill(Field::Model, model["default"].clone());
    fill_from_table(&mut raw, model, variables);
    raw
}

fn fill_from_table(raw: &mut RawProvider, table: &Value, variables: &Value) {
    raw.fill(Field::BaseUrl, provider_url(table));
    raw.fill(Field::Model, table["model"].clone());
    raw.fill(Field::Model, table["default_model"].clone());
    // `models` is either a list of rows or a mapping from ids.
    raw.fill(Field::Model, table["models"][0]["id"].clone());
    if let Some((id, _)) = tree::fields(&table["models"]).next() {
        raw.fill(Field::Model, id.as_str());
    }
    raw.fill_protocol(table["api_mode"].as_str(), &API_MODES);
    let key = table["api_key"].as_str().or(table["apiKey"].as_str());
    raw.fill_key(key, variables);
    raw.fill_key_from_variable(table["key_env"].as_str(), variables);
    raw.fill_headers(&table["extra_headers"]);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn providers_are_found_in_the_mapping_the_list_and_the_model() {
        let config = json!({
            "model": { "provider": "custom:b", "default": "big", "base_url": "https://c.example" },
            "providers": {
                "a": { "base_url": "https://a.example", "models": { "first": {}, "second": {} } },
                "ccs-d": { "base_url": "https://d.example" },
                "custom": { "request_timeout_seconds": 60 },
            },
            "custom_providers": [{ "name": "b", "url": "https://b.example", "model": "listed" }],
        });
        let found = Hermes.in_config(&config, &Value::Null);
        let names_and_models: Vec<_> = found
            .iter()
            .map(|raw| (raw.name.as_deref(), raw.get(Field::Model)))
            .collect();
        assert_eq!(
            names_and_models,
            [
                (Some("a"), Some("first")),
                (Some("b"), Some("big")),
                (None, Some("big"))
            ]
        );
    }

    #[test]
    fn the_key_is_read_from_the_variable_that_the_provider_names() {
        let config =
            json!({ "providers": { "a": { "url": "https://a.example", "key_env": "A" } } });
        let found = Hermes.in_config(&config, &json!({ "A": "saved" }));
        assert_eq!(found[0].key.as_deref(), Some("saved"));
    }

    #[test]
    fn the_api_mode_becomes_the_protocol() {
        let found = Hermes.in_cc_switch_row(&json!({ "api_mode": "codex_responses" }));
        assert_eq!(found[0].get(Field::Protocol), Some("openai-responses"));
    }

    #[test]
    fn a_tutorial_setting_that_hermes_lacks_is_listed_as_skipped() {
        let config = json!({
            "llm": { "base_url": "https://g.example" },
            "agent": { "max_tool_iterations": 40, "warn_at_percent": 70 },
        });
        let raw = Hermes.in_tutorial(&config).unwrap();
        assert_eq!(raw.get(Field::MaxTurns), Some("40"));
        assert_eq!(raw.skipped.len(), 1);
        assert!(raw.skipped[0].starts_with("`agent.warn_at_percent`"));
    }
}
