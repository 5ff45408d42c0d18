//! CC Switch's store: its SQLite database, or the JSON file of its older versions.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail};
use rusqlite::{Connection, OpenFlags};
use serde_json::Value;
use url::Url;

use super::candidate::{Content, SourceEntry};
use crate::{
    agents::{self, Agent, CcSwitchApp, ProtocolNames, RawProvider},
    edit::tree,
    profile::{Field, Role},
    sys::{Host, files},
    wire::Protocol,
};

const DATABASE_FILE: &str = "cc-switch.db";
const JSON_FILE: &str = "config.json";
const SQLITE_HEADER: &[u8] = b"SQLite format 3";
/// While its proxy is on, CC Switch puts these in place of a gateway's address and key.
const PROXY_ADDRESS: &str = "127.0.0.1:15721";
const PROXY_KEY: &str = "PROXY_MANAGED";
const API_FORMATS: ProtocolNames = ProtocolNames(&[
    (Protocol::Anthropic, "anthropic"),
    (Protocol::OpenAiChat, "openai_chat"),
    (Protocol::OpenAiResponses, "openai_responses"),
    (Protocol::Gemini, "gemini_native"),
]);

/// One provider of one app in CC Switch's store.
struct ProviderRow {
    app: String,
    name: String,
    category: String,
    /// The agent's config, in a shape that depends on the app.
    settings: Value,
    /// CC Switch's own settings for the provider.
    meta: Value,
}

#[derive(Debug, PartialEq, thiserror::Error)]
enum UnusableRow {
    #[error("ccs does not manage this app.")]
    UnknownApp,
    #[error("It is a login that CC Switch manages, not a key.")]
    ManagedLogin,
    #[error("Its settings are not valid JSON.")]
    InvalidSettings,
    #[error("It is the agent's own login. Run `ccs use official` to use that.")]
    OfficialLogin,
    #[error("It has no URL.")]
    NoUrl,
    #[error("It points at CC Switch's own proxy.")]
    OwnProxy,
    #[error("It has no key.")]
    NoKey,
}

pub(super) fn default_store(host: &Host) -> Option<PathBuf> {
    match host.path_var("CC_SWITCH_CONFIG_DIR") {
        Some(folder) => store_in(&folder),
        None => store_in(&host.home.join(".cc-switch")),
    }
}

pub(super) fn store_in(folder: &Path) -> Option<PathBuf> {
    let files = [folder.join(DATABASE_FILE), folder.join(JSON_FILE)];
    files.into_iter().find(|file| file.exists())
}

/// If `file` is CC Switch's database, returns the folder with its backups, if there is one.
pub(super) fn backups_of(file: &Path) -> Option<PathBuf> {
    let folder = file.with_file_name("backups");
    (file.ends_with(DATABASE_FILE) && folder.exists()).then_some(folder)
}

fn apps() -> impl Iterator<Item = (&'static Agent, &'static CcSwitchApp)> {
    agents::all().filter_map(|agent| Some((agent, agent.cc_switch.as_ref()?)))
}

/// The agent that CC Switch calls `name`.
pub(super) fn find_app(name: &str) -> Option<(&'static Agent, &'static CcSwitchApp)> {
    apps().find(|(_, app)| app.name == name)
}

pub(super) fn providers_in_settings(agent: &Agent, settings: &Value) -> Vec<RawProvider> {
    match agent.importer {
        Some(importer) => importer.in_cc_switch_row(settings),
        None => Vec::new(),
    }
}

pub(super) fn is_database(path: &Path) -> bool {
    let Ok(mut file) = File::open(path) else {
        return false;
    };
    let mut start = [0; SQLITE_HEADER.len()];
    file.read_exact(&mut start).is_ok() && start == SQLITE_HEADER
}

pub(super) fn read_database(path: &Path) -> Result<Vec<SourceEntry>> {
    let rows = query_rows(&read_only_uri(path)?)
        // The library's error has a source that repeats its text.
        .map_err(|error| anyhow!("{error}"))
        .context("Cannot read this file as a CC Switch database")?;
    Ok(rows.iter().map(ProviderRow::to_entry).collect())
}

fn read_only_uri(path: &Path) -> Result<String> {
    let Ok(uri) = Url::from_file_path(path) else {
        bail!("SQLite cannot open this path.");
    };
    // While CC Switch runs, its recent rows are only in the write-ahead log. If there is no log,
    // even `mode=ro` would create one.
    let log_file = format!("{}-wal", files::resolve(path).display());
    if Path::new(&log_file).exists() {
        Ok(format!("{uri}?mode=ro"))
    } else {
        Ok(format!("{uri}?immutable=1"))
    }
}

fn query_rows(uri: &str) -> rusqlite::Result<Vec<ProviderRow>> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let database = Connection::open_with_flags(uri, flags)?;
    // The columns differ between versions of CC Switch.
    let mut statement = database.prepare("SELECT * FROM providers")?;
    statement
        .query_map([], ProviderRow::from_columns)?
        .collect()
}

/// The rows of CC Switch's `config.json`. Any other config has none.
pub(super) fn read_json(config: &Value) -> Vec<SourceEntry> {
    let mut entries = Vec::new();
    for (app, section) in tree::fields(config) {
        entries.extend(read_json_section(app, section));
    }
    // The first format had no sections, because it had only one app.
    if let Some((_, app)) = apps().find(|(_, app)| app.is_original_app) {
        entries.extend(read_json_section(app.name, config));
    }
    entries
}

fn read_json_section(app: &str, section: &Value) -> Vec<SourceEntry> {
    let mut entries = Vec::new();
    for (id, provider) in tree::fields(&section["providers"]) {
        let Some(settings) = provider.get("settingsConfig") else {
            continue;
        };
        let row = ProviderRow {
            app: app.into(),
            name: provider["name"].as_str().unwrap_or(id).into(),
            category: provider["category"].as_str().unwrap_or_default().into(),
            settings: settings.clone(),
            meta: provider["meta"].clone(),
        };
        entries.push(row.to_entry());
    }
    entries
}

impl ProviderRow {
    fn from_columns(columns: &rusqlite::Row) -> rusqlite::Result<Self> {
        let optional = |name| columns.get::<_, String>(name).unwrap_or_default();
        let json_or_null = |text: String| serde_json::from_str(&text).unwrap_or_default();
        Ok(Self {
            settings: json_or_null(columns.get("settings_config")?),
            app: columns.get("app_type")?,
            name: optional("name"),
            category: optional("category"),
            meta: json_or_null(optional("meta")),
        })
    }

    fn to_entry(&self) -> SourceEntry {
        let content = match self.to_gateway() {
            Ok(gateway) => gateway,
            Err(reason) => Content::Unusable {
                reason: reason.to_string(),
            },
        };
        SourceEntry {
            name: Some(format!("{}: {}", self.app, self.name)),
            content,
        }
    }

    fn to_gateway(&self) -> Result<Content, UnusableRow> {
        let (agent, _) = find_app(&self.app).ok_or(UnusableRow::UnknownApp)?;
        if self.is_managed_login() {
            return Err(UnusableRow::ManagedLogin);
        }
        let mut raw = self.main_provider(agent)?;
        if points_at_proxy(&raw) {
            return Err(UnusableRow::OwnProxy);
        }
        if !raw.has_key() {
            return Err(UnusableRow::NoKey);
        }
        raw.name = Some(self.name.clone());
        raw.fill_entry(
            Field::Headers,
            "User-Agent",
            self.meta["customUserAgent"].clone(),
        );

        let api_format = self.meta["apiFormat"].as_str();
        match api_format.and_then(|name| API_FORMATS.protocol(name)) {
            Some(protocol) if !agent.speaks(protocol) => Ok(for_other_agents(raw, agent, protocol)),
            _ => Ok(Content::Gateway {
                agent: Some(agent),
                raw,
            }),
        }
    }

    fn is_managed_login(&self) -> bool {
        let kind = self.meta["providerType"].as_str().unwrap_or_default();
        kind.ends_with("_oauth")
            || kind == "github_copilot"
            || self.meta["authBinding"]["source"] == "managed_account"
    }

    /// The settings may describe several gateways. The one that has a key is the one in use.
    fn main_provider(&self, agent: &Agent) -> Result<RawProvider, UnusableRow> {
        if !self.settings.is_object() {
            return Err(UnusableRow::InvalidSettings);
        }
        let mut found = providers_in_settings(agent, &self.settings);
        found.sort_by_key(|raw| raw.key.is_none());
        match found.into_iter().find(RawProvider::has_url) {
            Some(raw) => Ok(raw),
            None if self.category == "official" => Err(UnusableRow::OfficialLogin),
            None => Err(UnusableRow::NoUrl),
        }
    }
}

fn points_at_proxy(raw: &RawProvider) -> bool {
    raw.key.as_deref() == Some(PROXY_KEY)
        || raw
            .get(Field::BaseUrl)
            .is_some_and(|url| url.contains(PROXY_ADDRESS))
}

/// `agent` reached this gateway only because CC Switch's proxy translated for it. The URL, the key
/// and the models are still useful to the agents that speak the gateway's protocol.
fn for_other_agents(mut raw: RawProvider, agent: &Agent, protocol: Protocol) -> Content {
    raw.fields.retain(|(name, _)| {
        name == Field::BaseUrl.name() || Role::ALL.iter().any(|role| role.field().name() == name)
    });
    raw.fill(Field::Protocol, protocol);
    raw.skipped.push(format!(
        "The {} profile: It needs CC Switch's proxy to speak {protocol}. \
         The agents that speak {protocol} get a profile instead.",
        agent.id
    ));
    Content::Gateway { agent: None, raw }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn row(url: &str, key: &str, meta: Value) -> ProviderRow {
        ProviderRow {
            app: "codex".into(),
            name: "Work".into(),
            category: String::new(),
            settings: json!({
                "auth": { "OPENAI_API_KEY": key },
                "config": format!("model = 'm'\nopenai_base_url = '{url}'"),
            }),
            meta,
        }
    }

    fn gateway(row: &ProviderRow) -> (Option<&'static str>, RawProvider) {
        match row.to_gateway() {
            Ok(Content::Gateway { agent, raw }) => (agent.map(|agent| agent.id), raw),
            _ => panic!("expected a gateway"),
        }
    }

    #[test]
    fn a_row_gives_its_name_and_key() {
        let (agent, raw) = gateway(&row("https://gw.example", "k1", Value::Null));
        assert_eq!(agent, Some("codex"));
        assert_eq!(raw.name.as_deref(), Some("Work"));
        assert_eq!(raw.key.as_deref(), Some("k1"));
    }

    #[test]
    fn a_translated_row_is_for_other_agents() {
        let meta = json!({ "apiFormat": "anthropic", "customUserAgent": "x" });
        let (agent, raw) = gateway(&row("https://gw.example", "k1", meta));
        let names: Vec<_> = raw.fields.iter().map(|(name, _)| name.as_str()).collect();
        assert_eq!(agent, None);
        assert_eq!(names, ["base_url", "model", "protocol"]);
        assert_eq!(raw.get(Field::Protocol), Some("anthropic"));
    }

    #[test]
    fn each_unusable_row_has_its_reason() {
        let url = "https://gw.example";
        let login = json!({ "providerType": "codex_oauth" });
        let official = ProviderRow {
            category: "official".into(),
            ..row("", "k", Value::Null)
        };
        for (row, reason) in [
            (row(url, "k", login), UnusableRow::ManagedLogin),
            (row(url, PROXY_KEY, Value::Null), UnusableRow::OwnProxy),
            (
                row("http://127.0.0.1:15721/v1", "k", Value::Null),
                UnusableRow::OwnProxy,
            ),
            (row(url, "", Value::Null), UnusableRow::NoKey),
            (row("", "k", Value::Null), UnusableRow::NoUrl),
            (official, UnusableRow::OfficialLogin),
        ] {
            assert_eq!(row.to_gateway().err(), Some(reason));
        }
    }

    #[test]
    fn another_config_with_providers_has_no_rows() {
        let config = json!({ "models": { "providers": { "work": { "baseUrl": "x" } } } });
        assert!(read_json(&config).is_empty());
    }
}
