//! The problems that only Claude Code can have.

use std::path::PathBuf;

use serde_json::Value;

use super::{ClaudeCode, overrides, variables};
use crate::{
    agents::{
        AgentContext, AgentHome, Diagnose, Diagnostic, DiagnosticKind, Severity, read_config,
    },
    edit::{Format, tree},
    sys::Host,
};

impl Diagnose for ClaudeCode {
    fn log_folder(&self, _: &Host, home: &AgentHome) -> PathBuf {
        home.folder.join("debug")
    }

    fn check_config(&self, host: &Host, home: &AgentHome, config: &Value) -> Vec<Diagnostic> {
        let file = host.show(&home.file);
        let mut diagnostics = Vec::new();
        if config.get("model").is_some_and(|model| !model.is_string()) {
            diagnostics.push(wrong_type(&file, "model", "a string"));
        }
        if config
            .get("fallbackModel")
            .is_some_and(|models| !models.is_array())
        {
            diagnostics.push(wrong_type(&file, "fallbackModel", "a list"));
        }
        diagnostics
    }

    fn check_profile(&self, context: &AgentContext) -> Vec<Diagnostic> {
        let mut diagnostics = overrides::check(context);
        diagnostics.extend(check_saved_key(context));
        diagnostics
    }
}

fn check_saved_key(context: &AgentContext) -> Option<Diagnostic> {
    let path = account_file(context.host, context.home);
    let account = match read_config(&path, Format::Json) {
        Ok(account) => account,
        Err(error) => {
            log::debug!("not looking for a saved key: {error:#}");
            return None;
        }
    };
    tree::text(&account, "primaryApiKey")?;
    Some(Diagnostic::new(
        DiagnosticKind::ConflictingKey,
        context.host.show(&path),
        "`primaryApiKey` is a second credential beside the profile's key. \
         Claude Code warns about the conflict.",
        "If you no longer need it, run /logout in Claude Code.",
    ))
}

fn wrong_type(file: &str, field: &str, right_type: &str) -> Diagnostic {
    Diagnostic::new(
        DiagnosticKind::IgnoredConfig,
        file,
        format!("`{field}` is not {right_type}, so Claude Code ignores the whole file."),
        format!("Change `{field}` to {right_type}."),
    )
    .with_severity(Severity::Fatal)
}

/// This file is inside the config folder only if the user has moved that folder.
fn account_file(host: &Host, home: &AgentHome) -> PathBuf {
    let folder = match host.var(variables::CONFIG_DIR) {
        Some(_) => &home.folder,
        None => &host.home,
    };
    folder.join(".claude.json")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::AGENT, *};

    #[test]
    fn a_model_field_of_the_wrong_type_is_fatal() {
        for (config, expected) in [
            (json!({}), vec![]),
            (json!({ "model": "a", "fallbackModel": ["b"] }), vec![]),
            (json!({ "model": null }), vec![Severity::Fatal]),
            (json!({ "fallbackModel": "b" }), vec![Severity::Fatal]),
        ] {
            let found = AGENT.with_test_context(&[], |context| {
                ClaudeCode.check_config(context.host, context.home, &config)
            });
            let severities: Vec<_> = found.iter().map(|each| each.severity).collect();
            assert_eq!(severities, expected, "{config}");
        }
    }
}
