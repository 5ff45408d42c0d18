//! Keeping OpenClaw from undoing an edit that makes its config much shorter.
//!
//! If the config is under half the size of the last good one, OpenClaw decides that it is damaged,
//! and restores its backup. After `ccs off`, that would bring the profile back.

use rusqlite::{Connection, OpenFlags};
use serde_json::Value;

use super::{AGENT, daemon};
use crate::{
    agents::{AgentHome, PendingEdit, Workaround, read_config},
    edit::tree,
};

/// OpenClaw does not compare the sizes if the last good config had fewer bytes than this.
const MIN_COMPARED_SIZE: usize = 512;

pub(super) fn prevent_restore(edit: &PendingEdit) -> Option<Workaround> {
    if edit.new_size >= edit.old_size {
        return None;
    }
    let backup_size = usable_backup_size(edit.home)?;
    let mut good_size = last_good_size(edit.home).unwrap_or(backup_size);
    // The daemon may read the file at any moment, and the old text is then the last good config.
    if daemon::is_running(edit.home) {
        good_size = good_size.max(edit.old_size);
    }
    let safe_size = good_size / 2;
    if good_size < MIN_COMPARED_SIZE || edit.new_size >= safe_size {
        return None;
    }
    Some(Workaround::PadToSize {
        size: safe_size,
        note: "OpenClaw would treat the shorter config as damaged and restore its backup, \
               so ccs padded the file with spaces. After OpenClaw has read the file, \
               `ccs off` or `ccs doctor --fix` removes them."
            .into(),
    })
}

/// OpenClaw restores only a backup that has `gateway.mode`.
fn usable_backup_size(home: &AgentHome) -> Option<usize> {
    let path = home.file.with_added_extension("bak");
    let size = path.metadata().ok()?.len();
    let backup = read_config(&path, AGENT.format).ok()?;
    tree::text(&backup, "gateway.mode")?;
    size.try_into().ok()
}

/// The size that OpenClaw recorded in its database when it last accepted the config.
fn last_good_size(home: &AgentHome) -> Option<usize> {
    let path = home.folder.join("state/openclaw.sqlite");
    let database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY).ok()?;
    let query = "SELECT last_known_good_json FROM config_health_entries WHERE config_path = ?1";
    let text: String = database
        .query_row(query, [home.file.to_str()?], |row| row.get(0))
        .ok()?;
    let record: Value = serde_json::from_str(&text).ok()?;
    record["bytes"].as_u64()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::{edit::diff::Delta, sys::Host};

    const USABLE: &str = "{ gateway: { mode: 'local' } }";
    const OLD_SIZE: usize = 3000;

    /// The size to which the config is padded, if `prepare` has filled OpenClaw's folder.
    fn padded_size(new_size: usize, prepare: impl Fn(&AgentHome)) -> Option<usize> {
        let folder = tempfile::tempdir().unwrap();
        let host = Host::empty(folder.path());
        let home = AgentHome::locate(&AGENT, &host);
        fs::create_dir(&home.folder).unwrap();
        prepare(&home);
        let edit = PendingEdit {
            host: &host,
            home: &home,
            delta: &Delta::default(),
            old_size: OLD_SIZE,
            new_size,
        };
        match prevent_restore(&edit)? {
            Workaround::PadToSize { size, .. } => Some(size),
            Workaround::KeepFields { .. } => panic!("OpenClaw needs no fields to be kept"),
        }
    }

    fn write_backup(home: &AgentHome, text: &str, size: usize) {
        fs::write(
            home.folder.join("openclaw.json.bak"),
            format!("{text:size$}"),
        )
        .unwrap();
    }

    #[test]
    fn a_config_under_half_the_size_of_the_backup_is_padded() {
        let prepare = |home: &AgentHome| write_backup(home, USABLE, 1000);
        assert_eq!(padded_size(499, prepare), Some(500));
        assert_eq!(padded_size(500, prepare), None);
    }

    #[test]
    fn a_backup_that_would_not_be_restored_needs_no_padding() {
        assert_eq!(padded_size(2, |_| {}), None);
        assert_eq!(padded_size(2, |home| write_backup(home, "{}", 1000)), None);
        assert_eq!(padded_size(2, |home| write_backup(home, USABLE, 511)), None);
    }

    #[test]
    fn a_running_daemon_may_have_read_the_old_config() {
        let size = padded_size(2, |home| {
            write_backup(home, USABLE, 1000);
            let locks = home.folder.join("tmp/user");
            fs::create_dir_all(&locks).unwrap();
            fs::write(locks.join("gateway.1a2b.lock"), "").unwrap();
        });
        assert_eq!(size, Some(OLD_SIZE / 2));
    }
}
