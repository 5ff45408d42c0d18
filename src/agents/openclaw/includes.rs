//! Reading the config together with the files that it names in `$include`.

use std::path::Path;

use serde_json::{Value, json};

use super::AGENT;
use crate::{
    agents::{AgentHome, read_config},
    edit::tree,
};

pub(super) const INCLUDE_FIELD: &str = "$include";
/// OpenClaw refuses includes that are nested more deeply than this.
const MAX_DEPTH: usize = 10;

/// The values that OpenClaw sees if `config` is its main config.
pub(super) fn resolve(config: &Value, home: &AgentHome) -> Value {
    resolve_in(config, &home.file, 0)
}

fn resolve_in(value: &Value, file: &Path, depth: usize) -> Value {
    let fields = match value {
        Value::Object(fields) => fields,
        Value::Array(items) => {
            return items
                .iter()
                .map(|item| resolve_in(item, file, depth))
                .collect();
        }
        _ => return value.clone(),
    };
    let mut resolved = json!({});
    let names = tree::leaves(&value[INCLUDE_FIELD]);
    for name in names.into_iter().filter_map(Value::as_str) {
        if depth == MAX_DEPTH {
            break;
        }
        let path = file.parent().unwrap_or(file).join(name);
        match read_config(&path, AGENT.format) {
            Ok(included) => merge(&mut resolved, &resolve_in(&included, &path, depth + 1)),
            Err(error) => log::debug!("skipping a file that OpenClaw includes: {error:#}"),
        }
    }
    for (name, child) in fields {
        if name != INCLUDE_FIELD {
            merge(&mut resolved[name], &resolve_in(child, file, depth));
        }
    }
    resolved
}

/// OpenClaw merges mappings and joins lists.
fn merge(base: &mut Value, top: &Value) {
    match (base, top) {
        (Value::Object(base), Value::Object(top)) => {
            for (name, value) in top {
                merge(base.entry(name).or_insert(Value::Null), value);
            }
        }
        (Value::Array(base), Value::Array(top)) => base.extend_from_slice(top),
        (base, top) => *base = top.clone(),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn includes_are_relative_to_their_file_and_lists_are_joined() {
        let folder = tempfile::tempdir().unwrap();
        let parts = folder.path().join("parts");
        fs::create_dir(&parts).unwrap();
        fs::write(parts.join("a.json5"), "{ $include: ['b.json5'], x: 1 }").unwrap();
        fs::write(parts.join("b.json5"), "{ x: 0, y: 0, list: [1] }").unwrap();
        let config = json!({ "agents": { "$include": "parts/a.json5", "y": 2, "list": [2] } });
        assert_eq!(
            resolve_in(&config, &folder.path().join("openclaw.json"), 0),
            json!({ "agents": { "x": 1, "y": 2, "list": [1, 2] } })
        );
    }
}
