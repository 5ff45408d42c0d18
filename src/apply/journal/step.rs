//! One file's part in the journal.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::{
    agents::read_config,
    apply::file_edit::ParsedFile,
    edit::{
        Format,
        tree::{self, FieldPath},
    },
    sys::{
        files::{self, Access},
        text::digest,
    },
};

/// One file to create, replace or delete.
pub(in crate::apply) struct FileWrite {
    /// The path with its symlinks resolved.
    pub target: PathBuf,
    /// `None` means that the file does not exist.
    pub old: Option<String>,
    /// `None` deletes the file.
    pub new: Option<String>,
    /// This is `None` for the files in ccs's data folder, which no other program writes.
    pub changed_fields: Option<ChangedFields>,
}

/// What a write changes in a file that other programs write too.
///
/// If one of them writes the file before the commit, the whole change starts again. After the
/// commit it is too late for that, so only these fields are put into the other program's version.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::apply) struct ChangedFields {
    pub format: Format,
    pub fields: Vec<FieldPath>,
}

impl FileWrite {
    pub(super) fn is_shared_with_other_programs(&self) -> bool {
        self.changed_fields.is_some()
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct JournalStep {
    pub target: PathBuf,
    /// This has the new text. For a deletion it is empty.
    pub temporary: PathBuf,
    deletes: bool,
    shared: Option<SharedFile>,
}

/// What is needed to finish a step on a file that other programs also write.
#[derive(Serialize, Deserialize)]
struct SharedFile {
    /// The hash of the text that the new text was made from.
    old_digest: String,
    #[serde(flatten)]
    changed: ChangedFields,
}

impl JournalStep {
    pub fn new(write: &FileWrite) -> Self {
        let shared = write.changed_fields.clone().map(|changed| SharedFile {
            old_digest: digest(write.old.as_deref().unwrap_or_default()),
            changed,
        });
        Self {
            target: write.target.clone(),
            temporary: files::temporary_path(&write.target),
            deletes: write.new.is_none(),
            shared,
        }
    }

    pub fn is_done(&self) -> bool {
        !self.temporary.exists()
    }

    pub fn finish(&self) -> Result<()> {
        if let Some(shared) = &self.shared
            && let Some(current) = files::read(&self.target)?
            && digest(&current) != shared.old_digest
        {
            self.merge_into(&current, &shared.changed)?;
            fs::remove_file(&self.temporary)?;
        } else if self.deletes {
            remove_if_present(&self.target)?;
            fs::remove_file(&self.temporary)?;
        } else {
            files::rename(&self.temporary, &self.target)?;
        }
        Ok(())
    }

    /// Puts our fields into a file that somebody wrote at the last moment, or after a crash.
    fn merge_into(&self, current: &str, changed: &ChangedFields) -> Result<()> {
        log::debug!("merging into {}, which changed", self.target.display());
        let ours = read_config(&self.temporary, changed.format)?;
        let file = ParsedFile::parse(changed.format, Some(current))?;
        let mut merged = file.values().clone();
        for field in &changed.fields {
            tree::put(&mut merged, field, tree::get(&ours, field).cloned());
        }
        let edit = file.edit_to(&merged)?;
        files::replace(&self.target, &edit.new.text, Access::Keep)
    }

    /// Puts the old file back. The temporary file comes back first, so that the step counts as not
    /// done again.
    pub fn roll_back(&self, write: &FileWrite) -> Result<()> {
        self.recreate_temporary(write.new.as_deref().unwrap_or_default())?;
        match &write.old {
            Some(old) => files::replace(&self.target, old, Access::Keep),
            None => remove_if_present(&self.target),
        }
    }

    /// The journal is committed, so a half-written file must never have the temporary file's name.
    fn recreate_temporary(&self, text: &str) -> io::Result<()> {
        let partial = files::temporary_path(&self.target);
        let result = files::create_temporary(&partial, &self.target, text)
            .and_then(|file| file.sync_all())
            .and_then(|()| files::rename(&partial, &self.temporary));
        if result.is_err() {
            let _ = fs::remove_file(&partial);
        }
        result
    }
}

pub(super) fn remove_if_present(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result.with_context(|| format!("Cannot remove {}", path.display())),
    }
}
