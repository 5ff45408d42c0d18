//! The problems that only Codex can have.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{AGENT, Codex};
use crate::{
    agents::{
        AgentContext, AgentHome, Diagnose, Diagnostic, DiagnosticKind, Severity,
        layers::project_folders, read_config,
    },
    edit::tree,
    sys::{Host, files},
};

impl Diagnose for Codex {
    fn log_folder(&self, _: &Host, home: &AgentHome) -> PathBuf {
        home.folder.join("log")
    }

    /// A trusted project cannot choose a provider, but it can choose the model.
    fn check_profile(&self, context: &AgentContext) -> Vec<Diagnostic> {
        let Some((path, model)) = project_model(context.host, context.home) else {
            return Vec::new();
        };
        if context.profile.main_model().is_ok_and(|own| own == model) {
            return Vec::new();
        }
        let diagnostic = Diagnostic::new(
            DiagnosticKind::Overridden,
            context.host.show(&path),
            "This file overrides the profile in `model`.",
            "Remove that setting, or use `ccs run`.",
        );
        vec![diagnostic.with_severity(Severity::Fatal)]
    }
}

/// The model of the nearest project file that Codex reads, with the path of that file.
fn project_model(host: &Host, home: &AgentHome) -> Option<(PathBuf, String)> {
    let config = home.read_config().ok()?;
    let mut is_trusted = false;
    let mut found = None;
    for folder in project_folders(host) {
        is_trusted = trust_of(&config, folder).unwrap_or(is_trusted);
        let path = folder.join(".codex").join("config.toml");
        if !is_trusted || files::resolve(&path) == files::resolve(&home.file) {
            continue;
        }
        if let Ok(project) = read_config(&path, AGENT.format)
            && let Some(model) = tree::text(&project, "model")
        {
            found = Some((path, model.to_owned()));
        }
    }
    found
}

fn trust_of(config: &Value, folder: &Path) -> Option<bool> {
    let level = tree::text(&config["projects"][folder.to_str()?], "trust_level")?;
    Some(level == "trusted")
}
