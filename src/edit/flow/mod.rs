//! Edits values between brackets: all of JSON, YAML's flow style, and TOML's inline tables and
//! arrays.
//!
//! This file finds the smallest values that must change, and replaces them. `entries` adds and
//! removes entries, and takes care of the commas and white space around them.

mod entries;

use serde_json::Value;

use super::{
    outline::{EntryChanges, Layout, Node},
    quote::{double_quoted, quoted_like},
    splicer::Splicer,
    tree,
};

/// How the entries of a mapping or a list are spread over lines.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Spacing {
    OneLine,
    LinePerEntry,
}

/// Turns `old`, which is written at `node`, into `new`. A value that has no entries yet follows
/// the spacing of its parent.
pub(super) fn rewrite(
    splicer: &mut Splicer,
    node: &Node,
    old: &Value,
    new: &Value,
    parent_spacing: Spacing,
) {
    if node.layout == Layout::Flow
        && let Some(changes) = EntryChanges::between(node, old, new)
    {
        let spacing = spacing_of(splicer, node, parent_spacing);
        for changed in &changes.changed {
            rewrite(
                splicer,
                &changed.entry.node,
                changed.old,
                changed.new,
                spacing,
            );
        }
        entries::add_and_remove(splicer, node, &changes, spacing);
    } else {
        replace_value(splicer, node, new, parent_spacing);
    }
}

/// Removes one entry of a mapping or a list, with its comma.
pub(super) fn remove_entry(splicer: &mut Splicer, node: &Node, index: usize) {
    let changes = EntryChanges {
        removed: vec![index],
        ..EntryChanges::default()
    };
    entries::add_and_remove(splicer, node, &changes, Spacing::OneLine);
}

fn spacing_of(splicer: &Splicer, node: &Node, parent_spacing: Spacing) -> Spacing {
    match node.entries.first() {
        Some(first) if splicer.has_line_break(node.span.start..first.head.start) => {
            Spacing::LinePerEntry
        }
        Some(_) => Spacing::OneLine,
        None if splicer.has_line_break(node.span.clone()) => Spacing::LinePerEntry,
        None => parent_spacing,
    }
}

fn replace_value(splicer: &mut Splicer, node: &Node, new: &Value, spacing: Spacing) {
    let text = match spacing {
        Spacing::OneLine => splicer.style.one_line(new),
        Spacing::LinePerEntry => splicer
            .style
            .multiline(new, splicer.indent(node.span.start)),
    };
    let text = keep_quotes(splicer, node, new, text);
    splicer.replace(node.span.clone(), &text);
}

/// Gives the string in `text`, which is `new` written out, the quotes of the one that it replaces.
///
/// A string may be short for a mapping, as `'a'` is for `{primary: 'a'}`. It keeps its quotes
/// when it changes between those forms, so a mapping's first value counts on either side.
fn keep_quotes(splicer: &Splicer, node: &Node, new: &Value, text: String) -> String {
    let new_value = match tree::fields(new).next() {
        Some((_, first)) => first,
        None => new,
    };
    let Value::String(string) = new_value else {
        return text;
    };
    let old_node = match node.entries.first() {
        Some(first) => &first.node,
        None => node,
    };
    let requoted = quoted_like(&splicer.text[old_node.span.clone()], string);
    text.replacen(&double_quoted(string), &requoted, 1)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::edit::{Format, testing::edited};

    #[test]
    fn only_the_changed_value_is_written() {
        let text = "{ a : 0x10, /* b */ b : [ 1 , 'x' ] }";
        assert_eq!(
            edited(Format::Json5, text, json!({"a": 16, "b": [1, "y"]})),
            "{ a : 0x10, /* b */ b : [ 1 , 'y' ] }"
        );
    }

    #[test]
    fn a_string_keeps_its_quotes_in_and_out_of_a_mapping() {
        let short = "{model: 'a'}";
        let long = "{model: {primary: 'b'}}";
        assert_eq!(
            edited(Format::Json5, short, json!({"model": {"primary": "b"}})),
            long
        );
        assert_eq!(edited(Format::Json5, long, json!({"model": "a"})), short);
    }

    #[test]
    fn an_empty_mapping_follows_the_spacing_of_its_parent() {
        let target = json!({"env": {"A": 1}});
        assert_eq!(
            edited(Format::Json5, "{env: {}}", target.clone()),
            "{env: {A: 1}}"
        );
        assert_eq!(
            edited(Format::Json5, "{\n  env: {}\n}", target),
            "{\n  env: {\n    A: 1\n  }\n}"
        );
    }
}
