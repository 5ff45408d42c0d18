//! Removing values from a config, together with the mappings and lists that this leaves empty.

use serde_json::{Map, Value};

use super::marks::{PIN_HOOK_COMMAND, mentions_pin_hook};
use crate::{agents::PROVIDER_ID_PREFIX, edit::tree};

/// A deeper mapping may mean something even when it is empty, such as a named agent.
const MAX_PRUNED_DEPTH: usize = 2;

/// Removes a field, and then each of its parents that is empty.
pub fn remove_and_prune(config: &mut Value, path: &[String]) {
    tree::put(config, path, None);
    for length in (1..path.len()).rev() {
        let parent = &path[..length];
        if tree::get(config, parent).is_some_and(is_empty) {
            tree::put(config, parent, None);
        }
    }
}

/// Like [`remove_and_prune`] for a dotted path, but it changes nothing if the field is absent.
pub fn remove_field(config: &mut Value, dotted: &str) {
    let path = tree::path(dotted);
    if tree::get(config, &path).is_some() {
        remove_and_prune(config, &path);
    }
}

/// Removes the unwanted items from the list at `path`, and the list if they were all it had.
pub fn remove_items(config: &mut Value, path: &[String], is_unwanted: impl Fn(&Value) -> bool) {
    let Some(Value::Array(items)) = tree::get(config, path) else {
        return;
    };
    if !items.iter().any(&is_unwanted) {
        return;
    }
    let mut rest = items.clone();
    rest.retain(|item| !is_unwanted(item));
    if rest.is_empty() {
        remove_and_prune(config, path);
    } else {
        tree::put(config, path, Some(rest.into()));
    }
}

fn is_empty(value: &Value) -> bool {
    value.as_object().is_some_and(Map::is_empty) || value.as_array().is_some_and(Vec::is_empty)
}

/// Removes each `PROVIDER/MODEL` whose provider is ccs's and does not exist. It looks at every
/// field, item and name below a field that has "model" in its name.
pub fn remove_model_references(config: &mut Value, exists: &dyn Fn(&str) -> bool) {
    let references = ModelReferences { exists };
    references.remove_from(config, 0, false);
}

struct ModelReferences<'a> {
    exists: &'a dyn Fn(&str) -> bool,
}

impl ModelReferences<'_> {
    fn is_dangling(&self, reference: &str) -> bool {
        reference
            .split_once('/')
            .is_some_and(|(id, _)| id.starts_with(PROVIDER_ID_PREFIX) && !(self.exists)(id))
    }

    /// Returns whether `value` itself must be removed.
    fn remove_from(&self, value: &mut Value, depth: usize, is_about_models: bool) -> bool {
        let was_empty = is_empty(value);
        match value {
            Value::String(text) => return is_about_models && self.is_dangling(text),
            Value::Array(items) => {
                items.retain_mut(|item| !self.remove_from(item, depth + 1, is_about_models));
            }
            Value::Object(fields) => fields.retain(|name, child| {
                if is_about_models && self.is_dangling(name) {
                    return false;
                }
                let is_about_models = is_about_models || name.to_lowercase().contains("model");
                !self.remove_from(child, depth + 1, is_about_models)
            }),
            _ => {}
        }
        !was_empty && is_empty(value) && (is_about_models || depth <= MAX_PRUNED_DEPTH)
    }
}

/// Removes each entry that runs the pin hook. Returns whether `value` had nothing else.
pub(super) fn remove_pin_hooks(value: &mut Value, agent_id: &str) -> bool {
    let was_empty = is_empty(value);
    match value {
        Value::Array(items) => items.retain_mut(|item| !is_only_a_pin_hook(item, agent_id)),
        Value::Object(fields) => fields.retain(|_, child| {
            !is_pin_hook_command(child, agent_id) && !remove_pin_hooks(child, agent_id)
        }),
        _ => {}
    }
    !was_empty && is_empty(value)
}

/// A row is one hook, or a group with a list of hooks. A group loses its pin hooks here.
fn is_only_a_pin_hook(row: &mut Value, agent_id: &str) -> bool {
    let Value::Object(fields) = row else {
        return false;
    };
    fields
        .values_mut()
        .any(|child| is_pin_hook_command(child, agent_id) || remove_pin_hooks(child, agent_id))
}

fn is_pin_hook_command(value: &Value, agent_id: &str) -> bool {
    match value {
        Value::String(line) => mentions_pin_hook(line, agent_id),
        Value::Array(words) => words
            .windows(2)
            .any(|pair| pair[0] == PIN_HOOK_COMMAND && pair[1] == agent_id),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_models_of_a_missing_provider_are_removed() {
        let mut config = json!({
            "model": { "primary": "ccs-a/m", "fallbacks": ["ccs-b/m", "ccs-a/n", "home/m"] },
            "models": { "ccs-a/m": {} },
            "script": "ccs-a/run.js",
        });
        remove_model_references(&mut config, &|id| id == "ccs-b");
        let expected = json!({
            "model": { "fallbacks": ["ccs-b/m", "home/m"] },
            "script": "ccs-a/run.js",
        });
        assert_eq!(config, expected);
    }

    #[test]
    fn a_pin_hook_is_removed_and_the_users_hooks_stay() {
        let ours = json!({ "type": "command", "command": "ccs pin-hook codex /c /d" });
        let theirs = json!({ "type": "command", "command": "true" });
        let mut config = json!({
            "shared": [{ "hooks": [ours, theirs] }, { "matcher": "*", "hooks": [ours] }],
            "own": { "event": [{ "hooks": [ours] }] },
        });
        remove_pin_hooks(&mut config, "codex");
        assert_eq!(config, json!({ "shared": [{ "hooks": [theirs] }] }));
    }
}
