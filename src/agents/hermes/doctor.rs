//! The problems that only Hermes can have.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Hermes, provider_reference};
use crate::{
    agents::{
        AgentContext, AgentHome, Diagnose, Diagnostic, DiagnosticKind, Severity, read_config,
    },
    edit::{Format, tree},
    sys::Host,
};

impl Diagnose for Hermes {
    fn log_folder(&self, _: &Host, home: &AgentHome) -> PathBuf {
        home.folder.join("logs")
    }

    fn check_config(&self, host: &Host, home: &AgentHome, _: &Value) -> Vec<Diagnostic> {
        Vec::from_iter(Diagnostic::unread_tutorial(host, home))
    }

    fn check_profile(&self, context: &AgentContext) -> Vec<Diagnostic> {
        let mut diagnostics = Vec::from_iter(check_credential_pool(context));
        diagnostics.extend(check_saved_variables(context));
        diagnostics
    }
}

fn check_credential_pool(context: &AgentContext) -> Option<Diagnostic> {
    let path = context.home.folder.join("auth.json");
    let provider = provider_reference(context);
    let saved = read_or_skip(&path, Format::Json);
    if !tree::items(&saved["credential_pool"][&provider]).any(has_key) {
        return None;
    }
    let diagnostic = Diagnostic::new(
        DiagnosticKind::PooledKey,
        context.host.show(&path),
        format!(
            "The credential pool has a key for {provider}. \
             Hermes uses it instead of the profile's key."
        ),
        format!("Run `hermes auth remove {provider} 1`."),
    );
    Some(diagnostic.with_severity(Severity::Fatal))
}

fn has_key(pool_entry: &Value) -> bool {
    tree::text(pool_entry, "access_token").is_some() || tree::text(pool_entry, "api_key").is_some()
}

fn check_saved_variables(context: &AgentContext) -> Vec<Diagnostic> {
    let path = context.home.folder.join(".env");
    let saved = read_or_skip(&path, Format::Dotenv);
    let key_variable = context.key_variable();
    let overriding = [
        (key_variable.as_str(), Severity::Fatal),
        ("HERMES_INFERENCE_MODEL", Severity::Problem),
        ("ANTHROPIC_AUTH_TOKEN", Severity::Problem),
    ];
    let mut diagnostics = Vec::new();
    for (name, severity) in overriding {
        if saved.get(name).is_some() {
            let diagnostic = Diagnostic::new(
                DiagnosticKind::Overridden,
                context.host.show(&path),
                format!("{name} in this file overrides the profile."),
                "Delete that line.",
            );
            diagnostics.push(diagnostic.with_severity(severity));
        }
    }
    diagnostics
}

fn read_or_skip(path: &Path, format: Format) -> Value {
    read_config(path, format).unwrap_or_else(|error| {
        log::debug!("not checking a file of Hermes: {error:#}");
        Value::Null
    })
}
