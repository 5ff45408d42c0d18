//! Replacing several files all together or not at all, even if the process is killed.
//! There are four stages:
//!
//! 1. `journal.prepared` is written. It has a step for each file, which names a temporary file.
//! 2. The temporary files are written.
//! 3. The journal is renamed to `journal.committed`. From here on, the change counts as made.
//! 4. Each temporary file is renamed to its target, and then the journal is removed.
//!
//! After a crash, the next command discards a prepared journal, and finishes a committed one. It
//! relies on one rule: a step is still to be done exactly if its temporary file exists.
//!
//! The `serde(rename)` names are those of format version 1, and must stay.

mod step;

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

pub(super) use self::step::{ChangedFields, FileWrite};
use self::step::{JournalStep, remove_if_present};
use super::{lock::Lock, marker::notify_shells};
use crate::sys::{Host, files};

const PREPARED: &str = "journal.prepared";
const COMMITTED: &str = "journal.committed";

pub(super) enum WriteOutcome {
    Written,
    /// Another program changed a file after ccs read it. Nothing was written.
    Conflict,
    /// Some files were replaced, and then neither finishing nor rolling back worked. The journal
    /// and its temporary files are kept, so the next command will finish the change.
    Unfinished(anyhow::Error),
}

enum Commit {
    Made,
    /// Another program changed a file, so the journal is only prepared.
    Conflict,
}

#[derive(Serialize, Deserialize)]
struct Journal {
    steps: Vec<JournalStep>,
    /// The folders that this change creates, the outermost first.
    #[serde(rename = "made_folders")]
    created_folders: Vec<PathBuf>,
    /// The folders that ccs once created for the files that it now deletes, the innermost first.
    emptied_folders: Vec<PathBuf>,
}

/// Writes all the files. After an error, nothing has changed.
/// `our_folders` are the folders that ccs created, and may remove once they are empty.
pub(super) fn write_all(
    host: &Host,
    _lock: &Lock,
    writes: &[FileWrite],
    our_folders: &BTreeSet<PathBuf>,
) -> Result<WriteOutcome> {
    if writes.is_empty() {
        return Ok(WriteOutcome::Written);
    }
    for write in writes {
        check_writable(&write.target)?;
    }
    let journal = Journal::new(writes, our_folders);
    match journal.commit(host, writes) {
        Ok(Commit::Made) => journal.finish_or_roll_back(host, writes),
        Ok(Commit::Conflict) => {
            journal.discard(host);
            Ok(WriteOutcome::Conflict)
        }
        Err(error) => {
            journal.discard(host);
            Err(error)
        }
    }
}

pub(super) fn check_writable(path: &Path) -> Result<()> {
    let is_read_only = fs::metadata(path).is_ok_and(|file| file.permissions().readonly());
    ensure!(
        !is_read_only,
        "{} is read-only, so nothing was changed. Make it writable and try again.",
        path.display()
    );
    Ok(())
}

/// Whether a change is being written, or was interrupted.
pub(super) fn exists(host: &Host) -> bool {
    host.data_dir.join(PREPARED).exists() || host.data_dir.join(COMMITTED).exists()
}

/// Deals with the journal that an interrupted command left, if there is one.
pub(super) fn finish_or_discard(host: &Host, _lock: &Lock) -> Result<()> {
    let committed = host.data_dir.join(COMMITTED);
    if let Some(text) = files::read(&committed)? {
        log::debug!("finishing an interrupted change");
        let journal: Journal = serde_json::from_str(&text).with_context(|| {
            format!(
                "{} is damaged, so ccs cannot finish an interrupted change. Move that file away, \
                 and then run `ccs doctor` to check the agents' files. The cause is",
                committed.display()
            )
        })?;
        journal
            .finish(host)
            .context("Cannot finish an interrupted change")?;
        remove_if_present(&committed)?;
    }

    let prepared = host.data_dir.join(PREPARED);
    if let Some(text) = files::read(&prepared)? {
        log::debug!("discarding an interrupted change");
        // If it does not parse, it was cut short, and no temporary file was written yet.
        if let Ok(journal) = serde_json::from_str::<Journal>(&text) {
            journal.discard(host);
        }
        remove_if_present(&prepared)?;
    }
    Ok(())
}

impl Journal {
    fn new(writes: &[FileWrite], our_folders: &BTreeSet<PathBuf>) -> Self {
        let created_folders: BTreeSet<PathBuf> = writes
            .iter()
            .flat_map(|write| files::missing_folders(files::folder_of(&write.target)))
            .collect();
        let deletions = writes.iter().filter(|write| write.new.is_none());
        let mut emptied_folders = Vec::new();
        for folder in our_folders.iter().rev() {
            if deletions
                .clone()
                .any(|each| each.target.starts_with(folder))
            {
                emptied_folders.push(folder.clone());
            }
        }
        Self {
            steps: writes.iter().map(JournalStep::new).collect(),
            created_folders: created_folders.into_iter().collect(),
            emptied_folders,
        }
    }

    /// Does stages 1 to 3.
    fn commit(&self, host: &Host, writes: &[FileWrite]) -> Result<Commit> {
        let prepared = host.data_dir.join(PREPARED);
        self.prepare(&prepared, writes)?;
        for write in writes {
            if write.is_shared_with_other_programs() && files::read(&write.target)? != write.old {
                log::debug!("another program changed {}", write.target.display());
                return Ok(Commit::Conflict);
            }
        }
        files::rename(&prepared, &host.data_dir.join(COMMITTED))
            .with_context(|| cannot_write(&prepared))?;
        Ok(Commit::Made)
    }

    fn prepare(&self, journal_path: &Path, writes: &[FileWrite]) -> Result<()> {
        let json = serde_json::to_string(self)?;
        let journal_file = files::create_temporary(journal_path, journal_path, &json)
            .with_context(|| cannot_write(journal_path))?;
        let mut written = vec![(journal_path, journal_file)];
        for (step, write) in self.steps.iter().zip(writes) {
            files::create_folder(files::folder_of(&step.target))?;
            let text = write.new.as_deref().unwrap_or_default();
            let file = files::create_temporary(&step.temporary, &step.target, text)
                .with_context(|| cannot_write(&step.target))?;
            written.push((&step.target, file));
        }
        // Syncing is faster when all the files are written first.
        for (path, file) in written {
            file.sync_all().with_context(|| cannot_write(path))?;
        }
        Ok(())
    }

    /// Does stage 4. If that fails, it puts the old files back.
    fn finish_or_roll_back(&self, host: &Host, writes: &[FileWrite]) -> Result<WriteOutcome> {
        let synced = sync_folder(&host.data_dir);
        let Err(error) = synced.and_then(|()| self.finish(host)) else {
            // If it stays, the next command finds every step done, and removes it.
            let _ = fs::remove_file(host.data_dir.join(COMMITTED));
            return Ok(WriteOutcome::Written);
        };
        match self.roll_back(host, writes) {
            Ok(()) => Err(error),
            Err(rollback_error) => Ok(WriteOutcome::Unfinished(error.context(format!(
                "The change is only partly written, and ccs could not revert it \
                 ({rollback_error:#}). Nothing is lost. Fix the problem, and the next ccs \
                 command will finish the change. The cause is"
            )))),
        }
    }

    fn finish(&self, host: &Host) -> Result<()> {
        for step in &self.steps {
            if !step.is_done() {
                step.finish()
                    .with_context(|| format!("Cannot replace {}", step.target.display()))?;
            }
        }
        let folders: BTreeSet<&Path> = self
            .steps
            .iter()
            .map(|step| files::folder_of(&step.target))
            .collect();
        for folder in folders {
            if folder.exists() {
                sync_folder(folder)?;
            }
        }
        for folder in &self.emptied_folders {
            // This fails, and the folder stays, if anybody has put something into it.
            let _ = fs::remove_dir(folder);
        }
        notify_shells(host);
        Ok(())
    }

    /// Reverts the steps that are done, and then discards the change.
    /// Wherever this stops, the journal can still be finished.
    fn roll_back(&self, host: &Host, writes: &[FileWrite]) -> Result<()> {
        for (step, write) in self.steps.iter().zip(writes).rev() {
            if step.is_done() {
                step.roll_back(write)
                    .with_context(|| format!("Cannot restore {}", step.target.display()))?;
            }
        }
        // In a committed journal, a step without its temporary file would count as done.
        let committed = host.data_dir.join(COMMITTED);
        files::rename(&committed, &host.data_dir.join(PREPARED))
            .with_context(|| format!("Cannot rename {}", committed.display()))?;
        self.discard(host);
        Ok(())
    }

    /// Removes everything that a prepared journal has created, as far as possible.
    fn discard(&self, host: &Host) {
        for step in &self.steps {
            let _ = fs::remove_file(&step.temporary);
        }
        for folder in self.created_folders.iter().rev() {
            let _ = fs::remove_dir(folder);
        }
        let _ = fs::remove_file(host.data_dir.join(PREPARED));
    }
}

fn cannot_write(path: &Path) -> String {
    format!("Cannot write {}, so nothing was changed", path.display())
}

fn sync_folder(folder: &Path) -> Result<()> {
    files::sync_folder(folder).with_context(|| format!("Cannot sync {}", folder.display()))
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::{
        apply::lock::recover,
        edit::{Format, tree},
    };

    const OLD: &str = "model: old\nkey: old\n";
    const NEW: &str = "model: ours\n";

    /// A change of three files from `OLD` to `NEW`, of which nothing is written yet.
    struct Fixture {
        home: TempDir,
        host: Host,
        writes: Vec<FileWrite>,
        journal: Journal,
    }

    impl Fixture {
        fn new() -> Self {
            let home = tempfile::tempdir().unwrap();
            let host = Host::empty(home.path());
            files::create_folder(&host.data_dir).unwrap();
            let writes = Vec::from(["a", "b", "c"].map(|name| file_write(home.path().join(name))));
            let journal = Journal::new(&writes, &BTreeSet::new());
            Self {
                home,
                host,
                writes,
                journal,
            }
        }

        fn committed() -> Self {
            let fixture = Self::new();
            let commit = fixture.journal.commit(&fixture.host, &fixture.writes);
            assert!(matches!(commit, Ok(Commit::Made)));
            fixture
        }

        fn path(&self, name: &str) -> PathBuf {
            self.home.path().join(name)
        }

        fn text(&self, name: &str) -> String {
            fs::read_to_string(self.path(name)).unwrap()
        }

        /// Puts a folder in the place of a file, so that even root cannot replace it.
        fn block(&self, name: &str) {
            fs::remove_file(self.path(name)).unwrap();
            fs::create_dir(self.path(name)).unwrap();
        }

        fn assert_nothing_is_left_over(&self) {
            assert!(!exists(&self.host), "a journal is left");
            let entries = files::list(self.home.path());
            let mut names: Vec<_> = entries.map(|entry| entry.file_name()).collect();
            names.sort();
            assert_eq!(names, ["a", "b", "c", "ccs"]);
        }

        fn assert_all_files_are(&self, expected: &str) {
            assert_eq!(["a", "b", "c"].map(|name| self.text(name)), [expected; 3]);
            self.assert_nothing_is_left_over();
        }
    }

    fn file_write(target: PathBuf) -> FileWrite {
        fs::write(&target, OLD).unwrap();
        FileWrite {
            target,
            old: Some(OLD.into()),
            new: Some(NEW.into()),
            changed_fields: Some(ChangedFields {
                format: Format::Yaml,
                fields: vec![tree::path("model"), tree::path("key")],
            }),
        }
    }

    #[test]
    fn nothing_is_written_if_another_program_changed_a_file() {
        let fixture = Fixture::new();
        fs::write(fixture.path("c"), "theirs: 1\n").unwrap();
        let lock = Lock::acquire(&fixture.host).unwrap();
        let outcome = write_all(&fixture.host, &lock, &fixture.writes, &BTreeSet::new());
        assert!(matches!(outcome, Ok(WriteOutcome::Conflict)));
        assert_eq!(fixture.text("a"), OLD);
        fixture.assert_nothing_is_left_over();
    }

    #[test]
    fn a_change_that_was_only_prepared_is_discarded() {
        let fixture = Fixture::new();
        let prepared = fixture.host.data_dir.join(PREPARED);
        fixture.journal.prepare(&prepared, &fixture.writes).unwrap();
        recover(&fixture.host).unwrap();
        fixture.assert_all_files_are(OLD);
    }

    #[test]
    fn a_committed_change_is_finished_after_a_crash() {
        let fixture = Fixture::committed();
        fixture.journal.steps[0].finish().unwrap();
        recover(&fixture.host).unwrap();
        fixture.assert_all_files_are(NEW);
    }

    #[test]
    fn a_committed_change_is_merged_into_a_file_that_was_edited_after_the_crash() {
        let fixture = Fixture::committed();
        fs::write(fixture.path("a"), format!("# theirs\n{OLD}hook: theirs\n")).unwrap();
        recover(&fixture.host).unwrap();
        assert_eq!(fixture.text("a"), "# theirs\nmodel: ours\nhook: theirs\n");
        fixture.assert_nothing_is_left_over();
    }

    #[test]
    fn the_other_files_are_rolled_back_if_one_cannot_be_replaced() {
        let fixture = Fixture::committed();
        fixture.block("c");
        let Fixture { host, writes, .. } = &fixture;
        assert!(fixture.journal.finish_or_roll_back(host, writes).is_err());
        assert_eq!([fixture.text("a"), fixture.text("b")], [OLD; 2]);
        fixture.assert_nothing_is_left_over();
    }

    #[test]
    fn after_a_failed_rollback_the_next_command_finishes_every_file() {
        // `c` cannot be replaced. Then `b` is rolled back, but `a` cannot be.
        let fixture = Fixture::committed();
        fixture.journal.steps[0].finish().unwrap();
        fixture.block("a");
        fixture.block("c");
        let Fixture { host, writes, .. } = &fixture;
        let outcome = fixture.journal.finish_or_roll_back(host, writes);
        assert!(matches!(outcome, Ok(WriteOutcome::Unfinished(_))));
        assert_eq!(fixture.text("b"), OLD);

        fs::remove_dir(fixture.path("a")).unwrap();
        fs::remove_dir(fixture.path("c")).unwrap();
        recover(host).unwrap();
        fixture.assert_all_files_are(NEW);
    }

    #[test]
    fn a_damaged_committed_journal_is_reported_and_nothing_is_removed() {
        let fixture = Fixture::committed();
        let path = fixture.host.data_dir.join(COMMITTED);
        let whole = fs::read_to_string(&path).unwrap();
        fs::write(&path, "{\"steps\":").unwrap();

        let message = recover(&fixture.host).unwrap_err().to_string();
        assert!(message.contains(path.to_str().unwrap()), "{message}");
        assert_eq!(fs::read_to_string(&path).unwrap(), "{\"steps\":");

        fs::write(&path, whole).unwrap();
        recover(&fixture.host).unwrap();
        fixture.assert_all_files_are(NEW);
    }

    #[test]
    fn the_journal_keeps_the_shape_of_format_version_1() {
        let text = concat!(
            r#"{"steps":[{"target":"/a","temporary":"/.a","deletes":false,"#,
            r#""shared":{"old_digest":"hash","format":"yaml","fields":[["model"]]}}],"#,
            r#""made_folders":["/b"],"emptied_folders":["/c"]}"#,
        );
        let journal: Journal = serde_json::from_str(text).unwrap();
        assert_eq!(serde_json::to_string(&journal).unwrap(), text);
    }
}
