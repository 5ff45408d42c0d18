//! Helpers for the unit tests of the editors.

use serde_json::Value;

use super::{Document, Format};

/// `text` after it is edited to have the value `target`.
pub(super) fn edited(format: Format, text: &str, target: Value) -> String {
    let document = Document::parse(format, text).unwrap();
    document.rewrite(&target).unwrap().text
}

/// The message with which an edit is refused.
pub(super) fn edit_error(format: Format, text: &str, target: Value) -> String {
    let document = Document::parse(format, text).unwrap();
    match document.rewrite(&target) {
        Ok(edited) => panic!("The edit was accepted:\n{}", edited.text),
        Err(error) => error.to_string(),
    }
}

/// The message with which a text is refused.
pub(super) fn parse_error(format: Format, text: &str) -> String {
    super::parse(format, text).unwrap_err().to_string()
}
