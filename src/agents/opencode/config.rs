//! What OpenCode's files must say for a gateway.

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::{
    AGENT, CONFIG_FILES, JSON_FILE, OpenCode, PACKAGES, key_option,
    models::{AGENT_TABLES, model_of, remove_other_models},
};
use crate::{
    agents::{AgentContext, AgentHome, ConfigPaths, FilePlan, Plan, WriteConfig},
    edit::Format,
    keys::PLACEHOLDER,
    profile::Role,
    sys::{Host, files},
};

const PLUGIN: &str = include_str!("../../../templates/opencode_plugin.js");
const PLUGIN_FILE: &str = "plugins/ccs.js";
/// OpenCode never asks for a longer reply than this.
const MAX_OUTPUT_TOKENS: u32 = 32_000;

impl WriteConfig for OpenCode {
    fn locate(&self, host: &Host) -> ConfigPaths {
        let base = host
            .path_var("XDG_CONFIG_HOME")
            .unwrap_or_else(|| host.home.join(".config"));
        let folder = base.join("opencode");
        let existing = CONFIG_FILES
            .into_iter()
            .find(|name| folder.join(name).exists());
        ConfigPaths::in_folder(folder, existing.unwrap_or(JSON_FILE))
    }

    fn plan(&self, context: &AgentContext) -> Result<Plan> {
        let settings = context.settings;
        let id = context.provider_id();
        let mut plan = Plan::default();
        add_plugin(
            &mut plan,
            context.home,
            PLUGIN_FILE,
            PLUGIN,
            &plugin_setup(context),
        );

        let file = plan.file(&context.home.file, AGENT.format);
        // OpenCode would add this itself, and the file would no longer be as ccs left it.
        file.set_if_absent("$schema", "https://opencode.ai/config.json");
        select_models(file, context)?;
        file.include_if_present("enabled_providers", id.as_str());
        file.exclude("disabled_providers", id.as_str());
        file.set(&format!("provider.{id}"), provider_table(context)?);
        file.set_each(&format!("provider.{id}.options.headers"), &settings.headers);
        file.set("agent.build.steps", settings.max_turns);
        Ok(plan)
    }
}

pub(super) fn add_plugin(
    plan: &mut Plan,
    home: &AgentHome,
    file: &str,
    source: &str,
    setup: &Value,
) {
    let script = format!("{source}\nconst setup = {setup:#};\n");
    plan.own_file(home.folder.join(file), script);

    // If there is a plugin, OpenCode waits for npm at its start. Offline, npm retries for 70 s.
    let npmrc = plan.file(home.folder.join(".npmrc"), Format::Dotenv);
    npmrc.set_if_absent("fetch-retries", "0");
    npmrc.set_if_absent("fetch-timeout", "10000");
}

/// Whether the installed plugin is not the one that this ccs writes.
pub(super) fn has_outdated_plugin(home: &AgentHome) -> bool {
    match files::read(&home.folder.join(PLUGIN_FILE)) {
        Ok(Some(script)) => !script.starts_with(PLUGIN),
        Ok(None) | Err(_) => false,
    }
}

fn select_models(file: &mut FilePlan, context: &AgentContext) -> Result<()> {
    let id = context.provider_id();
    let main_model = format!("{id}/{}", context.profile.main_model()?);
    file.set("model", main_model.as_str());
    for table in AGENT_TABLES.into_iter().chain(["command"]) {
        let id = id.clone();
        file.edit(table, move |entries| remove_other_models(entries, &id));
    }
    match context.profile.model(Role::Small) {
        Some(model) => file.set("small_model", format!("{id}/{model}")),
        None => file.edit("small_model", move |model| {
            if model_of(&id, model.as_str().unwrap_or_default()).is_none() {
                *model = main_model.as_str().into();
            }
        }),
    }
    Ok(())
}

fn plugin_setup(context: &AgentContext) -> Value {
    json!({
        "provider": context.provider_id(),
        "origin": context.endpoint.origin(),
        "command": context.hook_command(),
        "env": context.settings.env,
    })
}

fn provider_table(context: &AgentContext) -> Result<Value> {
    let mut models = Map::new();
    for model in context.profile.distinct_models()? {
        models.insert(model.into(), model_table(context.settings.context_window));
    }
    Ok(json!({
        "npm": PACKAGES.name(context.endpoint.protocol)?,
        "name": context.profile.provider,
        "options": {
            "baseURL": context.endpoint.base_url,
            // Without a value here, OpenCode would send an old key from the shell.
            key_option(context): PLACEHOLDER,
            "timeout": context.settings.timeout_ms(),
        },
        "models": models,
    }))
}

fn model_table(context_window: Option<u32>) -> Value {
    let Some(tokens) = context_window else {
        return json!({});
    };
    // OpenCode requires an output limit beside the context limit.
    let quarter_of_window = tokens / 4;
    json!({ "limit": { "context": tokens, "output": quarter_of_window.min(MAX_OUTPUT_TOKENS) } })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_strongest_file_that_exists_is_the_main_config() {
        let home = tempfile::tempdir().unwrap();
        let host = Host::empty(home.path());
        let ConfigPaths { folder, file } = OpenCode.locate(&host);
        assert_eq!(file, folder.join("opencode.json"));

        fs::create_dir_all(&folder).unwrap();
        for name in ["config.json", "opencode.json", "opencode.jsonc"] {
            fs::write(folder.join(name), "{}").unwrap();
            assert_eq!(OpenCode.locate(&host).file, folder.join(name));
        }
    }

    #[test]
    fn the_output_limit_is_a_quarter_of_the_window_up_to_a_maximum() {
        assert_eq!(model_table(Some(8_000))["limit"]["output"], 2_000);
        assert_eq!(model_table(Some(200_000))["limit"]["output"], 32_000);
        assert_eq!(model_table(None), json!({}));
    }
}
