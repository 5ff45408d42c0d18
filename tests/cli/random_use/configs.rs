//! What the test knows about each agent's config. A path has dots between its keys.

use ccs::edit::Format;

use crate::support::{CLAUDE, HERMES, OPENCLAW};

pub struct Config {
    pub agent: &'static str,
    pub file: &'static str,
    pub format: Format,
    /// The field that names the model. ccs replaces it while it is on.
    pub model: &'static str,
    /// Fields of the user's first config that ccs has no reason to change, even while it is on.
    pub unrelated: &'static [&'static str],
    /// Settings that a user may also have at the start, with their values as JSON.
    pub optional: &'static [(&'static str, &'static str)],
    /// Tables that both ccs and the user add fields to. The empty path is the top level.
    pub shared_tables: &'static [&'static str],
    /// Tables with a table for each provider, to which the user adds their own.
    pub provider_tables: &'static [&'static str],
    /// Lists that both add to, each with an item as JSON. `NAME` in it becomes a new name.
    pub shared_lists: &'static [(&'static str, &'static str)],
}

pub const CONFIGS: [Config; 7] = [
    Config {
        agent: "claude-code",
        file: CLAUDE,
        format: Format::Json,
        model: "env.ANTHROPIC_MODEL",
        unrelated: &["statusLine", "env.TEAM_TOKEN", "permissions"],
        optional: &[
            ("model", r#""opus""#),
            ("apiKeyHelper", r#""pass show work""#),
        ],
        shared_tables: &["", "env"],
        provider_tables: &[],
        shared_lists: &[(
            "hooks.UserPromptSubmit",
            r#"{"hooks": [{"type": "command", "command": "NAME"}]}"#,
        )],
    },
    Config {
        agent: "openclaw",
        file: OPENCLAW,
        format: Format::Json5,
        model: "agents.defaults.model",
        unrelated: &[
            "gateway",
            "agents.defaults.workspace",
            "models.providers.home",
        ],
        optional: &[
            (
                "agents.defaults.model",
                r#"{"primary": "home/tiny", "fallbacks": ["home/one", "home/two"]}"#,
            ),
            ("agents.entries.helper", r#"{"model": "home/tiny"}"#),
        ],
        shared_tables: &["", "agents.defaults", "models"],
        provider_tables: &["models.providers", "secrets.providers"],
        shared_lists: &[],
    },
    Config {
        agent: "hermes",
        file: HERMES,
        format: Format::Yaml,
        model: "model.default",
        unrelated: &["terminal"],
        optional: &[
            (
                "fallback_providers",
                r#"[{"provider": "one", "model": "m"}, {"provider": "two", "model": "m"}]"#,
            ),
            ("agent.max_turns", "7"),
        ],
        shared_tables: &["", "model", "plugins", "agent"],
        provider_tables: &["providers"],
        shared_lists: &[("plugins.enabled", r#""NAME""#)],
    },
    Config {
        agent: "codex",
        file: ".codex/config.toml",
        format: Format::Toml,
        model: "model",
        unrelated: &["approval_policy", "projects", "mcp_servers"],
        optional: &[("model_context_window", "1000")],
        shared_tables: &["", "shell_environment_policy"],
        provider_tables: &["model_providers"],
        shared_lists: &[("shell_environment_policy.exclude", r#""NAME""#)],
    },
    Config {
        agent: "opencode",
        file: ".config/opencode/opencode.jsonc",
        format: Format::Json5,
        model: "model",
        unrelated: &["autoupdate"],
        optional: &[
            ("small_model", r#""anthropic/earlier-small""#),
            ("agent.plan.model", r#""anthropic/earlier-model""#),
        ],
        shared_tables: &["", "agent.build"],
        provider_tables: &["provider"],
        shared_lists: &[("instructions", r#""NAME.md""#)],
    },
    Config {
        agent: "gemini-cli",
        file: ".gemini/settings.json",
        format: Format::JsonComments,
        model: "model.name",
        unrelated: &["ui"],
        optional: &[("model.name", r#""earlier-model""#)],
        shared_tables: &["", "model", "security.auth", "modelConfigs"],
        provider_tables: &[],
        shared_lists: &[(
            "modelConfigs.customOverrides",
            r#"{"match": {"model": "NAME"}, "modelConfig": {}}"#,
        )],
    },
    Config {
        agent: "qwen-code",
        file: ".qwen/settings.json",
        format: Format::JsonComments,
        model: "model.name",
        unrelated: &["memory"],
        optional: &[("model.name", r#""earlier-model""#)],
        shared_tables: &["", "model", "env", "security"],
        provider_tables: &[],
        shared_lists: &[(
            "modelProviders.anthropic",
            r#"{"id": "NAME", "baseUrl": "http://localhost:9"}"#,
        )],
    },
];
