//! Replacing a file in one step, so that it keeps its symlinks, mode and owner.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    thread,
    time::{Duration, UNIX_EPOCH},
};

use anyhow::{Context, Result, ensure};

use super::{folder_of, list, missing_folders, platform, resolve};

/// Who may use a file that ccs writes.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// An existing file keeps its mode. A new file is owner-only, and is executable if its text
    /// starts with `#!`.
    Keep,
    /// The file holds keys, so it becomes owner-only whatever its mode was.
    OwnerOnly,
}

/// Creates a folder and its parents, owner-only.
pub fn create_folder(folder: &Path) -> Result<()> {
    for missing in missing_folders(folder) {
        if let Err(error) = platform::create_folder(&missing)
            && error.kind() != io::ErrorKind::AlreadyExists
        {
            return Err(error)
                .with_context(|| format!("Cannot create the folder {}", missing.display()));
        }
    }
    Ok(())
}

/// Opens a file for reading and writing. A missing file is created like any other file of ccs's,
/// so it belongs to the folder's owner also when root runs ccs.
pub fn open_or_create(path: &Path) -> io::Result<File> {
    let open = || File::options().read(true).write(true).open(path);
    match open() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        opened => return opened,
    }
    match platform::create_file(path, path, false) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        // Another ccs may have created it first, which is just as good.
        _ => open(),
    }
}

/// Writes the temporary file that will replace `target`, with the mode and owner of `target`.
pub fn create_temporary(temporary: &Path, target: &Path, text: &str) -> io::Result<File> {
    let is_script = text.starts_with("#!");
    let mut file = platform::create_file(temporary, target, is_script)?;
    file.write_all(text.as_bytes())?;
    Ok(file)
}

/// Replaces one file completely or not at all.
pub fn replace(path: &Path, text: &str, access: Access) -> Result<()> {
    let target = resolve(path);
    ensure!(
        target.is_file() || !target.exists(),
        "{} is not a regular file. Move it away.",
        path.display()
    );
    if access == Access::OwnerOnly && target.exists() {
        platform::make_owner_only(&target)
            .with_context(|| format!("Cannot make {} owner-only", path.display()))?;
    }
    create_folder(folder_of(&target))?;
    let temporary = temporary_path(&target);
    let replaced = write_and_rename(&temporary, &target, text);
    if replaced.is_err() {
        let _ = fs::remove_file(&temporary);
    }
    replaced.with_context(|| format!("Cannot write {}", path.display()))
}

fn write_and_rename(temporary: &Path, target: &Path, text: &str) -> io::Result<()> {
    create_temporary(temporary, target, text)?.sync_all()?;
    rename(temporary, target)?;
    sync_folder(folder_of(target))
}

/// Writes to a path that the user named for a command's output.
/// A pipe or a device, such as `/dev/null`, is written to and not replaced.
pub fn write_output(path: &Path, text: &str, access: Access) -> Result<()> {
    if path.is_file() || !path.exists() {
        return replace(path, text, access);
    }
    File::options()
        .write(true)
        .open(path)
        .and_then(|mut stream| stream.write_all(text.as_bytes()))
        .with_context(|| format!("Cannot write {}", path.display()))
}

fn temporary_prefix(target: &Path) -> String {
    format!(".{}.ccs-", target.file_name().unwrap_or_default().display())
}

/// An unused name in the folder of `target`. A rename is atomic only within one file system.
pub fn temporary_path(target: &Path) -> PathBuf {
    target.with_file_name(temporary_prefix(target) + &unique_id())
}

/// Removes the temporary files of `target` that killed processes left.
/// The caller must be sure that no other process is writing `target`.
pub fn remove_temporaries(target: &Path) {
    let prefix = temporary_prefix(target);
    for entry in list(folder_of(target)) {
        if entry.file_name().to_string_lossy().starts_with(&prefix) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// Text that differs between processes and between calls.
pub fn unique_id() -> String {
    let now = UNIX_EPOCH.elapsed().unwrap_or_default();
    format!("{:x}{:x}", std::process::id(), now.as_nanos())
}

/// Windows refuses to replace a file while a virus scanner or the agent has it open, so there the
/// rename is tried again for a second.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    if cfg!(windows) {
        for _ in 0..20 {
            if fs::rename(from, to).is_ok() {
                return Ok(());
            }
            thread::sleep(Duration::from_millis(50));
        }
    }
    fs::rename(from, to)
}

/// Makes the renames in a folder survive a power cut. Windows has no such call.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) {
        File::open(folder)?.sync_all()?;
    }
    Ok(())
}
