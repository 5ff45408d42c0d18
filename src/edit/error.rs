//! The errors that several formats share.

use std::fmt::Display;

use crate::sys::mask;

/// How deep mappings and lists may be nested. The limit keeps recursion within the stack.
pub(super) const MAX_DEPTH: usize = 128;

/// What is wrong at one place in a file. It does not quote the file, which may contain a key.
#[derive(Debug, thiserror::Error)]
#[error("line {line}, column {column}: {message}")]
pub struct ParseError {
    line: usize,
    column: usize,
    message: String,
}

impl ParseError {
    /// An error at byte `offset` of `text`. Anything in `message` that looks like a key is masked.
    pub fn at(text: &str, offset: usize, message: impl Display) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        Self {
            line: before.matches('\n').count() + 1,
            column: before[line_start..].chars().count() + 1,
            message: mask::text(&message.to_string()),
        }
    }

    /// The first line is number 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// A syntax error. `problem` is a phrase in lower case, as the parser libraries give it.
    pub(super) fn syntax(text: &str, offset: usize, language: &str, problem: impl Display) -> Self {
        let message = format!("This is not valid {language}: {problem}. Fix it, then try again.");
        Self::at(text, offset, message)
    }

    pub(super) fn too_deep(text: &str, offset: usize) -> Self {
        let message =
            format!("This value is nested more than {MAX_DEPTH} levels deep. Use fewer levels.");
        Self::at(text, offset, message)
    }
}

/// The splices of an edit do not fit the text, or give a text that does not parse.
#[derive(Debug, thiserror::Error)]
#[error("ccs cannot safely edit a file with this layout. Reformat the file, then try again.")]
pub(super) struct UnsupportedLayout;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_characters() {
        let error = ParseError::at("a\n模型: x", "a\n模型".len(), "Wrong.");
        assert_eq!(error.to_string(), "line 2, column 3: Wrong.");
    }

    #[test]
    fn a_key_in_the_message_is_masked() {
        let error = ParseError::at("", 0, "Found sk-0123456789 here.");
        assert_eq!(error.to_string(), "line 1, column 1: Found ******** here.");
    }
}
