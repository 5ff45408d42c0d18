//! The change marker: a one-line file that shells read at each prompt, to notice a change.

use std::{
    io::{self, Write},
    path::Path,
};

use crate::sys::{Host, files};

/// Tells the shells that something changed. If this fails, they only refresh later.
pub(super) fn notify_shells(host: &Host) {
    if let Err(error) = write_marker(&host.change_marker_file()) {
        log::debug!("cannot write the change marker: {error}");
    }
}

fn write_marker(path: &Path) -> io::Result<()> {
    let line = files::unique_id() + "\n";
    let mut file = files::open_or_create(path)?;
    file.write_all(line.as_bytes())?;
    file.set_len(line.len() as u64)
}
