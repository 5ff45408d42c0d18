//! Creating files, folders and links, which differs between Unix and Windows.

#[cfg(unix)]
pub use self::unix::*;
#[cfg(windows)]
pub use self::windows::*;

#[cfg(unix)]
mod unix {
    use std::{
        fs::{self, File, Permissions},
        io,
        os::unix::fs::{
            DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, chown, fchown, symlink,
        },
        path::Path,
    };

    use crate::sys::files::folder_of;

    pub fn link(target: &Path, link: &Path) -> io::Result<()> {
        symlink(target, link)
    }

    pub fn create_folder(folder: &Path) -> io::Result<()> {
        fs::DirBuilder::new().mode(0o700).create(folder)?;
        give_to_folder_owner(folder)
    }

    /// Creates `path` with the mode and owner of `model`, or owner-only if `model` is missing.
    pub fn create_file(path: &Path, model: &Path, is_executable: bool) -> io::Result<File> {
        let model = fs::metadata(model);
        let mode = if is_executable { 0o700 } else { 0o600 };
        let file = File::options()
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(path)?;
        let Ok(model) = model else {
            give_to_folder_owner(path)?;
            return Ok(file);
        };
        let created = file.metadata()?;
        if created.uid() != model.uid() || created.gid() != model.gid() {
            fchown(&file, Some(model.uid()), Some(model.gid()))?;
        }
        file.set_permissions(model.permissions())?;
        Ok(file)
    }

    pub fn make_owner_only(path: &Path) -> io::Result<()> {
        fs::set_permissions(path, Permissions::from_mode(0o600))
    }

    /// What root creates in a user's home must belong to that user.
    fn give_to_folder_owner(path: &Path) -> io::Result<()> {
        if !rustix::process::geteuid().is_root() {
            return Ok(());
        }
        let folder = fs::metadata(folder_of(path))?;
        chown(path, Some(folder.uid()), Some(folder.gid()))
    }
}

/// A new file inherits its access rights from its folder, which is private in a user's profile.
#[cfg(windows)]
mod windows {
    use std::{
        fs::{self, File},
        io,
        os::windows::fs::symlink_dir,
        path::Path,
    };

    pub fn link(target: &Path, link: &Path) -> io::Result<()> {
        if target.is_dir() {
            symlink_dir(target, link)
        } else {
            fs::hard_link(target, link)
        }
    }

    pub fn create_folder(folder: &Path) -> io::Result<()> {
        fs::create_dir(folder)
    }

    pub fn create_file(path: &Path, _model: &Path, _is_executable: bool) -> io::Result<File> {
        File::create_new(path)
    }

    pub fn make_owner_only(_path: &Path) -> io::Result<()> {
        Ok(())
    }
}
