//! The lock on the data folder, which lets only one command at a time make a change.

use std::{fs::File, io, path::Path};

use anyhow::{Context, Result};

use super::journal;
use crate::sys::{Host, files};

/// Only one process at a time can have this. The system releases it when that process ends.
pub(super) struct Lock {
    _file: File,
}

impl Lock {
    /// Waits for the lock, and then cleans up after any command that was interrupted.
    pub fn acquire(host: &Host) -> Result<Self> {
        files::create_folder(&host.data_dir)?;
        let path = host.data_dir.join("lock");
        let file = open_locked(&path).with_context(|| format!("Cannot lock {}", path.display()))?;
        let lock = Self { _file: file };
        journal::finish_or_discard(host, &lock)?;
        Ok(lock)
    }
}

fn open_locked(path: &Path) -> io::Result<File> {
    let file = files::open_or_create(path)?;
    file.lock()?;
    Ok(file)
}

/// Makes sure that no change is half written. Usually none is, and then this takes no lock.
pub(super) fn recover(host: &Host) -> Result<()> {
    if journal::exists(host) {
        Lock::acquire(host)?;
    }
    Ok(())
}

#[cfg(all(test, unix))]
mod tests {
    use std::{
        fs,
        os::unix::fs::{MetadataExt, chown},
    };

    use super::*;
    use crate::apply::marker::notify_shells;

    #[test]
    fn the_lock_and_the_change_marker_belong_to_the_owner_of_the_home() {
        let home = tempfile::tempdir().unwrap();
        // Only root can give a folder away. For others, the mode shows how the files were created.
        let _ = chown(home.path(), Some(4321), None);
        let owner = fs::metadata(home.path()).unwrap().uid();

        let host = Host::empty(home.path());
        Lock::acquire(&host).unwrap();
        notify_shells(&host);
        for path in [host.data_dir.join("lock"), host.change_marker_file()] {
            let file = fs::metadata(&path).unwrap();
            assert_eq!(file.uid(), owner, "{}", path.display());
            assert_eq!(file.mode() & 0o777, 0o600, "{}", path.display());
        }
    }
}
