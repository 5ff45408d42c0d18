//! Stopping a prompt in a pinned folder, with a `UserPromptSubmit` hook.

use anyhow::Result;
use serde_json::{Value, json};

use super::{AGENT, QwenCode, SETTINGS_VERSION};
use crate::{
    agents::{HookReply, PinHookContext, Plan, StopPrompts},
    sys::shell::Shell,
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
    let words: Vec<String> = command.iter().map(|word| shell.quote(word)).collect();
    let words = words.join(" ");
    let line = match shell {
        Shell::Powershell => format!("try {{ & {words} 2>$null }} catch {{}}; exit 0"),
        _ => format!("{{ ccs_reason=$({words} 2>&1 >&3); }} 3>&1 && {SHOW_REASON}; true"),
    };
    let hook = json!({
        "type": "command",
        "name": "ccs-pins",
        "shell": shell.name(),
        "command": line,
    });
    json!({ "hooks": [hook] })
}
