//! The files and links that runs need, in ccs's data folder.

use std::{
    fs::{self, File},
    io,
    path::Path,
    time::{Duration, SystemTime},
};

use anyhow::Result;

use crate::{
    agents::LaunchPlan,
    sys::{
        Host,
        files::{self, Access},
    },
};

/// A run's folder is deleted when nothing in it has been used for this long.
const MAX_UNUSED_TIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub(super) fn write(host: &Host, launch: &LaunchPlan) -> Result<()> {
    let mut wrote_any = false;
    for (path, text) in &launch.files {
        if files::read(path)?.as_ref() != Some(text) {
            files::replace(path, text, Access::Keep)?;
            wrote_any = true;
        } else if let Err(error) = mark_as_used(path) {
            log::debug!("cannot mark {} as used: {error}", path.display());
        }
    }
    if wrote_any {
        delete_unused_folders(host);
    }
    for (link, target) in &launch.links {
        create_link(link, target)?;
    }
    Ok(())
}

fn mark_as_used(path: &Path) -> io::Result<()> {
    let file = File::options().append(true).open(path)?;
    file.set_modified(SystemTime::now())
}

fn create_link(link: &Path, target: &Path) -> Result<()> {
    if target.symlink_metadata().is_err() {
        files::create_folder(target)?;
    }
    // An agent that saves a file by renaming has replaced the link with a copy.
    let is_copy = link.symlink_metadata().is_ok_and(|found| found.is_file());
    if is_copy && let Err(error) = fs::remove_file(link) {
        log::debug!("cannot delete {}: {error}", link.display());
    }
    // Windows may not allow links, and another run may have made this one already.
    if let Err(error) = files::link(target, link) {
        log::debug!("did not create the link {}: {error}", link.display());
    }
    Ok(())
}

fn delete_unused_folders(host: &Host) {
    for entry in files::list(&LaunchPlan::root(host)) {
        let folder = entry.path();
        if is_unused(&folder)
            && let Err(error) = fs::remove_dir_all(&folder)
        {
            log::debug!("cannot delete {}: {error}", folder.display());
        }
    }
}

/// Links are not followed, since they lead to the user's own files.
fn is_unused(path: &Path) -> bool {
    let Ok(metadata) = path.symlink_metadata() else {
        return false;
    };
    let Ok(modified) = metadata.modified() else {
        return false;
    };
    let is_old = modified.elapsed().is_ok_and(|age| age > MAX_UNUSED_TIME);
    if is_old && metadata.is_dir() {
        return files::list(path).all(|entry| is_unused(&entry.path()));
    }
    is_old
}
