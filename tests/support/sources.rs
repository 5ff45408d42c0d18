//! What people import from.

use serde_json::{Value, json};

use super::key_of;

pub fn openclaw_tutorial(url: &str) -> String {
    let key = key_of("tutor");
    format!(
        "# From a blog\n[provider]\nname = \"tutor\"\nbase_url = \"{url}/tutor\"\napi_key = \"{key}\"\nmodel = \"model-tutor\"\n\n\
        [agent]\ntimeout_seconds = 90\nmax_retries = 1\nfallback_model = \"model-tutor-2\"\n\n[session]\npersist_path = \"./talks/all.json\"\n"
    )
}

pub fn hermes_tutorial(url: &str) -> String {
    let key = key_of("tutor");
    format!(
        "[llm]\nprovider = \"tutor\"\nbase_url = \"{url}/tutor\"\napi_key = \"{key}\"\nmodel = \"model-tutor\"\n\n\
        [agent]\nmax_tool_iterations = 25\nwarn_at_percent = [70]\nwall_clock_timeout_minutes = 5\n\n\
        [context]\ncompressor = \"structured\"\nsummary_template = [\"goal\"]\n"
    )
}

/// One provider in CC Switch's store.
pub struct CcSwitchRow {
    pub app: &'static str,
    pub name: &'static str,
    pub category: &'static str,
    pub settings: Value,
    pub meta: Value,
}

fn row(app: &'static str, name: &'static str, settings: Value) -> CcSwitchRow {
    CcSwitchRow {
        app,
        name,
        category: "",
        settings,
        meta: json!({}),
    }
}

fn claude_settings(url: &str, key: &str) -> Value {
    json!({
        "env": {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_AUTH_TOKEN": key, "ANTHROPIC_MODEL": "model-one"},
        "hooks": {},
    })
}

/// The provider `one` in six apps, two more providers, and four rows that cannot be imported.
pub fn cc_switch_rows(url: &str) -> Vec<CcSwitchRow> {
    let key = key_of("one");
    let root = format!("{url}/one");
    let v1 = format!("{url}/one/v1");
    let codex_config = format!(
        "model_provider = 'custom'\nmodel = 'model-one'\n[model_providers.custom]\nbase_url = '{v1}'\n"
    );
    let gemini = json!({
        "env": {"GEMINI_API_KEY": key, "GOOGLE_GEMINI_BASE_URL": root, "GEMINI_MODEL": "model-one"},
    });
    let opencode = json!({
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": v1, "apiKey": key},
        "models": {"model-one-2": {}},
    });
    let openclaw = json!({
        "baseUrl": v1, "apiKey": key, "api": "openai-completions", "models": [{"id": "model-one"}],
    });
    let hermes = json!({
        "base_url": root, "api_key": key, "api_mode": "anthropic_messages", "models": [{"id": "model-one"}],
    });
    let login = json!({"auth": {"tokens": {"access_token": "hunter2"}}, "config": ""});
    vec![
        row("claude", "one", claude_settings(&root, &key)),
        row(
            "codex",
            "One again",
            json!({"auth": {"OPENAI_API_KEY": key}, "config": codex_config}),
        ),
        row("gemini", "one", gemini),
        row("opencode", "one", opencode),
        row("openclaw", "one", openclaw),
        row("hermes", "one", hermes),
        row(
            "claude",
            "公司 中转",
            claude_settings(&format!("{url}/cn"), &key_of("cn")),
        ),
        CcSwitchRow {
            meta: json!({"apiFormat": "openai_chat"}),
            ..row(
                "claude",
                "chat",
                claude_settings(&format!("{url}/chat/v4"), &key_of("chat")),
            )
        },
        CcSwitchRow {
            category: "official",
            ..row("codex", "login", login)
        },
        CcSwitchRow {
            meta: json!({"providerType": "github_copilot"}),
            ..row("claude", "copilot", claude_settings(url, "hunter2"))
        },
        row("claude", "proxied", claude_settings(url, "PROXY_MANAGED")),
        row("pi", "unknown", json!({})),
    ]
}

/// Writes CC Switch's database. While the returned connection is open, the rows are only in the
/// write-ahead log, as they are while CC Switch is running.
pub fn cc_switch_database(path: &std::path::Path, url: &str) -> rusqlite::Connection {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let database = rusqlite::Connection::open(path).unwrap();
    let schema = "PRAGMA journal_mode = WAL;
        CREATE TABLE providers (extra, meta, name, settings_config, category, app_type)";
    database.execute_batch(schema).unwrap();
    for row in cc_switch_rows(url) {
        let values = (
            row.meta.to_string(),
            row.name,
            row.settings.to_string(),
            row.category,
            row.app,
        );
        database
            .execute("INSERT INTO providers VALUES (0, ?, ?, ?, ?, ?)", values)
            .unwrap();
    }
    database
}

/// A start-up file with a function for each of the providers `a` and `b`.
pub fn zshrc_with_two_gateways(url: &str) -> String {
    let mut text = String::from("plugins=(git z)\nfor f (~/.zsh/*.zsh(N)) source $f\n");
    for (name, variable) in [("a", "ANTHROPIC_AUTH_TOKEN"), ("b", "ANTHROPIC_API_KEY")] {
        let key = key_of(name);
        text += &format!(
            "{name}() {{\n  export ANTHROPIC_BASE_URL={url}/{name}\n  export {variable}={key}\n  \
             claude --model model-{name} \"$@\"\n}}\n"
        );
    }
    text
}
