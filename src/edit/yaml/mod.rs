//! Edits YAML.
//!
//! This file edits the block style, which has an entry on each line, and leaves values between
//! brackets to `flow`. `read` parses, and `write` makes new lines.
//!
//! ccs does not edit through an alias or a `<<` merge, since that would change other values too.

mod read;
mod write;

use anyhow::{Result, bail};
use serde_json::Value;

pub(super) use self::read::parse;
use self::write::has_entries;
use super::{
    error::ParseError,
    flow::{self, Spacing},
    outline::{ChangedEntry, Entry, EntryChanges, Layout, Node},
    patch::Splice,
    splicer::{Splicer, indent, next_line},
    style::{FieldSyntax, Style},
};

pub(super) fn rewrite(
    text: &str,
    root: Option<&Node>,
    old: &Value,
    new: &Value,
) -> Result<Vec<Splice>> {
    let mut splicer = Splicer::new(text, detect_style(text, root));
    let Some(root) = root else {
        let lines = write::block(&splicer.style, new, "");
        splicer.insert(end_of_document(text), &lines);
        return Ok(splicer.finish());
    };

    if root.layout == Layout::Block
        && let Some(changes) = EntryChanges::between(root, old, new)
    {
        edit_block(&mut splicer, root, &changes, old)?;
    } else {
        flow::rewrite(&mut splicer, root, old, new, Spacing::OneLine);
    }
    Ok(splicer.finish())
}

/// Names the first anchor that has an alias, and whose value `splices` change or remove.
pub(super) fn edited_anchor_error(text: &str, splices: &[Splice]) -> Option<ParseError> {
    for aliased in read::aliased_values(text).ok()? {
        let name = text[aliased.alias].trim_start_matches('*');
        let Some(start) = text[..aliased.value.start].rfind(&format!("&{name}")) else {
            continue;
        };
        // A new field of a block goes at the start of the line after it.
        let end = next_line(text, aliased.value.end);
        let is_edited = splices.iter().any(|(range, _)| {
            let is_appended = range.is_empty() && range.start == end;
            is_appended || (range.start < end && range.end > start)
        });
        if is_edited {
            let message = format!(
                "ccs must change this value, but it has the anchor `&{name}`, so `*{name}` would \
                 change too. Write the value in place of each `*{name}`, then try again."
            );
            return Some(ParseError::at(text, start, message));
        }
    }
    None
}

/// The end of the text, or the line `...` if that ends the document.
fn end_of_document(text: &str) -> usize {
    match text.rfind("\n...") {
        Some(newline) => newline + 1,
        None => text.len(),
    }
}

fn detect_style(text: &str, root: Option<&Node>) -> Style {
    let fields = FieldSyntax::QuotedKey;
    match root.and_then(|root| indent_width(text, root)) {
        Some(width) => Style {
            fields,
            indent_step: " ".repeat(width),
        },
        None => Style::new(fields),
    }
}

/// How far the first nested block is indented. A list that is not indented does not count.
fn indent_width(text: &str, root: &Node) -> Option<usize> {
    let root_width = indent(text, root.span.start).len();
    for entry in &root.entries {
        if entry.node.layout == Layout::Block
            && let Some(first) = entry.node.entries.first()
        {
            let width = indent(text, first.head.start).len();
            if width > root_width {
                return Some(width - root_width);
            }
        }
    }
    None
}

/// Edits a mapping or a list in block style, entry by entry. `old` is its value.
fn edit_block(
    splicer: &mut Splicer,
    node: &Node,
    changes: &EntryChanges,
    old: &Value,
) -> Result<()> {
    for changed in &changes.changed {
        edit_entry(splicer, changed)?;
    }
    for &index in &changes.removed {
        remove(splicer, &node.entries[index]);
    }

    let indent = match node.entries.first() {
        Some(first) => alignment(splicer, first),
        None => String::new(),
    };
    for &added in &changes.added {
        // An added field that has an old value comes from a merge. A new line can override a
        // scalar, but for a mapping or a list it would have to copy all the rest of it.
        if let Some(key) = added.key
            && old.get(key).is_some_and(has_entries)
        {
            bail!(shared_value_error(
                splicer,
                node,
                key,
                "comes from a `<<` merge"
            ));
        }
        let lines = write::entry(&splicer.style, added, &indent);
        splicer.insert(splicer.next_line(node.span.end), &lines);
    }
    Ok(())
}

fn edit_entry(splicer: &mut Splicer, changed: &ChangedEntry) -> Result<()> {
    let &ChangedEntry { entry, old, new } = changed;
    let node = &entry.node;
    if node.layout == Layout::Opaque && has_entries(old) {
        bail!(shared_value_error(
            splicer,
            node,
            &entry.key,
            "is an alias of an anchor"
        ));
    }

    if let Some(changes) = EntryChanges::between(node, old, new) {
        // In `- a: 1`, the first entry shares its line with the dash, so that line cannot go.
        let loses_dash = !entry.has_key() && changes.removed.contains(&0);
        // The block style has no way to write an empty mapping or list.
        if node.layout == Layout::Block && has_entries(new) && !loses_dash {
            return edit_block(splicer, node, &changes, old);
        }
        // An empty `{}` or `[]` is no sign that the user wants brackets, so it becomes a block.
        if node.layout == Layout::Flow && has_entries(old) {
            flow::rewrite(splicer, node, old, new, Spacing::OneLine);
            return Ok(());
        }
    }

    if entry.has_key() {
        replace_field_value(splicer, entry, new);
    } else {
        replace_item(splicer, entry, new);
    }
    Ok(())
}

fn shared_value_error(splicer: &Splicer, node: &Node, key: &str, problem: &str) -> ParseError {
    let message =
        format!("`{key}` {problem}, which ccs cannot edit. Write it out in full, then try again.");
    ParseError::at(splicer.text, node.span.start, message)
}

/// Replaces everything after a list item's dash with a value on one line.
fn replace_item(splicer: &mut Splicer, item: &Entry, new: &Value) {
    let text = if has_entries(new) {
        splicer.style.one_line(new)
    } else {
        write::scalar_like(&splicer.text[item.node.span.clone()], new)
    };
    splicer.replace(item.head.end..item.node.span.end, &format!(" {text}"));
}

/// A scalar goes after the key's colon, and a mapping or a list goes on the lines below it.
/// Null is written as nothing at all.
fn replace_field_value(splicer: &mut Splicer, field: &Entry, new: &Value) {
    let node = &field.node;
    if has_entries(new) {
        replace_after_colon(splicer, field, "");
        let indent = splicer.style.indented(&alignment(splicer, field));
        let lines = write::block(&splicer.style, new, &indent);
        splicer.insert(splicer.next_line(node.span.end), &lines);
        return;
    }
    if new.is_null() {
        replace_after_colon(splicer, field, "");
        return;
    }

    let scalar = write::scalar_like(&splicer.text[node.span.clone()], new);
    let is_next_to_colon = splicer.after_spaces(field.head.end) == node.span.start;
    if node.layout != Layout::Block && is_next_to_colon && !node.span.is_empty() {
        // The spaces after the colon stay, since they may align the values.
        splicer.replace(node.span.clone(), &scalar);
    } else {
        replace_after_colon(splicer, field, &format!(" {scalar}"));
    }
}

/// Removes a field's value, and puts `text` directly after its colon.
fn replace_after_colon(splicer: &mut Splicer, field: &Entry, text: &str) {
    if field.node.layout == Layout::Block {
        splicer.insert(field.head.end, text);
        remove_children(splicer, &field.node);
    } else {
        splicer.replace(field.head.end..field.node.span.end, text);
    }
}

/// Removes a field line by line, so that the comments between its lines stay.
fn remove(splicer: &mut Splicer, entry: &Entry) {
    if entry.node.layout == Layout::Block && entry.has_key() {
        splicer.remove_statement(entry.head.clone());
        remove_children(splicer, &entry.node);
    } else {
        splicer.remove_statement(entry.span());
    }
}

fn remove_children(splicer: &mut Splicer, node: &Node) {
    for child in &node.entries {
        remove(splicer, child);
    }
}

/// The spaces that line up with `entry`. This is more than its line's indentation in `- a: 1`.
fn alignment(splicer: &Splicer, entry: &Entry) -> String {
    let before = &splicer.text[splicer.line_start(entry.head.start)..entry.head.start];
    " ".repeat(before.chars().count())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::edit::{
        Format,
        testing::{edit_error, edited},
    };

    fn yaml(text: &str, target: Value) -> String {
        edited(Format::Yaml, text, target)
    }

    #[test]
    fn a_changed_scalar_keeps_its_spaces_quotes_and_comment() {
        assert_eq!(
            yaml("a:   'old' # note\n", json!({"a": "new"})),
            "a:   'new' # note\n"
        );
    }

    #[test]
    fn new_blocks_are_indented_like_the_first_indented_block() {
        let target = json!({"l": [1], "a": {"b": 1}, "c": {"d": [{"e": 1, "f": 2}]}});
        assert_eq!(
            yaml("l:\n- 1\na:\n    b: 1\n", target),
            "l:\n- 1\na:\n    b: 1\nc:\n    d:\n        - e: 1\n          f: 2\n"
        );
    }

    #[test]
    fn an_empty_document_is_filled_before_its_end_marker() {
        assert_eq!(yaml("---\n...\n", json!({"a": 1})), "---\na: 1\n...\n");
    }

    #[test]
    fn empty_brackets_become_a_block_but_others_stay() {
        let target = json!({"a": [1], "b": [1, 2]});
        assert_eq!(
            yaml("a: [] # note\nb: [1]\n", target),
            "a: # note\n  - 1\nb: [1, 2]\n"
        );
    }

    #[test]
    fn an_emptied_block_gets_brackets() {
        assert_eq!(
            yaml("a: # note\n  b: 1\n", json!({"a": {}})),
            "a: {} # note\n"
        );
    }

    #[test]
    fn null_is_written_as_nothing() {
        assert_eq!(yaml("a: 1\nb:\n", json!({"a": null, "b": 2})), "a:\nb: 2\n");
    }

    #[test]
    fn a_removed_block_leaves_only_its_comments() {
        let text = "a:\n  # note\n  b: 1 # one\nz: 1\n";
        assert_eq!(yaml(text, json!({"z": 1})), "  # note\n  # one\nz: 1\n");
    }

    #[test]
    fn a_new_field_of_a_list_item_lines_up_with_the_first() {
        assert_eq!(
            yaml("l:\n- a: 1\n", json!({"l": [{"a": 1, "b": 2}]})),
            "l:\n- a: 1\n  b: 2\n"
        );
    }

    #[test]
    fn a_list_item_that_loses_its_first_field_is_replaced() {
        assert_eq!(
            yaml("l:\n- a: 1\n  b: 2\n", json!({"l": [{"b": 2}]})),
            "l:\n- {\"b\": 2}\n"
        );
    }

    #[test]
    fn a_merged_scalar_is_overridden() {
        assert_eq!(
            yaml(
                "a: &a {x: 1}\nb:\n  <<: *a\n",
                json!({"a": {"x": 1}, "b": {"x": 2}})
            ),
            "a: &a {x: 1}\nb:\n  <<: *a\n  x: 2\n"
        );
    }

    #[test]
    fn an_alias_of_a_mapping_is_not_edited() {
        let target = json!({"a": {"x": 1}, "b": {"x": 2}});
        assert_eq!(
            edit_error(Format::Yaml, "a: &a {x: 1}\nb: *a\n", target),
            "line 2, column 4: `b` is an alias of an anchor, which ccs cannot edit. \
             Write it out in full, then try again."
        );
    }

    #[test]
    fn an_anchor_is_not_edited_if_an_alias_would_change_too() {
        let target = json!({"a": {"x": 2}, "b": {"x": 1}});
        let error = edit_error(Format::Yaml, "a: &a {x: 1}\nb: *a\n", target);
        assert!(error.starts_with("line 1, column 4: ccs must"), "{error}");
    }

    #[test]
    fn the_anchor_of_a_changed_scalar_is_named_with_its_line() {
        let text = "k: &k 1\nmodel:\n  default: &m x\nother: [*k, *m]\n";
        let target = json!({"k": 1, "model": {"default": "new"}, "other": [1, "x"]});
        assert_eq!(
            edit_error(Format::Yaml, text, target),
            "line 3, column 12: ccs must change this value, but it has the anchor `&m`, so `*m` \
             would change too. Write the value in place of each `*m`, then try again."
        );
    }

    #[test]
    fn a_new_field_goes_below_the_blank_lines_that_a_block_scalar_keeps() {
        assert_eq!(
            yaml("a: |+\n  x\n\n\n", json!({"a": "x\n\n\n", "b": 1})),
            "a: |+\n  x\n\n\nb: 1\n"
        );
        let target = json!({"m": {"a": "x\n\n", "b": 1}, "z": 1});
        assert_eq!(
            yaml("m:\r\n  a: >+\r\n    x\r\n\r\nz: 1\r\n", target),
            "m:\r\n  a: >+\r\n    x\r\n\r\n  b: 1\r\nz: 1\r\n"
        );
    }
}
