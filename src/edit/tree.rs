//! Reads and changes the nested values of a config, whatever its format.

use serde_json::{Map, Value};

use crate::sys::mask;

/// The keys that lead from the top of a config to one value.
pub type FieldPath = Vec<String>;

/// Splits a dotted path such as `model.name`. The empty path is the whole file.
pub fn path(dotted: &str) -> FieldPath {
    dotted
        .split('.')
        .filter(|key| !key.is_empty())
        .map(String::from)
        .collect()
}

/// A dotted path, followed by one name that may itself contain dots.
pub fn child_path(dotted: &str, name: &str) -> FieldPath {
    let mut path = path(dotted);
    path.push(name.into());
    path
}

/// A field's name for a message. Anything in it that looks like a key is masked.
pub fn name(path: &[String]) -> String {
    mask::text(&path.join("."))
}

/// The names of several fields for a message, each in backticks.
pub fn names<'a>(paths: impl IntoIterator<Item = &'a FieldPath>) -> String {
    let names: Vec<String> = paths
        .into_iter()
        .map(|path| format!("`{}`", name(path)))
        .collect();
    names.join(", ")
}

pub fn get<'a>(root: &'a Value, path: &[impl AsRef<str>]) -> Option<&'a Value> {
    let mut value = root;
    for key in path {
        value = value.get(key.as_ref())?;
    }
    Some(value)
}

/// The string at a dotted path, unless it is blank.
pub fn text<'a>(root: &'a Value, dotted: &str) -> Option<&'a str> {
    let mut value = root;
    for key in dotted.split('.') {
        value = value.get(key)?;
    }
    value.as_str().filter(|text| !text.trim().is_empty())
}

/// A mapping's fields, or nothing for any other value.
pub fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// A list's items, or nothing for any other value.
pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Whether `value` is a mapping that is not empty.
pub(super) fn has_fields(value: &Value) -> bool {
    value.as_object().is_some_and(|map| !map.is_empty())
}

/// Sets the value at `path`, or removes it if `value` is `None`.
///
/// Setting replaces anything on the way that is not a mapping. Removing the root makes it null.
pub fn put(root: &mut Value, path: &[impl AsRef<str>], value: Option<Value>) {
    match value {
        Some(value) => set(root, path, value),
        None => remove(root, path),
    }
}

fn set(root: &mut Value, path: &[impl AsRef<str>], value: Value) {
    let mut target = root;
    for key in path {
        if !target.is_object() {
            *target = Map::new().into();
        }
        target = &mut target[key.as_ref()];
    }
    *target = value;
}

fn remove(root: &mut Value, path: &[impl AsRef<str>]) {
    let Some((key, rest)) = path.split_first() else {
        *root = Value::Null;
        return;
    };
    let Value::Object(map) = root else {
        return;
    };
    if rest.is_empty() {
        // A plain `remove` would move the last field into the gap.
        map.shift_remove(key.as_ref());
    } else if let Some(child) = map.get_mut(key.as_ref()) {
        remove(child, rest);
    }
}

/// Merges `top` into `base`. Mappings are merged field by field, and other values are replaced.
pub fn merge(base: &mut Value, top: &Value) {
    match (base, top) {
        (Value::Object(base), Value::Object(top)) => {
            for (key, value) in top {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, top) => *base = top.clone(),
    }
}

/// Every value that is neither a list nor a mapping.
pub fn leaves(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(items) => items.iter().flat_map(leaves).collect(),
        Value::Object(map) => map.values().flat_map(leaves).collect(),
        leaf => vec![leaf],
    }
}

/// The same values as [`leaves`], in the same order.
pub fn leaves_mut(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Array(items) => items.iter_mut().flat_map(leaves_mut).collect(),
        Value::Object(map) => map.values_mut().flat_map(leaves_mut).collect(),
        leaf => vec![leaf],
    }
}

/// Every field of a nested mapping, with its path. A list or an empty mapping is one field.
pub fn flatten(value: &Value) -> Vec<(FieldPath, &Value)> {
    if !value.is_object() {
        return vec![(FieldPath::new(), value)];
    }
    let mut found = Vec::new();
    collect_fields(value, &mut FieldPath::new(), &mut found);
    found
}

fn collect_fields<'a>(
    mapping: &'a Value,
    path: &mut FieldPath,
    found: &mut Vec<(FieldPath, &'a Value)>,
) {
    for (key, value) in fields(mapping) {
        path.push(key.clone());
        if has_fields(value) {
            collect_fields(value, path, found);
        } else {
            found.push((path.clone(), value));
        }
        path.pop();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_last_name_of_a_path_may_contain_dots() {
        assert_eq!(child_path("a.b", "c.d"), ["a", "b", "c.d"]);
        assert_eq!(child_path("", "c"), ["c"]);
    }

    #[test]
    fn a_blank_string_is_no_text() {
        let config = json!({"a": {"b": "x", "blank": " "}});
        assert_eq!(text(&config, "a.b"), Some("x"));
        assert_eq!(text(&config, "a.blank"), None);
    }

    #[test]
    fn setting_a_field_makes_the_mappings_on_the_way() {
        let mut config = json!({"a": 1});
        put(&mut config, &["a", "b", "c"], Some(json!(2)));
        assert_eq!(config, json!({"a": {"b": {"c": 2}}}));
    }

    #[test]
    fn removing_a_field_keeps_the_order_of_the_others() {
        let mut config = json!({"a": 1, "b": 2, "c": 3});
        put(&mut config, &["a"], None);
        assert_eq!(config.to_string(), r#"{"b":2,"c":3}"#);
    }

    #[test]
    fn removing_a_missing_field_changes_nothing() {
        let mut config = json!({"a": 1});
        put(&mut config, &["a", "b"], None);
        put(&mut config, &["x", "y"], None);
        assert_eq!(config, json!({"a": 1}));
    }

    #[test]
    fn merging_replaces_lists() {
        let mut base = json!({"env": {"A": 1}, "list": [1]});
        merge(&mut base, &json!({"env": {"B": 2}, "list": [2]}));
        assert_eq!(base, json!({"env": {"A": 1, "B": 2}, "list": [2]}));
    }

    #[test]
    fn leaves_are_also_found_in_lists() {
        let config = json!({"a": [1, {"b": 2}], "c": {}});
        assert_eq!(leaves(&config), [&json!(1), &json!(2)]);
    }

    #[test]
    fn flattening_keeps_lists_and_empty_mappings_whole() {
        let config = json!({"a": {"b": [1], "c": {}}});
        assert_eq!(
            flatten(&config),
            [
                (child_path("a", "b"), &json!([1])),
                (child_path("a", "c"), &json!({}))
            ]
        );
        assert_eq!(flatten(&json!({})), []);
    }
}
