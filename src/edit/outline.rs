//! Where each value is in a text, and which entries an edit must change.
//!
//! ```text
//! {"model": "a"}
//! └────────────┘   the span of the mapping's node
//!  └─────┘         the head of its one entry
//!           └─┘    the span of that entry's node
//! ```

use std::ops::Range;

use serde_json::{Map, Value};

use super::compare::MappingDiff;

/// The place of one value in the text.
pub(super) struct Node {
    pub span: Range<usize>,
    pub layout: Layout,
    /// A mapping's fields or a list's items, in the order of the text.
    pub entries: Vec<Entry>,
}

impl Node {
    pub fn leaf(span: Range<usize>) -> Self {
        Self::without_entries(span, Layout::Leaf)
    }

    pub fn without_entries(span: Range<usize>, layout: Layout) -> Self {
        Self {
            span,
            layout,
            entries: Vec::new(),
        }
    }
}

/// How a value is written, which decides how it is edited.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    /// A scalar, or another value that can only be replaced as a whole.
    Leaf,
    /// A mapping or a list between brackets, with commas.
    Flow,
    /// A mapping or a list with its entries on lines. In TOML, the span is only the `[header]`.
    Block,
    /// A TOML table that appears only in the headers of its subtables, like `a` in `[a.b]`.
    Implied,
    /// A TOML table that appears only in dotted keys, like `a` in `a.b = 1`.
    Dotted,
    /// A YAML alias or a TOML array of tables. Its content is elsewhere, and is not outlined.
    Opaque,
}

/// A field of a mapping, or an item of a list.
pub(super) struct Entry {
    /// It is empty for a list item.
    pub key: String,
    /// The key as it is written, with its colon in YAML. For a list item, this is the dash if
    /// there is one, or else an empty range at the item's start.
    pub head: Range<usize>,
    pub node: Node,
}

impl Entry {
    /// An item of a list between brackets.
    pub fn item(node: Node) -> Self {
        Self::item_with_head(node.span.start..node.span.start, node)
    }

    pub fn item_with_head(head: Range<usize>, node: Node) -> Self {
        Self {
            key: String::new(),
            head,
            node,
        }
    }

    pub fn has_key(&self) -> bool {
        !self.key.is_empty()
    }

    /// From the start of the head to the end of the value.
    pub fn span(&self) -> Range<usize> {
        self.head.start..self.node.span.end
    }
}

/// How the entries of one mapping or list must change.
#[derive(Default)]
pub(super) struct EntryChanges<'a> {
    /// Indexes into the node's entries, in ascending order.
    pub removed: Vec<usize>,
    pub changed: Vec<ChangedEntry<'a>>,
    /// These go after the entries that are kept.
    pub added: Vec<NewEntry<'a>>,
}

pub(super) struct ChangedEntry<'a> {
    pub entry: &'a Entry,
    pub old: &'a Value,
    pub new: &'a Value,
}

/// An entry that is not in the text yet.
#[derive(Clone, Copy)]
pub(super) struct NewEntry<'a> {
    /// `None` for a list item.
    pub key: Option<&'a str>,
    pub value: &'a Value,
}

impl<'a> NewEntry<'a> {
    pub fn field(key: &'a str, value: &'a Value) -> Self {
        Self {
            key: Some(key),
            value,
        }
    }

    pub fn item(value: &'a Value) -> Self {
        Self { key: None, value }
    }

    /// The entries of a mapping or a list. Other values have none.
    pub fn all_in(value: &'a Value) -> Vec<Self> {
        match value {
            Value::Object(map) => map
                .iter()
                .map(|(key, value)| Self::field(key, value))
                .collect(),
            Value::Array(items) => items.iter().map(Self::item).collect(),
            _ => Vec::new(),
        }
    }
}

impl<'a> EntryChanges<'a> {
    /// `None` unless both values are mappings or both are lists. `node` is the place of `old`.
    pub fn between(node: &'a Node, old: &'a Value, new: &'a Value) -> Option<Self> {
        match (old, new) {
            (Value::Object(old), Value::Object(new)) => Some(Self::of_mapping(node, old, new)),
            (Value::Array(old), Value::Array(new)) => Some(Self::of_list(node, old, new)),
            _ => None,
        }
    }

    /// The keys and values of the fields that a mapping gains.
    pub fn added_fields(&self) -> Vec<(&'a str, &'a Value)> {
        self.added
            .iter()
            .filter_map(|entry| Some((entry.key?, entry.value)))
            .collect()
    }

    fn of_mapping(
        node: &'a Node,
        old: &'a Map<String, Value>,
        new: &'a Map<String, Value>,
    ) -> Self {
        let diff = MappingDiff::between(old, new);

        // A key may be written twice, and then both entries must go.
        let removed_keys = diff.removed_keys();
        let mut removed = Vec::new();
        for (index, entry) in node.entries.iter().enumerate() {
            if removed_keys.contains(entry.key.as_str()) {
                removed.push(index);
            }
        }

        let mut changed = Vec::new();
        let mut added = Vec::new();
        for field in diff.updated {
            // Of duplicate keys, every agent reads the last. A field that comes from a YAML merge
            // has an old value but no entry, so it is added.
            if let Some(old) = field.old
                && let Some(entry) = node.entries.iter().rfind(|entry| entry.key == field.key)
            {
                changed.push(ChangedEntry {
                    entry,
                    old,
                    new: field.new,
                });
            } else {
                added.push(NewEntry::field(field.key, field.new));
            }
        }
        Self {
            removed,
            changed,
            added,
        }
    }

    fn of_list(node: &'a Node, old: &'a [Value], new: &'a [Value]) -> Self {
        if let Some(index) = only_changed_item(old, new)
            && let Some(entry) = node.entries.get(index)
        {
            let changed = ChangedEntry {
                entry,
                old: &old[index],
                new: &new[index],
            };
            return Self {
                changed: vec![changed],
                ..Self::default()
            };
        }

        // An old item stays if it is the next one wanted. From `[a, b, c]` to `[a, c, b]`, that
        // keeps `a` and `c`, removes `b`, and adds `b` at the end.
        let mut kept = 0;
        let mut removed = Vec::new();
        for (index, item) in old.iter().enumerate() {
            if new.get(kept) == Some(item) {
                kept += 1;
            } else {
                removed.push(index);
            }
        }
        let added = new[kept..].iter().map(NewEntry::item).collect();
        Self {
            removed,
            changed: Vec::new(),
            added,
        }
    }
}

/// The index at which two lists of the same length differ, if there is exactly one.
fn only_changed_item(old: &[Value], new: &[Value]) -> Option<usize> {
    if old.len() != new.len() {
        return None;
    }
    let mut changed = (0..old.len()).filter(|&index| old[index] != new[index]);
    let first = changed.next()?;
    match changed.next() {
        None => Some(first),
        Some(_) => None,
    }
}
