//! Telling the user about the fields that did not simply come back.

use std::path::Path;

use super::PendingWrites;
use crate::{
    apply::file_edit::UserEdits,
    edit::tree::{self, FieldPath},
};

impl PendingWrites<'_> {
    pub(super) fn note_user_edits(&mut self, path: &Path, edits: &UserEdits) {
        let file = self.host.show(path);
        if !edits.kept.is_empty() {
            let place = describe_fields(&edits.kept, &file);
            self.notes.push(format!("ccs kept your edit of {place}."));
        }
        if !edits.replaced.is_empty() {
            let place = describe_fields(&edits.replaced, &file);
            let mut note = format!("ccs replaced your edit of {place}.");
            if !self.is_undo {
                note += " Run `ccs undo` to get it back.";
            }
            self.notes.push(note);
        }
        if !edits.lost_credentials.is_empty() {
            let place = describe_fields(&edits.lost_credentials, &file);
            self.notes.push(format!(
                "ccs could not restore {place}, because the key store cannot be found or no \
                 longer has the value. Enter it there again."
            ));
        }
        if !edits.urls_without_key.is_empty() {
            let place = describe_fields(&edits.urls_without_key, &file);
            self.notes.push(format!(
                "ccs did not restore {place}. Without its key, that URL would get your login."
            ));
        }
    }
}

pub(super) fn describe_fields(fields: &[FieldPath], file: &str) -> String {
    match fields {
        [whole_file] if whole_file.is_empty() => file.into(),
        _ => format!("{} in {file}", tree::names(fields)),
    }
}
