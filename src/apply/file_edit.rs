//! An edit of one file that is not written yet.

use anyhow::Result;
use serde_json::Value;

use super::undo_patch::UndoPatch;
use crate::edit::{self, Document, EditedText, Format, SourceTexts, diff::Delta, tree::FieldPath};

/// A file's text now, and the text that it is about to get.
#[derive(Clone)]
pub(super) struct FileEdit {
    pub format: Format,
    /// `None` means that the file does not exist.
    pub old: Option<String>,
    /// The new text, with the patch that turns it into the old text again.
    pub new: EditedText,
    pub exists_afterwards: bool,
    /// The values that change. Credentials are in plain text here.
    pub delta: Delta,
    /// How the removed and replaced entries were written. Credentials are in plain text here too.
    pub sources: SourceTexts,
}

/// An edit, and what follows from it.
pub(super) struct FileUpdate {
    pub edit: FileEdit,
    pub user_edits: UserEdits,
    /// Leads from the new text to the file before ccs. `None` means that nothing of ccs's is left.
    pub restore_patch: Option<UndoPatch>,
}

/// The fields that ccs wrote and that somebody has changed since. The user is told about them.
#[derive(Debug, Default, PartialEq)]
pub(super) struct UserEdits {
    /// These keep the user's value.
    pub kept: Vec<FieldPath>,
    /// These lose it.
    pub replaced: Vec<FieldPath>,
    /// The tables of ccs's own that stay whole.
    pub kept_tables: Vec<FieldPath>,
    /// These had a credential before ccs, which the key store no longer has.
    pub lost_credentials: Vec<FieldPath>,
    /// These had the URL of such a credential, and would now get the agent's login.
    pub urls_without_key: Vec<FieldPath>,
}

impl UserEdits {
    pub fn is_empty(&self) -> bool {
        self.kept.is_empty() && self.replaced.is_empty()
    }
}

/// A file that is parsed and ready to be edited. A missing file counts as an empty one.
pub(super) struct ParsedFile<'a> {
    format: Format,
    text: Option<&'a str>,
    document: Document<'a>,
}

impl<'a> ParsedFile<'a> {
    pub fn parse(format: Format, text: Option<&'a str>) -> Result<Self> {
        let document = Document::parse(format, text.unwrap_or_default())?;
        Ok(Self {
            format,
            text,
            document,
        })
    }

    pub fn values(&self) -> &Value {
        &self.document.value
    }

    /// The smallest edit that gives the file these values.
    pub fn edit_to(self, values: &Value) -> Result<FileEdit> {
        self.edit_with(values, &SourceTexts::default())
    }

    /// Like [`Self::edit_to`], but a value from `earlier` is written as and where it was.
    pub fn edit_with(self, values: &Value, earlier: &SourceTexts) -> Result<FileEdit> {
        let delta = Delta::between(self.values(), values);
        let sources = self.document.source_texts(values);
        let new = self.document.rewrite_with(values, earlier)?;
        Ok(FileEdit {
            format: self.format,
            old: self.text.map(Into::into),
            new,
            exists_afterwards: true,
            delta,
            sources,
        })
    }
}

impl FileEdit {
    /// An edit whose new text is already known.
    pub fn between(format: Format, old: Option<&str>, new: EditedText) -> Result<Self> {
        let old_file = Document::parse(format, old.unwrap_or_default())?;
        let new_values = edit::parse(format, &new.text)?;
        Ok(Self {
            format,
            old: old.map(Into::into),
            new,
            exists_afterwards: true,
            delta: Delta::between(&old_file.value, &new_values),
            sources: old_file.source_texts(&new_values),
        })
    }

    /// An edit that replaces the whole text, such as with one from the user's editor.
    pub fn replace_text(format: Format, old: Option<&str>, new_text: &str) -> Result<Self> {
        let old_text = old.unwrap_or_default();
        // The old text may not parse, because the new one may be the fix for that.
        let old_values = edit::parse(format, old_text).unwrap_or_default();
        let new_values = edit::parse(format, new_text)?;
        Ok(Self {
            format,
            old: old.map(Into::into),
            new: EditedText::spliced(old_text, vec![(0..old_text.len(), new_text.into())])?,
            exists_afterwards: true,
            delta: Delta::between(&old_values, &new_values),
            sources: SourceTexts::default(),
        })
    }

    /// This edit, and then the deletion of the file.
    pub fn then_delete(self) -> Result<Self> {
        let everything = 0..self.new.text.len();
        Ok(Self {
            new: self.new.then(vec![(everything, String::new())])?,
            exists_afterwards: false,
            ..self
        })
    }

    /// This edit and then `next`, as one edit. `next` must start from this edit's new text.
    pub fn then(self, next: Self) -> Result<Self> {
        let new = EditedText {
            to_old: self.new.to_old.then(&next.new.to_old),
            text: next.new.text,
        };
        Ok(Self {
            exists_afterwards: next.exists_afterwards,
            ..Self::between(self.format, self.old.as_deref(), new)?
        })
    }

    /// The old text. It is empty if the file does not exist.
    pub fn old_text(&self) -> &str {
        self.old.as_deref().unwrap_or_default()
    }

    /// The new text, or `None` if the file does not exist afterwards.
    pub fn new_text(&self) -> Option<&str> {
        self.exists_afterwards.then_some(&self.new.text)
    }

    pub fn changes_file(&self) -> bool {
        self.old.as_deref() != self.new_text()
    }
}
