//! Edits TOML.
//!
//! A table is not one range of the text. Its own `key = value` lines follow its header, but its
//! subtables are sections that can be anywhere in the file. So this file edits table by table,
//! and leaves the values on the right of `=` to `flow`.
//!
//! `read` parses, `write` makes new lines and sections, `position` finds where they go, and
//! `rename` changes a table's name in place.

mod position;
mod read;
mod rename;
mod write;

use anyhow::{Result, bail};
use serde_json::Value;

pub(super) use self::read::parse;
use super::{
    error::ParseError,
    flow::{self, Spacing},
    outline::{ChangedEntry, Entry, EntryChanges, Layout, Node},
    patch::Splice,
    splicer::Splicer,
    style::{FieldSyntax, Style},
    tree,
};

/// The keys that lead to a table. For the table `a.b.c` below, two of them are in the header.
///
/// ```toml
/// [a.b]
/// c.x = 1
/// ```
#[derive(Default)]
struct TablePath<'a> {
    keys: Vec<&'a str>,
    keys_in_header: usize,
}

impl<'a> TablePath<'a> {
    fn child(&self, entry: &'a Entry) -> Self {
        let mut keys = self.keys.clone();
        keys.push(&entry.key);
        let keys_in_header = match entry.node.layout {
            Layout::Dotted => self.keys_in_header,
            _ => keys.len(),
        };
        Self {
            keys,
            keys_in_header,
        }
    }

    /// The keys that each line of the table starts with.
    fn line_prefix(&self) -> &[&'a str] {
        &self.keys[self.keys_in_header..]
    }
}

pub(super) fn rewrite(text: &str, root: &Node, old: &Value, new: &Value) -> Result<Vec<Splice>> {
    let mut splicer = Splicer::new(text, Style::new(FieldSyntax::Toml));
    edit_table(&mut splicer, root, &TablePath::default(), old, new)?;
    Ok(splicer.finish())
}

fn edit_table(
    splicer: &mut Splicer,
    table: &Node,
    path: &TablePath,
    old: &Value,
    new: &Value,
) -> Result<()> {
    let Some(mut changes) = EntryChanges::between(table, old, new) else {
        return Ok(());
    };
    if let Some((entry, new_name)) = rename::detect(table, &changes, old) {
        rename::apply(splicer, entry, path, new_name);
        changes.removed.clear();
        changes.added.clear();
    }

    let mut added = changes.added_fields();
    let mut subtables = Vec::new();
    for changed in &changes.changed {
        let entry = changed.entry;
        if entry.node.layout == Layout::Opaque {
            bail!(array_of_tables_error(splicer, entry));
        } else if !is_table(&entry.node) {
            flow::rewrite(
                splicer,
                &entry.node,
                changed.old,
                changed.new,
                Spacing::OneLine,
            );
        } else if can_edit_in_place(changed) {
            subtables.push(changed);
        } else {
            remove(splicer, entry);
            added.push((&entry.key, changed.new));
        }
    }
    for &index in &changes.removed {
        remove(splicer, &table.entries[index]);
    }

    // New lines and new sections may go to the same offset. The lines must be inserted first, or
    // they would end up below a new header. That includes the lines of dotted subtables.
    let new_text = write::additions(table.layout, path, &added);
    insert_lines(splicer, table, &new_text.lines);
    subtables.sort_by_key(|changed| changed.entry.node.layout != Layout::Dotted);
    for ChangedEntry { entry, old, new } in subtables {
        edit_table(splicer, &entry.node, &path.child(entry), old, new)?;
    }
    insert_sections(splicer, table, path, &new_text);
    Ok(())
}

/// Whether a node is a table that is written as lines. An inline table is a value like any other.
fn is_table(node: &Node) -> bool {
    matches!(
        node.layout,
        Layout::Block | Layout::Implied | Layout::Dotted
    )
}

/// A table without a header exists only through its fields, so it cannot be emptied in place.
fn can_edit_in_place(table: &ChangedEntry) -> bool {
    match table.entry.node.layout {
        Layout::Block => table.new.is_object(),
        _ => tree::has_fields(table.new),
    }
}

fn array_of_tables_error(splicer: &Splicer, entry: &Entry) -> ParseError {
    let message = format!(
        "`{}` is an array of tables, which ccs cannot edit. Make it a plain value or a table.",
        entry.key
    );
    ParseError::at(splicer.text, entry.node.span.start, message)
}

fn insert_lines(splicer: &mut Splicer, table: &Node, lines: &str) {
    if !lines.is_empty() {
        splicer.insert(position::for_new_lines(splicer, table), lines);
    }
}

fn insert_sections(
    splicer: &mut Splicer,
    table: &Node,
    path: &TablePath,
    new_text: &write::Additions,
) {
    if new_text.sections.is_empty() {
        return;
    }
    let offset = if path.keys.is_empty() {
        splicer.text.len()
    } else {
        position::for_new_subtables(splicer, table)
    };
    // A section starts with a blank line, which is not wanted at the top of the file.
    if offset == 0 && new_text.lines.is_empty() {
        splicer.insert(offset, new_text.sections.trim_start_matches('\n'));
    } else {
        splicer.insert(offset, &new_text.sections);
    }
}

/// Removes a table line by line, so that the comments between its lines stay.
fn remove(splicer: &mut Splicer, entry: &Entry) {
    let node = &entry.node;
    if !is_table(node) {
        let start = position::statement_start(splicer, entry);
        splicer.remove_statement(start..node.span.end);
        return;
    }
    if node.layout == Layout::Block {
        remove_blank_line_above(splicer, node.span.start);
        splicer.remove_statement(node.span.clone());
    }
    for child in &node.entries {
        remove(splicer, child);
    }
}

fn remove_blank_line_above(splicer: &mut Splicer, offset: usize) {
    let line = splicer.line_start(offset);
    let line_above = splicer.line_start(line.saturating_sub(1));
    if splicer.text[line_above..line].trim().is_empty() {
        splicer.remove(line_above..line);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::edit::{
        Format,
        testing::{edit_error, edited},
    };

    fn toml(text: &str, target: Value) -> String {
        edited(Format::Toml, text, target)
    }

    #[test]
    fn a_new_file_has_no_header_for_a_table_with_only_subtables() {
        assert_eq!(
            toml("", json!({"a": {"b": {"x": 1}}, "c": {}})),
            "[a.b]\nx = 1\n\n[c]\n"
        );
    }

    #[test]
    fn a_new_line_goes_above_the_subtables_and_a_new_subtable_below_them() {
        let target = json!({"a": {"b": {}, "c": {}, "x": 1}, "z": {}});
        assert_eq!(
            toml("[a]\n\n[a.b]\n\n[z]\n", target),
            "[a]\nx = 1\n\n[a.b]\n\n[a.c]\n\n[z]\n"
        );
    }

    #[test]
    fn a_comment_above_the_first_header_stays_with_it() {
        assert_eq!(
            toml("# a\n[a]\n", json!({"a": {}, "x": 1})),
            "x = 1\n# a\n[a]\n"
        );
    }

    #[test]
    fn a_schema_comment_stays_at_the_top() {
        assert_eq!(
            toml("#:schema s\n[a]\n", json!({"a": {}, "x": 1})),
            "#:schema s\nx = 1\n[a]\n"
        );
    }

    #[test]
    fn a_dotted_table_gets_dotted_lines() {
        let target = json!({"t": {"a": {"x": 1, "y": {"z": 2}}, "b": {}}});
        assert_eq!(
            toml("[t]\na.x = 1\n", target),
            "[t]\na.x = 1\na.y = {z = 2}\n\n[t.b]\n"
        );
    }

    #[test]
    fn an_implied_table_gets_a_header_for_its_first_line() {
        assert_eq!(
            toml("[a.b]\n", json!({"a": {"b": {}, "x": 1}})),
            "[a.b]\n\n[a]\nx = 1\n"
        );
    }

    #[test]
    fn an_emptied_dotted_table_gets_a_header() {
        assert_eq!(
            toml("v = 1\na.x = 1\n", json!({"v": 1, "a": {}})),
            "v = 1\n\n[a]\n"
        );
    }

    #[test]
    fn a_removed_table_leaves_only_its_comments() {
        let text = "v = 1\n\n[a]\n# note\nx = 1 # one\n\n[a.b]\ny = 2\n";
        assert_eq!(toml(text, json!({"v": 1})), "v = 1\n# note\n# one\n");
    }

    #[test]
    fn an_inline_table_with_dotted_keys_is_replaced_as_a_whole() {
        let target = json!({"t": {"a": {"x": 1, "y": 3}}});
        assert_eq!(
            toml("t = { a.x = 1, a.y = 2 }\n", target),
            "t = {a = {x = 1, y = 3}}\n"
        );
    }

    #[test]
    fn an_array_of_tables_is_not_edited() {
        assert_eq!(
            edit_error(Format::Toml, "[[a]]\n", json!({"a": 1})),
            "line 1, column 1: `a` is an array of tables, which ccs cannot edit. \
             Make it a plain value or a table."
        );
    }
}
