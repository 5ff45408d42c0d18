//! The pin hook, which Codex runs on `UserPromptSubmit`.
//!
//! The hook is in `hooks.json`. Codex runs it only if `hooks.state` in the main config has its
//! hash, under a name that says where it is. ccs adds that record only for its own hook.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{AGENT, Codex, process};
use crate::{
    agents::{
        AgentHome, Caller, PinHookContext, Plan, StopPrompts, Target, TraceRequests,
        mentions_pin_hook, read_config,
    },
    edit::{Format, tree},
    sys::{Host, files, shell::Shell},
};

const HOOKS_FILE: &str = "hooks.json";
const EVENT: &str = "UserPromptSubmit";
/// The event's name in a trust record.
const EVENT_ID: &str = "user_prompt_submit";
/// This is Codex's default. It is written out because it is part of the hash.
const TIMEOUT_SECONDS: u32 = 600;

impl StopPrompts for Codex {
    fn add_to_plan(&self, context: &PinHookContext, plan: &mut Plan) -> Result<()> {
        let command = command_line(&context.command)?;
        let hash = trusted_hash(&command);
        let handler = json!({ "type": "command", "command": command, "timeout": TIMEOUT_SECONDS });
        let group = json!({ "hooks": [handler] });
        let path = context.home.folder.join(HOOKS_FILE);
        let index = position(&read_config(&path, Format::Json)?["hooks"][EVENT]);

        let list = format!("hooks.{EVENT}");
        let hooks = plan.file(&path, Format::Json);
        hooks.include(&list, group.clone());
        hooks.edit(&list, move |groups| move_to(groups, &group, index));

        let config = plan.file(&context.home.file, AGENT.format);
        for source in source_paths(context.home) {
            let name = format!("{}:{EVENT_ID}:{index}:0", source.display());
            config.set("hooks.state", json!({ name: { "trusted_hash": hash } }));
        }
        Ok(())
    }

    /// Codex's shared daemon, or a Codex that another one started, can inherit the variables of a
    /// run. Only its arguments show whether it also got the run's provider.
    fn inspect_prompt(&self, host: &Host, input: &Value) -> Caller {
        let url = match process::caller_arguments() {
            Some(arguments) if !names_provider(&arguments) => configured_url(host),
            _ => None,
        };
        let folder = host.absolute(input["cwd"].as_str().unwrap_or_default());
        Caller { url, folder }
    }

    fn limit(&self) -> Option<&'static str> {
        Some("Codex runs no hook with `--ignore-user-config` or `features.hooks = false`.")
    }
}

/// Codex gives the command to the user's shell, which on Windows is PowerShell.
fn command_line(command: &[String]) -> Result<String> {
    if cfg!(windows) {
        return Ok(powershell_command_line(command));
    }
    Ok(shlex::try_join(command.iter().map(String::as_str))?)
}

/// Without the `exit`, PowerShell would turn the exit code that stops a prompt into 1.
fn powershell_command_line(command: &[String]) -> String {
    let words: Vec<String> = command
        .iter()
        .map(|word| Shell::Powershell.quote(word))
        .collect();
    format!("& {}; exit $LASTEXITCODE", words.join(" "))
}

/// Codex hashes compact JSON with sorted keys, in which it has filled in the defaults.
fn trusted_hash(command: &str) -> String {
    let identity = json!({
        "event_name": EVENT_ID,
        "hooks": [{
            "async": false,
            "command": command,
            "timeout": TIMEOUT_SECONDS,
            "type": "command",
        }],
    });
    let hash = Sha256::digest(identity.to_string());
    let digits: String = hash.iter().map(|byte| format!("{byte:02x}")).collect();
    format!("sha256:{digits}")
}

/// Codex resolves the links in its folder's path only if `CODEX_HOME` names that folder.
fn source_paths(home: &AgentHome) -> [PathBuf; 2] {
    let resolved = files::resolve(&home.folder);
    [home.folder.join(HOOKS_FILE), resolved.join(HOOKS_FILE)]
}

/// Trust goes by position. So the hook stays where it is, or goes last, and no other hook moves.
fn position(groups: &Value) -> usize {
    tree::items(groups)
        .take_while(|group| !mentions_pin_hook(&group.to_string(), AGENT.id))
        .count()
}

fn move_to(groups: &mut Value, group: &Value, index: usize) {
    if let Some(groups) = groups.as_array_mut() {
        groups.retain(|each| each != group);
        groups.insert(index.min(groups.len()), group.clone());
    }
}

fn names_provider(arguments: &[String]) -> bool {
    arguments
        .iter()
        .any(|argument| argument.starts_with("model_provider="))
}

fn configured_url(host: &Host) -> Option<String> {
    let config = AgentHome::locate(&AGENT, host).read_config().ok()?;
    match Codex.prompt_target(&config, host)? {
        Target::Url(url) => Some(url),
        Target::Described(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hook_goes_last_or_stays_where_it_is() {
        let ours = json!({ "hooks": [{ "command": "/bin/ccs pin-hook codex /config /data" }] });
        let theirs = json!({ "hooks": [{ "command": "true" }] });
        assert_eq!(position(&Value::Null), 0);
        assert_eq!(position(&json!([theirs])), 1);
        assert_eq!(position(&json!([ours, theirs])), 0);

        let mut groups = json!([theirs, ours]);
        move_to(&mut groups, &ours, 0);
        assert_eq!(groups, json!([ours, theirs]));
    }

    #[test]
    fn powershell_passes_the_exit_code_on() {
        let line = powershell_command_line(&[r"C:\O'B\ccs.exe".into(), "pin-hook".into()]);
        assert_eq!(line, r"& 'C:\O''B\ccs.exe' 'pin-hook'; exit $LASTEXITCODE");
    }
}
