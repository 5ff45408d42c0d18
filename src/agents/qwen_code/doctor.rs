//! What only Qwen Code can have wrong.

use std::path::PathBuf;

use serde_json::Value;

use super::{
    QwenCode, pin_hook,
    selectors::{self, OwnModels},
    with_layers,
};
use crate::{
    agents::{AgentContext, AgentHome, Diagnose, Diagnostic, DiagnosticKind, Severity},
    sys::{Host, mask},
};

impl Diagnose for QwenCode {
    fn log_folder(&self, _: &Host, home: &AgentHome) -> PathBuf {
        home.folder.join("debug")
    }

    fn check_config(&self, host: &Host, home: &AgentHome, config: &Value) -> Vec<Diagnostic> {
        Vec::from_iter(pin_hook::check_enabled(host, home, config))
    }

    fn check_profile(&self, context: &AgentContext) -> Vec<Diagnostic> {
        // A config that cannot be read has a diagnostic of its own.
        let Ok(config) = context.home.read_config() else {
            return Vec::new();
        };
        choices_of_other_providers(&with_layers(&config, context), context)
    }
}

/// Reports each setting or sub-agent that would send prompts to another provider.
pub(super) fn choices_of_other_providers(
    config: &Value,
    context: &AgentContext,
) -> Vec<Diagnostic> {
    let Ok(models) = OwnModels::of(context) else {
        return Vec::new();
    };
    let mut diagnostics = Vec::new();
    for choice in selectors::choices(config, context) {
        let Some(target) = models.other_target(&choice.selector, config) else {
            continue;
        };
        let model = mask::text(choice.selector.trim());
        let diagnostic = Diagnostic::new(
            DiagnosticKind::Overridden,
            choice.place,
            format!("This names the model {model}, so Qwen Code would send prompts to {target}."),
            format!(
                "Change it to `inherit`, or to a model of {}.",
                context.profile.provider
            ),
        );
        diagnostics.push(diagnostic.with_severity(Severity::Fatal));
    }
    diagnostics
}
