//! Adding an agent's [`Workaround`] to an edit of its main config.

use anyhow::Result;

use super::{
    file_edit::{FileEdit, FileUpdate},
    file_rules::FileRules,
    forward,
    stash::StashedSecrets,
    undo_patch::UndoPatch,
};
use crate::{
    agents::{AgentHome, FilePlan, PendingEdit, Workaround},
    edit::EditedText,
    sys::Host,
};

/// The workaround that the agent needs for this edit of its main config, if any.
pub(super) fn needed_for(host: &Host, home: &AgentHome, edit: &FileEdit) -> Option<Workaround> {
    if !edit.changes_file() {
        return None;
    }
    home.agent.config.workaround(&PendingEdit {
        host,
        home,
        delta: &edit.delta,
        old_size: edit.old_text().len(),
        new_size: edit.new.text.len(),
    })
}

/// Writes `fields` on top of the update. They are recorded like a plan's fields, so that a later
/// `off` removes them.
pub(super) fn keep_fields(
    update: FileUpdate,
    fields: &FilePlan,
    rules: &FileRules,
    stash: &mut StashedSecrets,
) -> Result<FileUpdate> {
    let text = update.edit.new_text();
    let next = forward::apply_plan(text, update.restore_patch.as_ref(), fields, rules, stash)?;
    Ok(FileUpdate {
        edit: update.edit.then(next.edit)?,
        user_edits: update.user_edits,
        restore_patch: next.restore_patch,
    })
}

/// Adds spaces until the new text has `size` bytes. They are recorded in the restore patch, so
/// that a later `off` removes them.
pub(super) fn pad_to_size(update: FileUpdate, size: usize) -> Result<FileUpdate> {
    let FileUpdate {
        mut edit,
        user_edits,
        mut restore_patch,
    } = update;
    let format = edit.format;
    if !edit.exists_afterwards {
        // A file that would be deleted stays as an empty mapping.
        edit = edit.then(FileEdit::replace_text(format, None, "{}\n")?)?;
        restore_patch = None;
    }

    let text = &edit.new.text;
    let end = text.trim_end().len();
    let spaces = " ".repeat(size.saturating_sub(text.len()));
    let padded = EditedText::spliced(text, vec![(end..end, spaces)])?;
    let padding = FileEdit::between(format, Some(text), padded)?;

    let previous = restore_patch.unwrap_or_else(|| UndoPatch::unchanged(format, text));
    let restore_patch =
        UndoPatch::restoring_after(Some(&previous), &padding, previous.delta.clone());
    Ok(FileUpdate {
        edit: edit.then(padding)?,
        user_edits,
        restore_patch: Some(restore_patch),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::apply::test_file::{TestFile, plan, rules};

    const ORIGINAL: &str = "{\"z\": 1}\n";

    fn switched_file() -> TestFile {
        let mut file = TestFile::new(Some(ORIGINAL));
        file.apply(&plan(json!({ "url": "gateway", "model": "a" }), &[]));
        file
    }

    #[test]
    fn kept_fields_stay_until_the_next_restore() {
        let mut file = switched_file();
        let fields = plan(json!({ "url": "official" }), &[]);
        let update = keep_fields(file.restoring(), &fields, &rules(), &mut file.stash).unwrap();
        file.write(update);
        assert_eq!(file.values(), json!({ "z": 1, "url": "official" }));
        file.restore();
        assert_eq!(file.text(), ORIGINAL);
    }

    #[test]
    fn padding_stays_until_the_next_restore() {
        let mut file = switched_file();
        file.write(pad_to_size(file.restoring(), 12).unwrap());
        assert_eq!(file.text(), "{\"z\": 1}   \n");
        file.restore();
        assert_eq!(file.text(), ORIGINAL);
    }
}
