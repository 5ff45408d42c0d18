//! Turns a YAML text into values and an outline. Aliases and merges are resolved as PyYAML does.

use std::{collections::HashMap, ops::Range};

use granit_parser::{Event, Options, Parser, ScalarStyle, StrInput, StructureStyle};
use serde_json::{Map, Value};

use crate::{
    edit::{
        error::{MAX_DEPTH, ParseError},
        outline::{Entry, Layout, Node},
        splicer::after_spaces,
        tree,
    },
    sys::files::MAX_FILE_BYTES,
};

/// Aliases of aliases grow exponentially, so a small file could otherwise fill the memory.
const MAX_ALIAS_BYTES: u64 = MAX_FILE_BYTES / 4;
const MEBIBYTE: u64 = 1024 * 1024;
/// The parser's id for a value that has no anchor.
const NO_ANCHOR: usize = 0;
const MERGE_KEY: &str = "<<";

/// There is no node if the text has no document, or an empty one.
pub(in crate::edit) fn parse(text: &str) -> Result<(Value, Option<Node>), ParseError> {
    match YamlReader::new(text).document()? {
        Some((value, node)) if !node.span.is_empty() => Ok((value, Some(node))),
        _ => Ok((Map::new().into(), None)),
    }
}

/// A value that has an anchor, and an alias of that anchor.
pub(super) struct AliasedValue {
    pub value: Range<usize>,
    pub alias: Range<usize>,
}

pub(super) fn aliased_values(text: &str) -> Result<Vec<AliasedValue>, ParseError> {
    let mut reader = YamlReader::new(text);
    reader.document()?;
    Ok(reader.aliased_values)
}

struct YamlReader<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    /// The anchors whose values are complete, by the parser's id.
    anchors: HashMap<usize, Anchor>,
    /// Roughly how many bytes the aliases have copied so far.
    alias_bytes: usize,
    aliased_values: Vec<AliasedValue>,
}

struct Anchor {
    value: Value,
    span: Range<usize>,
    /// Roughly how many bytes a copy takes, with the aliases inside it expanded.
    bytes: usize,
}

impl<'a> YamlReader<'a> {
    fn new(text: &'a str) -> Self {
        let mut options = Options::default();
        options.emit_comments = false;
        options.strict_indentation = false;
        Self {
            text,
            parser: Parser::with_options(StrInput::new(text), options),
            anchors: HashMap::new(),
            alias_bytes: 0,
            aliased_values: Vec::new(),
        }
    }

    /// Reads the whole text, which may have one document at most.
    fn document(&mut self) -> Result<Option<(Value, Node)>, ParseError> {
        let mut root = None;
        loop {
            let (event, span) = self.next_event()?;
            match event {
                Event::StreamEnd { .. } => return Ok(root),
                Event::DocumentStart { .. } if root.is_some() => {
                    let message = "A second document starts here, but a config can have only one. \
                                   Remove it or merge the two.";
                    return Err(ParseError::at(self.text, span.start, message));
                }
                Event::DocumentStart { .. } => root = Some(self.next_value(1)?),
                _ => {}
            }
        }
    }

    fn next_event(&mut self) -> Result<(Event<'a>, Range<usize>), ParseError> {
        match self.parser.next() {
            Some(Ok((event, span))) => Ok((event, span.byte_range().unwrap_or_default())),
            Some(Err(error)) => {
                let offset = error.marker().byte_offset().unwrap_or_default();
                Err(self.syntax_error(offset, &error.info()))
            }
            None => Err(self.syntax_error(self.text.len(), "the file ends too early")),
        }
    }

    fn next_value(&mut self, depth: usize) -> Result<(Value, Node), ParseError> {
        let (event, span) = self.next_event()?;
        self.value(event, span, depth)
    }

    /// Reads the value that starts with `event`, and remembers it if it has an anchor.
    fn value(
        &mut self,
        event: Event,
        span: Range<usize>,
        depth: usize,
    ) -> Result<(Value, Node), ParseError> {
        let alias_bytes_before = self.alias_bytes;
        let (anchor_id, (value, node)) = match event {
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, span),
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => {
                let is_plain = matches!(style, ScalarStyle::Plain { .. }) && tag.is_none();
                let is_block = matches!(
                    style,
                    ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. }
                );
                let keeps_blank_lines = is_block && (value.ends_with("\n\n") || value == "\n");
                let node = self.scalar_node(span, keeps_blank_lines);
                let value = if is_plain {
                    plain_scalar(&value)
                } else {
                    value.into()
                };
                (anchor_id, (value, node))
            }
            _ if depth > MAX_DEPTH => return Err(ParseError::too_deep(self.text, span.start)),
            Event::MappingStart {
                style, anchor_id, ..
            } => (anchor_id, self.mapping(span.start, style, depth)?),
            Event::SequenceStart {
                style, anchor_id, ..
            } => (anchor_id, self.list(span.start, style, depth)?),
            _ => return Err(self.syntax_error(span.start, "a value is missing")),
        };

        if anchor_id != NO_ANCHOR {
            let anchor = Anchor {
                value: value.clone(),
                span: node.span.clone(),
                bytes: node.span.len() + self.alias_bytes - alias_bytes_before,
            };
            self.anchors.insert(anchor_id, anchor);
        }
        Ok((value, node))
    }

    fn alias(&mut self, anchor_id: usize, span: Range<usize>) -> Result<(Value, Node), ParseError> {
        // The parser refuses an unknown anchor, so one that is missing here is not complete yet.
        let Some(anchor) = self.anchors.get(&anchor_id) else {
            let message = "This alias is inside its own anchor. Replace it with a value.";
            return Err(ParseError::at(self.text, span.start, message));
        };
        self.aliased_values.push(AliasedValue {
            value: anchor.span.clone(),
            alias: span.clone(),
        });
        self.alias_bytes += anchor.bytes;
        if self.alias_bytes as u64 > MAX_ALIAS_BYTES {
            let message = format!(
                "The aliases expand to more than {} MiB. Use fewer aliases.",
                MAX_ALIAS_BYTES / MEBIBYTE
            );
            return Err(ParseError::at(self.text, span.start, message));
        }
        Ok((
            anchor.value.clone(),
            Node::without_entries(span, Layout::Opaque),
        ))
    }

    fn mapping(
        &mut self,
        start: usize,
        style: StructureStyle,
        depth: usize,
    ) -> Result<(Value, Node), ParseError> {
        let mut map = Map::new();
        let mut entries = Vec::new();
        let mut merged = Vec::new();
        let end = loop {
            let (event, span) = self.next_event()?;
            if matches!(event, Event::MappingEnd { .. }) {
                break span.end;
            }
            let (value, entry) = self.field(event, span, depth + 1)?;
            if entry.key == MERGE_KEY {
                merged.push(value);
            } else {
                map.insert(entry.key.clone(), value);
            }
            entries.push(entry);
        };

        for source in &merged {
            merge_into(&mut map, source);
        }
        Ok((map.into(), self.collection_node(start..end, style, entries)))
    }

    /// Reads the key that starts with `event`, and its value.
    fn field(
        &mut self,
        event: Event,
        span: Range<usize>,
        depth: usize,
    ) -> Result<(Value, Entry), ParseError> {
        let (key, key_node) = self.value(event, span, depth)?;
        let key = match key {
            Value::String(key) => key,
            // A key such as `1` or `no` is used as it is written.
            _ => self.text[key_node.span.clone()].to_owned(),
        };
        let head = key_node.span.start..self.after_colon(key_node.span.end);

        let (value, mut node) = self.next_value(depth)?;
        // A value that is left out has no text. A new one must go directly after the colon.
        if node.span.is_empty() && value.is_null() {
            node.span = head.end..head.end;
        }
        Ok((value, Entry { key, head, node }))
    }

    /// The end of the colon after a key, or of the key itself if its line has no colon.
    fn after_colon(&self, key_end: usize) -> usize {
        let next = after_spaces(self.text, key_end);
        if self.text[next..].starts_with(':') {
            next + 1
        } else {
            key_end
        }
    }

    fn list(
        &mut self,
        start: usize,
        style: StructureStyle,
        depth: usize,
    ) -> Result<(Value, Node), ParseError> {
        let mut items = Vec::new();
        let mut entries = Vec::new();
        let end = loop {
            let (event, span) = self.next_event()?;
            if matches!(event, Event::SequenceEnd { .. }) {
                break span.end;
            }
            let (value, node) = self.value(event, span, depth + 1)?;
            items.push(value);
            if style == StructureStyle::Block
                && let Some(dash) = last_dash(&self.text[..node.span.start])
            {
                entries.push(Entry::item_with_head(dash..dash + 1, node));
            } else {
                entries.push(Entry::item(node));
            }
        };
        Ok((
            items.into(),
            self.collection_node(start..end, style, entries),
        ))
    }

    /// The parser's span of a `|` or `>` scalar includes the line breaks after it. They are part
    /// of the value only in `|+` and `>+`, and there the span ends on the last blank line.
    fn scalar_node(&self, span: Range<usize>, keeps_blank_lines: bool) -> Node {
        let written = &self.text[span.clone()];
        let content = match written.rsplit_once('\n') {
            Some((lines, _)) if keeps_blank_lines => lines.trim_end_matches('\r'),
            _ => written.trim_end(),
        };
        Node::leaf(span.start..span.start + content.len())
    }

    fn collection_node(
        &self,
        span: Range<usize>,
        style: StructureStyle,
        entries: Vec<Entry>,
    ) -> Node {
        // The parser's span of a block goes on to the next token, so the entries give the span.
        if style == StructureStyle::Block
            && let (Some(first), Some(last)) = (entries.first(), entries.last())
        {
            let span = first.head.start..last.node.span.end;
            return Node {
                span,
                layout: Layout::Block,
                entries,
            };
        }
        if self.text[span.start..].starts_with(['{', '[']) {
            return Node {
                span,
                layout: Layout::Flow,
                entries,
            };
        }
        // The mapping in `[a: 1]` has no brackets of its own to edit between.
        Node::leaf(span)
    }

    fn syntax_error(&self, offset: usize, problem: &str) -> ParseError {
        ParseError::syntax(self.text, offset, "YAML", problem)
    }
}

/// Adds the fields of a `<<` value, which is a mapping or a list of mappings. A field that `map`
/// has already is not replaced.
fn merge_into(map: &mut Map<String, Value>, source: &Value) {
    let mappings = match source {
        Value::Array(mappings) => mappings.as_slice(),
        mapping => std::slice::from_ref(mapping),
    };
    for (key, value) in mappings.iter().flat_map(tree::fields) {
        map.entry(key).or_insert_with(|| value.clone());
    }
}

/// The offset of the dash of the list item that follows `text`.
///
/// The parser does not say where it is, and comments or an anchor may come after it. So this looks
/// for the last line that starts with dashes, and takes the last of them, as in `- - item`.
fn last_dash(text: &str) -> Option<usize> {
    let mut line_start = text.len();
    for line in text.split_inclusive('\n').rev() {
        line_start -= line.len();
        let prefix_length = line.len() - line.trim_start_matches(['-', ' ']).len();
        if let Some(dash) = line[..prefix_length].rfind('-') {
            return Some(line_start + dash);
        }
    }
    None
}

/// The value of a scalar that has no quotes and no tag.
fn plain_scalar(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" | "yes" | "Yes" | "on" | "On" => true.into(),
        "false" | "False" | "FALSE" | "no" | "No" | "off" | "Off" => false.into(),
        _ => match text.parse() {
            Ok(number) => Value::Number(number),
            Err(_) => text.into(),
        },
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::last_dash;
    use crate::edit::{Format, parse, testing::parse_error};

    #[test]
    fn only_plain_values_have_types() {
        assert_eq!(
            parse(Format::Yaml, "no: [off, ~, 1.5, '1', !!str 2, x]\n").unwrap(),
            json!({"no": [false, null, 1.5, "1", "2", "x"]})
        );
    }

    #[test]
    fn own_fields_override_merged_ones_and_earlier_merges_override_later_ones() {
        let text = "<<: [{a: 1, b: 1}, {b: 2, c: 2}]\na: 0\n";
        assert_eq!(
            parse(Format::Yaml, text).unwrap(),
            json!({"a": 0, "b": 1, "c": 2})
        );
    }

    #[test]
    fn a_second_document_is_refused() {
        let error = parse_error(Format::Yaml, "a: 1\n---\nb: 2\n");
        assert!(
            error.starts_with("line 2, column 1: A second document"),
            "{error}"
        );
    }

    #[test]
    fn an_alias_inside_its_own_anchor_is_refused() {
        assert_eq!(
            parse_error(Format::Yaml, "a: &a [*a]\n"),
            "line 1, column 8: This alias is inside its own anchor. Replace it with a value."
        );
    }

    #[test]
    fn the_dash_is_found_past_comments_and_anchors() {
        assert_eq!(last_dash("- - "), Some(2));
        assert_eq!(last_dash("a:\n- &x-y\n  # a-b\n  "), Some(3));
    }
}
