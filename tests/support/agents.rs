//! What the tests expect of each agent. `cli/contract.rs` checks that no agent is missing.

pub struct Agent {
    pub id: &'static str,
    pub command: &'static str,
    pub protocols: &'static [&'static str],
    /// Whether the agent can call ccs for the key.
    pub has_key_hook: bool,
    /// Whether `official` is a valid provider for it.
    pub has_official_login: bool,
}

pub const PROTOCOLS: [&str; 4] = ["anthropic", "openai-chat", "openai-responses", "gemini"];

pub const AGENTS: [Agent; 7] = [
    Agent {
        id: "claude-code",
        command: "claude",
        protocols: &["anthropic"],
        has_key_hook: true,
        has_official_login: true,
    },
    Agent {
        id: "openclaw",
        command: "openclaw",
        protocols: &["anthropic", "openai-chat", "openai-responses"],
        has_key_hook: true,
        has_official_login: false,
    },
    Agent {
        id: "hermes",
        command: "hermes",
        protocols: &["anthropic", "openai-chat", "openai-responses"],
        has_key_hook: true,
        has_official_login: false,
    },
    Agent {
        id: "codex",
        command: "codex",
        protocols: &["openai-responses"],
        has_key_hook: true,
        has_official_login: true,
    },
    Agent {
        id: "opencode",
        command: "opencode",
        protocols: &PROTOCOLS,
        has_key_hook: true,
        has_official_login: false,
    },
    Agent {
        id: "gemini-cli",
        command: "gemini",
        protocols: &["gemini"],
        has_key_hook: false,
        has_official_login: true,
    },
    Agent {
        id: "qwen-code",
        command: "qwen",
        protocols: &PROTOCOLS,
        has_key_hook: false,
        has_official_login: false,
    },
];

#[track_caller]
pub fn agent(id: &str) -> &'static Agent {
    AGENTS
        .iter()
        .find(|agent| agent.id == id)
        .expect("an agent's id")
}

/// Calls the macro `$generate` with `name: "id"` for each agent, so that it can define a test
/// for each.
#[macro_export]
macro_rules! with_agent_ids {
    ($generate:ident) => {
        $generate! {
            claude_code: "claude-code",
            openclaw: "openclaw",
            hermes: "hermes",
            codex: "codex",
            opencode: "opencode",
            gemini_cli: "gemini-cli",
            qwen_code: "qwen-code"
        }
    };
}
