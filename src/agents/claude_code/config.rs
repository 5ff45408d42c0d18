//! What Claude Code's settings must say for a gateway, and for its own login.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{
    AGENT, ClaudeCode, OFFICIAL_URL, URL_PATH, is_claude_model, plugin, process, run, variables,
};
use crate::{
    agents::{
        AgentContext, AgentHome, ConfigPaths, FilePlan, LaunchPlan, OfficialLogin, PendingEdit,
        Plan, RunContext, Workaround, WriteConfig, hook_line,
    },
    edit::tree,
    profile::Settings,
    sys::Host,
};

/// The ids and the short names that work on Claude Code's own login start with one of these.
const OFFICIAL_MODEL_PREFIXES: [&str; 7] = [
    "claude-", "default", "best", "opus", "sonnet", "haiku", "fable",
];

impl WriteConfig for ClaudeCode {
    fn locate(&self, host: &Host) -> ConfigPaths {
        let folder = host
            .path_var(variables::CONFIG_DIR)
            .unwrap_or_else(|| host.home.join(".claude"));
        ConfigPaths::in_folder(folder, "settings.json")
    }

    fn plan(&self, context: &AgentContext) -> Result<Plan> {
        let settings = context.settings;
        let mut plan = Plan::default();
        plugin::add_to_plan(context.home, &mut plan);
        let file = plan.file(&context.home.file, AGENT.format);
        file.set("apiKeyHelper", command_line(&context.hook_command())?);
        reset_routing(file, &context.endpoint.base_url);
        set_variable(file, variables::LOGIN_TOKEN, "");
        set_models(file, settings);
        set_variable(file, variables::HEADERS, settings.header_lines());
        set_number(file, variables::TIMEOUT_MS, settings.timeout_ms());
        set_number(file, variables::MAX_RETRIES, settings.max_retries);
        set_number(file, variables::MAX_TURNS, settings.max_turns);
        set_number(file, variables::CONTEXT_WINDOW, settings.context_window);
        file.set_each("env", &settings.env);
        match settings.fallback_model.as_deref() {
            Some(model) => file.set("fallbackModel", vec![model]),
            None => remove_other_vendors_fallbacks(file),
        }
        Ok(plan)
    }

    /// A running session keeps a variable that is deleted from its settings, but it does notice
    /// that the key hook is gone. It would then send the user's login to the old gateway.
    fn workaround(&self, edit: &PendingEdit) -> Option<Workaround> {
        let deletes_url = tree::text(&edit.delta.before, URL_PATH).is_some()
            && tree::text(&edit.delta.after, URL_PATH).is_none();
        if !deletes_url || !process::is_running(edit.host, edit.home) {
            return None;
        }
        let mut fields = FilePlan::new(&edit.home.file, AGENT.format);
        fields.set(URL_PATH, OFFICIAL_URL);
        let note = "Claude Code is running. If ccs deleted its URL, it would send your login to \
                    the old gateway. So the official URL stays in its config until the next \
                    `ccs off` or `ccs doctor --fix`.";
        Some(Workaround::KeepFields {
            fields,
            note: note.into(),
        })
    }
}

impl OfficialLogin for ClaudeCode {
    fn plan(&self, home: &AgentHome) -> Plan {
        let mut plan = Plan::default();
        let file = plan.file(&home.file, AGENT.format);
        reset_routing(file, OFFICIAL_URL);
        file.remove("apiKeyHelper");
        file.remove_if("model", |model| !is_official_model(model));
        remove_other_vendors_fallbacks(file);
        plan
    }

    fn override_config(&self, run: &RunContext, launch: &mut LaunchPlan) -> Result<()> {
        run::pass_overlay(run, launch)
    }
}

/// Sets the URL, and clears everything else that chooses a gateway, a credential or a model.
///
/// The main variables are set to empty text, and are never deleted. A running session keeps a
/// deleted variable, and a new session would take the shell's value for it.
fn reset_routing(file: &mut FilePlan, url: &str) {
    for name in variables::ROUTING.iter().chain(variables::MODEL_ROLES) {
        set_variable(file, name, "");
    }
    set_variable(file, variables::BASE_URL, url);
    for name in variables::TASK_MODELS {
        file.remove(&format!("env.{name}"));
    }
    // These give another provider's names for the models, and its headers.
    file.remove("modelOverrides");
    file.remove("customHeadersHelper");
}

fn remove_other_vendors_fallbacks(file: &mut FilePlan) {
    file.remove_if("fallbackModel", |models| {
        !tree::items(models).all(is_official_model)
    });
}

fn set_models(file: &mut FilePlan, settings: &Settings) {
    if let Some(model) = settings.model.as_deref() {
        set_variable(file, variables::MODEL, model);
        // If the model is not one of Claude's, the gateway will not know Claude's other models.
        if !is_claude_model(model) {
            for tier in variables::MODEL_TIERS {
                set_variable(file, tier, model);
            }
        }
    } else {
        file.remove_if("model", |model| !is_official_model(model));
    }
    if let Some(model) = settings.small_model.as_deref() {
        set_variable(file, variables::HAIKU_MODEL, model);
    }
}

fn set_variable(file: &mut FilePlan, name: &str, text: impl Into<String>) {
    file.set(&format!("env.{name}"), text.into());
}

fn set_number(file: &mut FilePlan, name: &str, number: Option<u32>) {
    if let Some(number) = number {
        set_variable(file, name, number.to_string());
    }
}

fn is_official_model(model: &Value) -> bool {
    let id = model.as_str().unwrap_or_default();
    OFFICIAL_MODEL_PREFIXES
        .iter()
        .any(|start| id.starts_with(start))
}

/// Claude Code gives a command to `/bin/sh`, or on Windows to `cmd` or Git Bash.
pub fn command_line(command: &[String]) -> Result<String> {
    if cfg!(windows) {
        return windows_command_line(command);
    }
    hook_line::posix(command)
}

/// Both `cmd` and Git Bash accept double quotes and forward slashes.
fn windows_command_line(command: &[String]) -> Result<String> {
    let mut quoted = Vec::new();
    for argument in command {
        ensure!(
            !argument.contains(['"', '%', '$', '`']),
            "The path of ccs or of its folders has a character that a shell would expand. \
             Move ccs to another folder."
        );
        quoted.push(format!("\"{}\"", argument.replace('\\', "/")));
    }
    Ok(quoted.join(" "))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::AGENT, *};

    fn planned(fields: &[(&str, &str)]) -> Value {
        AGENT.with_test_context(fields, |context| {
            let plan = context.plan().unwrap();
            plan.values_for(&context.home.file).unwrap()
        })
    }

    #[test]
    fn another_vendors_model_fills_each_tier_that_has_no_model() {
        let env = &planned(&[("model", "glm[1m]"), ("small_model", "air")])["env"];
        assert_eq!(env["ANTHROPIC_MODEL"], "glm[1m]");
        assert_eq!(env["ANTHROPIC_DEFAULT_OPUS_MODEL"], "glm[1m]");
        assert_eq!(env["ANTHROPIC_DEFAULT_HAIKU_MODEL"], "air");
        assert_eq!(env["CLAUDE_CODE_SUBAGENT_MODEL"], "");
    }

    #[test]
    fn a_claude_model_leaves_the_tiers_empty() {
        let env = &planned(&[("model", "claude-x")])["env"];
        assert_eq!(env["ANTHROPIC_DEFAULT_OPUS_MODEL"], "");
    }

    #[test]
    fn numbers_are_written_as_text() {
        let env = &planned(&[("timeout", "90"), ("max_retries", "0")])["env"];
        assert_eq!(env["API_TIMEOUT_MS"], "90000");
        assert_eq!(env["CLAUDE_CODE_MAX_RETRIES"], "0");
        assert_eq!(env.get("CLAUDE_CODE_MAX_TURNS"), None);
    }

    #[test]
    fn the_official_login_keeps_only_anthropics_models() {
        let plan = AGENT.with_test_context(&[], |context| {
            OfficialLogin::plan(&ClaudeCode, context.home)
        });
        let mut config = json!({ "model": "opus", "fallbackModel": ["haiku", "glm"] });
        plan.files[0].apply_to(&mut config, AGENT.rules).unwrap();
        assert_eq!(config["model"], "opus");
        assert_eq!(config.get("fallbackModel"), None);
    }

    #[test]
    fn a_windows_command_has_double_quotes_and_forward_slashes() {
        let line = windows_command_line(&[r"C:\My Tools\ccs.exe".into(), "hook".into()]);
        assert_eq!(line.unwrap(), r#""C:/My Tools/ccs.exe" "hook""#);
    }

    #[test]
    fn a_windows_path_that_a_shell_would_expand_is_refused() {
        assert!(windows_command_line(&[r"C:\100%\ccs.exe".into()]).is_err());
    }
}
