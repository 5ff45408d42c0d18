//! Finding a gateway in Claude Code's settings, or in a shell script with its variables.

use serde_json::{Map, Value, json};

use super::{
    AGENT, ClaudeCode, OFFICIAL_URL, PROVIDER_SETTINGS, URL_PATH, is_claude_model, variables,
};
use crate::{
    agents::{FindProviders, RawProvider},
    edit::tree,
    profile::Field,
    sys::mask,
    wire::{Auth, Protocol},
};

/// A shell's start-up file has many variables that are not Claude Code's, such as PATH.
const VARIABLE_PREFIXES: [&str; 3] = ["ANTHROPIC_", "CLAUDE_", "API_TIMEOUT"];
/// The stronger one comes first.
const SMALL_MODELS: [&str; 2] = [variables::HAIKU_MODEL, variables::SMALL_FAST_MODEL];

impl FindProviders for ClaudeCode {
    fn in_config(&self, config: &Value, _: &Value) -> Vec<RawProvider> {
        let Some(mut raw) = read_connection(config) else {
            return Vec::new();
        };
        let env = &config["env"];
        fill_models(&mut raw, config);
        fill_limits(&mut raw, env);
        raw.fill(Field::FallbackModel, config["fallbackModel"][0].clone());
        fill_headers(&mut raw, env);
        fill_other_variables(&mut raw, env);
        list_other_settings(&mut raw, config);
        vec![raw]
    }

    fn in_shell_variables(&self, variables: &Value) -> Vec<RawProvider> {
        let mut env = Map::new();
        for (name, value) in tree::fields(variables) {
            if VARIABLE_PREFIXES
                .iter()
                .any(|start| name.starts_with(start))
            {
                env.insert(name.clone(), value.clone());
            }
        }
        self.in_config(&json!({ "env": env }), &Value::Null)
    }
}

/// Reads the URL and the key. It is `None` for the official login, and for a config that ccs wrote.
fn read_connection(config: &Value) -> Option<RawProvider> {
    let token = tree::text(&config["env"], variables::AUTH_TOKEN);
    let api_key = tree::text(&config["env"], variables::API_KEY);
    let key = token.or(api_key);
    let helper = tree::text(config, "apiKeyHelper");
    let url = match tree::text(config, URL_PATH) {
        Some(url) => url,
        None if key.is_some() => OFFICIAL_URL,
        None => return None,
    };
    let is_login = url == OFFICIAL_URL && key.is_none() && helper.is_none();
    if is_login || helper.is_some_and(is_key_hook) {
        return None;
    }

    let mut raw = RawProvider::default();
    raw.fill(Field::BaseUrl, url);
    raw.fill(Field::Protocol, Protocol::Anthropic);
    match key {
        Some(_) => raw.fill_key(key, &Value::Null),
        None => raw.fill(Field::KeyCommand, helper),
    }
    // For Anthropic's own URL, this header is already the default.
    if token.is_none() && api_key.is_some() && url != OFFICIAL_URL {
        raw.fill(Field::Auth, Auth::ApiKey.name());
    }
    Some(raw)
}

fn is_key_hook(command: &str) -> bool {
    command.contains("hook") && command.contains(&format!("/{}", AGENT.id))
}

fn fill_models(raw: &mut RawProvider, config: &Value) {
    let env = &config["env"];
    raw.fill(Field::Model, env[variables::MODEL].clone());
    for name in SMALL_MODELS {
        raw.fill(Field::SmallModel, env[name].clone());
    }
    // A name without a hyphen, such as `opus`, is a tier and not a model's id.
    if let Some(model) = tree::text(config, "model")
        && model.contains('-')
    {
        raw.fill(Field::Model, model);
    }
    raw.fill(Field::Model, env[variables::SONNET_MODEL].clone());

    // The plan uses another vendor's model for every tier, so it need not be named twice.
    if let Some(model) = raw.get(Field::Model)
        && !is_claude_model(model)
        && raw.get(Field::SmallModel) == Some(model)
    {
        raw.fields
            .retain(|(name, _)| name != Field::SmallModel.name());
    }
}

fn fill_limits(raw: &mut RawProvider, env: &Value) {
    raw.fill_from_paths(
        env,
        &[
            (Field::MaxRetries, variables::MAX_RETRIES),
            (Field::MaxTurns, variables::MAX_TURNS),
            (Field::ContextWindow, variables::CONTEXT_WINDOW),
        ],
    );
    raw.fill_timeout_ms(&env[variables::TIMEOUT_MS]);
}

fn fill_headers(raw: &mut RawProvider, env: &Value) {
    let headers = tree::text(env, variables::HEADERS).unwrap_or_default();
    for line in headers.lines() {
        if let Some((name, value)) = line.split_once(':') {
            raw.fill_entry(Field::Headers, name.trim(), value);
        }
    }
}

/// Each variable that ccs has no field for becomes `env.NAME`.
fn fill_other_variables(raw: &mut RawProvider, env: &Value) {
    for (name, value) in tree::fields(env) {
        let name = name.as_str();
        let is_handled = variables::ROUTING.contains(&name)
            || variables::LIMITS.contains(&name)
            || SMALL_MODELS.contains(&name);
        let repeats_model =
            variables::MODEL_ROLES.contains(&name) && value.as_str() == raw.get(Field::Model);
        if !is_handled && !repeats_model {
            raw.fill_entry(Field::Env, name, value.clone());
        }
    }
}

fn list_other_settings(raw: &mut RawProvider, config: &Value) {
    let names: Vec<&str> = tree::fields(config)
        .map(|(name, _)| name.as_str())
        .filter(|name| !PROVIDER_SETTINGS.contains(name))
        .collect();
    if !names.is_empty() {
        raw.skipped.push(format!(
            "{}: Such settings are not part of a provider. ccs leaves them where they are.",
            mask::text(&names.join(", "))
        ));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const URL: &str = "https://gateway.example";

    fn import(config: Value) -> Option<RawProvider> {
        ClaudeCode.in_config(&config, &Value::Null).pop()
    }

    fn fields(raw: &RawProvider) -> Vec<String> {
        let pairs = raw.fields.iter();
        pairs.map(|(name, text)| format!("{name}={text}")).collect()
    }

    #[test]
    fn variables_become_fields() {
        let env = json!({
            "ANTHROPIC_BASE_URL": URL,
            "ANTHROPIC_API_KEY": "secret",
            "ANTHROPIC_DEFAULT_HAIKU_MODEL": "glm",
            "ANTHROPIC_DEFAULT_SONNET_MODEL": "glm",
            "ANTHROPIC_DEFAULT_OPUS_MODEL": "glm-max",
            "ANTHROPIC_CUSTOM_HEADERS": "X-Team: blue",
            "API_TIMEOUT_MS": "1500",
        });
        let raw = import(json!({ "model": "opus", "env": env })).unwrap();
        assert_eq!(raw.key.as_deref(), Some("secret"));
        assert_eq!(
            fields(&raw),
            [
                "base_url=https://gateway.example",
                "protocol=anthropic",
                "auth=x-api-key",
                "model=glm",
                "timeout=2",
                "headers.X-Team=blue",
                "env.ANTHROPIC_DEFAULT_OPUS_MODEL=glm-max",
            ]
        );
    }

    #[test]
    fn the_login_and_our_own_config_are_not_imported() {
        let hook = "ccs hook work/claude-code";
        for config in [
            json!({ "model": "opus" }),
            json!({ "env": { "ANTHROPIC_BASE_URL": OFFICIAL_URL } }),
            json!({ "env": { "ANTHROPIC_BASE_URL": URL }, "apiKeyHelper": hook }),
        ] {
            assert!(import(config.clone()).is_none(), "{config}");
        }
    }

    #[test]
    fn the_users_helper_becomes_the_key_command() {
        let config = json!({ "env": { "ANTHROPIC_BASE_URL": URL }, "apiKeyHelper": "pass ai" });
        assert_eq!(
            import(config).unwrap().get(Field::KeyCommand),
            Some("pass ai")
        );
    }

    #[test]
    fn unrelated_variables_of_a_shell_script_are_left_out() {
        let script = json!({ "PATH": "/bin", "ANTHROPIC_AUTH_TOKEN": "secret", "CLAUDE_X": "1" });
        assert_eq!(
            fields(&ClaudeCode.in_shell_variables(&script)[0]),
            [
                "base_url=https://api.anthropic.com",
                "protocol=anthropic",
                "env.CLAUDE_X=1"
            ]
        );
    }
}
