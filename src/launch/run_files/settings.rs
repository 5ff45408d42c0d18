//! Repeating in the real settings what the user changed in a run's copy of them.

use serde_json::Value;

use crate::edit::{
    diff::{self, Difference},
    tree::{self, FieldPath},
};

/// Makes in `real` the changes that turn `original` into `changed`.
///
/// A change is left out if it is to one of `profile_fields`, or if `real` has a change of its own
/// there. Returns whether every change was made.
pub(super) fn repeat_changes(
    original: &Value,
    changed: &Value,
    profile_fields: &[FieldPath],
    real: &mut Value,
) -> bool {
    let mut is_complete = true;
    for difference in diff::differences(original, changed) {
        let path = &difference.path;
        let current = tree::get(real, path);
        let is_profile_field = profile_fields.iter().any(|field| field.starts_with(path));
        if current == difference.new {
            continue;
        }
        if is_profile_field {
            log::debug!("{} belongs to the run's profile", difference.name());
            is_complete = false;
        } else if current == difference.old {
            tree::put(real, path, difference.new.cloned());
        } else if let Some(list) = merged_list(&difference, current) {
            tree::put(real, path, Some(list));
        } else {
            log::debug!("{} was also changed outside the run", difference.name());
            is_complete = false;
        }
    }
    is_complete
}

/// `current` with the items that the run added, and without those that it removed.
fn merged_list(difference: &Difference, current: Option<&Value>) -> Option<Value> {
    let new = difference.new?.as_array()?;
    let old: Vec<&Value> = tree::items(difference.old.unwrap_or(&Value::Null)).collect();
    let mut items = current?.as_array()?.clone();
    items.retain(|item| new.contains(item) || !old.contains(&item));
    for item in new {
        if !old.contains(&item) && !items.contains(item) {
            items.push(item.clone());
        }
    }
    Some(items.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn changes_on_both_sides_are_kept() {
        let original = json!({ "model": "run", "gone": 1, "list": ["a", "b"] });
        let changed = json!({ "model": "run", "ui": { "theme": "dark" }, "list": ["b", "c"] });
        let mut real = json!({ "model": "global", "gone": 1, "list": ["a", "b", "d"] });
        assert!(repeat_changes(&original, &changed, &[], &mut real));
        assert_eq!(
            real,
            json!({ "model": "global", "list": ["b", "d", "c"], "ui": { "theme": "dark" } })
        );
    }

    #[test]
    fn the_profiles_fields_and_conflicts_are_left_out() {
        let original = json!({ "model": "a", "theme": "a" });
        for changed in [
            json!({ "model": "b", "theme": "a" }),
            json!({ "model": "a", "theme": "b" }),
        ] {
            let mut real = json!({ "model": "a", "theme": "c" });
            let fields = [tree::path("model")];
            assert!(!repeat_changes(&original, &changed, &fields, &mut real));
            assert_eq!(real, json!({ "model": "a", "theme": "c" }));
        }
    }
}
