//! Recognising what ccs wrote into Gemini CLI's settings.

use serde_json::Value;

use super::{API_KEY_AUTH, AUTH_TYPE_PATH, GeminiCli};
use crate::{
    agents::{
        CleanUp,
        cleanup::{remove_field, remove_items},
        has_own_mark,
    },
    edit::tree,
};

const OVERRIDES: [&str; 2] = ["modelConfigs", "customOverrides"];

impl CleanUp for GeminiCli {
    fn plugins_folder(&self) -> Option<&'static str> {
        Some("extensions")
    }

    /// An edited override goes too. It has no key without ccs, so its URL would get the user's.
    fn remove_own_fields(&self, config: &mut Value) {
        remove_items(config, &OVERRIDES.map(String::from), has_own_mark);
    }

    fn remove_selection(&self, config: &mut Value) {
        if !tree::get(config, &OVERRIDES).is_some_and(has_own_mark) {
            return;
        }
        remove_field(config, "model.name");
        if tree::text(config, AUTH_TYPE_PATH) == Some(API_KEY_AUTH) {
            remove_field(config, AUTH_TYPE_PATH);
        }
    }
}
