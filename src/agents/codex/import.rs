//! Finding gateways in a Codex config.

use serde_json::Value;

use super::{AGENT, Codex, PROVIDER_ID};
use crate::{
    agents::{ConfigReader, FindProviders, RawProvider},
    edit::{self, tree},
    profile::Field,
    wire::Protocol,
};

/// The name of the key in `auth.json`, which is one of Codex's variable files.
const SAVED_KEY: &str = "OPENAI_API_KEY";
const INLINE_KEY: &str = "experimental_bearer_token";
const BUILT_IN_ID: &str = "openai";

#[derive(Clone, Copy, PartialEq)]
enum ConfigSource {
    /// Codex's own folder. Its saved key is OpenAI's, unless Codex sends it to the gateway.
    Codex,
    /// A row of CC Switch, whose saved key was entered together with its URL.
    CcSwitch,
}

impl FindProviders for Codex {
    fn in_config(&self, config: &Value, variables: &Value) -> Vec<RawProvider> {
        read_config(config, variables, ConfigSource::Codex)
    }

    fn in_cc_switch_row(&self, row: &Value) -> Vec<RawProvider> {
        let text = row["config"].as_str().unwrap_or_default();
        let config = edit::parse(AGENT.format, text).unwrap_or_default();
        let mut found = read_config(&config, &row["auth"], ConfigSource::CcSwitch);
        let row = ConfigReader::new(row);
        row.at("config").mark_read();
        for variable in row.at("auth").children() {
            if found
                .iter()
                .any(|raw| raw.key.as_deref() == variable.peek_text())
            {
                variable.mark_read();
            }
        }
        RawProvider::list_rest(&mut found, &row);
        found
    }
}

fn read_config(config: &Value, variables: &Value, source: ConfigSource) -> Vec<RawProvider> {
    let config = ConfigReader::new(config);
    let selected = config.at("model_provider").text().unwrap_or(BUILT_IN_ID);
    let mut found = Vec::new();
    for table in config.at("model_providers").children() {
        if table.name() == PROVIDER_ID {
            table.mark_read();
        } else if table.at("base_url").peek_text().is_some() {
            let mut raw = read_provider(&table);
            raw.is_current = table.name() == selected;
            read_provider_key(&mut raw, &table, variables, source);
            raw.list_unread(&table);
            found.push(raw);
        }
    }
    let is_selected = match source {
        ConfigSource::Codex => selected == BUILT_IN_ID,
        ConfigSource::CcSwitch => !found.iter().any(|raw| raw.is_current),
    };
    found.extend(read_built_in_provider(
        &config,
        variables,
        source,
        is_selected,
    ));

    // The top-level settings belong to the provider that is selected.
    if let Some(raw) = found.iter_mut().find(|raw| raw.is_current) {
        raw.read(Field::Model, &config.at("model"));
        raw.read(Field::ContextWindow, &config.at("model_context_window"));
        raw.read_key(&config.at(INLINE_KEY), variables);
        if raw.key.is_none() && tree::text(variables, SAVED_KEY).is_some() {
            raw.skipped.push(format!(
                "The saved {SAVED_KEY}: ccs cannot tell that this key is for this gateway."
            ));
        }
    }
    RawProvider::list_rest(&mut found, &config);
    found
}

fn read_provider(table: &ConfigReader) -> RawProvider {
    let mut raw = RawProvider::named(table.name());
    // This is only a title for Codex's own screens.
    table.at("name").mark_read();
    raw.read(Field::BaseUrl, &table.at("base_url"));
    raw.read(Field::MaxRetries, &table.at("stream_max_retries"));
    if table.at("wire_api").text() == Some("chat") {
        raw.fill(Field::Protocol, Protocol::OpenAiChat);
    } else {
        raw.fill(Field::Protocol, Protocol::OpenAiResponses);
    }
    raw.read_timeout_ms(&table.at("stream_idle_timeout_ms"));
    raw.read_headers(&table.at("http_headers"));
    raw.list_required(&table.at("query_params"));
    raw.list_required(&table.at("env_http_headers"));
    raw
}

fn read_provider_key(
    raw: &mut RawProvider,
    table: &ConfigReader,
    variables: &Value,
    source: ConfigSource,
) {
    let requires_login = table.at("requires_openai_auth");
    requires_login.mark_read();
    let owns_saved_key =
        raw.is_current && (source == ConfigSource::CcSwitch || requires_login.peek() == true);
    // Codex never looks for an `env_key` in `auth.json`, but `variables` has that file's key too.
    let mut variables = variables.clone();
    if !owns_saved_key {
        tree::put(&mut variables, &[SAVED_KEY], None);
    }
    raw.read_key(&table.at(INLINE_KEY), &variables);
    let key_variable = table.at("env_key");
    if key_variable.peek().is_null() {
        fill_saved_key(raw, &variables);
    }
    raw.read_key_variable(&key_variable, &variables);
}

/// The built-in provider `openai` is a gateway if the user gave it another URL.
fn read_built_in_provider(
    config: &ConfigReader,
    variables: &Value,
    source: ConfigSource,
    is_selected: bool,
) -> Option<RawProvider> {
    let mut raw = RawProvider {
        is_current: is_selected,
        ..RawProvider::default()
    };
    raw.read(Field::BaseUrl, &config.at("openai_base_url"));
    // Codex ignores a top-level `base_url`, and then sends its saved key to OpenAI.
    let owns_saved_key = is_selected && (raw.has_url() || source == ConfigSource::CcSwitch);
    raw.read(Field::BaseUrl, &config.at("base_url"));
    if !raw.has_url() {
        return None;
    }
    raw.fill(Field::Protocol, Protocol::OpenAiResponses);
    if owns_saved_key {
        fill_saved_key(&mut raw, variables);
    }
    Some(raw)
}

fn fill_saved_key(raw: &mut RawProvider, variables: &Value) {
    if tree::text(variables, SAVED_KEY).is_some() {
        raw.fill_key(Some(&format!("${SAVED_KEY}")), variables);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn import(config: &str) -> RawProvider {
        let config = edit::parse(AGENT.format, config).unwrap();
        Codex
            .in_config(&config, &json!({ SAVED_KEY: "saved" }))
            .remove(0)
    }

    #[test]
    fn the_saved_key_is_only_for_the_url_that_codex_sends_it_to() {
        let table = "[model_providers.a]\nbase_url = 'https://a.example'";
        let selected = format!("model_provider = 'a'\n{table}");
        let built_in = "openai_base_url = 'https://a.example'";
        for (config, key) in [
            (
                format!("{selected}\nrequires_openai_auth = true"),
                Some("saved"),
            ),
            (built_in.into(), Some("saved")),
            (selected.clone(), None),
            (format!("{selected}\nenv_key = 'OPENAI_API_KEY'"), None),
            (format!("{table}\nrequires_openai_auth = true"), None),
            (format!("model_provider = 'ollama'\n{built_in}"), None),
            ("base_url = 'https://a.example'".into(), None),
        ] {
            assert_eq!(import(&config).key.as_deref(), key, "{config}");
        }
    }
}
