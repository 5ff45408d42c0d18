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
        AgentHome, Diagnostic, DiagnosticKind, HookReply, Layers, PinHookContext, Plan, StopPrompts,
    },
    edit::tree,
    sys::{Host, shell::Shell},
};

/// The name of the hook and of its extension.
const NAME: &str = "ccs-pins";

impl StopPrompts for GeminiCli {
    fn add_to_plan(&self, context: &PinHookContext, plan: &mut Plan) -> Result<()> {
        let entry = hook_entry(&context.command);
        let extension = context.home.folder.join("extensions").join(NAME);
        let hooks = json!({ "hooks": { "BeforeAgent": [entry] } });
        let manifest = json!({ "name": NAME, "version": "1.0.0" });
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
        let words = quoted(Shell::Powershell, command);
        format!("try {{ & {words} 2>$null }} catch {{}}; exit 0")
    } else {
        format!("{} 2>/dev/null || true", quoted(Shell::Bash, command))
    };
    json!({ "hooks": [{ "type": "command", "name": NAME, "command": line }] })
}

fn quoted(shell: Shell, command: &[String]) -> String {
    let words: Vec<String> = command.iter().map(|word| shell.quote(word)).collect();
    words.join(" ")
}

/// Reports a setting that turns the hook off, in `config` or in a file that overrides it.
pub(super) fn check_enabled(host: &Host, home: &AgentHome, config: &Value) -> Option<Diagnostic> {
    let mut hooks = tree::items(&config["hooks"]["BeforeAgent"]);
    if !hooks.any(|entry| entry["hooks"][0]["name"] == NAME) {
        return None;
    }
    let layers = Layers::read(host, home);
    let (layer, setting) = layers.blame(config, disabling_setting)?;
    Some(Diagnostic::new(
        DiagnosticKind::Overridden,
        host.show(layer.unwrap_or(&home.file)),
        format!("`{setting}` turns off the hook that stops prompts in a pinned folder."),
        "Remove that setting.",
    ))
}

fn disabling_setting(config: &Value) -> Option<&'static str> {
    let settings = &config["hooksConfig"];
    if settings["enabled"] == false {
        return Some("hooksConfig.enabled");
    }
    let is_listed = tree::items(&settings["disabled"]).any(|name| name == NAME);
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
