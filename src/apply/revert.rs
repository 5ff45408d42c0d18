//! Taking a change out of a config's values, while keeping what others have changed since.
//!
//! Each field has three versions here: `before` and `after` the change, and `current`.
//! `None` means that the field is absent in that version.

use std::collections::HashSet;

use serde_json::{Map, Value};

use crate::{
    agents::{ConfigRules, hook_origin},
    edit::{
        diff::{Delta, items_not_in},
        tree::{self, FieldPath},
    },
};

#[derive(Default)]
pub(super) struct Reverted {
    pub values: Value,
    /// The fields of the change that somebody has edited since. They are not reverted.
    pub edited_fields: Vec<FieldPath>,
    /// The fields whose edits could not stay.
    pub replaced_fields: Vec<FieldPath>,
    /// The tables of ccs's own that stay whole, because somebody edited them.
    pub kept_tables: Vec<FieldPath>,
}

impl Reverted {
    /// Removes the mappings that the change created for `field`, if they are now empty.
    pub fn remove_created_parents(&mut self, field: &[String], delta: &Delta) {
        for length in (1..field.len()).rev() {
            let parent = &field[..length];
            let fields = tree::get(&self.values, parent).and_then(Value::as_object);
            if fields.is_some_and(Map::is_empty) && tree::get(&delta.before, parent).is_none() {
                tree::put(&mut self.values, parent, None);
            }
        }
    }

    pub fn mark_replaced(&mut self, field: FieldPath) {
        let is_related = |other: &FieldPath| other.starts_with(&field) || field.starts_with(other);
        self.edited_fields.retain(|edited| !is_related(edited));
        if !self.replaced_fields.contains(&field) {
            self.replaced_fields.push(field);
        }
    }
}

pub(super) fn revert(delta: &Delta, config: Value, rules: ConfigRules) -> Reverted {
    let mut reverter = Reverter {
        rules,
        path: FieldPath::new(),
        edited_fields: Vec::new(),
    };
    let values = reverter.revert_field(Some(config), Some(&delta.before), Some(&delta.after));
    Reverted {
        values: values.unwrap_or_default(),
        edited_fields: reverter.edited_fields,
        ..Reverted::default()
    }
}

/// Each method returns the value that the field at `path` must get, or `None` to remove it.
struct Reverter {
    rules: ConfigRules,
    path: FieldPath,
    edited_fields: Vec<FieldPath>,
}

impl Reverter {
    fn revert_field(
        &mut self,
        current: Option<Value>,
        before: Option<&Value>,
        after: Option<&Value>,
    ) -> Option<Value> {
        if current.as_ref() == after {
            return before.cloned();
        }
        match (current, after) {
            (Some(Value::Object(current)), Some(Value::Object(after))) => {
                self.revert_mapping(current, before, after)
            }
            (Some(Value::Array(current)), Some(Value::Array(after)))
                if is_change_of_items(before, after) =>
            {
                self.revert_items(current, before, after)
            }
            (Some(Value::Array(current)), Some(Value::Array(after)))
                if let Some(Value::Array(before)) = before
                    && is_shared_list(before, after, &current) =>
            {
                let removed = items_not_in(before, after).into();
                self.revert_items(current, Some(&removed), &items_not_in(after, before))
            }
            (current, _) => {
                if current.as_ref() != before {
                    self.edited_fields.push(self.path.clone());
                }
                current
            }
        }
    }

    fn revert_mapping(
        &mut self,
        mut current: Map<String, Value>,
        before: Option<&Value>,
        after: &Map<String, Value>,
    ) -> Option<Value> {
        let old_fields = self.as_mapping(before);
        let removed_keys = old_fields.keys().filter(|key| !after.contains_key(*key));
        for key in after.keys().chain(removed_keys) {
            self.path.push(key.clone());
            let current_value = current.get_mut(key).map(Value::take);
            match self.revert_field(current_value, old_fields.get(key), after.get(key)) {
                Some(value) => current.insert(key.clone(), value),
                None => current.shift_remove(key),
            };
            self.path.pop();
        }
        // A mapping that the change created is removed, or becomes a shorthand again, unless
        // somebody has added to it.
        let was_mapping = before.is_some_and(Value::is_object);
        if !was_mapping && current == old_fields {
            return before.cloned();
        }
        Some(current.into())
    }

    /// The fields of a mapping, or of the mapping that a shorthand stands for.
    fn as_mapping(&self, value: Option<&Value>) -> Map<String, Value> {
        match value {
            Some(Value::Object(fields)) => fields.clone(),
            Some(other) => {
                let expanded = self.rules.expand_shorthand(&self.path, other);
                expanded.unwrap_or_default()
            }
            None => Map::new(),
        }
    }

    /// Removes the items that the change added, and adds those that it removed.
    fn revert_items(
        &mut self,
        mut current: Vec<Value>,
        before: Option<&Value>,
        added: &[Value],
    ) -> Option<Value> {
        let added: HashSet<&Value> = added.iter().collect();
        if !added.is_subset(&current.iter().collect()) {
            self.edited_fields.push(self.path.clone());
        }
        current.retain(|item| !added.contains(item));
        let present: HashSet<&Value> = current.iter().collect();
        let missing: Vec<Value> = items_of(before)
            .filter(|item| !present.contains(item))
            .cloned()
            .collect();
        current.extend(missing);
        if current.is_empty() {
            return before.cloned();
        }
        Some(current.into())
    }
}

/// Whether a delta's two lists are the removed and the added items, and not two whole lists.
/// [`Delta::between`] decides which of the two it saves.
fn is_change_of_items(before: Option<&Value>, after: &[Value]) -> bool {
    let only_removes = after.is_empty();
    let only_adds = items_of(before).next().is_none();
    let has_only_rows = items_of(before).chain(after).all(Value::is_object);
    only_removes || only_adds || has_only_rows
}

/// Whether two whole lists are versions of a list that the user also adds to. A change to such a
/// list keeps some items and appends its new ones, and those must all still be there.
fn is_shared_list(before: &[Value], after: &[Value], current: &[Value]) -> bool {
    let added = items_not_in(after, before);
    let keeps_items = added.len() < after.len();
    let appends = !added.is_empty() && after.ends_with(&added);
    let is_key_hook = hook_origin(&after.into()).is_some();
    keeps_items && appends && !is_key_hook && items_not_in(&added, current).is_empty()
}

fn items_of(list: Option<&Value>) -> impl Iterator<Item = &Value> {
    list.into_iter().flat_map(tree::items)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const RULES: ConfigRules = ConfigRules {
        shorthands: &[("model", "primary")],
        own_tables: &[],
    };

    fn reverted(before: Value, after: Value, current: Value) -> Reverted {
        revert(&Delta::between(&before, &after), current, RULES)
    }

    #[test]
    fn a_field_that_somebody_edited_since_is_kept_and_reported() {
        let result = reverted(
            json!({ "a": 1 }),
            json!({ "a": 2, "env": { "u": 1, "v": 1 } }),
            json!({ "a": 2, "env": { "u": 1, "v": 9, "w": 1 } }),
        );
        assert_eq!(result.values, json!({ "a": 1, "env": { "v": 9, "w": 1 } }));
        assert_eq!(result.edited_fields, [["env", "v"]]);
    }

    #[test]
    fn a_shared_list_loses_only_our_item() {
        let result = reverted(
            json!({ "list": ["x"] }),
            json!({ "list": ["x", "ours"] }),
            json!({ "list": ["x", "ours", "y"] }),
        );
        assert_eq!(result.values, json!({ "list": ["x", "y"] }));
        assert!(result.edited_fields.is_empty());
    }

    #[test]
    fn a_shared_list_gets_back_the_item_that_ours_replaced() {
        let result = reverted(
            json!({ "list": ["x", "old"] }),
            json!({ "list": ["x", "new"] }),
            json!({ "list": ["x", "new", "y"] }),
        );
        assert_eq!(result.values, json!({ "list": ["x", "y", "old"] }));
        assert!(result.edited_fields.is_empty());
    }

    #[test]
    fn an_edited_list_of_arguments_is_kept_whole() {
        let result = reverted(
            json!({ "args": ["a", "b"] }),
            json!({ "args": ["c", "d"] }),
            json!({ "args": ["c", "e"] }),
        );
        assert_eq!(result.values, json!({ "args": ["c", "e"] }));
        assert_eq!(result.edited_fields, [["args"]]);
    }

    #[test]
    fn a_shorthand_comes_back_short() {
        let result = reverted(
            json!({ "model": "m" }),
            json!({ "model": { "primary": "ours" } }),
            json!({ "model": { "primary": "ours" }, "z": 1 }),
        );
        assert_eq!(result.values, json!({ "model": "m", "z": 1 }));
    }

    #[test]
    fn a_shorthand_that_gained_a_field_stays_a_mapping() {
        let result = reverted(
            json!({ "model": "m" }),
            json!({ "model": { "primary": "ours" } }),
            json!({ "model": { "primary": "ours", "z": 1 } }),
        );
        assert_eq!(
            result.values,
            json!({ "model": { "primary": "m", "z": 1 } })
        );
    }
}
