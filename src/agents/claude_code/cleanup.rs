//! Recognising what ccs wrote into Claude Code's settings.

use serde_json::Value;

use super::{ClaudeCode, OFFICIAL_URL, URL_PATH, variables};
use crate::{
    agents::{AgentHome, CleanUp, UrlGroup, cleanup::remove_field, hook_origin, read_config},
    edit::{Format, tree},
    sys::{Host, urls},
};

const HELPER: &str = "apiKeyHelper";
const KEY_VARIABLES: [&str; 2] = [variables::API_KEY, variables::AUTH_TOKEN];

impl CleanUp for ClaudeCode {
    fn plugins_folder(&self) -> Option<&'static str> {
        Some("skills")
    }

    fn remove_own_fields(&self, config: &mut Value) {
        let Some(origin) = hook_origin(&config[HELPER]) else {
            return;
        };
        remove_field(config, HELPER);
        remove_field(config, &variable_path(variables::MODEL));
        for name in variables::MODEL_ROLES {
            remove_field(config, &variable_path(name));
        }
        // Another URL is the user's. It goes only if a credential must not be sent there.
        if tree::text(config, URL_PATH).and_then(urls::origin) == Some(origin) {
            remove_field(config, URL_PATH);
        }
    }

    fn remove_selection(&self, config: &mut Value) {
        // Nobody else sets the variable of every cloud to empty text, as both kinds of profile do.
        let mut clouds = variables::ROUTING
            .iter()
            .filter(|name| name.starts_with(variables::CLOUD_PREFIX));
        let clears_clouds = clouds.all(|name| config["env"][name] == "");
        let has_hook = hook_origin(&config[HELPER]).is_some();
        if !has_hook && !clears_clouds {
            return;
        }
        let cleared = variables::ROUTING.iter().chain(variables::MODEL_ROLES);
        for name in cleared.chain([&variables::LOGIN_TOKEN]) {
            if config["env"][name] == "" {
                remove_field(config, &variable_path(name));
            }
        }
        if has_hook {
            remove_field(config, &variable_path(variables::HEADERS));
        }
        if tree::text(config, URL_PATH) == Some(OFFICIAL_URL) {
            remove_field(config, URL_PATH);
        }
    }

    fn url_groups(&self, _: &Value) -> Vec<UrlGroup> {
        let in_env = |name| tree::child_path("env", name);
        let mut keys = Vec::from(KEY_VARIABLES.map(in_env));
        keys.push(tree::path(HELPER));
        vec![UrlGroup {
            url: tree::path(URL_PATH),
            keys,
            other_credentials: vec![in_env(variables::HEADERS), in_env(variables::LOGIN_TOKEN)],
            default_url: Some(OFFICIAL_URL),
            hook: Some(tree::path(HELPER)),
            gets_login: true,
        }]
    }

    fn has_login(&self, host: &Host, home: &AgentHome) -> bool {
        // On macOS the login is in the Keychain, and looking there would open a dialog.
        if cfg!(target_os = "macos") || home.folder.join(".credentials.json").exists() {
            return true;
        }
        let mut names = KEY_VARIABLES.iter().chain([&variables::LOGIN_TOKEN]);
        if names.any(|name| host.var(name).is_some()) {
            return true;
        }
        // A Console login saves an API key in the file that has Claude Code's state.
        [&home.folder, &host.home].iter().any(|folder| {
            let state = read_config(&folder.join(".claude.json"), Format::Json);
            state.is_ok_and(|state| state.get("primaryApiKey").is_some())
        })
    }
}

fn variable_path(name: &str) -> String {
    format!("env.{name}")
}
