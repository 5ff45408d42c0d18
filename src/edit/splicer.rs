//! Collects the splices of one edit, and finds lines and white space in the text.

use std::ops::Range;

use super::{patch::Splice, style::Style};

/// The white space that can be within a line.
pub(super) const SPACES: [char; 2] = [' ', '\t'];

/// The text does not change while splices are collected, so every offset is one in the old text.
pub(super) struct Splicer<'a> {
    /// It ends in a newline, unless it is empty.
    pub text: &'a str,
    pub style: Style,
    line_ending: &'static str,
    splices: Vec<Splice>,
}

impl<'a> Splicer<'a> {
    pub fn new(text: &'a str, style: Style) -> Self {
        Self {
            text,
            style,
            line_ending: line_ending(text),
            splices: Vec::new(),
        }
    }

    pub fn finish(self) -> Vec<Splice> {
        self.splices
    }

    /// Each `\n` in `text` becomes the file's own line ending.
    pub fn replace(&mut self, range: Range<usize>, text: &str) {
        self.splices
            .push((range, text.replace('\n', self.line_ending)));
    }

    /// Insertions at the same offset appear in the order in which they are made.
    pub fn insert(&mut self, offset: usize, text: &str) {
        self.replace(offset..offset, text);
    }

    pub fn append(&mut self, text: &str) {
        self.insert(self.text.len(), text);
    }

    pub fn remove(&mut self, range: Range<usize>) {
        self.replace(range, "");
    }

    /// Removes a statement with its lines. A comment after it is the user's, so that stays.
    pub fn remove_statement(&mut self, range: Range<usize>) {
        if self.ends_line(range.end) {
            self.remove(self.line_start(range.start)..self.next_line(range.end));
        } else {
            self.remove(range.start..self.after_spaces(range.end));
        }
    }

    pub fn line_start(&self, offset: usize) -> usize {
        line_start(self.text, offset)
    }

    /// The start of the line after the one that `offset` is on.
    pub fn next_line(&self, offset: usize) -> usize {
        next_line(self.text, offset)
    }

    pub fn indent(&self, offset: usize) -> &'a str {
        indent(self.text, offset)
    }

    pub fn after_spaces(&self, offset: usize) -> usize {
        after_spaces(self.text, offset)
    }

    /// The end of the last text before `offset` that is not white space.
    pub fn end_of_content_before(&self, offset: usize) -> usize {
        self.text[..offset].trim_end().len()
    }

    /// Whether the line has only spaces before `offset`.
    pub fn starts_line(&self, offset: usize) -> bool {
        self.after_spaces(self.line_start(offset)) >= offset
    }

    /// Whether the line has only spaces from `offset` on.
    pub fn ends_line(&self, offset: usize) -> bool {
        self.text[self.after_spaces(offset)..].starts_with(['\r', '\n'])
    }

    pub fn has_line_break(&self, range: Range<usize>) -> bool {
        self.text[range].contains('\n')
    }
}

/// A file's line ending, judged by its first line.
pub(super) fn line_ending(text: &str) -> &'static str {
    match text.split_once('\n') {
        Some((first_line, _)) if first_line.ends_with('\r') => "\r\n",
        _ => "\n",
    }
}

/// The white space at the start of the line that `offset` is on.
pub(super) fn indent(text: &str, offset: usize) -> &str {
    let line = &text[line_start(text, offset)..offset];
    &line[..line.len() - line.trim_start().len()]
}

/// The first offset from `offset` on that is not a space or a tab.
pub(super) fn after_spaces(text: &str, offset: usize) -> usize {
    text.len() - text[offset..].trim_start_matches(SPACES).len()
}

/// The start of the line after the one that `offset` is on.
pub(super) fn next_line(text: &str, offset: usize) -> usize {
    match text[offset..].find('\n') {
        Some(distance) => offset + distance + 1,
        None => text.len(),
    }
}

pub(super) fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind('\n').map_or(0, |newline| newline + 1)
}
