//! Working out, in memory, what a change does to each file.
//!
//! A `FileEdit` has a file's old and new text. `forward` and `backward` return it inside a
//! `FileUpdate`, which adds the next restore patch. Each update is then recorded three times: as a
//! `FileWrite` for the journal, a `ChangedFile` for `undo`, and a `FileReport` for the user.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::{
    backward,
    file_edit::{FileEdit, FileUpdate, UserEdits},
    forward,
    history::{ChangedFile, HistoryEntry, ManagedFile, ManagedFiles},
    journal::{ChangedFields, FileWrite},
    stash::StashedSecrets,
    undo_patch::UndoPatch,
    workaround,
};
use crate::{
    agents::{AgentHome, ConfigRules, Plan, Workaround},
    edit::{
        Format,
        diff::{self, Delta},
        tree::{self, FieldPath},
    },
    store::Config,
    sys::{Host, files},
};

/// What a change does to one file, for people to read.
pub struct FileReport {
    pub path: PathBuf,
    pub format: Format,
    /// Credentials are in plain text here, so it must be masked before it is shown.
    pub delta: Delta,
    /// The values that ccs wrote, which need no masking.
    pub ours: Vec<Value>,
}

/// The edits of one change. Its methods read files, but write nothing.
pub(super) struct PendingWrites<'a> {
    host: &'a Host,

    // What the commit writes.
    pub writes: Vec<FileWrite>,
    pub stash: StashedSecrets<'a>,

    // What the history gets.
    pub managed: ManagedFiles,
    pub changed_files: Vec<ChangedFile>,

    // What the user is told.
    pub reports: Vec<FileReport>,
    pub notes: Vec<String>,
}

impl<'a> PendingWrites<'a> {
    pub fn new(host: &'a Host, managed: &'a ManagedFiles) -> Self {
        Self {
            host,
            writes: Vec::new(),
            stash: StashedSecrets::new(host, &managed.stashed),
            managed: managed.clone(),
            changed_files: Vec::new(),
            reports: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Makes the files in `home` say what `plan` asks for, and nothing else from ccs.
    pub fn apply_plan(&mut self, home: &AgentHome, plan: &Plan) -> Result<()> {
        for file in &plan.files {
            let text = self.read(&file.path)?;
            let restore_patch = self.managed.restore_patch(&file.path);
            let rules = home.agent.rules;
            let update =
                forward::apply_plan(text.as_deref(), restore_patch, file, rules, &mut self.stash)
                    .with_context(|| file.path.display().to_string())?;
            self.add_agent_update(&file.path, home, update)?;
        }
        self.restore_files_not_in_plan(home, plan)
    }

    /// Restores every file in `home` to what it was before ccs.
    pub fn restore_home(&mut self, home: &AgentHome) -> Result<()> {
        self.restore_files_not_in_plan(home, &Plan::default())
    }

    /// Restores the files in `home` that ccs wrote earlier, and that `plan` does not have.
    fn restore_files_not_in_plan(&mut self, home: &AgentHome, plan: &Plan) -> Result<()> {
        let mut unwanted = Vec::new();
        for (path, file) in &self.managed.files {
            if file.home.is_same_as(home) && plan.for_file(path).is_none() {
                unwanted.push((path.clone(), file.restore_patch.clone()));
            }
        }
        let (scripts, configs): (Vec<_>, Vec<_>) = unwanted
            .into_iter()
            .partition(|(_, patch)| patch.format == Format::Text);

        let rules = home.agent.rules;
        let mut keeps_own_table = false;
        for (path, patch) in configs {
            let update = self.follow_patch(&path, &patch, rules)?;
            let kept = &update.user_edits.kept;
            keeps_own_table |= kept.iter().any(|field| patch.is_in_own_table(field, rules));
            self.add_agent_update(&path, home, update)?;
        }
        if keeps_own_table {
            log::debug!("keeping ccs's scripts, because a table that the user edited calls them");
            return Ok(());
        }
        for (path, patch) in scripts {
            let update = self.follow_patch(&path, &patch, rules)?;
            self.add_agent_update(&path, home, update)?;
        }
        Ok(())
    }

    /// Writes only the fields in which `new_plan` differs from `old_plan`.
    pub fn apply_plan_difference(
        &mut self,
        home: &AgentHome,
        old_plan: &Plan,
        new_plan: &Plan,
    ) -> Result<()> {
        for file in &new_plan.files {
            let old_values = old_plan.values_for(&file.path)?;
            let new_values = new_plan.values_for(&file.path)?;
            let changes = diff::differences(&old_values, &new_values);
            if changes.is_empty() {
                continue;
            }
            let Some(text) = self.read(&file.path)? else {
                log::debug!("skipping {}, which was deleted", file.path.display());
                continue;
            };
            let restore_patch = match self.managed.restore_patch(&file.path) {
                Some(patch) => patch.clone(),
                None => UndoPatch::unchanged(file.format, &text),
            };
            let update = forward::update_fields(&text, &restore_patch, &changes, home.agent.rules)
                .with_context(|| file.path.display().to_string())?;
            self.add_agent_update(&file.path, home, update)?;
        }
        Ok(())
    }

    /// Reverts what an earlier change did to each of its files.
    pub fn undo(&mut self, entry: &HistoryEntry) -> Result<()> {
        for file in entry.files.iter().rev() {
            match &file.home {
                Some(home) => self.undo_agent_file(file, home)?,
                None => self.undo_ccs_config(file)?,
            }
        }
        Ok(())
    }

    fn undo_agent_file(&mut self, file: &ChangedFile, home: &AgentHome) -> Result<()> {
        let update = FileUpdate {
            restore_patch: file.restore_patch_before.clone(),
            ..self.follow_patch(&file.path, &file.undo_patch, home.agent.rules)?
        };
        self.add_agent_update(&file.path, home, update)
    }

    fn undo_ccs_config(&mut self, file: &ChangedFile) -> Result<()> {
        let update = self.follow_patch(&file.path, &file.undo_patch, ConfigRules::NONE)?;
        Config::parse(&update.edit.new.text).context(
            "config.toml was edited by hand after this change, and would not load without it. \
             Run `ccs edit` to change it yourself. The cause is",
        )?;
        self.note_user_edits(&file.path, &update.user_edits);
        self.add_ccs_config_edit(&file.path, update.edit);
        Ok(())
    }

    fn follow_patch(
        &self,
        path: &Path,
        patch: &UndoPatch,
        rules: ConfigRules,
    ) -> Result<FileUpdate> {
        log::debug!("reverting {}", path.display());
        let text = self.read(path)?;
        backward::apply_undo_patch(text.as_deref(), patch, rules, &self.stash)
            .with_context(|| path.display().to_string())
    }

    /// A file's text with the pending edits so far. Two paths may lead to the same file.
    fn read(&self, path: &Path) -> Result<Option<String>> {
        let target = files::resolve(path);
        match self.writes.iter().find(|write| write.target == target) {
            Some(write) => Ok(write.new.clone()),
            None => files::read(path),
        }
    }

    /// Adds an edit of ccs's own `config.toml`. That file has no credentials and no restore patch.
    pub fn add_ccs_config_edit(&mut self, path: &Path, edit: FileEdit) {
        if !edit.changes_file() {
            return;
        }
        self.changed_files.push(ChangedFile {
            path: path.into(),
            home: None,
            undo_patch: UndoPatch::reverting(&edit),
            restore_patch_before: None,
        });
        self.add_write(path, edit, Vec::new());
    }

    /// Adds an update of an agent's file, with what `off` and `undo` need to revert it.
    fn add_agent_update(
        &mut self,
        path: &Path,
        home: &AgentHome,
        update: FileUpdate,
    ) -> Result<()> {
        let FileUpdate {
            edit,
            user_edits,
            restore_patch,
        } = self
            .with_workaround(path, home, update)
            .with_context(|| path.display().to_string())?;
        self.note_user_edits(path, &user_edits);

        let previous = self.replace_restore_patch(path, home, restore_patch.clone());
        let old_delta = previous.as_ref().map(|patch| &patch.delta);
        let new_delta = restore_patch.as_ref().map(|patch| &patch.delta);
        // The restore patch can change although the file does not, as when the user has already
        // typed the plan's value. `undo` must then still bring the earlier restore patch back.
        if !edit.changes_file() && old_delta == new_delta {
            log::debug!("{} needs no change", path.display());
            return Ok(());
        }

        let ours = values_written_by_ccs(previous.as_ref(), restore_patch.as_ref());
        let undo_patch = UndoPatch::reverting(&edit).with_secrets_stashed(&ours, &mut self.stash);
        if edit.changes_file() {
            self.add_write(path, edit, ours.into_iter().cloned().collect());
        }
        self.changed_files.push(ChangedFile {
            path: path.into(),
            home: Some(home.clone()),
            undo_patch,
            restore_patch_before: previous,
        });
        Ok(())
    }

    fn with_workaround(
        &mut self,
        path: &Path,
        home: &AgentHome,
        update: FileUpdate,
    ) -> Result<FileUpdate> {
        if path != home.file {
            return Ok(update);
        }
        match workaround::needed_for(self.host, home, &update.edit) {
            None => Ok(update),
            Some(Workaround::KeepFields { fields, note }) => {
                self.notes.push(note);
                workaround::keep_fields(update, &fields, home.agent.rules, &mut self.stash)
            }
            Some(Workaround::PadToSize { size, note }) => {
                self.notes.push(note);
                workaround::pad_to_size(update, size)
            }
        }
    }

    /// Sets or removes a file's restore patch, and returns the previous one.
    fn replace_restore_patch(
        &mut self,
        path: &Path,
        home: &AgentHome,
        patch: Option<UndoPatch>,
    ) -> Option<UndoPatch> {
        let previous = match patch {
            Some(restore_patch) => {
                let file = ManagedFile {
                    home: home.clone(),
                    restore_patch,
                };
                self.managed.files.insert(path.into(), file)
            }
            None => self.managed.files.remove(path),
        };
        previous.map(|file| file.restore_patch)
    }

    /// Several edits of the same file become one write.
    fn add_write(&mut self, path: &Path, edit: FileEdit, ours: Vec<Value>) {
        let target = files::resolve(path);
        let format = edit.format;
        let fields = edit.delta.roots();
        let new = edit.exists_afterwards.then_some(edit.new.text);
        if let Some(write) = self.writes.iter_mut().find(|write| write.target == target) {
            write.new = new;
            if let Some(changed) = &mut write.changed_fields {
                changed.fields.extend(fields);
            }
        } else {
            self.writes.push(FileWrite {
                target,
                old: edit.old,
                new,
                changed_fields: Some(ChangedFields { format, fields }),
            });
        }
        self.reports.push(FileReport {
            path: path.into(),
            format,
            delta: edit.delta,
            ours,
        });
    }

    fn note_user_edits(&mut self, path: &Path, edits: &UserEdits) {
        let file = self.host.show(path);
        if !edits.kept.is_empty() {
            let place = describe_fields(&edits.kept, &file);
            self.notes.push(format!("ccs kept your edit of {place}."));
        }
        if !edits.replaced.is_empty() {
            let place = describe_fields(&edits.replaced, &file);
            self.notes.push(format!(
                "ccs replaced your edit of {place}. Run `ccs undo` to get it back."
            ));
        }
    }
}

/// The values that ccs wrote before or after an edit. They are never stashed or masked.
fn values_written_by_ccs<'a>(
    old_restore_patch: Option<&'a UndoPatch>,
    new_restore_patch: Option<&'a UndoPatch>,
) -> Vec<&'a Value> {
    let mut values = Vec::new();
    for patch in [old_restore_patch, new_restore_patch].into_iter().flatten() {
        values.extend(patch.written_values());
    }
    values
}

fn describe_fields(fields: &[FieldPath], file: &str) -> String {
    match fields {
        [whole_file] if whole_file.is_empty() => file.into(),
        _ => format!("{} in {file}", tree::names(fields)),
    }
}
