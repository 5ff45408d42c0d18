//! Following a home folder that was moved or copied.
//!
//! The state and the history name files by their full paths. In a copy of a home folder, those
//! lead to the original's files, which ccs must not edit. So they are changed as they are read.

use std::path::{Path, PathBuf};

use super::history::{HistoryEntry, ManagedFiles};
use crate::{
    agents::AgentHome,
    store::{Selection, State},
    sys::{Host, files},
};

pub(super) fn update_selection(host: &Host, selection: &mut Selection) {
    for active in &mut selection.active {
        if let Some(old_home) = earlier_home_folder(host, &active.home) {
            update_agent_home(host, &old_home, &mut active.home);
        }
    }
    for hook in &mut selection.pin_hooks {
        if let Some(old_home) = earlier_home_folder(host, &hook.home) {
            update_agent_home(host, &old_home, &mut hook.home);
        }
    }
}

pub(super) fn update_managed(host: &Host, managed: &mut ManagedFiles) {
    for (mut path, mut file) in std::mem::take(&mut managed.files) {
        if let Some(old_home) = earlier_home_folder(host, &file.home) {
            let old_path = path.clone();
            update_path(host, &old_home, &mut path);
            update_agent_home(host, &old_home, &mut file.home);
            if let Some(tables) = managed.kept_tables.remove(&old_path) {
                managed.kept_tables.insert(path.clone(), tables);
            }
            for mut folder in std::mem::take(&mut managed.created_folders) {
                update_path(host, &old_home, &mut folder);
                managed.created_folders.insert(folder);
            }
        }
        managed.files.insert(path, file);
    }
}

pub(super) fn update_entry(host: &Host, entry: &mut HistoryEntry) {
    update_selection(host, &mut entry.selection_before);
    for file in &mut entry.files {
        let Some(home) = &mut file.home else {
            file.path = host.config_file();
            continue;
        };
        if let Some(old_home) = earlier_home_folder(host, home) {
            update_path(host, &old_home, &mut file.path);
            update_agent_home(host, &old_home, home);
        }
    }
}

/// The home folder that `recorded` is in, if this one was copied or moved from there.
/// An agent's folder that a variable put outside the home folder is in none.
fn earlier_home_folder(host: &Host, recorded: &AgentHome) -> Option<PathBuf> {
    let located = AgentHome::locate(recorded.agent, host);
    if located.is_same_as(recorded) {
        return None;
    }
    let home = files::resolve(&host.home);
    for parent in recorded.folder.ancestors().skip(1) {
        if files::resolve(parent) == home {
            return None;
        }
        let here = host.home.join(recorded.folder.strip_prefix(parent).ok()?);
        let was_moved = here == located.folder && !recorded.folder.exists();
        if was_moved || has_own_state(host, parent) {
            log::debug!("the home folder was {} before", parent.display());
            return Some(parent.into());
        }
    }
    None
}

/// Whether `folder` has a state of ccs at the same place as this home folder does.
fn has_own_state(host: &Host, folder: &Path) -> bool {
    let state = State::path(host);
    let relative = state.strip_prefix(&host.home);
    relative.is_ok_and(|relative| folder.join(relative).exists())
}

fn update_agent_home(host: &Host, old_home: &Path, home: &mut AgentHome) {
    update_path(host, old_home, &mut home.folder);
    update_path(host, old_home, &mut home.file);
}

fn update_path(host: &Host, old_home: &Path, path: &mut PathBuf) {
    // The copy may be inside the original, and this path may have been changed already.
    let is_updated = host.home.starts_with(old_home) && path.starts_with(&host.home);
    if let Ok(relative) = path.strip_prefix(old_home)
        && !is_updated
    {
        *path = host.home.join(relative);
    }
}
