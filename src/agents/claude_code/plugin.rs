//! The plugin that keeps the user's other credentials away from the gateway.
//!
//! No setting of the user's overrides a project's `env`, and Claude Code sends the request even if
//! the key hook fails. A plugin can change the variables after all settings have been read.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::agents::{AgentHome, Plan};

const MODULE: &str = include_str!("../../../templates/claude_code_plugin.mjs");
const MODULE_PATH: &str = "hooks/register.mjs";

pub fn add_to_plan(home: &AgentHome, plan: &mut Plan) {
    let folder = folder(home);
    let hooks = json!({ "modules": ["./register.mjs"] });
    let manifest = json!({
        "name": "ccs-gateway",
        "description": "Keeps your other credentials away from the gateway that ccs set up.",
    });
    plan.own_file(folder.join(MODULE_PATH), MODULE);
    plan.own_file(folder.join("hooks/hooks.json"), format!("{hooks:#}\n"));
    plan.own_file(
        folder.join(".claude-plugin/plugin.json"),
        format!("{manifest:#}\n"),
    );
}

/// Whether Claude Code runs the plugin with these settings.
pub fn is_enabled(home: &AgentHome, settings: &Value) -> bool {
    folder(home).join(MODULE_PATH).exists()
        && settings["disableAllHooks"] != true
        && settings["enabledPlugins"]["ccs-gateway@skills-dir"] != false
}

/// Claude Code loads a plugin from the skills folder without an install record.
fn folder(home: &AgentHome) -> PathBuf {
    home.folder.join("skills").join("ccs-gateway")
}
