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
        let metadata = fs::metadata(model);
        let mode = if is_executable { 0o700 } else { 0o600 };
        let file = File::options()
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(path)?;
        let Ok(metadata) = metadata else {
            give_to_folder_owner(path)?;
            return Ok(file);
        };
        let created = file.metadata()?;
        if created.uid() != metadata.uid() || created.gid() != metadata.gid() {
            fchown(&file, Some(metadata.uid()), Some(metadata.gid()))?;
        }
        file.set_permissions(metadata.permissions())?;
        copy_extended_attributes(model, &file);
        Ok(file)
    }

    /// On Linux, a file's ACL is one of its extended attributes.
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    fn copy_extended_attributes(from: &Path, to: &File) {
        use rustix::fs::{XattrFlags, fsetxattr, getxattr, listxattr};

        /// Linux allows no more for one value, or for the list of names.
        const MAX_BYTES: usize = 64 * 1024;

        let mut names = vec![0; MAX_BYTES];
        // Some file systems do not support them.
        let Ok(length) = listxattr(from, &mut names[..]) else {
            return;
        };
        let mut value = vec![0; MAX_BYTES];
        for name in names[..length]
            .split(|byte| *byte == 0)
            .filter(|name| !name.is_empty())
        {
            let copied = getxattr(from, name, &mut value[..])
                .and_then(|length| fsetxattr(to, name, &value[..length], XattrFlags::empty()));
            // The system sets some attributes itself, and does not let a user copy them.
            if let Err(error) = copied {
                log::debug!("cannot copy an attribute of {}: {error}", from.display());
            }
        }
    }

    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    fn copy_extended_attributes(_from: &Path, _to: &File) {}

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
