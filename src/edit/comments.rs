//! Finds the comments of a text, and keeps those that an edit would remove with a value.

use std::ops::Range;

use super::{
    Format,
    outline::{Layout, Node},
    patch::Splice,
    splicer::{indent, line_ending, line_start, next_line},
};

/// Where each comment is, in the order of the text. A line comment does not include its line break.
pub(super) fn find(format: Format, text: &str, root: &Node) -> Vec<Range<usize>> {
    let markers: &[&str] = match format {
        Format::JsonComments | Format::Json5 => &["//", "/*"],
        Format::Yaml | Format::Toml | Format::Dotenv => &["#"],
        Format::Json | Format::Text => return Vec::new(),
    };
    // A marker inside a key or a scalar starts no comment, so only the gaps are searched.
    let mut tokens = Vec::new();
    collect_tokens(format, root, &mut tokens);
    tokens.sort_by_key(|token| token.start);
    tokens.push(text.len()..text.len());

    let mut comments = Vec::new();
    let mut position = 0;
    for token in tokens {
        while let Some(comment) = first_comment(text, position..token.start, markers) {
            position = comment.end;
            comments.push(comment);
        }
        position = position.max(token.end);
    }
    comments
}

fn collect_tokens(format: Format, node: &Node, tokens: &mut Vec<Range<usize>>) {
    match node.layout {
        Layout::Leaf | Layout::Opaque => tokens.push(node.span.clone()),
        Layout::Block if format == Format::Toml => tokens.push(node.span.clone()),
        _ => {}
    }
    for entry in &node.entries {
        tokens.push(entry.head.clone());
        collect_tokens(format, &entry.node, tokens);
    }
}

fn first_comment(text: &str, gap: Range<usize>, markers: &[&str]) -> Option<Range<usize>> {
    let gap_text = text.get(gap.clone())?;
    let (distance, _) = gap_text.match_indices(['/', '#']).find(|(distance, _)| {
        let rest = &gap_text[*distance..];
        markers.iter().any(|marker| rest.starts_with(marker))
    })?;
    let start = gap.start + distance;
    let length = match text[start..].strip_prefix("/*") {
        Some(body) => body.find("*/")? + "/**/".len(),
        None => text[start..].lines().next()?.len(),
    };
    Some(start..start + length)
}

/// Insertions into `new_text` that put back, on lines of their own, the comments that `splices`
/// removed from `old_text`.
pub(super) fn put_back(
    old_text: &str,
    comments: &[Range<usize>],
    splices: &[Splice],
    new_text: &str,
) -> Vec<Splice> {
    let mut sorted: Vec<&Splice> = splices.iter().collect();
    sorted.sort_by_key(|(range, _)| (range.start, range.end));

    let mut insertions = Vec::new();
    let mut added_bytes = 0;
    let mut removed_bytes = 0;
    for (range, replacement) in sorted {
        let new_start = range.start + added_bytes - removed_bytes;
        added_bytes += replacement.len();
        removed_bytes += range.len();

        let lost = within(comments, range);
        if lost.is_empty() {
            continue;
        }
        // An entry between brackets is removed with the line break before it.
        let removed = &old_text[range.clone()];
        let offset = if removed.starts_with(['\r', '\n']) {
            next_line(new_text, new_start)
        } else {
            line_start(new_text, new_start)
        };
        let indent = indent(old_text, range.end - removed.trim_start().len());
        let mut lines = String::new();
        for comment in lost {
            lines.push_str(indent);
            lines.push_str(&old_text[comment.clone()]);
            lines.push_str(line_ending(old_text));
        }
        insertions.push((offset..offset, lines));
    }
    insertions
}

/// The comments that are wholly inside `range`.
pub(super) fn within<'a>(comments: &'a [Range<usize>], range: &Range<usize>) -> &'a [Range<usize>] {
    let rest = &comments[comments.partition_point(|comment| comment.start < range.start)..];
    &rest[..rest.partition_point(|comment| comment.end <= range.end)]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::edit::{Format, testing::edited};

    #[test]
    fn the_comments_inside_a_removed_json_table_stay() {
        let text = "{\n  a: {\n    // one\n    url: 'http://h' /* two */\n  },\n  z: 1\n}\n";
        assert_eq!(
            edited(Format::Json5, text, json!({"z": 1})),
            "{\n  // one\n  /* two */\n  z: 1\n}\n"
        );
    }

    #[test]
    fn the_comments_inside_a_replaced_value_go_above_it() {
        let text = "v = 1\r\na = [\r\n  '#', # one\r\n]\r\n";
        assert_eq!(
            edited(Format::Toml, text, json!({"v": 1, "a": 2})),
            "v = 1\r\n# one\r\na = 2\r\n"
        );
    }

    #[test]
    fn the_comments_inside_a_removed_yaml_item_stay() {
        let text = "l:\n  - a: 1 # one\n    b: 2 # two\n  - z\n";
        assert_eq!(
            edited(Format::Yaml, text, json!({"l": ["z"]})),
            "l:\n  # one\n  # two\n  - z\n"
        );
    }

    #[test]
    fn a_comment_that_would_join_a_block_scalar_goes_to_the_top() {
        let text = "l:\n- |\n text\nm:\n  - a: 1 # one\n    b: 2\n";
        assert_eq!(
            edited(Format::Yaml, text, json!({"l": ["text\n"]})),
            "  # one\nl:\n- |\n text\n"
        );
    }
}
