//! Variables in the user's shell that disagree with a profile.

use std::path::PathBuf;

use serde_json::Value;

use crate::{
    agents::{Agent, Diagnostic, DiagnosticKind, Severity},
    edit::{self, Format},
    launch::exports,
    store::Store,
    sys::{Host, files},
};

const THIS_SHELL: &str = "this shell";
/// These paths start at the home folder.
const STARTUP_FILES: [&str; 10] = [
    ".bashrc",
    ".bash_profile",
    ".profile",
    ".zshrc",
    ".zshenv",
    ".zprofile",
    ".config/fish/config.fish",
    ".config/powershell/Microsoft.PowerShell_profile.ps1",
    "Documents/PowerShell/Microsoft.PowerShell_profile.ps1",
    "Documents/WindowsPowerShell/Microsoft.PowerShell_profile.ps1",
];

/// Where the user sets a variable.
enum VariableSource {
    StartupFile {
        path: PathBuf,
        line_number: usize,
    },
    /// It is set now, but by no start-up file that ccs knows.
    Environment,
}

pub(super) fn check_exports(store: &Store) -> Option<Diagnostic> {
    let stale = exports::staleness(store)?;
    let kind = DiagnosticKind::StaleExports;
    let diagnostic = Diagnostic::new(kind, THIS_SHELL, stale.problem, stale.fix);
    Some(diagnostic.with_severity(Severity::Note))
}

/// Reports each routing variable of the agent that the user sets.
pub(super) fn check_variables(host: &Host, agent: &Agent, config: &Value) -> Vec<Diagnostic> {
    let title = agent.title;
    let mut diagnostics = Vec::new();
    for name in agent.routing_variables {
        let (place, fix) = match find_source(host, name) {
            None => continue,
            Some(VariableSource::StartupFile { path, line_number }) => (
                format!("{}:{line_number}", host.show(&path)),
                format!("Remove {name} from that line."),
            ),
            Some(VariableSource::Environment) => (
                THIS_SHELL.into(),
                format!("Remove {name} from the environment."),
            ),
        };
        let config_overrides_it = agent
            .env_table
            .is_some_and(|table| config[table].get(name).is_some());
        let kind = DiagnosticKind::ShellVariable;
        if config_overrides_it {
            let problem = format!(
                "{name} is set. The profile overrides it, but {title} will use it after `ccs off`."
            );
            let diagnostic = Diagnostic::new(kind, place, problem, fix);
            diagnostics.push(diagnostic.with_severity(Severity::Note));
        } else {
            let problem = format!("{name} is set, and it can override the profile in {title}.");
            diagnostics.push(Diagnostic::new(kind, place, problem, fix));
        }
    }
    diagnostics
}

fn find_source(host: &Host, variable: &str) -> Option<VariableSource> {
    for name in STARTUP_FILES {
        let path = host.home.join(name);
        if let Ok(Some(text)) = files::read(&path)
            && let Some(index) = text.lines().position(|line| sets_variable(line, variable))
        {
            let line_number = index + 1;
            return Some(VariableSource::StartupFile { path, line_number });
        }
    }
    let is_from_ccs_env = exports::exported_names(host).contains(&variable);
    if host.var(variable).is_some() && !is_from_ccs_env {
        return Some(VariableSource::Environment);
    }
    None
}

fn sets_variable(line: &str, variable: &str) -> bool {
    if !line.contains(variable) {
        return false;
    }
    // In fish, `set NAME value` sets a variable, and `set -e NAME` erases it.
    let is_fish_assignment = line.trim_start().starts_with("set ") && !line.contains(" -e");
    if is_fish_assignment && line.split_whitespace().any(|word| word == variable) {
        return true;
    }
    // The reader for .env files also knows the assignments of the other shells.
    edit::parse(Format::Dotenv, line).is_ok_and(|values| values.get(variable).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_assignment_is_found_in_each_shell() {
        for line in ["export KEY=1", "  set -gx KEY 1", "$env:KEY = '1'"] {
            assert!(sets_variable(line, "KEY"), "{line}");
        }
    }

    #[test]
    fn other_mentions_of_a_variable_do_not_count() {
        for line in ["# export KEY=1", "set -e KEY", "unset KEY", "KEY_2=$KEY"] {
            assert!(!sets_variable(line, "KEY"), "{line}");
        }
    }
}
