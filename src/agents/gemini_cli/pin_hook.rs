//! Stopping a prompt in a pinned folder, with a `BeforeAgent` hook.
//!
//! Gemini CLI skips the hooks of its settings in a folder that is not trusted, and those of an
//! extension when it is started with `--extensions`. So the hook is in both places. Gemini CLI runs
//! it only once, because both have the same name and command.

use anyhow::Result;
use serde_json::{Value, json};

use super::{AGENT, GeminiCli};
use crate::{
    agents::{
        AgentHome, Diagnostic, HookReply, PinHookContext, Plan, StopPrompts, hook_line,
        pin_hook::{HOOK_NAME, check_not_disabled},
    },
    edit::tree,
    sys::{Host, shell::Shell},
};

impl StopPrompts for GeminiCli {
    fn add_to_plan(&self, context: &PinHookContext, plan: &mut Plan) -> Result<()> {
        let entry = hook_entry(&context.command);
        let extension = context.home.folder.join("extensions").join(HOOK_NAME);
        let hooks = json!({ "hooks": { "BeforeAgent": [entry] } });
        let manifest = json!({ "name": HOOK_NAME, "version": "1.0.0" });
        let hooks_file = extension.join("hooks").join("hooks.json");
        plan.own_file(hooks_file, format!("{hooks:#}\n"));
        plan.own_file(
            extension.join("gemini-extension.json"),
            format!("{manifest:#}\n"),
        );
        let file = plan.file(&context.home.file, AGENT.format);
        file.include("hooks.BeforeAgent", entry);
        Ok(())
    }

    fn refusal(&self, message: &str) -> HookReply {
        HookReply {
            exit_code: 0,
            stdout: json!({ "decision": "deny", "reason": message }).to_string(),
            stderr: String::new(),
        }
    }

    fn limit(&self) -> Option<&'static str> {
        Some(
            "Gemini CLI runs no hook if `hooksConfig.enabled` is false, or before it summarizes \
             an earlier chat.",
        )
    }
}

/// Gemini CLI stops the prompt on most exit codes, including the shell's for a missing program.
/// So the command always succeeds, and only its output can stop a prompt.
fn hook_entry(command: &[String]) -> Value {
    let line = if cfg!(windows) {
        hook_line::powershell_without_errors(command)
    } else {
        let words = hook_line::quoted(Shell::Bash, command);
        format!("{words} 2>/dev/null || true")
    };
    json!({ "hooks": [{ "type": "command", "name": HOOK_NAME, "command": line }] })
}

/// Reports a setting that turns the hook off, in `config` or in a file that overrides it.
pub(super) fn check_enabled(host: &Host, home: &AgentHome, config: &Value) -> Option<Diagnostic> {
    check_not_disabled(host, home, config, "BeforeAgent", disabling_setting)
}

fn disabling_setting(config: &Value) -> Option<&'static str> {
    let settings = &config["hooksConfig"];
    if settings["enabled"] == false {
        return Some("hooksConfig.enabled");
    }
    let is_listed = tree::items(&settings["disabled"]).any(|name| name == HOOK_NAME);
    is_listed.then_some("hooksConfig.disabled")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hook_that_is_turned_off_is_reported() {
        AGENT.with_test_context(&[], |context| {
            let entry = hook_entry(&["ccs".into()]);
            let mut config = json!({ "hooks": { "BeforeAgent": [entry] } });
            assert!(check_enabled(context.host, context.home, &config).is_none());
            config["hooksConfig"] = json!({ "enabled": false });
            assert!(check_enabled(context.host, context.home, &config).is_some());
        });
    }
}
