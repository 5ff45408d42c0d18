//! What Qwen Code's settings must say for a gateway.

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    AGENT, AUTH_TYPE_PATH, AUTH_TYPES, QwenCode, RESPONSES_WIRE_API, SETTINGS_VERSION,
    selectors::OwnModels,
};
use crate::{
    agents::{AgentContext, ConfigPaths, Plan, WriteConfig},
    keys::PLACEHOLDER,
    profile::Role,
    sys::Host,
    wire::{Auth, KeyHeader, Protocol},
};

/// A row of the user's can have the same model, but not the same variable for the key.
const ROW_IDENTITY: &[&str] = &["id", "envKey"];

impl WriteConfig for QwenCode {
    fn locate(&self, host: &Host) -> ConfigPaths {
        let folder = host
            .path_var("QWEN_HOME")
            .unwrap_or_else(|| host.home.join(".qwen"));
        ConfigPaths::in_folder(folder, "settings.json")
    }

    fn plan(&self, context: &AgentContext) -> Result<Plan> {
        let profile = context.profile;
        let auth_type = AUTH_TYPES.name(context.endpoint.protocol)?;
        let mut plan = Plan::default();
        let file = plan.file(&context.home.file, AGENT.format);
        file.set_if_absent("$version", SETTINGS_VERSION);
        file.set(AUTH_TYPE_PATH, auth_type);
        file.set("model.name", profile.main_model()?);
        file.set("model.baseUrl", context.endpoint.base_url.as_str());
        file.set("model.maxSessionTurns", context.settings.max_turns);
        let own_models = OwnModels::of(context)?;
        own_models.reset_other_selectors(file);
        file.set("fastModel", profile.model(Role::Small));
        file.set("modelFallbacks", profile.model(Role::Fallback));
        if let Some(folder) = context.session_dir() {
            file.set("advanced.runtimeOutputDir", folder.to_string_lossy());
        }

        // If the key's variable were not set, Qwen Code would send any other key that it finds.
        file.set(&format!("env.{}", context.key_variable()), PLACEHOLDER);
        file.set_each("env", &context.settings.env);

        file.edit("modelProviders", move |providers| {
            own_models.remove_rows_with_same_id(providers)
        });
        let rows_path = format!("modelProviders.{auth_type}");
        for model in profile.distinct_models()? {
            file.include_row(&rows_path, model_row(context, model), ROW_IDENTITY);
        }
        Ok(plan)
    }
}

fn model_row(context: &AgentContext, model: &str) -> Value {
    let mut row = json!({
        "id": model,
        "baseUrl": context.endpoint.base_url,
        "envKey": context.key_variable(),
        "generationConfig": generation_config(context),
    });
    if context.endpoint.protocol == Protocol::OpenAiResponses {
        row["wireApi"] = RESPONSES_WIRE_API.into();
    }
    row
}

fn generation_config(context: &AgentContext) -> Value {
    let settings = context.settings;
    let mut headers = json!(settings.headers);
    if context.endpoint.is_anthropic_with(Auth::ApiKey) {
        headers[KeyHeader::ApiKey.name()] = format!("${{{}}}", context.key_variable()).into();
    }
    let mut config = json!({ "customHeaders": headers });
    for (name, limit) in [
        ("timeout", settings.timeout_ms()),
        ("maxRetries", settings.max_retries),
        ("contextWindowSize", settings.context_window),
    ] {
        if let Some(limit) = limit {
            config[name] = limit.into();
        }
    }
    config
}

#[cfg(test)]
mod tests {
    use super::{super::AGENT, *};

    #[test]
    fn a_row_has_only_the_limits_that_are_set() {
        let fields = [("protocol", "openai-responses"), ("timeout", "90")];
        AGENT.with_test_context(&fields, |context| {
            let expected = json!({
                "id": "m",
                "baseUrl": "https://gateway.example/v1",
                "envKey": context.key_variable(),
                "generationConfig": { "customHeaders": {}, "timeout": 90_000 },
                "wireApi": "responses",
            });
            assert_eq!(model_row(context, "m").to_string(), expected.to_string());
        });
    }

    #[test]
    fn only_a_row_that_would_hide_the_profiles_row_is_removed() {
        let same = json!({ "id": "m", "envKey": "MY_KEY" });
        let other = json!({ "id": "other", "envKey": "MY_KEY" });
        let providers = json!({ "anthropic": [same, other], "openai": [same] });
        let mut config = json!({ "modelProviders": providers });
        AGENT.with_test_context(&[("model", "m")], |context| {
            let plan = context.plan().unwrap();
            plan.files[0].apply_to(&mut config, AGENT.rules).unwrap();
            let own = model_row(context, "m");
            let expected = json!({ "anthropic": [other, own], "openai": [same] });
            assert_eq!(config["modelProviders"], expected);
        });
    }
}
