//! Starting one OpenCode process on a profile. The overlay is passed as JSON in a variable.

use anyhow::Result;
use serde_json::{Value, json};

use super::{INLINE_CONFIG_VARIABLE, OpenCode, inline_config, key_option, run_provider_id};
use crate::{
    agents::{AgentContext, KeyVariable, Launch, LaunchPlan, PROVIDER_ID_PREFIX, RunContext},
    edit::tree,
    profile::Role,
};

/// An overlay cannot remove a limit on steps, so it sets one that is never reached.
const UNLIMITED_STEPS: u32 = 1_000_000;

impl Launch for OpenCode {
    fn override_config(
        &self,
        run: &RunContext,
        context: &AgentContext,
        launch: &mut LaunchPlan,
    ) -> Result<()> {
        let run_id = run_provider_id(context);
        let mut overlay = run.overlay.clone();
        let mut provider = overlay["provider"][context.provider_id()].take();
        let key_reference = format!("{{env:{}}}", context.key_variable());
        provider["options"][key_option(context)] = key_reference.into();
        overlay["provider"] = json!({ &run_id: provider });
        select_models(&mut overlay, run, context)?;
        enable_provider(&mut overlay, &run.config, &run_id);

        let mut inline = inline_config(run.host)?;
        tree::merge(&mut inline, &overlay);
        launch
            .relocations
            .insert(INLINE_CONFIG_VARIABLE.into(), inline.to_string());
        launch.key_variables.push(KeyVariable {
            name: context.key_variable(),
            escape: escape_for_json,
        });
        // If npm is still retrying when OpenCode exits, it leaves a lock. The next start then
        // waits for a minute.
        launch.set_variable("npm_config_fetch_retries", "0");
        launch.variables.extend(context.settings.env.clone());
        Ok(())
    }
}

fn select_models(overlay: &mut Value, run: &RunContext, context: &AgentContext) -> Result<()> {
    let run_id = run_provider_id(context);
    let main_model = format!("{run_id}/{}", context.profile.main_model()?);
    overlay["model"] = main_model.as_str().into();
    if let Some(model) = context.profile.model(Role::Small) {
        overlay["small_model"] = format!("{run_id}/{model}").into();
    } else if run.is_unwanted(&["small_model"]) {
        overlay["small_model"] = main_model.as_str().into();
    }
    run.neutralize(overlay, |path| match path {
        ["agent", "build", "model"] => Some(main_model.as_str().into()),
        ["agent", "build", "steps"] => Some(UNLIMITED_STEPS.into()),
        _ => None,
    });
    Ok(())
}

/// Enables the run's provider, and disables the global profile's.
/// The overlay's lists replace the user's, so they need the user's items too.
fn enable_provider(overlay: &mut Value, config: &Value, run_id: &str) {
    if let Some(enabled) = config["enabled_providers"].as_array() {
        let mut enabled = enabled.clone();
        enabled.push(run_id.into());
        overlay["enabled_providers"] = enabled.into();
    }
    let mut disabled: Vec<Value> = tree::items(&config["disabled_providers"])
        .cloned()
        .collect();
    for (id, _) in tree::fields(&config["provider"]) {
        if id.starts_with(PROVIDER_ID_PREFIX) {
            disabled.push(id.as_str().into());
        }
    }
    overlay["disabled_providers"] = disabled.into();
}

/// OpenCode pastes the variable into the config's text as it is. There, `{` could start another
/// reference, such as `{file:PATH}`.
fn escape_for_json(key: &str) -> String {
    key.replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('{', "\\u007b")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lists_of_providers_keep_the_users_items() {
        let config = json!({
            "enabled_providers": ["mine"],
            "disabled_providers": ["old"],
            "provider": { "mine": {}, "ccs-global": {} },
        });
        let mut overlay = json!({});
        enable_provider(&mut overlay, &config, "ccs-a-run");
        assert_eq!(overlay["enabled_providers"], json!(["mine", "ccs-a-run"]));
        assert_eq!(overlay["disabled_providers"], json!(["old", "ccs-global"]));
    }

    #[test]
    fn no_list_of_enabled_providers_is_created() {
        let mut overlay = json!({});
        enable_provider(&mut overlay, &json!({}), "ccs-a-run");
        assert_eq!(overlay, json!({ "disabled_providers": [] }));
    }

    #[test]
    fn an_escaped_key_is_valid_inside_a_json_string() {
        assert_eq!(escape_for_json(r#"a\b"{c}"#), r#"a\\b\"\u007bc}"#);
    }
}
