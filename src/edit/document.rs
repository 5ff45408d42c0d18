//! Parses a file in any format, rewrites it, and checks the result.

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    comments, diff, dotenv,
    error::{ParseError, UnsupportedLayout},
    json,
    outline::Node,
    patch::{EditedText, Splice},
    source::{self, OutlinedText, SourceTexts},
    splicer::line_ending,
    toml, yaml,
};

const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Json,
    /// JSON with comments, and nothing else that JSON5 adds.
    JsonComments,
    Json5,
    Yaml,
    Toml,
    Dotenv,
    /// A file that ccs writes as a whole, such as a plugin. Its value is its text, or null when
    /// it is empty.
    Text,
}

/// A parsed file. Except in [`Format::Text`], its value is a mapping, even if the file is empty.
pub struct Document<'a> {
    pub value: Value,
    format: Format,
    original: &'a str,
    /// The text that the outline describes. See [`normalize`].
    normalized: EditedText,
    root: Root,
}

/// The top of a file's outline. A JSON or YAML file has none if it contains no value.
enum Root {
    Json(Option<Node>),
    Yaml(Option<Node>),
    Toml(Node),
    Dotenv(Node),
    Text,
}

/// The value of a file, for callers that do not edit it.
pub fn parse(format: Format, text: &str) -> Result<Value> {
    Ok(Document::parse(format, text)?.value)
}

impl<'a> Document<'a> {
    pub fn parse(format: Format, original: &'a str) -> Result<Self> {
        let normalized = normalize(original)?;
        let text = &normalized.text;
        if matches!(format, Format::Yaml | Format::Toml | Format::Dotenv) {
            check_line_endings(text)?;
        }

        let (value, root) = match format {
            Format::Json | Format::JsonComments | Format::Json5 => {
                let (value, node) = json::parse(text, format)?;
                (value, Root::Json(node))
            }
            Format::Yaml => {
                let (value, node) = yaml::parse(text)?;
                (value, Root::Yaml(node))
            }
            Format::Toml => {
                let (value, node) = toml::parse(text)?;
                (value, Root::Toml(node))
            }
            Format::Dotenv => {
                let (value, node) = dotenv::parse(text);
                (value, Root::Dotenv(node))
            }
            Format::Text if original.is_empty() => (Value::Null, Root::Text),
            Format::Text => (original.into(), Root::Text),
        };

        if let Root::Json(Some(node)) | Root::Yaml(Some(node)) = &root
            && !value.is_object()
        {
            let message = "The top level must be a mapping of names to values.";
            bail!(ParseError::at(text, node.span.start, message));
        }
        Ok(Self {
            value,
            format,
            original,
            normalized,
            root,
        })
    }

    /// How the entries are written that an edit to `target` would remove or replace.
    pub fn source_texts(&self, target: &Value) -> SourceTexts {
        match self.outlined_text() {
            Some(file) => source::record(&file, &self.value, target),
            None => SourceTexts::default(),
        }
    }

    /// Edits the text as little as possible, so that its value becomes `target`.
    pub fn rewrite(self, target: &Value) -> Result<EditedText> {
        self.rewrite_with(target, &SourceTexts::default())
    }

    /// Like [`Self::rewrite`], but an entry that gets a value from `earlier` again also gets its
    /// text and its position from there.
    pub fn rewrite_with(self, target: &Value, earlier: &SourceTexts) -> Result<EditedText> {
        let format = self.format;
        let original = self.original;
        if self.value == *target {
            return EditedText::spliced(original, Vec::new());
        }

        let text = &self.normalized.text;
        let value = &self.value;
        let splices = match &self.root {
            Root::Json(node) => json::rewrite(text, node.as_ref(), value, target),
            Root::Yaml(node) => yaml::rewrite(text, node.as_ref(), value, target)?,
            Root::Toml(node) => toml::rewrite(text, node, value, target)?,
            Root::Dotenv(node) => dotenv::rewrite(text, node, value, target)?,
            Root::Text => return replace_text(original, target),
        };
        let mut edited = self.splice_and_keep_comments(&splices, target)?;
        if !earlier.is_empty() {
            let replaced = self.source_texts(target);
            edited = source::restore(format, edited, value, target, earlier, &replaced);
        }
        // The check parses the file again. Freeing the first result now keeps peak memory down.
        drop(self.value);
        drop(self.root);

        let edited = denormalize(edited, original)?;
        if let Err(error) = check_result(format, &edited.text, target) {
            let cause = find_cause(format, &self.normalized.text, &splices);
            return Err(cause.map_or(error, Into::into));
        }
        Ok(edited)
    }

    fn splice_and_keep_comments(&self, splices: &[Splice], target: &Value) -> Result<EditedText> {
        let edited = self.normalized.clone().then(splices.to_vec())?;
        let Some(file) = self.outlined_text() else {
            return Ok(edited);
        };
        let insertions = comments::put_back(file.text, &file.comments, splices, &edited.text);
        if insertions.is_empty() {
            return Ok(edited);
        }
        let in_place = edited.clone().then(insertions.clone())?;
        if Self::has_value(self.format, &in_place.text, target) {
            return Ok(in_place);
        }
        // A line can be inside a string of several lines, but the top of the file never is.
        let at_top = insertions.into_iter().map(|(_, lines)| (0..0, lines));
        edited.then(at_top.collect())
    }

    pub(super) fn has_value(format: Format, text: &str, value: &Value) -> bool {
        parse(format, text).is_ok_and(|parsed| parsed == *value)
    }

    /// `None` if the file has no entries that could be outlined.
    pub(super) fn outlined_text(&self) -> Option<OutlinedText<'_>> {
        let root = match &self.root {
            Root::Json(node) | Root::Yaml(node) => node.as_ref()?,
            Root::Toml(node) | Root::Dotenv(node) => node,
            Root::Text => return None,
        };
        let text = &self.normalized.text;
        Some(OutlinedText {
            format: self.format,
            text,
            root,
            comments: comments::find(self.format, text, root),
        })
    }
}

/// What in `text` made `splices` give a wrong result, if the user can fix it.
fn find_cause(format: Format, text: &str, splices: &[Splice]) -> Option<ParseError> {
    match format {
        Format::Yaml => yaml::edited_anchor_error(text, splices),
        Format::Dotenv => dotenv::unclosed_quote_error(text),
        _ => None,
    }
}

fn replace_text(original: &str, target: &Value) -> Result<EditedText> {
    let text = target.as_str().unwrap_or_default();
    EditedText::spliced(original, vec![(0..original.len(), text.to_owned())])
}

/// Removes the byte order mark and ends the last line, so that no editor has to think of either.
fn normalize(original: &str) -> Result<EditedText> {
    let mut splices = Vec::new();
    if original.starts_with(BYTE_ORDER_MARK) {
        splices.push((0..BYTE_ORDER_MARK.len(), String::new()));
    }
    if lacks_final_newline(original) {
        let end = original.len();
        splices.push((end..end, line_ending(original).to_owned()));
    }
    EditedText::spliced(original, splices)
}

/// Reverses what [`normalize`] did to `original`.
fn denormalize(edited: EditedText, original: &str) -> Result<EditedText> {
    let mut splices = Vec::new();
    if original.starts_with(BYTE_ORDER_MARK) {
        splices.push((0..0, BYTE_ORDER_MARK.to_owned()));
    }
    if lacks_final_newline(original)
        && let Some(kept) = edited.text.strip_suffix(line_ending(original))
    {
        splices.push((kept.len()..edited.text.len(), String::new()));
    }
    edited.then(splices)
}

fn lacks_final_newline(text: &str) -> bool {
    let content = text.trim_start_matches(BYTE_ORDER_MARK);
    !content.is_empty() && !content.ends_with('\n')
}

/// The editors find lines by their LF, so they would take CR-separated lines for a single line.
fn check_line_endings(text: &str) -> Result<(), ParseError> {
    for (offset, _) in text.match_indices('\r') {
        if !text[offset..].starts_with("\r\n") {
            let message = "This line ends in CR alone. Save the file with LF or CRLF line endings.";
            return Err(ParseError::at(text, offset, message));
        }
    }
    Ok(())
}

/// Refuses an edited text unless its value is `target`.
fn check_result(format: Format, text: &str, target: &Value) -> Result<()> {
    let result = match parse(format, text) {
        Ok(result) => result,
        Err(error) => {
            log::debug!("The edited text does not parse: {error}");
            bail!(UnsupportedLayout);
        }
    };
    if let Some(difference) = diff::differences(target, &result).first() {
        bail!(
            "This edit would give `{}` the wrong value. Reformat the file, then try again.",
            difference.name()
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::edit::testing::{edited, parse_error};

    #[test]
    fn an_empty_file_is_an_empty_mapping() {
        for format in [Format::Json, Format::Yaml, Format::Toml, Format::Dotenv] {
            assert_eq!(parse(format, "").unwrap(), json!({}), "{format:?}");
        }
    }

    #[test]
    fn the_top_level_must_be_a_mapping() {
        assert_eq!(
            parse_error(Format::Json, "\n[1]"),
            "line 2, column 1: The top level must be a mapping of names to values."
        );
    }

    #[test]
    fn the_byte_order_mark_and_the_line_endings_are_kept() {
        assert_eq!(
            edited(
                Format::Yaml,
                "\u{feff}a: 1\r\nb: 2",
                json!({"a": 1, "b": 2, "c": 3})
            ),
            "\u{feff}a: 1\r\nb: 2\r\nc: 3"
        );
    }

    #[test]
    fn a_line_that_ends_in_cr_is_refused() {
        assert_eq!(
            parse_error(Format::Dotenv, "A=1\rB=2\n"),
            "line 1, column 4: This line ends in CR alone. \
             Save the file with LF or CRLF line endings."
        );
    }

    #[test]
    fn the_patch_restores_the_original_bytes() {
        let original = "\u{feff}{ \"a\" : 1 }";
        let document = Document::parse(Format::Json, original).unwrap();
        let edited = document.rewrite(&json!({"b": 2})).unwrap();
        let restored = edited.to_old.apply(&edited.text, |_| unreachable!());
        assert_eq!(restored.unwrap().text, original);
    }

    #[test]
    fn a_text_file_is_replaced_as_a_whole() {
        assert_eq!(edited(Format::Text, "old\r\n", json!("new\n")), "new\n");
        assert_eq!(edited(Format::Text, "old\n", Value::Null), "");
    }
}
