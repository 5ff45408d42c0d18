//! Finding gateways in a Codex config.

use serde_json::Value;

use super::{AGENT, Codex, PROVIDER_ID};
use crate::{
    agents::{FindProviders, RawProvider},
    edit::{self, tree},
    profile::Field,
    wire::Protocol,
};

/// The name of the key in `auth.json`, which is one of Codex's variable files.
const SAVED_KEY: &str = "OPENAI_API_KEY";
const INLINE_KEY: &str = "experimental_bearer_token";

impl FindProviders for Codex {
    fn in_config(&self, config: &Value, variables: &Value) -> Vec<RawProvider> {
        let mut found = Vec::new();
        for (id, table) in tree::fields(&config["model_providers"]) {
            if id != PROVIDER_ID {
                found.push(read_provider(id, table, config, variables));
            }
        }
        found.push(read_built_in_provider(config, variables));
        found.retain(RawProvider::has_url);
        found
    }

    fn in_cc_switch_row(&self, row: &Value) -> Vec<RawProvider> {
        let text = row["config"].as_str().unwrap_or_default();
        let config = edit::parse(AGENT.format, text).unwrap_or_default();
        self.in_config(&config, &row["auth"])
    }
}

fn read_provider(id: &str, table: &Value, config: &Value, variables: &Value) -> RawProvider {
    let mut raw = RawProvider::named(id);
    raw.fill(Field::BaseUrl, table["base_url"].clone());
    raw.fill(Field::MaxRetries, table["stream_max_retries"].clone());
    if table["wire_api"] == "chat" {
        raw.fill(Field::Protocol, Protocol::OpenAiChat);
    } else {
        raw.fill(Field::Protocol, Protocol::OpenAiResponses);
    }
    raw.fill_key(table[INLINE_KEY].as_str(), variables);
    // The top-level model and keys belong to the provider that is selected.
    if config["model_provider"] == id {
        raw.fill(Field::Model, config["model"].as_str());
        if table.get("env_key").is_none() {
            raw.fill_key(tree::text(variables, SAVED_KEY), variables);
        }
        raw.fill_key(config[INLINE_KEY].as_str(), variables);
    }
    raw.fill_key_from_variable(table["env_key"].as_str(), variables);
    raw.fill_timeout_ms(&table["stream_idle_timeout_ms"]);
    raw.fill_headers(&table["http_headers"]);
    raw
}

/// The built-in provider `openai` is a gateway if the user gave it another URL.
fn read_built_in_provider(config: &Value, variables: &Value) -> RawProvider {
    let mut raw = RawProvider::default();
    raw.fill(Field::BaseUrl, config["openai_base_url"].clone());
    raw.fill(Field::BaseUrl, config["base_url"].clone());
    raw.fill(Field::Model, config["model"].clone());
    raw.fill(Field::Protocol, Protocol::OpenAiResponses);
    raw.fill_key(tree::text(variables, SAVED_KEY), variables);
    raw.fill_key(config[INLINE_KEY].as_str(), variables);
    raw
}
