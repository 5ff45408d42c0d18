//! Writes new `key = value` lines and `[sections]`.

use serde_json::Value;

use super::TablePath;
use crate::edit::{inline_toml, outline::Layout, quote::toml_key, tree};

/// The text for the fields that an existing table gains.
pub(super) struct Additions {
    /// Lines that go with the table's own lines.
    pub lines: String,
    /// Sections that go after its subtables. Each starts with a blank line.
    pub sections: String,
}

pub(super) fn additions(layout: Layout, path: &TablePath, fields: &[(&str, &Value)]) -> Additions {
    let mut lines = String::new();
    let mut sections = String::new();
    for &(key, value) in fields {
        // A dotted table stays within its parent's lines, so its new subtables are inline.
        if value.is_object() && layout != Layout::Dotted {
            sections.push_str(&subtable(&path.keys, key, value));
        } else {
            lines.push_str(&line(path.line_prefix(), key, value));
        }
    }

    // An implied table has no place for lines until it gets a header.
    if layout == Layout::Implied && !lines.is_empty() {
        return Additions {
            lines: String::new(),
            sections: section(&path.keys, &lines) + &sections,
        };
    }
    Additions { lines, sections }
}

/// The sections for a new table and all its subtables.
fn subtable(parent: &[&str], name: &str, table: &Value) -> String {
    let keys = [parent, &[name]].concat();
    let mut lines = String::new();
    let mut sections = String::new();
    for (key, value) in tree::fields(table) {
        if value.is_object() {
            sections.push_str(&subtable(&keys, key, value));
        } else {
            lines.push_str(&line(&[], key, value));
        }
    }

    // `[a.b]` implies `[a]`, so a table with only subtables needs no header.
    if lines.is_empty() && !sections.is_empty() {
        return sections;
    }
    section(&keys, &lines) + &sections
}

fn section(keys: &[&str], lines: &str) -> String {
    format!("\n[{}]\n{lines}", dotted_key(keys))
}

fn line(prefix: &[&str], key: &str, value: &Value) -> String {
    let keys = [prefix, &[key]].concat();
    format!("{} = {}\n", dotted_key(&keys), inline_toml(value))
}

fn dotted_key(keys: &[&str]) -> String {
    let written: Vec<String> = keys.iter().map(|key| toml_key(key)).collect();
    written.join(".")
}
