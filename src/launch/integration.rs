//! The shell integration: the script that `ccs init` prints, and whether a shell has loaded it.
//!
//! The scripts are in `shell/`. They wrap each agent's command so that it starts through
//! `ccs launch`, keep the exports up to date, and let `ccs use --terminal` set variables.

use anyhow::Result;

use super::terminal;
use crate::{
    agents::{self, Agent, KeyDelivery},
    sys::{Host, processes, shell::Shell},
};

/// The integration sets this variable to the shell's name.
const LOADED_VARIABLE: &str = "CCS_SHELL";

const COMMON_SCRIPT: &str = include_str!("../../shell/common.sh");
const BASH_SCRIPT: &str = include_str!("../../shell/ccs.bash");
const ZSH_SCRIPT: &str = include_str!("../../shell/ccs.zsh");
const FISH_SCRIPT: &str = include_str!("../../shell/ccs.fish");
const POWERSHELL_SCRIPT: &str = include_str!("../../shell/ccs.ps1");

/// What `ccs init` prints.
pub fn script(host: &Host, shell: Shell) -> Result<String> {
    let program = host.ccs_program()?;
    let marker_file = host.change_marker_file();
    let commands: Vec<&str> = agents::all().map(|agent| agent.command).collect();

    let mut script = shell.script(&terminal::forget_inherited_choice(host));
    script += &define(shell, "__ccs_program", &program.to_string_lossy());
    script += &define(shell, "__ccs_marker_file", &marker_file.to_string_lossy());
    script += &define(shell, "__ccs_agents", &commands.join(" "));
    match shell {
        Shell::Bash => script.extend([COMMON_SCRIPT, BASH_SCRIPT]),
        Shell::Zsh => script.extend([COMMON_SCRIPT, ZSH_SCRIPT]),
        Shell::Fish => script += FISH_SCRIPT,
        Shell::Powershell => script += POWERSHELL_SCRIPT,
    }
    Ok(script)
}

/// Defines a global variable of the shell, which programs do not inherit.
fn define(shell: Shell, name: &str, value: &str) -> String {
    let value = shell.quote(value);
    match shell {
        Shell::Bash | Shell::Zsh => format!("{name}={value}\n"),
        Shell::Fish => format!("set -g {name} {value}\n"),
        Shell::Powershell => format!("$global:{name} = {value}\n"),
    }
}

/// The shell that started ccs. It may be another one than the user's login shell.
pub fn detect_shell(host: &Host) -> Shell {
    if let Some(parent) = processes::parent_name()
        && let Some(shell) = Shell::from_program(&parent)
    {
        return shell;
    }
    for variable in [LOADED_VARIABLE, "SHELL"] {
        if let Some(shell) = host.var(variable).and_then(Shell::from_program) {
            log::debug!("taking the shell from {variable}");
            return shell;
        }
    }
    if cfg!(windows) {
        Shell::Powershell
    } else {
        Shell::Bash
    }
}

pub fn is_loaded(host: &Host) -> bool {
    host.var(LOADED_VARIABLE).is_some()
}

/// The line that loads the integration in this shell.
pub(super) fn load_line(host: &Host) -> String {
    let shell = detect_shell(host);
    shell.eval_line(&format!("ccs init {}", shell.name()))
}

/// Says how to load the integration, unless it is loaded.
pub fn missing_note(host: &Host) -> Option<String> {
    if is_loaded(host) {
        return None;
    }
    Some(format!(
        "The shell integration is not loaded. Add `{}` to your shell's start-up file.",
        load_line(host)
    ))
}

/// Like [`missing_note`], but only for an agent that needs the integration to get its key.
pub fn note_for_agent(host: &Host, agent: &Agent) -> Option<String> {
    if agent.key_delivery == KeyDelivery::Hook {
        return None;
    }
    let missing = missing_note(host)?;
    Some(format!(
        "{} gets its key only from `ccs run {}` or the shell integration. {missing}",
        agent.title, agent.id
    ))
}
