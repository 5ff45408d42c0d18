//! Each agent's config as it might look after a year of use.

use super::{CLAUDE, HERMES, Machine, OPENCLAW};

/// A credential that `ccs use` must move out of the config.
pub const OLD_KEY: &str = "sk-made-up-earlier-key";
/// A credential that ccs must leave alone.
pub const UNRELATED_TOKEN: &str = "bystander-token-0042";

pub const FILES: [(&str, &str); 9] = [
    (
        CLAUDE,
        r#"{
    "statusLine": {"type": "command", "command": "echo 状态"},
    "env": {
        "TEAM_TOKEN": "bystander-token-0042",
        "ANTHROPIC_AUTH_TOKEN": "sk-made-up-earlier-key",
        "ANTHROPIC_BASE_URL": "https://earlier.example",
        "ANTHROPIC_DEFAULT_FABLE_MODEL": "earlier-fable"
    },
    "permissions": {"deny": ["Bash(curl:*)"]},
    "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "true"}]}]}
}
"#,
    ),
    (
        OPENCLAW,
        r#"/* The box in the hall */
{
  agents: {
    defaults: { model: 'home/tiny', workspace: "~/claw" }, // 小模型
    entries: { main: { name: "Hall", model: "home/tiny" } },
  },
  models: {
    providers: {
      // never leaves the house
      home: { api: "openai-completions", baseUrl: "http://localhost:9/v1", apiKey: "bystander-token-0042", models: [{ id: "tiny", name: "tiny" }] },
    },
  },
  gateway: { mode: 'local' },
}
"#,
    ),
    (
        HERMES,
        "# Desk\nterminal:\n  backend: local  # 本机\n\nmodel:\n  provider: custom\n  # last spring's\n  base_url: 'https://earlier.example/v1'\n  api_key: sk-made-up-earlier-key  # rotate!\n  default: earlier-model\nproviders: {}\nplugins:\n  enabled:\n  - diary\n",
    ),
    (
        ".codex/config.toml",
        "# Desk\napproval_policy = \"never\"\nmodel = 'earlier-model' # cheap\n\n[projects.\"/work/site\"]\ntrust_level = \"trusted\"\n\n[mcp_servers.wiki]\ncommand = \"true\"\nenv = { WIKI_TOKEN = \"bystander-token-0042\" }\n",
    ),
    (
        ".codex/auth.json",
        "{\"OPENAI_API_KEY\": \"sk-made-up-login\"}\n",
    ),
    (
        ".config/opencode/opencode.jsonc",
        "{\n\t// mine\n\t\"autoupdate\": false,\n\t\"enabled_providers\": [\"anthropic\"],\n\t\"agent\": {\"build\": {\"model\": \"anthropic/earlier-model\"}},\n\t\"model\": \"anthropic/earlier-model\",\n}\n",
    ),
    (
        ".gemini/settings.json",
        "{\n  // mine\n  \"ui\": {\"theme\": \"Dracula\"},\n  \"security\": {\"auth\": {\"selectedType\": \"oauth-personal\"}}\n}\n",
    ),
    (".gemini/.env", "# mine\nGOOGLE_CLOUD_PROJECT=garden\n"),
    (
        ".qwen/settings.json",
        "{\n  \"$version\": 4,\n  // mine\n  \"modelProviders\": {\"openai\": [{\"id\": \"model-a\", \"baseUrl\": \"http://localhost:9/v1\", \"envKey\": \"HOME_KEY\"}]},\n  \"security\": {\"auth\": {\"selectedType\": \"openai\", \"apiKey\": \"bystander-token-0042\"}},\n  \"memory\": {\"enableManagedAutoMemory\": false}\n}\n",
    ),
];

pub fn write_all(machine: &Machine) {
    for (name, text) in FILES {
        machine.write(name, text);
    }
}
