//! Three uses of the difference between two values.
//!
//! - [`differences`] lists it field by field, for messages and checks.
//! - [`apply_changes`] repeats it on a third value.
//! - [`Delta`] stores it, so that it can be reverted later.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    compare::MappingDiff,
    tree::{self, FieldPath},
};

/// A field that was added, removed or changed.
pub struct Difference<'a> {
    pub path: FieldPath,
    pub old: Option<&'a Value>,
    pub new: Option<&'a Value>,
}

impl Difference<'_> {
    /// The field's name for a message.
    pub fn name(&self) -> String {
        tree::name(&self.path)
    }
}

/// Every field in which two values differ. In each mapping, the removed fields come first.
///
/// A mapping with fields is reported field by field. A list or an empty mapping is one value.
pub fn differences<'a>(old: &'a Value, new: &'a Value) -> Vec<Difference<'a>> {
    let mut found = Vec::new();
    if old != new {
        collect_differences(Some(old), Some(new), &[], &mut found);
    }
    found
}

/// `old` and `new` are the two different values at `path`.
fn collect_differences<'a>(
    old: Option<&'a Value>,
    new: Option<&'a Value>,
    path: &[String],
    found: &mut Vec<Difference<'a>>,
) {
    if let (Some(Value::Object(old)), Some(Value::Object(new))) = (old, new) {
        let diff = MappingDiff::between(old, new);
        for (key, value) in diff.removed {
            collect_differences(Some(value), None, &child_path(path, key), found);
        }
        for field in diff.updated {
            collect_differences(
                field.old,
                Some(field.new),
                &child_path(path, field.key),
                found,
            );
        }
        return;
    }

    let difference = Difference {
        path: path.to_vec(),
        old: old.filter(|value| !tree::has_fields(value)),
        new: new.filter(|value| !tree::has_fields(value)),
    };
    if difference.old.is_some() || difference.new.is_some() {
        found.push(difference);
    }
    // If one side is a mapping, the other side has none of its fields.
    for (key, value) in old.into_iter().flat_map(tree::fields) {
        collect_differences(Some(value), None, &child_path(path, key), found);
    }
    for (key, value) in new.into_iter().flat_map(tree::fields) {
        collect_differences(None, Some(value), &child_path(path, key), found);
    }
}

fn child_path(parent: &[String], key: &str) -> FieldPath {
    let mut path = parent.to_vec();
    path.push(key.to_owned());
    path
}

/// Makes in `target` the changes that turn `old` into `new`. Its other fields stay as they are.
pub fn apply_changes(old: &Value, new: &Value, target: &mut Value) {
    let (Value::Object(old), Value::Object(new), Value::Object(fields)) = (old, new, &mut *target)
    else {
        *target = new.clone();
        return;
    };

    let diff = MappingDiff::between(old, new);
    let removed = diff.removed_keys();
    fields.retain(|key, _| !removed.contains(key.as_str()));
    for field in diff.updated {
        if let Some(old) = field.old
            && let Some(current) = fields.get_mut(field.key)
        {
            apply_changes(old, field.new, current);
        } else {
            fields.insert(field.key.to_owned(), field.new.clone());
        }
    }
}

/// A change to a config. Each side has only the fields that differ, so an unrelated credential
/// in the same file is never stored.
///
/// ```text
/// old config   {"key": "k", "model": "a", "plugins": ["x"]}
/// new config   {"key": "k", "model": "b", "plugins": ["x", "y"]}
/// before       {"model": "a", "plugins": []}
/// after        {"model": "b", "plugins": ["y"]}
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Delta {
    pub before: Value,
    pub after: Value,
}

impl Delta {
    pub fn between(before: &Value, after: &Value) -> Self {
        match (before, after) {
            (Value::Object(before), Value::Object(after)) => Self::between_mappings(before, after),
            (Value::Array(before), Value::Array(after)) => Self::between_lists(before, after),
            _ => Self {
                before: before.clone(),
                after: after.clone(),
            },
        }
    }

    fn between_mappings(before: &Map<String, Value>, after: &Map<String, Value>) -> Self {
        // A revert restores fields in the order of `before`. Comparing backwards gives that order.
        let undo = MappingDiff::between(after, before);
        let mut before_fields = Map::new();
        let mut after_fields = Map::new();
        for field in undo.updated {
            let key = field.key.to_owned();
            let before_value = field.new;
            if let Some(after_value) = field.old {
                let inner = Self::between(before_value, after_value);
                before_fields.insert(key.clone(), inner.before);
                after_fields.insert(key, inner.after);
            } else {
                before_fields.insert(key, before_value.clone());
            }
        }
        for (key, after_value) in undo.removed {
            after_fields.insert(key.to_owned(), after_value.clone());
        }
        Self {
            before: before_fields.into(),
            after: after_fields.into(),
        }
    }

    fn between_lists(before: &[Value], after: &[Value]) -> Self {
        if let Some(appended) = after.strip_prefix(before) {
            return Self {
                before: Value::Array(Vec::new()),
                after: appended.into(),
            };
        }

        let added = items_not_in(after, before);
        let only_shrank = after.len() < before.len() && added.is_empty();
        let has_only_mappings = before.iter().chain(after).all(Value::is_object);
        if only_shrank || has_only_mappings {
            return Self {
                before: items_not_in(before, after).into(),
                after: added.into(),
            };
        }

        // In a list such as a command's arguments, the order matters and ccs wrote every item.
        Self {
            before: before.into(),
            after: after.into(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.before == self.after
    }

    /// The outermost fields that were set, added or removed as a whole.
    pub fn roots(&self) -> Vec<FieldPath> {
        let mut roots = Vec::new();
        collect_roots(&self.before, &self.after, FieldPath::new(), &mut roots);
        roots
    }
}

pub fn items_not_in(items: &[Value], others: &[Value]) -> Vec<Value> {
    let others: HashSet<&Value> = others.iter().collect();
    items
        .iter()
        .filter(|item| !others.contains(item))
        .cloned()
        .collect()
}

fn collect_roots(before: &Value, after: &Value, path: FieldPath, roots: &mut Vec<FieldPath>) {
    let (Value::Object(before_fields), Value::Object(after_fields)) = (before, after) else {
        roots.push(path);
        return;
    };
    for (key, before_value) in before_fields {
        collect_roots(before_value, &after[key], child_path(&path, key), roots);
    }
    for key in after_fields.keys() {
        if !before_fields.contains_key(key) {
            roots.push(child_path(&path, key));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn described(old: Value, new: Value) -> Vec<String> {
        let show = |side: Option<&Value>| side.map_or("none".to_owned(), Value::to_string);
        differences(&old, &new)
            .iter()
            .map(|found| {
                format!(
                    "{}: {} -> {}",
                    found.name(),
                    show(found.old),
                    show(found.new)
                )
            })
            .collect()
    }

    /// Both sides as text, since `==` on mappings ignores the order of the fields.
    fn delta(before: Value, after: Value) -> [String; 2] {
        let delta = Delta::between(&before, &after);
        [delta.before.to_string(), delta.after.to_string()]
    }

    #[test]
    fn removed_fields_are_listed_first() {
        assert_eq!(
            described(
                json!({"a": 1, "b": {"c": 1}, "d": 1}),
                json!({"e": [], "a": 2, "d": 1})
            ),
            ["b.c: 1 -> none", "e: none -> []", "a: 1 -> 2"]
        );
    }

    #[test]
    fn a_value_that_becomes_a_mapping_is_removed_and_its_fields_are_added() {
        assert_eq!(
            described(json!({"model": 1}), json!({"model": {"primary": 1}})),
            ["model: 1 -> none", "model.primary: none -> 1"]
        );
    }

    #[test]
    fn an_empty_mapping_differs_from_none_but_is_not_replaced_by_its_first_field() {
        assert_eq!(
            described(json!({}), json!({"env": {}})),
            ["env: none -> {}"]
        );
        assert_eq!(
            described(json!({"env": {}}), json!({"env": {"A": 1}})),
            ["env.A: none -> 1"]
        );
    }

    #[test]
    fn applying_changes_keeps_the_other_fields() {
        let old = json!({"same": 1, "gone": 1, "env": {"A": 1}});
        let new = json!({"same": 1, "env": {"A": 2}, "added": 1});
        let mut target = json!({"env": {"B": 9, "A": 1}, "gone": 9, "same": 9});
        apply_changes(&old, &new, &mut target);
        assert_eq!(
            target.to_string(),
            r#"{"env":{"B":9,"A":2},"same":9,"added":1}"#
        );
    }

    #[test]
    fn a_delta_has_only_the_fields_that_differ_in_their_old_order() {
        assert_eq!(
            delta(
                json!({"key": "secret", "a": 1, "gone": 1, "b": 1}),
                json!({"added": 2, "b": 2, "a": 2, "key": "secret"})
            ),
            [r#"{"a":1,"gone":1,"b":1}"#, r#"{"a":2,"b":2,"added":2}"#]
        );
    }

    #[test]
    fn a_delta_has_only_the_items_that_a_list_gained_or_lost() {
        assert_eq!(delta(json!([1]), json!([1, 2])), ["[]", "[2]"]);
        assert_eq!(delta(json!([1, 2, 3]), json!([1, 3])), ["[2]", "[]"]);
        assert_eq!(
            delta(json!([{"key": 0}, {"n": 1}]), json!([{"key": 0}, {"n": 2}])),
            [r#"[{"n":1}]"#, r#"[{"n":2}]"#]
        );
    }

    /// Comparing each item with every other would take minutes.
    #[test]
    fn a_delta_of_a_long_list_is_found_quickly() {
        let before = Value::from_iter(0..100_000);
        let after = Value::from_iter(1..100_000);
        assert_eq!(delta(before, after), ["[0]", "[]"]);
    }

    #[test]
    fn a_delta_has_the_whole_of_a_changed_list_of_arguments() {
        assert_eq!(delta(json!([1, 2]), json!([1, 3])), ["[1,2]", "[1,3]"]);
    }

    #[test]
    fn the_roots_of_a_delta_stop_at_an_added_mapping() {
        let before = json!({"env": {"A": 1}});
        let after = json!({"env": {"A": 2}, "providers": {"ccs": {"url": "u"}}});
        let roots = Delta::between(&before, &after).roots();
        assert_eq!(tree::names(&roots), "`env.A`, `providers`");
    }
}
