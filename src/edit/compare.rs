//! Compares the fields of two mappings, one level deep. Every diff in `edit` is built on this.

use std::collections::HashSet;

use serde_json::{Map, Value};

/// The fields in which two mappings differ.
pub(super) struct MappingDiff<'a> {
    /// The fields that only the old mapping has, in its order.
    pub removed: Vec<(&'a str, &'a Value)>,
    /// The fields that were added or changed, in the order of the new mapping.
    pub updated: Vec<UpdatedField<'a>>,
}

pub(super) struct UpdatedField<'a> {
    pub key: &'a str,
    /// `None` if the field was added.
    pub old: Option<&'a Value>,
    pub new: &'a Value,
}

impl<'a> MappingDiff<'a> {
    pub fn between(old: &'a Map<String, Value>, new: &'a Map<String, Value>) -> Self {
        let mut updated = Vec::new();
        let mut shared_keys = 0;
        for (key, new_value) in new {
            let old_value = old.get(key);
            if old_value.is_some() {
                shared_keys += 1;
            }
            if old_value != Some(new_value) {
                updated.push(UpdatedField {
                    key,
                    old: old_value,
                    new: new_value,
                });
            }
        }

        // Stopping at the count saves most edits a second pass over a large mapping.
        let removed_count = old.len() - shared_keys;
        let removed = old
            .iter()
            .filter(|(key, _)| !new.contains_key(*key))
            .take(removed_count)
            .map(|(key, value)| (key.as_str(), value))
            .collect();
        Self { removed, updated }
    }

    pub fn removed_keys(&self) -> HashSet<&'a str> {
        self.removed.iter().map(|(key, _)| *key).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn fields_keep_the_order_of_their_mapping() {
        let old = json!({"z": 1, "same": 1, "changed": 1, "a": 1});
        let new = json!({"added": 2, "same": 1, "changed": 2});
        let diff = MappingDiff::between(old.as_object().unwrap(), new.as_object().unwrap());

        assert_eq!(diff.removed, [("z", &json!(1)), ("a", &json!(1))]);
        let updated: Vec<_> = diff
            .updated
            .iter()
            .map(|field| (field.key, field.old))
            .collect();
        assert_eq!(updated, [("added", None), ("changed", Some(&json!(1)))]);
    }
}
