//! Where Qwen Code would send a prompt or a key.

use serde_json::Value;

use super::{AGENT, AUTH_TYPE_PATH, QwenCode, system_settings_file};
use crate::{
    agents::{AgentContext, AgentHome, LayerFile, Target, TraceRequests},
    edit::{Format, tree},
    sys::Host,
};

impl TraceRequests for QwenCode {
    fn layers(&self, host: &Host, home: &AgentHome) -> Vec<LayerFile> {
        let mut layers = Vec::new();
        let project = host.cwd.join(".qwen/settings.json");
        if project != home.file {
            layers.push(LayerFile::project(project, Format::Json5));
        }
        layers.push(LayerFile::trusted(system_settings_file(host), AGENT.format));
        layers
    }

    fn prompt_target(&self, config: &Value, _: &Host) -> Option<Target> {
        let auth_type = tree::text(config, AUTH_TYPE_PATH)?;
        let row = selected_row(&config["modelProviders"][auth_type], &config["model"]);
        Some(match row.and_then(|row| row["baseUrl"].as_str()) {
            Some(url) => Target::url(url),
            None => Target::Described(format!("its own default for {auth_type}")),
        })
    }

    /// Several rows can name the key's variable, so this gives the first that is not the gateway's.
    fn key_target(&self, config: &Value, context: &AgentContext) -> Option<Target> {
        let key_variable = context.key_variable();
        let origin = context.endpoint.origin();
        tree::fields(&config["modelProviders"])
            .flat_map(|(_, rows)| tree::items(rows))
            .filter(|row| row["envKey"] == key_variable)
            .map(row_target)
            .find(|target| !target.is_at_origin(&origin))
    }

    fn project_redirect(&self, project: &Value, context: &AgentContext) -> Option<Target> {
        context.key_variable_named_in(project)
    }
}

/// Of the rows for the model, Qwen Code takes the one with the model's URL, or else the first.
fn selected_row<'a>(rows: &'a Value, model: &Value) -> Option<&'a Value> {
    let candidates = || tree::items(rows).filter(|row| row["id"] == model["name"]);
    candidates()
        .find(|row| row["baseUrl"] == model["baseUrl"])
        .or_else(|| candidates().next())
}

fn row_target(row: &Value) -> Target {
    match row["baseUrl"].as_str() {
        Some(url) => Target::url(url),
        None => Target::Described("its default host".into()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::AGENT, *};

    const GATEWAY: &str = "https://gateway.example";
    const OTHER: &str = "https://other.example";

    #[test]
    fn the_models_url_chooses_between_rows_with_the_same_id() {
        let default = Target::Described("its own default for openai".into());
        for (model, expected) in [
            (
                json!({ "name": "m", "baseUrl": GATEWAY }),
                Target::url(GATEWAY),
            ),
            (json!({ "name": "m" }), Target::url(OTHER)),
            (json!({ "name": "unlisted" }), default),
        ] {
            let config = json!({
                "security": { "auth": { "selectedType": "openai" } },
                "model": model,
                "modelProviders": {
                    "openai": [{ "id": "m", "baseUrl": OTHER }, { "id": "m", "baseUrl": GATEWAY }],
                },
            });
            let target = AGENT
                .with_test_context(&[], |context| QwenCode.prompt_target(&config, context.host));
            assert_eq!(target, Some(expected));
        }
    }

    #[test]
    fn any_row_that_sends_the_key_elsewhere_is_found() {
        let default = Target::Described("its default host".into());
        for (url, expected) in [
            (Some(GATEWAY), None),
            (Some(OTHER), Some(Target::url(OTHER))),
            (None, Some(default)),
        ] {
            let target = AGENT.with_test_context(&[], |context| {
                let variable = context.key_variable();
                let lists = json!({
                    "anthropic": [{ "envKey": variable, "baseUrl": GATEWAY }],
                    "openai": [{ "envKey": "MY_KEY" }, { "envKey": variable, "baseUrl": url }],
                });
                QwenCode.key_target(&json!({ "modelProviders": lists }), context)
            });
            assert_eq!(target, expected);
        }
    }

    #[test]
    fn a_project_that_names_the_keys_variable_is_a_redirect() {
        AGENT.with_test_context(&[], |context| {
            let project = json!({ "a": context.key_variable() });
            assert!(QwenCode.project_redirect(&project, context).is_some());
            assert!(QwenCode.project_redirect(&json!({}), context).is_none());
        });
    }
}
