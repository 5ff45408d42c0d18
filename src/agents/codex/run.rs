//! Starting one Codex process on a profile. The overlay is passed as `-c` flags.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{Codex, PROVIDER_ID};
use crate::{
    agents::{AgentContext, Launch, LaunchPlan, RunContext},
    edit::{self, tree},
};

/// Codex's default model on its own login. `-c` cannot unset a model, and an empty one is refused.
const DEFAULT_MODEL: &str = "gpt-6.3-astra";
const RUN_PROVIDER_ID: &str = "ccs-run";

impl Launch for Codex {
    fn override_config(
        &self,
        run: &RunContext,
        context: &AgentContext,
        launch: &mut LaunchPlan,
    ) -> Result<()> {
        let mut overlay = base_overlay(run, launch);
        let mut would_inherit_fields = false;
        run.neutralize(&mut overlay, |path| {
            let ["model_providers", PROVIDER_ID, field, ..] = path else {
                return None;
            };
            let default = provider_default(field);
            would_inherit_fields |= default.is_none();
            default
        });
        if would_inherit_fields {
            use_separate_provider(&mut overlay, launch)?;
        }
        pass_overlay(&overlay, launch);
        launch.variables.extend(context.settings.env.clone());
        Ok(())
    }
}

pub fn override_with_login(run: &RunContext, launch: &mut LaunchPlan) {
    let overlay = base_overlay(run, launch);
    pass_overlay(&overlay, launch);
}

/// The part of the overlay that is the same for a gateway and for the login.
fn base_overlay(run: &RunContext, launch: &mut LaunchPlan) -> Value {
    let mut overlay = run.overlay.clone();
    // `-c` replaces a list, so the overlay needs the user's items too.
    overlay["shell_environment_policy"]["exclude"] =
        run.wanted["shell_environment_policy"]["exclude"].clone();
    run.neutralize(&mut overlay, |path| match path {
        ["model"] => Some(DEFAULT_MODEL.into()),
        ["openai_base_url"] => Some("".into()),
        _ => None,
    });
    if run.is_unwanted(&["model"]) {
        launch.notes.push(format!(
            "The config names a gateway's model, so this run uses {DEFAULT_MODEL}. \
             Pass `-m` to choose another model."
        ));
    }
    overlay
}

/// Codex's own default for a field of a provider's table.
fn provider_default(field: &str) -> Option<Value> {
    match field {
        "stream_idle_timeout_ms" => Some(300_000.into()),
        "request_max_retries" => Some(4.into()),
        "stream_max_retries" => Some(5.into()),
        _ => None,
    }
}

/// Tables merge, and `-c` cannot remove a field. So only a provider with another id is free of the
/// global profile's headers.
fn use_separate_provider(overlay: &mut Value, launch: &mut LaunchPlan) -> Result<()> {
    let resumes_chat = launch
        .leading_arguments()
        .iter()
        .any(|argument| argument == "resume" || argument == "fork");
    ensure!(
        !resumes_chat,
        "A resumed chat would also send the global profile's headers. \
         Switch globally with `ccs use` instead."
    );
    overlay["model_providers"] =
        json!({ RUN_PROVIDER_ID: overlay["model_providers"][PROVIDER_ID] });
    overlay["model_provider"] = RUN_PROVIDER_ID.into();
    launch.notes.push(
        "The global profile has headers of its own, so this chat cannot be resumed later.".into(),
    );
    Ok(())
}

fn pass_overlay(overlay: &Value, launch: &mut LaunchPlan) {
    let mut flags = Vec::new();
    for (name, value) in tree::fields(overlay) {
        flags.push("-c".to_owned());
        flags.push(format!("{name}={}", edit::inline_toml(value)));
    }
    launch.prepend_arguments(flags);
}
