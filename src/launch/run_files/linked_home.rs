//! A run's home folder, in which everything except the settings is a link to the real home.
//!
//! An agent that creates a file, or saves one by renaming, leaves it here and not in the real home.
//! Such a file is the user's. It is moved to the real home, and a link takes its place.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use serde::{Deserialize, de::DeserializeOwned};

use super::settings::repeat_changes;
use crate::{
    agents::LINKED_HOME_FILE,
    edit::{self, Document, Format, tree::FieldPath},
    sys::{
        files::{self, Access},
        text::digest,
    },
};

/// This file has the [`LinkHashes`].
const HASHES_FILE: &str = "ccs-links.json";
/// A running agent is about to remove or rename a file with one of these endings.
const SHORT_LIVED_ENDINGS: [&str; 2] = [".lock", ".tmp"];
const SETTINGS_FORMAT: Format = Format::JsonComments;

/// A hash of each real file, from the time when it was linked.
type LinkHashes = BTreeMap<PathBuf, String>;

#[derive(Deserialize)]
struct Description {
    real_home: PathBuf,
    /// The path of the settings inside both homes.
    settings_file: PathBuf,
    /// The settings as ccs wrote them. They are not known for a home from an earlier ccs.
    original_settings: Option<String>,
    /// The settings that belong to the run's profile, and so must not reach the real home.
    #[serde(default)]
    profile_fields: Vec<FieldPath>,
}

pub struct LinkedHome {
    folder: PathBuf,
    description: Description,
}

/// What is in a linked home, apart from ccs's own files. The paths are relative to the home.
#[derive(Default)]
struct Contents {
    links: Vec<PathBuf>,
    /// The files and folders that the agent made.
    made_by_agent: Vec<PathBuf>,
}

impl LinkedHome {
    pub(super) fn open(folder: &Path) -> Option<Self> {
        Some(Self {
            description: read_json(&folder.join(LINKED_HOME_FILE))?,
            folder: folder.into(),
        })
    }

    /// The home that one of the command's variables names.
    pub fn of_command(command: &Command) -> Option<Self> {
        let values = command.get_envs().filter_map(|(_, value)| value);
        let mut folders = values.map(Path::new).filter(|path| path.is_absolute());
        folders.find_map(Self::open)
    }

    /// Moves all that a run has saved to the real home. The next run tries again after an error.
    pub fn finish_run(&self) {
        if let Err(error) = self.save_settings() {
            log::debug!("cannot save the settings of the run: {error:#}");
        }
        self.move_files();
    }

    pub(super) fn has_links(&self) -> bool {
        !self.contents().links.is_empty()
    }

    pub(super) fn may_have_users_files(&self) -> bool {
        let settings = fs::read_to_string(self.folder.join(&self.description.settings_file));
        let is_original = settings.ok() == self.description.original_settings;
        !is_original || !self.contents().made_by_agent.is_empty()
    }

    /// Saves the settings that were changed during a run in the real settings file.
    /// If some cannot be saved there, the run's whole file is kept beside the real one.
    pub(super) fn save_settings(&self) -> Result<()> {
        let Some(original) = &self.description.original_settings else {
            return Ok(());
        };
        let copy = self.folder.join(&self.description.settings_file);
        let Some(changed) = files::read(&copy)? else {
            return Ok(());
        };
        if changed == *original {
            return Ok(());
        }
        let real = self.real_path(&self.description.settings_file);
        let is_saved = match self.edit_real_settings(&real, original, &changed) {
            Ok(is_complete) => is_complete,
            Err(error) => {
                log::debug!("cannot save the settings of a run: {error:#}");
                false
            }
        };
        if !is_saved {
            files::replace(&free_name_beside(&real), &changed, Access::Keep)?;
        }
        files::replace(&copy, original, Access::Keep)
    }

    /// Returns whether every change was made.
    fn edit_real_settings(&self, real: &Path, original: &str, changed: &str) -> Result<bool> {
        let text = files::read(real)?.unwrap_or_default();
        let before = edit::parse(SETTINGS_FORMAT, &text)?;
        let mut after = before.clone();
        let is_complete = repeat_changes(
            &edit::parse(SETTINGS_FORMAT, original)?,
            &edit::parse(SETTINGS_FORMAT, changed)?,
            &self.description.profile_fields,
            &mut after,
        );
        if after != before {
            let edited = Document::parse(SETTINGS_FORMAT, &text)?.rewrite(&after)?;
            files::replace(real, &edited.text, Access::Keep)?;
        }
        Ok(is_complete)
    }

    /// Moves what the agent made to the real home. What cannot be moved stays until the next try.
    pub(super) fn move_files(&self) {
        let hashes_file = self.folder.join(HASHES_FILE);
        let old_hashes: LinkHashes = read_json(&hashes_file).unwrap_or_default();
        for path in self.contents().made_by_agent {
            let name = path.to_string_lossy();
            if SHORT_LIVED_ENDINGS.iter().any(|end| name.ends_with(end)) {
                continue;
            }
            if let Err(error) = self.move_and_link(&path, old_hashes.get(&path)) {
                log::debug!("cannot move {name} to the real home: {error:#}");
            }
        }
        let hashes = self.link_hashes();
        if hashes != old_hashes
            && let Err(error) = write_hashes(&hashes_file, &hashes)
        {
            log::debug!("{error:#}");
        }
    }

    fn move_and_link(&self, path: &Path, linked_hash: Option<&String>) -> Result<()> {
        let own = self.folder.join(path);
        let real = self.real_path(path);
        move_entry(&own, &real, linked_hash)?;
        files::link(&real, &own).context("Cannot create the link")
    }

    fn link_hashes(&self) -> LinkHashes {
        let mut hashes = LinkHashes::new();
        for path in self.contents().links {
            if let Some(hash) = hash_of(&self.real_path(&path)) {
                hashes.insert(path, hash);
            }
        }
        hashes
    }

    fn real_path(&self, path: &Path) -> PathBuf {
        self.description.real_home.join(path)
    }

    fn contents(&self) -> Contents {
        let settings_file = &self.description.settings_file;
        let mut contents = Contents::default();
        for parent in settings_file.ancestors().skip(1) {
            for entry in files::list(&self.folder.join(parent)) {
                let path = parent.join(entry.file_name());
                let is_own = settings_file.starts_with(&path)
                    || path == Path::new(LINKED_HOME_FILE)
                    || path == Path::new(HASHES_FILE);
                if is_own {
                    continue;
                }
                if entry.path().is_symlink() {
                    contents.links.push(path);
                } else {
                    contents.made_by_agent.push(path);
                }
            }
        }
        contents
    }
}

/// Moves a file or a folder. It replaces a real file only if that still has `linked_hash`.
/// Otherwise the agent has not seen all of the real file, so both are kept.
fn move_entry(own: &Path, real: &Path, linked_hash: Option<&String>) -> Result<()> {
    // The user's file may itself be a link, such as into a folder of dotfiles.
    let target = files::resolve(real);
    let is_folder = own.is_dir() && !own.is_symlink();
    if is_folder && !target.is_file() {
        return move_folder(own, &target);
    }
    if is_folder {
        return move_folder(own, &free_name_beside(real));
    }
    if !target.exists() {
        return move_file(own, &target);
    }
    if target.is_file() && fs::read(own)? == fs::read(&target)? {
        return Ok(fs::remove_file(own)?);
    }
    if linked_hash.is_some() && linked_hash == hash_of(&target).as_ref() {
        return move_file(own, &target);
    }
    move_file(own, &free_name_beside(real))
}

fn move_folder(own: &Path, real: &Path) -> Result<()> {
    files::create_folder(real)?;
    for entry in files::list(own) {
        move_entry(&entry.path(), &real.join(entry.file_name()), None)?;
    }
    Ok(fs::remove_dir(own)?)
}

fn move_file(from: &Path, to: &Path) -> Result<()> {
    log::debug!("moving {} to {}", from.display(), to.display());
    if files::rename(from, to).is_ok() {
        return Ok(());
    }
    // The two homes may be on different file systems.
    let temporary = files::temporary_path(to);
    fs::copy(from, &temporary)?;
    files::rename(&temporary, to)?;
    Ok(fs::remove_file(from)?)
}

/// A name such as `notes.md.from-ccs-run-1`.
fn free_name_beside(path: &Path) -> PathBuf {
    let mut number = 1;
    loop {
        let candidate = path.with_added_extension(format!("from-ccs-run-{number}"));
        if candidate.symlink_metadata().is_err() {
            return candidate;
        }
        number += 1;
    }
}

fn hash_of(file: &Path) -> Option<String> {
    Some(digest(files::read(file).ok()??))
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

fn write_hashes(path: &Path, hashes: &LinkHashes) -> Result<()> {
    files::replace(path, &serde_json::to_string(hashes)?, Access::Keep)
}

#[cfg(all(test, unix))]
mod tests {
    use tempfile::TempDir;

    use super::*;

    const SETTINGS: &str = r#"{"model": "run"}"#;

    /// The folders `real` and `run`, with a link from one to the other for `.a/notes`.
    struct Homes {
        root: TempDir,
        home: LinkedHome,
    }

    impl Homes {
        fn new() -> Self {
            let root = tempfile::tempdir().unwrap();
            let description = Description {
                real_home: root.path().join("real"),
                settings_file: ".a/settings.json".into(),
                original_settings: Some(SETTINGS.into()),
                profile_fields: vec![vec!["model".into()]],
            };
            let home = LinkedHome {
                folder: root.path().join("run"),
                description,
            };
            let homes = Self { root, home };
            homes.save("real/.a/notes", "old");
            homes.save("run/.a/settings.json", SETTINGS);
            files::link(&homes.path("real/.a/notes"), &homes.path("run/.a/notes")).unwrap();
            homes.home.move_files();
            homes
        }

        fn path(&self, name: &str) -> PathBuf {
            self.root.path().join(name)
        }

        /// This replaces a link, as an agent that saves by renaming does.
        fn save(&self, name: &str, text: &str) {
            fs::create_dir_all(files::folder_of(&self.path(name))).unwrap();
            fs::write(self.path("new"), text).unwrap();
            fs::rename(self.path("new"), self.path(name)).unwrap();
        }

        fn read(&self, name: &str) -> String {
            fs::read_to_string(self.path(name)).unwrap()
        }
    }

    #[test]
    fn new_and_replaced_files_move_to_the_real_home() {
        let homes = Homes::new();
        let names = [".a/notes", ".a/commands/b.toml", ".skills/c.md"];
        for name in names {
            homes.save(&format!("run/{name}"), "new");
        }
        assert!(homes.home.may_have_users_files());
        homes.home.move_files();
        for name in names {
            assert_eq!(homes.read(&format!("real/{name}")), "new");
            assert_eq!(homes.read(&format!("run/{name}")), "new");
        }
        assert!(!homes.home.may_have_users_files());
        assert!(!homes.path("real/.a/settings.json").exists());
    }

    #[test]
    fn a_file_that_changed_in_both_homes_is_kept_twice() {
        let homes = Homes::new();
        homes.save("run/.a/notes", "from the run");
        homes.save("real/.a/notes", "from outside");
        homes.home.move_files();
        assert_eq!(homes.read("real/.a/notes"), "from outside");
        assert_eq!(homes.read("real/.a/notes.from-ccs-run-1"), "from the run");
    }

    #[test]
    fn changed_settings_are_saved_without_the_profile() {
        let homes = Homes::new();
        let changed = r#"{"model": "picked", "theme": "dark"}"#;
        homes.save("real/.a/settings.json", "// mine\n{\"theme\": \"light\"}");
        homes.save("run/.a/settings.json", r#"{"model": "run", "vim": true}"#);
        homes.home.save_settings().unwrap();
        let saved = "// mine\n{\"theme\": \"light\", \"vim\": true}";
        assert_eq!(homes.read("real/.a/settings.json"), saved);
        assert_eq!(homes.read("run/.a/settings.json"), SETTINGS);

        homes.save("run/.a/settings.json", changed);
        homes.home.save_settings().unwrap();
        assert_eq!(homes.read("real/.a/settings.json"), saved);
        assert_eq!(homes.read("real/.a/settings.json.from-ccs-run-1"), changed);
    }
}
