//! Checks of an agent's config that do not depend on the active profile.

use serde_json::Value;

use crate::{
    agents::{Agent, AgentHome, Diagnostic, DiagnosticKind},
    keys,
    sys::{Host, files},
};

/// The values of the main config, or the diagnostic that says why it cannot be read.
pub(super) fn read(host: &Host, home: &AgentHome) -> Result<Value, Diagnostic> {
    home.read_config().map_err(|error| {
        Diagnostic::new(
            DiagnosticKind::BrokenConfig,
            host.show(&home.file),
            describe_unreadable(home.agent, &error),
            "Correct the file.",
        )
    })
}

pub(super) fn describe_unreadable(agent: &Agent, error: &anyhow::Error) -> String {
    let cause = error.root_cause();
    format!("{} cannot read this file: {cause}", agent.title)
}

/// The checks that only the agent's own module can make.
pub(super) fn check_by_agent(host: &Host, home: &AgentHome, config: &Value) -> Vec<Diagnostic> {
    match home.agent.doctor {
        Some(doctor) => doctor.check_config(host, home, config),
        None => Vec::new(),
    }
}

/// Reports the first real key that `ccs import` would find in the agent's files.
pub(super) fn check_plain_key(host: &Host, home: &AgentHome, config: &Value) -> Option<Diagnostic> {
    let importer = home.agent.importer?;
    let key = importer
        .in_config(config, &home.read_variables())
        .into_iter()
        .filter_map(|provider| provider.key)
        .find(|key| !keys::is_placeholder(key))?;

    let candidates = home.files();
    let file = candidates
        .iter()
        .find(|path| matches!(files::read(path), Ok(Some(text)) if text.contains(&key)));
    Some(Diagnostic::new(
        DiagnosticKind::PlainKey,
        host.show(file.unwrap_or(&home.file)),
        "This file has a key in plain text, which any program or backup can read.",
        "Run `ccs import`, switch with `ccs use`, and then delete any copy that is left.",
    ))
}
