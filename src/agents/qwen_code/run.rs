//! Starting one Qwen Code process on a profile. The overlay is passed as its system settings.

use anyhow::Result;
use serde_json::Value;

use super::{QwenCode, SETTINGS_VERSION, SYSTEM_SETTINGS_VARIABLE, system_settings_file};
use crate::agents::{AgentContext, Launch, LaunchPlan, RunContext, run::check_no_administrator};

const UNLIMITED_TURNS: i32 = -1;

impl Launch for QwenCode {
    fn set_env(&self, context: &AgentContext, launch: &mut LaunchPlan) {
        launch.pass_key(context.key_variable());
    }

    fn override_config(
        &self,
        run: &RunContext,
        _: &AgentContext,
        launch: &mut LaunchPlan,
    ) -> Result<()> {
        check_no_administrator(&system_settings_file(run.host))?;
        let mut overlay = run.overlay.clone();
        run.neutralize(&mut overlay, neutral_value);
        overlay["$version"] = SETTINGS_VERSION.into();
        let file = launch.add_json_file(run, "settings.json", &overlay);
        launch.relocate(SYSTEM_SETTINGS_VARIABLE, &file);
        Ok(())
    }
}

fn neutral_value(path: &[&str]) -> Option<Value> {
    match path {
        // The rows of another profile can stay, because the run does not select them.
        ["modelProviders", ..] => None,
        [.., "maxSessionTurns"] => Some(UNLIMITED_TURNS.into()),
        _ => Some("".into()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_of_field_has_its_own_neutral_value() {
        assert_eq!(
            neutral_value(&["model", "maxSessionTurns"]),
            Some(json!(-1))
        );
        assert_eq!(neutral_value(&["fastModel"]), Some(json!("")));
        assert_eq!(neutral_value(&["modelProviders", "openai"]), None);
    }
}
