//! Renames a table in place, so that it keeps its position and its comments.

use std::ops::Range;

use serde_json::Value;
use toml_edit::Key;

use super::{TablePath, is_table, position};
use crate::edit::{
    outline::{Entry, EntryChanges, Layout, Node},
    quote::toml_key,
    splicer::Splicer,
};

/// The entry and its new name, if `changes` remove one table and add one with the same content.
pub(super) fn detect<'a>(
    parent: &'a Node,
    changes: &EntryChanges<'a>,
    old: &Value,
) -> Option<(&'a Entry, &'a str)> {
    let ([removed], [added]) = (changes.removed.as_slice(), changes.added.as_slice()) else {
        return None;
    };
    let entry = &parent.entries[*removed];
    if added.value.is_object() && old[&entry.key] == *added.value {
        Some((entry, added.key?))
    } else {
        None
    }
}

/// Replaces the table's name in every header and dotted key that has it.
///
/// ```toml
/// [p]
/// old.x = 1     # becomes new.x = 1
/// [p.old.sub]   # becomes [p.new.sub]
/// ```
pub(super) fn apply(splicer: &mut Splicer, entry: &Entry, parent: &TablePath, new_name: &str) {
    let depth = parent.keys.len();
    replace_key(splicer, entry, parent, depth, &toml_key(new_name));
}

/// Replaces the key at index `depth` of the full path, in `entry` and everything below it.
fn replace_key(
    splicer: &mut Splicer,
    entry: &Entry,
    parent: &TablePath,
    depth: usize,
    new_key: &str,
) {
    if let Some(span) = find_key(splicer, entry, parent, depth) {
        splicer.replace(span, new_key);
    }
    if is_table(&entry.node) {
        let path = parent.child(entry);
        for child in &entry.node.entries {
            replace_key(splicer, child, &path, depth, new_key);
        }
    }
}

/// Where the entry's own header or line has the key at index `depth` of the full path, if it does.
fn find_key(
    splicer: &Splicer,
    entry: &Entry,
    parent: &TablePath,
    depth: usize,
) -> Option<Range<usize>> {
    match entry.node.layout {
        Layout::Block => {
            let between_brackets = entry.node.span.start + 1..entry.node.span.end - 1;
            nth_key(splicer.text, between_brackets, depth)
        }
        Layout::Leaf | Layout::Flow => {
            // A line does not repeat the keys of the header above it.
            let index = depth.checked_sub(parent.keys_in_header)?;
            let dotted_key = position::statement_start(splicer, entry)..entry.head.end;
            nth_key(splicer.text, dotted_key, index)
        }
        Layout::Implied | Layout::Dotted | Layout::Opaque => None,
    }
}

/// The place of one part of a dotted key. A part may be quoted, and may then contain dots.
fn nth_key(text: &str, dotted_key: Range<usize>, index: usize) -> Option<Range<usize>> {
    let keys = Key::parse(&text[dotted_key.clone()]).ok()?;
    // The parsed keys have no spans, so each is searched for after the one before it.
    let mut span = dotted_key.start..dotted_key.start;
    for key in keys.get(..=index)? {
        let written = key.display_repr();
        let start = span.end + text[span.end..].find(written.as_ref())?;
        span = start..start + written.len();
    }
    Some(span)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::edit::{Format, testing::edited};

    #[test]
    fn a_renamed_table_keeps_its_position_and_comments() {
        let text = "[p.a] # mine\na = 1\n\n[p . 'a'.s]\n\n[p.z]\n";
        let target = json!({"p": {"z": {}, "b.c": {"a": 1, "s": {}}}});
        assert_eq!(
            edited(Format::Toml, text, target),
            "[p.\"b.c\"] # mine\na = 1\n\n[p . \"b.c\".s]\n\n[p.z]\n"
        );
    }

    #[test]
    fn a_dotted_table_is_renamed_on_each_line() {
        let text = "[p]\na.x = 1\na.a = 2\n";
        let target = json!({"p": {"b": {"x": 1, "a": 2}}});
        assert_eq!(
            edited(Format::Toml, text, target),
            "[p]\nb.x = 1\nb.a = 2\n"
        );
    }
}
