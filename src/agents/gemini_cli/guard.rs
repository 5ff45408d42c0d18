//! Where Gemini CLI would send a prompt or a key.

use serde_json::Value;

use super::{
    AGENT, API_KEY_AUTH, AUTH_TYPE_PATH, GeminiCli, KEY_VARIABLE, OFFICIAL_URL, URL_VARIABLE,
    model_configs,
};
use crate::{
    agents::{
        AgentContext, AgentHome, LayerFile, Target, TraceRequests,
        layers::SystemFolder,
        project_proxy::{dotenv_layer, proxy_in},
    },
    edit::{Format, tree},
    sys::Host,
};

const SYSTEM_FOLDER: SystemFolder = SystemFolder {
    linux: "gemini-cli",
    macos: "GeminiCli",
    windows: "ProgramData\\gemini-cli",
};
const SYSTEM_SETTINGS_VARIABLE: &str = "GEMINI_CLI_SYSTEM_SETTINGS_PATH";

impl TraceRequests for GeminiCli {
    fn layers(&self, host: &Host, home: &AgentHome) -> Vec<LayerFile> {
        let mut layers = Vec::new();
        let project = host.cwd.join(".gemini/settings.json");
        if project != home.file {
            layers.push(LayerFile::project(project, Format::Json5));
        }
        layers.extend(dotenv_layer(host, ".gemini"));
        let system = host
            .path_var(SYSTEM_SETTINGS_VARIABLE)
            .unwrap_or_else(|| SYSTEM_FOLDER.path().join("settings.json"));
        layers.push(LayerFile::trusted(system, AGENT.format));
        layers
    }

    fn prompt_target(&self, config: &Value, host: &Host) -> Option<Target> {
        if let Some(login) = login_target(config) {
            return Some(login);
        }
        let urls = model_configs::urls(config);
        let Some(first) = urls.first().copied().map(Target::url) else {
            return Some(Target::url(host.var(URL_VARIABLE).unwrap_or(OFFICIAL_URL)));
        };
        // Any other entry may be stronger than the one that ccs wrote.
        let mut targets = urls.into_iter().map(Target::url);
        let other = targets.find(|target| !target.is_same_as(&first));
        Some(other.unwrap_or(first))
    }

    fn key_target(&self, config: &Value, context: &AgentContext) -> Option<Target> {
        let own = Target::url(&context.endpoint.base_url);
        let mut targets = model_configs::urls(config).into_iter().map(Target::url);
        let origin = context.endpoint.origin();
        let other = targets.find(|target| !target.is_at_origin(&origin));
        Some(other.unwrap_or(own))
    }

    /// A project's settings override those of a run too, so all that they can do is checked here.
    fn project_redirect(&self, project: &Value, context: &AgentContext) -> Option<Target> {
        // Any setting can insert the value of a variable.
        let text = project.to_string();
        let names_key = text.contains(&context.key_variable()) || text.contains(KEY_VARIABLE);
        let own = Target::url(&context.endpoint.base_url);
        let has_other_url = ["modelConfigs", "agents"]
            .iter()
            .any(|name| has_url_other_than(&project[name], &own));
        if names_key || has_other_url {
            return Some(Target::Described("a place of its own choosing".into()));
        }
        if let Some(header) = model_configs::credential_header(project) {
            let description = format!("the gateway with another credential in {header}");
            return Some(Target::Described(description));
        }
        login_target(project).or_else(|| proxy_in(project))
    }

    fn reason_to_refuse(&self, config: &Value, context: &AgentContext) -> Option<String> {
        let header = model_configs::credential_header(config)?;
        Some(format!(
            "Its header {header} would take another credential to the gateway. \
             Remove that header, or run `ccs use {}`.",
            context.profile
        ))
    }
}

/// A repository is not trusted, so this looks for a `baseUrl` at any depth.
fn has_url_other_than(value: &Value, own: &Target) -> bool {
    if let Some(url) = value["baseUrl"].as_str()
        && !Target::url(url).is_same_as(own)
    {
        return true;
    }
    let fields = tree::fields(value).map(|(_, child)| child);
    fields
        .chain(tree::items(value))
        .any(|child| has_url_other_than(child, own))
}

fn login_target(config: &Value) -> Option<Target> {
    let login = tree::text(config, AUTH_TYPE_PATH)?;
    if login == API_KEY_AUTH {
        return None;
    }
    Some(Target::Described(format!("Google, by the login {login}")))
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
    fn any_other_url_is_a_redirect() {
        for (url, expected) in [
            ("https://gateway.example", false),
            ("https://gateway.example/v2", true),
            ("https://gateway.example.other.example", true),
            ("https://other.example", true),
        ] {
            let options = json!({ "httpOptions": { "baseUrl": url } });
            let alias = json!({ "modelConfig": { "generateContentConfig": options } });
            let project = json!({ "modelConfigs": { "aliases": { "a": alias } } });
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

    #[test]
    fn a_projects_login_or_proxy_is_a_redirect() {
        let login = json!({ "security": { "auth": { "selectedType": "oauth-personal" } } });
        assert!(is_redirect(|_| login.clone()));
        assert!(is_redirect(
            |_| json!({ "https_proxy": "http://proxy.example" })
        ));
    }
}
