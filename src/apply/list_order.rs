//! Keeping the items of a shared list where they are.
//!
//! A plan runs on the values without ccs, so it adds each of its items at the end again. That would
//! move an item that is already there behind those that the user has added since.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;

use crate::{
    agents::FilePlan,
    edit::{
        diff::{self, Delta},
        tree,
    },
};

/// Gives the shared lists in `values` the order that they have in `current`.
/// `old_delta` says what ccs wrote into `current`, and `planned` has only the plan's own values.
pub(super) fn keep(
    current: &Value,
    values: &mut Value,
    planned: &Value,
    old_delta: &Delta,
    plan: &FilePlan,
) {
    let mut lists = Vec::new();
    for difference in diff::differences(current, values) {
        let (Some(Value::Array(old)), Some(Value::Array(new))) = (difference.old, difference.new)
        else {
            continue;
        };
        // A list that ccs had replaced comes back in the user's order.
        let original = tree::get(&old_delta.before, &difference.path).unwrap_or(&Value::Null);
        let was_replaced = tree::items(original).next().is_some();
        if was_replaced || plan.decides(&difference.path) {
            continue;
        }
        // A later item may override an earlier one, so the plan's items must stay in its order.
        let ordered = in_order_of(old, new);
        let own_items = tree::get(planned, &difference.path).unwrap_or(&Value::Null);
        if own_items_in(&ordered, own_items) == own_items_in(new, own_items) {
            lists.push((difference.path, ordered));
        }
    }
    for (path, items) in lists {
        tree::put(values, &path, Some(items.into()));
    }
}

/// The items of `new`. Those that `old` has too are in its order. Each of the others stays just
/// before the item that follows it in `new`.
fn in_order_of(old: &[Value], new: &[Value]) -> Vec<Value> {
    // A list may have the same item twice.
    let mut old_indexes: HashMap<&Value, VecDeque<usize>> = HashMap::new();
    for (index, item) in old.iter().enumerate() {
        old_indexes.entry(item).or_default().push_back(index);
    }
    let mut ranked = Vec::new();
    let mut waiting = Vec::new();
    for item in new {
        waiting.push(item);
        if let Some(index) = old_indexes.get_mut(item).and_then(VecDeque::pop_front) {
            ranked.extend(waiting.drain(..).map(|item| (index, item)));
        }
    }
    ranked.sort_by_key(|(index, _)| *index);
    let sorted = ranked.into_iter().map(|(_, item)| item);
    sorted.chain(waiting).cloned().collect()
}

/// The items of `list` that are among `own_items`, in the order of `list`.
fn own_items_in<'a>(list: &'a [Value], own_items: &Value) -> Vec<&'a Value> {
    let is_own = |item: &&Value| tree::items(own_items).any(|own| own == *item);
    list.iter().filter(is_own).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::apply::test_file::{TestFile, plan};

    fn ordered(old: &str, new: &str) -> String {
        let items = |text: &str| Vec::from_iter(text.split(' ').map(Value::from));
        let result = in_order_of(&items(old), &items(new));
        Vec::from_iter(result.iter().filter_map(Value::as_str)).join(" ")
    }

    #[test]
    fn an_item_that_is_already_there_does_not_move() {
        assert_eq!(ordered("a ours b", "a b ours new"), "a ours b new");
    }

    #[test]
    fn a_new_item_stays_before_the_item_that_follows_it() {
        assert_eq!(ordered("old ours a", "a new ours"), "new ours a");
        assert_eq!(ordered("a old b", "a new b"), "a new b");
    }

    #[test]
    fn the_plans_own_items_get_its_order_again() {
        let mut plan = plan(json!(null), &[]);
        plan.include("list", 1);
        plan.include("list", 2);
        let mut file = TestFile::new(Some("{}"));
        file.apply(&plan);
        file.text = Some(r#"{"list": [2, 1]}"#.into());
        file.apply(&plan);
        assert_eq!(file.values(), json!({ "list": [1, 2] }));
    }

    #[test]
    fn equal_items_stay_apart() {
        assert_eq!(ordered("a ours b a", "a b a ours"), "a ours b a");
    }
}
