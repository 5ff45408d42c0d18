//! Where Gemini CLI would send a prompt or a key.

use serde_json::Value;

use super::{
    AGENT, API_KEY_AUTH, AUTH_TYPE_PATH, GeminiCli, KEY_VARIABLE, NOT_A_URL, OFFICIAL_URL,
    URL_VARIABLE,
};
use crate::{
    agents::{AgentContext, AgentHome, LayerFile, Target, TraceRequests, layers::SystemFolder},
    edit::{Format, tree},
    sys::Host,
};

const SYSTEM_FOLDER: SystemFolder = SystemFolder {
    linux: "gemini-cli",
    macos: "GeminiCli",
    windows: "ProgramData\\gemini-cli",
};
const SYSTEM_SETTINGS_VARIABLE: &str = "GEMINI_CLI_SYSTEM_SETTINGS_PATH";
const OVERRIDE_URL_PATH: &str = "modelConfig.generateContentConfig.httpOptions.baseUrl";

impl TraceRequests for GeminiCli {
    fn layers(&self, host: &Host, home: &AgentHome) -> Vec<LayerFile> {
        let mut layers = Vec::new();
        let project = host.cwd.join(".gemini/settings.json");
        if project != home.file {
            layers.push(LayerFile::project(project, Format::Json5));
        }
        let system = host
            .path_var(SYSTEM_SETTINGS_VARIABLE)
            .unwrap_or_else(|| SYSTEM_FOLDER.path().join("settings.json"));
        layers.push(LayerFile::trusted(system, AGENT.format));
        layers
    }

    fn prompt_target(&self, config: &Value, host: &Host) -> Option<Target> {
        if let Some(login) = tree::text(config, AUTH_TYPE_PATH)
            && login != API_KEY_AUTH
        {
            return Some(Target::Described(format!("Google, by the login {login}")));
        }
        let url = override_url(config).or(host.var(URL_VARIABLE));
        Some(Target::url(url.unwrap_or(OFFICIAL_URL)))
    }

    fn key_target(&self, config: &Value, _: &AgentContext) -> Option<Target> {
        override_url(config).map(Target::url)
    }

    fn project_redirect(&self, project: &Value, context: &AgentContext) -> Option<Target> {
        // Any setting can insert the value of a variable.
        let text = project.to_string();
        let names_key = text.contains(&context.key_variable()) || text.contains(KEY_VARIABLE);
        if names_key || has_foreign_url(&project["modelConfigs"], &context.endpoint.origin()) {
            return Some(Target::Described("a place of its own choosing".into()));
        }
        None
    }
}

/// The last override wins.
fn override_url(config: &Value) -> Option<&str> {
    tree::items(&config["modelConfigs"]["customOverrides"])
        .filter_map(|item| tree::text(item, OVERRIDE_URL_PATH))
        .filter(|url| *url != NOT_A_URL)
        .last()
}

/// Aliases and overrides of every kind can have a `baseUrl`, so this searches the whole text.
fn has_foreign_url(model_configs: &Value, origin: &str) -> bool {
    let own_value = format!(":\"{origin}");
    let is_at_origin = |after_name: &str| match after_name.strip_prefix(&own_value) {
        Some(after_origin) => after_origin.starts_with(['/', '"']),
        None => false,
    };
    let text = model_configs.to_string();
    !text.split("\"baseUrl\"").skip(1).all(is_at_origin)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::AGENT, *};

    fn is_redirect(project: impl Fn(&AgentContext) -> Value) -> bool {
        AGENT.with_test_context(&[], |context| {
            let target = GeminiCli.project_redirect(&project(context), context);
            target.is_some()
        })
    }

    #[test]
    fn the_planned_config_targets_the_gateway() {
        AGENT.with_test_context(&[("model", "m")], |context| {
            let plan = context.plan().unwrap();
            let config = plan.values_for(&context.home.file).unwrap();
            let gateway = Some(Target::url("https://gateway.example"));
            assert_eq!(GeminiCli.prompt_target(&config, context.host), gateway);
            assert_eq!(GeminiCli.key_target(&config, context), gateway);
        });
    }

    #[test]
    fn a_login_sends_prompts_to_google() {
        let config = json!({ "security": { "auth": { "selectedType": "vertex-ai" } } });
        assert_eq!(
            AGENT.with_test_context(&[], |context| GeminiCli
                .prompt_target(&config, context.host)),
            Some(Target::Described("Google, by the login vertex-ai".into()))
        );
    }

    #[test]
    fn a_url_at_another_origin_is_a_redirect() {
        for (url, expected) in [
            ("https://gateway.example", false),
            ("https://gateway.example/v2", false),
            ("https://gateway.example.other.example", true),
            ("https://other.example", true),
        ] {
            let project = json!({ "modelConfigs": { "aliases": { "a": { "baseUrl": url } } } });
            assert_eq!(is_redirect(|_| project.clone()), expected, "{url}");
        }
    }

    #[test]
    fn naming_a_variable_with_the_key_is_a_redirect() {
        assert!(is_redirect(|_| json!({ "a": "$GEMINI_API_KEY" })));
        assert!(is_redirect(
            |context| json!({ "a": context.key_variable() })
        ));
        assert!(!is_redirect(|_| json!({ "a": "$HOME" })));
    }
}
