//! Editing `config.toml` while some of its lines are not valid TOML.
//!
//! Such a line stops only its own provider. The editor needs a valid file, so it gets one in which
//! those lines are comments.

use anyhow::Result;

use super::file_edit::FileEdit;
use crate::edit::{self, EditedText, Format, ParseError};

const PREFIX: &str = "#ccs-invalid-line#";
/// The file is parsed again for each line, so their number needs a limit.
const MAX_LINES: usize = 20;

/// `None` means that the text is valid as it is, or that this cannot make it valid.
pub(super) fn comment_out(text: &str) -> Option<String> {
    if text.contains(PREFIX) {
        return None;
    }
    let mut lines: Vec<String> = text.split_inclusive('\n').map(Into::into).collect();
    let mut error = edit::parse(Format::Toml, text).err()?;
    for _ in 0..MAX_LINES {
        let line = lines.get_mut(error.downcast_ref::<ParseError>()?.line() - 1)?;
        // Without a header, the fields below it would go to the table above it.
        let (name, _) = line.split_once('=')?;
        if name.contains(['[', ']']) {
            return None;
        }
        line.insert_str(0, PREFIX);
        let valid_text = lines.concat();
        match edit::parse(Format::Toml, &valid_text) {
            Ok(_) => return Some(valid_text),
            Err(next) => error = next,
        }
    }
    None
}

/// Turns an edit of the result of [`comment_out`] into an edit of the original `text`.
pub(super) fn put_back(edit: FileEdit, text: &str) -> Result<FileEdit> {
    let new_text = edit.new.text.replace(PREFIX, "");
    Ok(FileEdit {
        old: Some(text.into()),
        new: EditedText::spliced(text, vec![(0..text.len(), new_text)])?,
        ..edit
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_invalid_field_becomes_a_comment() {
        let text = comment_out("a = 1\nb = \"open\nc = 1\n").unwrap();
        assert_eq!(text, format!("a = 1\n{PREFIX}b = \"open\nc = 1\n"));
    }

    #[test]
    fn a_header_never_becomes_a_comment() {
        assert_eq!(comment_out("[a]\n[b\nc = 1\n"), None);
    }
}
