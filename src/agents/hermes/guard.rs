//! Where Hermes would send a prompt or a key.

use serde_json::Value;

use super::{AGENT, CONFIG_FILE, CUSTOM_PREFIX, Hermes, headers, managed_folder, provider_url};
use crate::{
    agents::{AgentContext, AgentHome, LayerFile, Target, TraceRequests},
    edit::tree,
    sys::Host,
};

impl TraceRequests for Hermes {
    fn layers(&self, host: &Host, _: &AgentHome) -> Vec<LayerFile> {
        match managed_folder(host) {
            Some(folder) => vec![LayerFile::trusted(folder.join(CONFIG_FILE), AGENT.format)],
            None => Vec::new(),
        }
    }

    fn prompt_target(&self, config: &Value, _: &Host) -> Option<Target> {
        let provider = tree::text(config, "model.provider")?;
        let table = &config["providers"][provider.trim_start_matches(CUSTOM_PREFIX)];
        let url = provider_url(table).or(tree::text(config, "model.base_url"));
        Some(match url {
            Some(url) => Target::url(url),
            None => Target::Described(format!("the provider {provider}")),
        })
    }

    fn key_target(&self, config: &Value, context: &AgentContext) -> Option<Target> {
        provider_url(&config["providers"][context.provider_id()]).map(Target::url)
    }

    fn project_redirect(&self, _: &Value, _: &AgentContext) -> Option<Target> {
        None
    }

    fn reason_to_refuse(&self, config: &Value, context: &AgentContext) -> Option<String> {
        headers::find_credential(config, context)
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use serde_json::json;

    use super::*;

    fn prompt_target(config: Value) -> Option<Target> {
        Hermes.prompt_target(&config, &Host::empty(Path::new("/home")))
    }

    #[test]
    fn api_overrides_base_url_unless_it_is_the_variable_of_ccs() {
        for (api, expected) in [
            ("https://api.example", "https://api.example"),
            ("${CCS_KEY_1A2B_URL}", "https://base.example"),
        ] {
            let target = prompt_target(json!({
                "model": { "provider": "custom:a", "base_url": "https://inline.example" },
                "providers": { "a": { "base_url": "https://base.example", "api": api } },
            }));
            assert_eq!(target, Some(Target::url(expected)));
        }
    }

    #[test]
    fn a_provider_without_a_table_uses_the_url_beside_the_model() {
        let model = json!({ "provider": "custom", "base_url": "https://inline.example" });
        let target = prompt_target(json!({ "model": model }));
        assert_eq!(target, Some(Target::url("https://inline.example")));
    }

    #[test]
    fn a_built_in_provider_is_described() {
        let target = prompt_target(json!({ "model": { "provider": "nous" } }));
        assert_eq!(target, Some(Target::Described("the provider nous".into())));
    }
}
