//! JSON, with comments or as JSON5 where the agent allows that.

use std::borrow::Cow;

use jsonc_parser::{CollectOptions, ParseOptions, ast, common::Ranged};
use serde_json::{Map, Value};

use super::{
    Format,
    error::{MAX_DEPTH, ParseError},
    flow::{self, Spacing},
    outline::{Entry, Layout, Node},
    patch::Splice,
    splicer::{Splicer, indent},
    style::{DEFAULT_INDENT_STEP, FieldSyntax, Style},
};

/// The length of an escape such as `\u00e9`.
const ESCAPE_LENGTH: usize = 6;
const REPLACEMENT_ESCAPE: &str = "\\ufffd";

/// There is no node if the text has only white space and comments.
pub(super) fn parse(text: &str, format: Format) -> Result<(Value, Option<Node>), ParseError> {
    let text = &*without_lone_surrogates(text);
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options(format))
        .map_err(|error| {
            let language = if format == Format::Json5 {
                "JSON5"
            } else {
                "JSON"
            };
            let problem = error.kind().to_string().to_lowercase();
            ParseError::syntax(text, error.range().start, language, problem)
        })?;
    let Some(root) = parsed.value else {
        return Ok((Map::new().into(), None));
    };
    let (value, node) = read_value(text, root, 1)?;
    Ok((value, Some(node)))
}

/// JavaScript writes half of a surrogate pair when it cuts a string inside an emoji, and reads it
/// again. A Rust string cannot have one, so it is read as U+FFFD. The offsets stay the same.
fn without_lone_surrogates(text: &str) -> Cow<'_, str> {
    let mut result = Cow::Borrowed(text);
    let mut escape_end = 0;
    for (start, _) in text.match_indices('\\') {
        if start < escape_end {
            continue;
        }
        escape_end = start + "\\n".len();
        let Some(first) = escaped_code_unit(text, start) else {
            continue;
        };
        let second = escaped_code_unit(text, start + ESCAPE_LENGTH);
        match char::decode_utf16([first].into_iter().chain(second)).next() {
            Some(Ok(c)) => escape_end = start + c.len_utf16() * ESCAPE_LENGTH,
            _ => {
                let escape = start..start + ESCAPE_LENGTH;
                result.to_mut().replace_range(escape, REPLACEMENT_ESCAPE);
            }
        }
    }
    result
}

fn escaped_code_unit(text: &str, start: usize) -> Option<u16> {
    let digits = text
        .get(start..start + ESCAPE_LENGTH)?
        .strip_prefix("\\u")?;
    u16::from_str_radix(digits, 16).ok()
}

fn options(format: Format) -> ParseOptions {
    let is_json5 = format == Format::Json5;
    ParseOptions {
        allow_comments: format != Format::Json,
        allow_missing_commas: false,
        allow_loose_object_property_names: is_json5,
        allow_trailing_commas: is_json5,
        allow_single_quoted_strings: is_json5,
        allow_hexadecimal_numbers: is_json5,
        allow_unary_plus_numbers: is_json5,
        allow_bare_decimal_point_numbers: is_json5,
        allow_non_finite_numbers: is_json5,
        allow_extended_string_escapes: is_json5,
    }
}

/// Turns the parser's syntax tree into a value and its outline.
fn read_value(text: &str, source: ast::Value, depth: usize) -> Result<(Value, Node), ParseError> {
    let span = source.start()..source.end();
    match source {
        ast::Value::Object(_) | ast::Value::Array(_) if depth > MAX_DEPTH => {
            Err(ParseError::too_deep(text, span.start))
        }
        ast::Value::Object(object) => read_mapping(text, object, depth),
        ast::Value::Array(array) => read_list(text, array, depth),
        scalar => Ok((scalar.into(), Node::leaf(span))),
    }
}

fn read_mapping(
    text: &str,
    object: ast::Object,
    depth: usize,
) -> Result<(Value, Node), ParseError> {
    let span = object.start()..object.end();
    let mut map = Map::with_capacity(object.properties.len());
    let mut entries = Vec::with_capacity(object.properties.len());
    for property in object.properties {
        let head = property.name.start()..property.name.end();
        let key = property.name.into_string();
        let (value, node) = read_value(text, property.value, depth + 1)?;
        map.insert(key.clone(), value);
        entries.push(Entry { key, head, node });
    }
    Ok((
        map.into(),
        Node {
            span,
            layout: Layout::Flow,
            entries,
        },
    ))
}

fn read_list(text: &str, array: ast::Array, depth: usize) -> Result<(Value, Node), ParseError> {
    let span = array.start()..array.end();
    let mut items = Vec::with_capacity(array.elements.len());
    let mut entries = Vec::with_capacity(array.elements.len());
    for element in array.elements {
        let (value, node) = read_value(text, element, depth + 1)?;
        items.push(value);
        entries.push(Entry::item(node));
    }
    Ok((
        items.into(),
        Node {
            span,
            layout: Layout::Flow,
            entries,
        },
    ))
}

pub(super) fn rewrite(text: &str, root: Option<&Node>, old: &Value, new: &Value) -> Vec<Splice> {
    let mut splicer = Splicer::new(text, detect_style(text, root));
    match root {
        Some(root) => flow::rewrite(&mut splicer, root, old, new, Spacing::LinePerEntry),
        None => {
            let document = splicer.style.multiline(new, "");
            splicer.append(&format!("{document}\n"));
        }
    }
    splicer.finish()
}

/// New fields are quoted and indented like the first field of the file.
fn detect_style(text: &str, root: Option<&Node>) -> Style {
    let Some(first) = root.and_then(|root| root.entries.first()) else {
        return Style::new(FieldSyntax::QuotedKey);
    };
    let fields = if text[first.head.clone()].starts_with(['"', '\'']) {
        FieldSyntax::QuotedKey
    } else {
        FieldSyntax::BareKey
    };
    let indent_step = match indent(text, first.head.start) {
        "" => DEFAULT_INDENT_STEP,
        indent => indent,
    };
    Style {
        fields,
        indent_step: indent_step.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::edit::{
        Format, parse,
        testing::{edited, parse_error},
    };

    #[test]
    fn each_dialect_allows_only_its_own_additions() {
        assert!(parse(Format::Json, "{} // note").is_err());
        assert!(parse(Format::JsonComments, "{} // note").is_ok());
        assert!(parse(Format::JsonComments, "{\"a\": 1,}").is_err());
        assert!(parse(Format::Json5, "{a: 1,}").is_ok());
    }

    /// The agents' own parsers refuse it too.
    #[test]
    fn a_tab_in_a_string_is_refused() {
        assert_eq!(
            parse_error(Format::Json, "{\"a\": \"\t\"}"),
            "line 1, column 8: This is not valid JSON: unexpected control character in string \
             literal. Fix it, then try again."
        );
    }

    #[test]
    fn half_of_a_surrogate_pair_is_read_and_its_bytes_stay() {
        let text = r#"{"a": "\ud83d \uDE00 \ud83d\ud83d\ude00 \\ud83d", "b": 1}"#;
        let target = json!({"a": "\u{fffd} \u{fffd} \u{fffd}😀 \\ud83d", "b": 2});
        assert_eq!(edited(Format::Json, text, target), text.replace('1', "2"));
    }

    #[test]
    fn a_file_with_only_comments_keeps_them() {
        assert_eq!(
            edited(Format::JsonComments, "// note\n", json!({"a": 1})),
            "// note\n{\n  \"a\": 1\n}\n"
        );
    }

    #[test]
    fn new_fields_are_indented_like_the_first_field() {
        assert_eq!(
            edited(
                Format::Json,
                "{\n\t\"a\": 1\n}",
                json!({"a": 1, "b": {"c": 2}})
            ),
            "{\n\t\"a\": 1,\n\t\"b\": {\n\t\t\"c\": 2\n\t}\n}"
        );
    }

    #[test]
    fn the_last_of_duplicate_keys_is_changed() {
        let text = r#"{"a": 1, "a": 2}"#;
        assert_eq!(
            edited(Format::Json, text, json!({"a": 3})),
            r#"{"a": 1, "a": 3}"#
        );
    }

    #[test]
    fn all_duplicate_keys_are_removed() {
        let text = r#"{"a": 1, "b": 2, "a": 3}"#;
        assert_eq!(edited(Format::Json, text, json!({"b": 2})), r#"{"b": 2}"#);
    }
}
