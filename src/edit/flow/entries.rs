//! Adds and removes entries between brackets. Comments stay, and so does a trailing comma.

use std::ops::Range;

use super::Spacing;
use crate::edit::{
    outline::{Entry, EntryChanges, NewEntry, Node},
    splicer::Splicer,
};

/// What is left between the brackets once entries are removed.
struct Remainder {
    /// The end of the last entry or comment, or of the last removed text if that is later.
    /// New entries go here.
    end: usize,
    /// Whether only white space is left.
    is_blank: bool,
}

pub(super) fn add_and_remove(
    splicer: &mut Splicer,
    node: &Node,
    changes: &EntryChanges,
    spacing: Spacing,
) {
    if changes.removed.is_empty() && changes.added.is_empty() {
        return;
    }
    let is_kept = |index: &usize| changes.removed.binary_search(index).is_err();
    let last_kept = (0..node.entries.len()).rfind(is_kept);
    let last_entry = node.entries.last();
    let has_trailing_comma = last_entry.is_some_and(|last| comma_after(splicer, last).is_some());

    let remainder = remove_entries(splicer, node, &changes.removed, last_kept);
    if let Some(index) = last_kept {
        let needs_comma = has_trailing_comma || !changes.added.is_empty();
        set_comma_after(splicer, &node.entries[index], needs_comma);
    }

    if changes.added.is_empty() {
        if remainder.is_blank {
            // The brackets close up, as in `{}`.
            splicer.remove(remainder.end..closing_bracket(node));
        }
        return;
    }

    // The last thing inside may be a line comment, which would swallow an entry on its line.
    let closes_on_new_line = splicer.has_line_break(remainder.end..closing_bracket(node));
    let uses_own_lines = spacing == Spacing::LinePerEntry || closes_on_new_line;
    let mut text = if uses_own_lines {
        new_lines(splicer, node, &changes.added, spacing)
    } else {
        let space = if last_kept.is_some() { " " } else { "" };
        format!(
            "{space}{}",
            splicer.style.entries_on_one_line(&changes.added)
        )
    };
    if has_trailing_comma {
        text.push(',');
    }
    if uses_own_lines && node.entries.is_empty() && remainder.end == closing_bracket(node) {
        // The brackets were `{}`, so the closing one needs a line of its own too.
        text.push('\n');
        text.push_str(splicer.indent(node.span.start));
    }
    splicer.insert(remainder.end, &text);
}

fn closing_bracket(node: &Node) -> usize {
    node.span.end - 1
}

/// New entries on lines of their own. They line up with the first entry if that starts a line.
fn new_lines(splicer: &Splicer, node: &Node, added: &[NewEntry], spacing: Spacing) -> String {
    let indent = match (node.entries.first(), spacing) {
        (Some(first), Spacing::LinePerEntry) => splicer.indent(first.head.start).to_owned(),
        _ => splicer.style.indented(splicer.indent(node.span.start)),
    };
    splicer.style.entries_on_own_lines(added, &indent)
}

fn remove_entries(
    splicer: &mut Splicer,
    node: &Node,
    removed: &[usize],
    last_kept: Option<usize>,
) -> Remainder {
    // Splices must not overlap, so no removal starts before the end of the previous one.
    let mut removed_up_to = node.span.start + 1;
    let mut is_blank = last_kept.is_none();
    for &index in removed {
        let entry = &node.entries[index];
        let mut span = entry.span();
        match comma_after(splicer, entry) {
            Some(comma) if comma == splicer.after_spaces(span.end) => span.end = comma + 1,
            // A comment or a line break comes before the comma, and stays.
            Some(comma) => splicer.remove(comma..comma + 1),
            None => {}
        }
        if splicer.end_of_content_before(span.start) > removed_up_to {
            is_blank = false;
        }

        let is_at_end = last_kept.is_none_or(|kept| index > kept);
        let range = with_white_space(splicer, span, removed_up_to, is_at_end);
        removed_up_to = range.end;
        splicer.remove(range);
    }

    let content_end = splicer.end_of_content_before(closing_bracket(node));
    Remainder {
        end: content_end.max(removed_up_to),
        is_blank: is_blank && content_end <= removed_up_to,
    }
}

/// Widens the `span` of a removed entry by the white space that goes with it. The result does not
/// start before `limit`. `is_at_end` says that no entry after this one is kept.
fn with_white_space(
    splicer: &Splicer,
    span: Range<usize>,
    limit: usize,
    is_at_end: bool,
) -> Range<usize> {
    let previous_end = splicer.end_of_content_before(span.start).max(limit);
    let starts_line = splicer.has_line_break(previous_end..span.start);

    if starts_line && splicer.ends_line(span.end) {
        // The entry has its lines to itself, so the line break before it goes too.
        let newline = splicer.line_start(span.start) - 1;
        let line_break = splicer.text[..newline].trim_end_matches('\r').len();
        line_break.max(limit)..span.end
    } else if !starts_line && is_at_end {
        // The space before it goes: `[ a, b ]` becomes `[ a ]`.
        previous_end..span.end
    } else {
        // The space after it goes, and the next thing takes its place: `[a, b]` becomes `[b]`.
        span.start..splicer.after_spaces(span.end)
    }
}

fn set_comma_after(splicer: &mut Splicer, entry: &Entry, needs_comma: bool) {
    match comma_after(splicer, entry) {
        None if needs_comma => splicer.insert(entry.node.span.end, ","),
        Some(comma) if !needs_comma => splicer.remove(comma..comma + 1),
        _ => {}
    }
}

/// The offset of the comma that follows an entry, past any white space and comments.
fn comma_after(splicer: &Splicer, entry: &Entry) -> Option<usize> {
    let mut rest = splicer.text[entry.node.span.end..].trim_start();
    while !rest.starts_with(',') {
        rest = skip_comment(rest)?.trim_start();
    }
    Some(splicer.text.len() - rest.len())
}

/// What follows the comment at the start of `text`, or `None` if there is no comment.
fn skip_comment(text: &str) -> Option<&str> {
    let (_, rest) = if let Some(comment) = text.strip_prefix("/*") {
        comment.split_once("*/")?
    } else if text.starts_with("//") || text.starts_with('#') {
        text.split_once('\n')?
    } else {
        return None;
    };
    Some(rest)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::edit::{Format, testing::edited};

    fn json5(text: &str, target: Value) -> String {
        edited(Format::Json5, text, target)
    }

    #[test]
    fn a_removed_entry_takes_one_comma_and_one_space() {
        let text = "{ a: 1, b: 2, c: 3 }";
        assert_eq!(json5(text, json!({"b": 2, "c": 3})), "{ b: 2, c: 3 }");
        assert_eq!(json5(text, json!({"a": 1, "c": 3})), "{ a: 1, c: 3 }");
        assert_eq!(json5(text, json!({"a": 1})), "{ a: 1 }");
    }

    #[test]
    fn a_removed_entry_takes_its_line() {
        assert_eq!(
            json5("{\r\n  a: 1,\r\n  b: 2\r\n}", json!({"a": 1})),
            "{\r\n  a: 1\r\n}"
        );
    }

    #[test]
    fn the_brackets_close_up_when_nothing_is_left() {
        assert_eq!(json5("{\n  a: 1,\n  b: 2\n}", json!({})), "{}");
    }

    #[test]
    fn the_comments_of_a_removed_entry_stay() {
        assert_eq!(json5("{\n  a: 1 // one\n}", json!({})), "{\n  // one\n}");
        assert_eq!(
            json5("{a: 1 /* , */, b: 2}", json!({"b": 2})),
            "{/* , */ b: 2}"
        );
    }

    #[test]
    fn a_trailing_comma_stays_at_the_end() {
        assert_eq!(json5("{a: 1, b: 2,}", json!({"a": 1})), "{a: 1,}");
        assert_eq!(json5("{a: 1,}", json!({"a": 1, "b": 2})), "{a: 1, b: 2,}");
    }

    #[test]
    fn a_new_entry_goes_below_a_line_comment() {
        assert_eq!(
            json5("{a: 1 // one\n}", json!({"a": 1, "b": 2})),
            "{a: 1, // one\n  b: 2\n}"
        );
    }

    #[test]
    fn a_moved_item_is_removed_and_added_at_the_end() {
        let text = "{a: ['x', 'y', 'z']}";
        assert_eq!(
            json5(text, json!({"a": ["x", "z", "y"]})),
            "{a: ['x', 'z', \"y\"]}"
        );
    }
}
