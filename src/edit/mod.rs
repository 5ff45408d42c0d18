//! Edits config files without losing their comments, order or layout. Nothing here does I/O.
//!
//! A caller parses a [`Document`], changes a copy of its value with the helpers in [`tree`], and
//! passes that to [`Document::rewrite`]. The parts fit together like this:
//!
//! 1. The format's module (`json`, `yaml`, `toml` or `dotenv`) parses the text into a value and
//!    an `outline`, which records where each value is in the text.
//! 2. It compares the old value with the new one, and a `splicer` collects a replacement for each
//!    part of the text that must change. `flow` does this between brackets, for every format.
//! 3. The splices give an [`EditedText`]: the new text, and a [`Patch`] that undoes the edit.
//!    `comments` puts back any comment that was inside a removed value.
//! 4. The new text is parsed again, and refused unless it has the value that was asked for.
//!
//! A patch works only on exactly the text that the edit gave. [`SourceTexts`] work on any later
//! text: with them, [`Document::rewrite_with`] writes a restored value as and where it was.
//!
//! [`diff`] describes how two values differ. It and the editors compare mappings with `compare`.

mod comments;
mod compare;
pub mod diff;
mod document;
mod dotenv;
mod error;
mod flow;
mod json;
mod outline;
mod patch;
mod quote;
mod source;
mod splicer;
mod style;
#[cfg(test)]
mod testing;
mod toml;
pub mod tree;
mod yaml;

pub use self::{
    document::{Document, Format, parse},
    error::ParseError,
    patch::{EditedText, Patch, Piece},
    source::SourceTexts,
    style::inline_toml,
};
