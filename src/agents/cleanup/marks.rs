//! The texts that only ccs writes. Earlier versions wrote them too, so they must stay recognised.

use serde_json::Value;

use crate::{agents::KEY_VARIABLE_PREFIX, edit::tree, keys::PLACEHOLDER, sys::urls};

const KEY_HOOK_COMMAND: &str = "hook";
pub(super) const PIN_HOOK_COMMAND: &str = "pin-hook";
const RUN_VARIABLE_PREFIX: &str = "CCS_RUN_";
const SCRIPT_MARK: &str = "Written by ccs";

/// The origin that a key hook names. `command` is a command line, or a list of arguments.
pub fn hook_origin(command: &Value) -> Option<String> {
    let words: Vec<String> = match command {
        Value::String(line) if line.contains(KEY_HOOK_COMMAND) => shlex::split(line)?,
        Value::Array(items) if items.iter().any(|item| item == KEY_HOOK_COMMAND) => {
            let words = items.iter().filter_map(Value::as_str);
            words.map(Into::into).collect()
        }
        _ => return None,
    };
    let start = words.iter().position(|word| word == KEY_HOOK_COMMAND)?;
    let [_, profile, origin, ..] = &words[start..] else {
        return None;
    };
    let (_, agent_id) = profile.split_once('/')?;
    crate::agents::by_id(agent_id)?;
    urls::origin(origin)
}

/// The values inside `value` that only ccs writes: key hooks, its variables, and the placeholder
/// for a key.
pub fn own_marks(value: &Value) -> Vec<&Value> {
    if hook_origin(value).is_some() || value.as_str().is_some_and(is_marked_text) {
        return vec![value];
    }
    let children = tree::fields(value).map(|(_, child)| child);
    children
        .chain(tree::items(value))
        .flat_map(own_marks)
        .collect()
}

pub fn has_own_mark(value: &Value) -> bool {
    !own_marks(value).is_empty()
}

fn is_marked_text(text: &str) -> bool {
    text == PLACEHOLDER || text.contains(KEY_VARIABLE_PREFIX) || text.contains(RUN_VARIABLE_PREFIX)
}

pub fn mentions_pin_hook(text: &str, agent_id: &str) -> bool {
    text.split_once(PIN_HOOK_COMMAND)
        .is_some_and(|(_, rest)| rest.contains(agent_id))
}

pub(super) fn has_script_mark(text: &str) -> bool {
    text.contains(SCRIPT_MARK)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_key_hook_is_recognised_whatever_its_program_is_called() {
        let line = json!("'/my bin/c' hook a/claude-code https://a.example /config /data");
        let list = json!(["hook", "a/codex", "https://a.example", "/config", "/data"]);
        for command in [line, list] {
            assert_eq!(hook_origin(&command).unwrap(), "https://a.example");
        }
    }

    #[test]
    fn another_programs_hook_is_not_ours() {
        assert_eq!(
            hook_origin(&json!("vault hook a/b https://a.example")),
            None
        );
    }
}
