//! Writes new values in YAML's block style.

use serde_json::Value;

use crate::edit::{
    outline::NewEntry,
    quote::{double_quoted, quoted_like},
    style::Style,
    tree,
};

/// Words that YAML 1.1 reads as a boolean or as null.
const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

/// Whether `value` is a mapping or a list that is not empty. Only those can be written as a block.
pub(super) fn has_entries(value: &Value) -> bool {
    tree::has_fields(value) || tree::items(value).next().is_some()
}

/// The lines of a mapping or a list.
pub(super) fn block(style: &Style, value: &Value, indent: &str) -> String {
    NewEntry::all_in(value)
        .into_iter()
        .map(|child| entry(style, child, indent))
        .collect()
}

/// The lines of one field or list item.
pub(super) fn entry(style: &Style, entry: NewEntry, indent: &str) -> String {
    let value = entry.value;
    match entry.key {
        Some(key) if has_entries(value) => {
            let lines = block(style, value, &style.indented(indent));
            format!("{indent}{}:\n{lines}", string(key))
        }
        Some(key) => format!("{indent}{}: {}\n", string(key), scalar(value)),
        None if has_entries(value) => {
            // The first line follows the dash, and the others line up with it.
            let lines = block(style, value, &format!("{indent}  "));
            format!("{indent}- {}", lines.trim_start())
        }
        None => format!("{indent}- {}\n", scalar(value)),
    }
}

/// A scalar that keeps the quotes of `replaced`, which is the old value as it is written.
pub(super) fn scalar_like(replaced: &str, value: &Value) -> String {
    match value {
        Value::String(text) if replaced.starts_with(['\'', '"']) => quoted_like(replaced, text),
        _ => scalar(value),
    }
}

fn scalar(value: &Value) -> String {
    match value {
        Value::String(text) => string(text),
        _ => value.to_string(),
    }
}

/// Quotes are left out only where YAML 1.1, which Hermes reads, is sure to see a string.
fn string(text: &str) -> String {
    let can_be_bare = text.starts_with(|c: char| c.is_alphabetic() || c == '/')
        && text
            .chars()
            .all(|c| c.is_alphanumeric() || "_-./:@+".contains(c))
        && !text.ends_with(':')
        && !KEYWORDS.contains(&text.to_lowercase().as_str());
    if can_be_bare {
        text.to_owned()
    } else {
        double_quoted(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_urls_and_paths_need_no_quotes() {
        for text in ["gpt-5.1", "https://h.example/v1", "/usr/bin/ccs", "模型"] {
            assert_eq!(string(text), text);
        }
    }

    #[test]
    fn text_that_could_be_read_as_something_else_is_quoted() {
        for text in ["", "No", "12:30", "1_000", "a:", "a # b"] {
            assert_eq!(string(text), format!("\"{text}\""));
        }
    }
}
