//! Finds where statements start, and where new lines and sections go.

use crate::edit::{
    outline::{Entry, Layout, Node},
    splicer::Splicer,
};

/// The start of a `key = value` line. The entry's head is only the last key of `a.b.c = 1`.
pub(super) fn statement_start(splicer: &Splicer, entry: &Entry) -> usize {
    splicer.after_spaces(splicer.line_start(entry.head.start))
}

/// New lines go after a table's own lines. Only the root can have neither a line nor a header.
pub(super) fn for_new_lines(splicer: &Splicer, table: &Node) -> usize {
    after_own_lines(splicer, table).unwrap_or_else(|| top_of_file(splicer.text))
}

/// New subtables go after a table's last subtable, so that they stay together.
pub(super) fn for_new_subtables(splicer: &Splicer, table: &Node) -> usize {
    after_subtables(splicer, table).unwrap_or(splicer.text.len())
}

fn after_own_lines(splicer: &Splicer, table: &Node) -> Option<usize> {
    let mut end = after_header(splicer, table);
    for Entry { node, .. } in &table.entries {
        let entry_end = match node.layout {
            Layout::Leaf | Layout::Flow => Some(splicer.next_line(node.span.end)),
            Layout::Dotted => after_own_lines(splicer, node),
            Layout::Block | Layout::Implied | Layout::Opaque => None,
        };
        end = end.max(entry_end);
    }
    end
}

fn after_subtables(splicer: &Splicer, table: &Node) -> Option<usize> {
    let mut end = after_header(splicer, table);
    for Entry { node, .. } in &table.entries {
        let entry_end = match node.layout {
            Layout::Leaf | Layout::Flow => Some(splicer.next_line(node.span.end)),
            Layout::Dotted | Layout::Block | Layout::Implied => after_subtables(splicer, node),
            // The outline does not say where an array of tables ends.
            Layout::Opaque => Some(splicer.text.len()),
        };
        end = end.max(entry_end);
    }
    end
}

fn after_header(splicer: &Splicer, table: &Node) -> Option<usize> {
    let has_header = table.layout == Layout::Block && !table.span.is_empty();
    if has_header {
        Some(splicer.next_line(table.span.end))
    } else {
        None
    }
}

/// Below the file's opening comment, unless that comment describes the first section.
fn top_of_file(text: &str) -> usize {
    let comment_end: usize = text
        .split_inclusive('\n')
        .take_while(|line| line.starts_with('#'))
        .map(str::len)
        .sum();
    let header_follows = text[comment_end..].starts_with('[');
    // Editors look for a directive such as `#:schema` at the very top.
    let is_directive = text.starts_with("#:");
    if header_follows && !is_directive {
        0
    } else {
        comment_end
    }
}
