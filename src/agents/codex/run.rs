//! Starting one Codex process on a profile. The overlay is passed as `-c` flags.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{
    AGENT, Codex, PROVIDER_ID, PROVIDER_TABLE, SIDE_MODELS, arguments, config::CONFLICTING_FIELDS,
    dotenv,
};
use crate::{
    agents::{AgentContext, Launch, LaunchPlan, RunContext, read_config, run::flag_value},
    edit::{self, tree},
    sys::Variables,
};

/// Codex's default model on its own login. `-c` cannot unset a model, and an empty one is refused.
const DEFAULT_MODEL: &str = "gpt-6.3-astra";
const RUN_PROVIDER_ID: &str = "ccs-run";

impl Launch for Codex {
    fn working_folder(&self, arguments: &[String]) -> Option<PathBuf> {
        flag_value(arguments, &["-C", "--cd"]).map(Into::into)
    }

    fn skips_main_config(&self, arguments: &[String]) -> bool {
        arguments
            .iter()
            .any(|argument| argument == "--ignore-user-config")
    }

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
        } else {
            check_profile_file(run, launch)?;
        }
        let variables = &context.settings.env;
        launch.variables.extend(variables.clone());
        dotenv::cancel_global_variables(run, variables, &mut overlay, launch)?;
        pass_overlay(&overlay, launch);
        Ok(())
    }
}

pub fn override_with_login(run: &RunContext, launch: &mut LaunchPlan) -> Result<()> {
    let mut overlay = base_overlay(run, launch);
    if let Some(path) = arguments::profile_file(run.home, &launch.leading_arguments())
        && !read_config(&path, AGENT.format)?["openai_base_url"].is_null()
    {
        overlay["openai_base_url"] = "".into();
    }
    dotenv::cancel_global_variables(run, &Variables::new(), &mut overlay, launch)?;
    pass_overlay(&overlay, launch);
    Ok(())
}

/// The overlay replaces the URL of a `-p` file, but cannot remove the credentials for that URL.
fn check_profile_file(run: &RunContext, launch: &LaunchPlan) -> Result<()> {
    let Some(path) = arguments::profile_file(run.home, &launch.leading_arguments()) else {
        return Ok(());
    };
    let settings = read_config(&path, AGENT.format)?;
    for field in CONFLICTING_FIELDS {
        ensure!(
            settings["model_providers"][PROVIDER_ID][field].is_null(),
            "{} sets `{PROVIDER_TABLE}.{field}`, which could take another credential to this \
             gateway. Remove that setting, or start Codex without `-p`.",
            run.host.show(&path)
        );
    }
    Ok(())
}

/// The part of the overlay that is the same for a gateway and for the login.
fn base_overlay(run: &RunContext, launch: &mut LaunchPlan) -> Value {
    let mut overlay = run.overlay.clone();
    // The hooks and their trust records stay as the main config has them.
    tree::put(&mut overlay, &["hooks"], None);
    // `-c` replaces a list, so the overlay needs the user's items too.
    overlay["shell_environment_policy"]["exclude"] =
        run.wanted["shell_environment_policy"]["exclude"].clone();
    let model = tree::text(&run.wanted, "model").unwrap_or(DEFAULT_MODEL);
    run.neutralize(&mut overlay, |path| match path {
        ["model"] => Some(DEFAULT_MODEL.into()),
        _ if SIDE_MODELS.contains(&path.join(".").as_str()) => Some(model.into()),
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
