//! claude-code-router's config: a list of providers, and routes such as `"provider,model"`.

use std::path::PathBuf;

use serde_json::Value;

use super::candidate::{Content, SourceEntry};
use crate::{
    agents::{ConfigReader, RawProvider},
    profile::Field,
    sys::Host,
    wire::Protocol,
};

const CONFIG_FILE: &str = ".claude-code-router/config.json";
/// The router's URLs include the route, which shows the protocol.
const URL_ROUTES: [(&str, Protocol); 4] = [
    ("/chat/completions", Protocol::OpenAiChat),
    ("/v1/messages", Protocol::Anthropic),
    ("/responses", Protocol::OpenAiResponses),
    ("/v1beta/models", Protocol::Gemini),
];

pub(super) fn default_config(host: &Host) -> Option<PathBuf> {
    let file = host.home.join(CONFIG_FILE);
    file.exists().then_some(file)
}

/// The providers in the router's config. Any other config has none.
pub(super) fn read(config: &Value) -> Vec<SourceEntry> {
    let config = ConfigReader::new(config);
    let mut found = Vec::new();
    for list in [config.at("Providers"), config.at("providers")] {
        if !list.peek().is_array() {
            continue;
        }
        for table in list.children() {
            found.extend(read_provider(&table, &config.at("Router")));
        }
    }
    RawProvider::list_rest(&mut found, &config);
    let mut entries = Vec::new();
    for raw in found {
        entries.push(SourceEntry {
            name: raw.name.clone(),
            content: Content::Gateway { agent: None, raw },
        });
    }
    entries
}

fn read_provider(table: &ConfigReader, router: &ConfigReader) -> Option<RawProvider> {
    let name = table.at("name").peek_text()?;
    let url = table.at("api_base_url").text();
    let url = url.or_else(|| table.at("baseUrl").text())?;
    table.at("name").mark_read();
    let (base_url, protocol) = split_route(url);
    let mut raw = RawProvider {
        has_exact_url: true,
        ..RawProvider::named(name)
    };
    raw.fill(Field::BaseUrl, base_url);
    raw.fill(Field::Protocol, protocol);
    raw.read_key(&table.at("api_key"), &Value::Null);
    raw.read_key(&table.at("apiKey"), &Value::Null);

    let prefix = format!("{name},");
    raw.read_model_after(&prefix, Field::Model, &router.at("default"));
    raw.is_current = raw.get(Field::Model).is_some();
    raw.read_model_after(&prefix, Field::SmallModel, &router.at("background"));
    raw.read_models(&table.at("models"));
    if protocol != Protocol::Anthropic {
        raw.skipped.push(format!(
            "The router's translation to {protocol}: \
             Only the agents that speak {protocol} get a profile."
        ));
    }
    raw.list_unread(table);
    Some(raw)
}

/// Without a transformer, the router speaks chat completions.
fn split_route(url: &str) -> (&str, Protocol) {
    let url = url.trim().trim_end_matches('/');
    for (route, protocol) in URL_ROUTES {
        if let Some(base_url) = url.strip_suffix(route) {
            return (base_url, protocol);
        }
    }
    (url, Protocol::OpenAiChat)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_route_gives_the_protocol() {
        for (url, base_url, protocol) in [
            (
                "https://g/v4/chat/completions",
                "https://g/v4",
                Protocol::OpenAiChat,
            ),
            (
                "https://g/api/v1/messages",
                "https://g/api",
                Protocol::Anthropic,
            ),
            ("https://g/v1beta/models/", "https://g", Protocol::Gemini),
            ("https://g/v1", "https://g/v1", Protocol::OpenAiChat),
        ] {
            assert_eq!(split_route(url), (base_url, protocol));
        }
    }
}
