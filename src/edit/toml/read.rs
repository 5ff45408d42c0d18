//! Turns a TOML text into values and an outline.

use std::ops::Range;

use serde_json::{Map, Value};
use toml_edit::{Array, InlineTable, Item, Key, Table, TableLike, Value as TomlValue};

use crate::edit::{
    error::ParseError,
    outline::{Entry, Layout, Node},
};

pub(in crate::edit) fn parse(text: &str) -> Result<(Value, Node), ParseError> {
    let document = toml_edit::Document::parse(text).map_err(|error| {
        // The whole error would quote the line, which may contain a key.
        let offset = error.span().unwrap_or_default().start;
        ParseError::syntax(text, offset, "TOML", error.message())
    })?;
    // The root has no header, so its span is empty.
    Ok(table(document.as_table(), 0..0, Layout::Block))
}

fn table(source: &dyn TableLike, span: Range<usize>, layout: Layout) -> (Value, Node) {
    let mut map = Map::with_capacity(source.len());
    let mut entries = Vec::with_capacity(source.len());
    for (key, child) in source.iter() {
        let head = source.key(key).and_then(Key::span).unwrap_or_default();
        let (value, node) = item(child);
        map.insert(key.to_owned(), value);
        entries.push(Entry {
            key: key.to_owned(),
            head,
            node,
        });
    }
    (
        map.into(),
        Node {
            span,
            layout,
            entries,
        },
    )
}

fn item(source: &Item) -> (Value, Node) {
    let span = source.span().unwrap_or_default();
    match source {
        Item::Value(value) => inline_value(value),
        Item::Table(source) => section(source),
        Item::ArrayOfTables(sections) => {
            let values = sections.iter().map(|source| section(source).0).collect();
            (values, Node::without_entries(span, Layout::Opaque))
        }
        Item::None => (Value::Null, Node::leaf(span)),
    }
}

fn section(source: &Table) -> (Value, Node) {
    let layout = if source.is_dotted() {
        Layout::Dotted
    } else if source.is_implicit() {
        Layout::Implied
    } else {
        Layout::Block
    };
    table(source, source.span().unwrap_or_default(), layout)
}

fn inline_value(source: &TomlValue) -> (Value, Node) {
    let span = source.span().unwrap_or_default();
    let scalar = match source {
        TomlValue::Array(source) => return array(source, span),
        TomlValue::InlineTable(source) => return inline_table(source, span),
        TomlValue::String(string) => string.value().as_str().into(),
        TomlValue::Integer(number) => (*number.value()).into(),
        TomlValue::Float(number) => (*number.value()).into(),
        TomlValue::Boolean(flag) => (*flag.value()).into(),
        TomlValue::Datetime(time) => time.value().to_string().into(),
    };
    (scalar, Node::leaf(span))
}

fn array(source: &Array, span: Range<usize>) -> (Value, Node) {
    let mut items = Vec::with_capacity(source.len());
    let mut entries = Vec::with_capacity(source.len());
    for element in source {
        let (value, node) = inline_value(element);
        items.push(value);
        entries.push(Entry::item(node));
    }
    (
        items.into(),
        Node {
            span,
            layout: Layout::Flow,
            entries,
        },
    )
}

fn inline_table(source: &InlineTable, span: Range<usize>) -> (Value, Node) {
    // In `{a.x = 1, b = 2, a.y = 3}`, the entry `a` is not one range of the text. Such a table
    // can only be replaced as a whole.
    let has_dotted_keys = source
        .iter()
        .any(|(_, child)| child.as_inline_table().is_some_and(InlineTable::is_dotted));
    let layout = if has_dotted_keys {
        Layout::Leaf
    } else {
        Layout::Flow
    };
    table(source, span, layout)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::edit::{Format, parse, testing::parse_error};

    #[test]
    fn dates_and_arrays_of_tables_become_json_values() {
        assert_eq!(
            parse(Format::Toml, "day = 2025-01-01\n[[a]]\nx = 1.5\n[[a]]\n").unwrap(),
            json!({"day": "2025-01-01", "a": [{"x": 1.5}, {}]})
        );
    }

    #[test]
    fn a_syntax_error_does_not_quote_the_line() {
        let error = parse_error(Format::Toml, "a = 1\nkey = hunter2\n");
        assert!(
            error.starts_with("line 2, column 7: This is not valid TOML: "),
            "{error}"
        );
        assert!(!error.contains("hunter2"), "{error}");
    }
}
