//! Stopping a prompt in a pinned folder, with a `UserPromptSubmit` hook.

use anyhow::Result;
use serde_json::{Value, json};

use super::{AGENT, QwenCode, SETTINGS_VERSION};
use crate::{
    agents::{
        AgentHome, Diagnostic, HookReply, PinHookContext, Plan, StopPrompts, hook_line,
        pin_hook::{HOOK_NAME, check_not_disabled},
    },
    sys::{Host, shell::Shell},
};

/// With one prompt on its command line, Qwen Code stops without a word. So the hook writes the
/// reason to Qwen Code's standard error, unless its interactive screen is using the terminal.
const SHOW_REASON: &str = concat!(
    r#"[ -n "$ccs_reason" ] && { ccs_out=/proc/$PPID/fd/2; [ -e $ccs_out ] || ccs_out=/dev/tty; "#,
    r#"stty -a <$ccs_out | grep -q -e -icanon || echo "$ccs_reason" >>$ccs_out; } 2>/dev/null"#,
);

impl StopPrompts for QwenCode {
    fn add_to_plan(&self, context: &PinHookContext, plan: &mut Plan) -> Result<()> {
        let file = plan.file(&context.home.file, AGENT.format);
        file.set_if_absent("$version", SETTINGS_VERSION);
        file.include("hooks.UserPromptSubmit", hook_entry(&context.command));
        Ok(())
    }

    fn refusal(&self, message: &str) -> HookReply {
        HookReply {
            exit_code: 0,
            stdout: json!({ "decision": "block", "reason": message }).to_string(),
            stderr: message.into(),
        }
    }

    fn limit(&self) -> Option<&'static str> {
        Some(
            "Qwen Code runs no hook with `--bare`, `--safe-mode` or `disableAllHooks`, \
             or for its own commands such as `/btw`.",
        )
    }
}

/// The command always succeeds, so that a ccs that cannot run does not stop a prompt.
fn hook_entry(command: &[String]) -> Value {
    let shell = if cfg!(windows) {
        Shell::Powershell
    } else {
        Shell::Bash
    };
    let line = if shell == Shell::Powershell {
        hook_line::powershell_without_errors(command)
    } else {
        let words = hook_line::quoted(shell, command);
        format!("{{ ccs_reason=$({words} 2>&1 >&3); }} 3>&1 && {SHOW_REASON}; true")
    };
    let hook = json!({
        "type": "command",
        "name": HOOK_NAME,
        "shell": shell.name(),
        "command": line,
    });
    json!({ "hooks": [hook] })
}

/// Reports a setting that turns the hook off, in `config` or in a file that overrides it.
pub(super) fn check_enabled(host: &Host, home: &AgentHome, config: &Value) -> Option<Diagnostic> {
    check_not_disabled(host, home, config, "UserPromptSubmit", disabling_setting)
}

fn disabling_setting(config: &Value) -> Option<&'static str> {
    (config["disableAllHooks"] == true).then_some("disableAllHooks")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hook_that_is_turned_off_is_reported() {
        AGENT.with_test_context(&[], |context| {
            let entry = hook_entry(&["ccs".into()]);
            let mut config = json!({ "hooks": { "UserPromptSubmit": [entry] } });
            assert!(check_enabled(context.host, context.home, &config).is_none());
            config["disableAllHooks"] = true.into();
            assert!(check_enabled(context.host, context.home, &config).is_some());
        });
    }
}
