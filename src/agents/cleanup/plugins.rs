//! Finding the plugins that ccs installed, each of which is a folder of files.

use std::path::{Path, PathBuf};

use super::marks::{has_script_mark, mentions_pin_hook};
use crate::{
    agents::{AgentHome, PROVIDER_ID_PREFIX},
    sys::files,
};

/// Python compiles a plugin into this folder.
const CACHE_FOLDER: &str = "__pycache__";

impl AgentHome {
    /// The files of each plugin folder that is named after ccs.
    pub fn plugins_named_after_ccs(&self) -> Vec<Vec<PathBuf>> {
        let Some(parent) = self.agent.cleanup.plugins_folder() else {
            return Vec::new();
        };
        let mut plugins = Vec::new();
        for entry in files::list(&self.folder.join(parent)) {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name == "ccs" || name.starts_with(PROVIDER_ID_PREFIX) {
                plugins.push(files_in(&entry.path()));
            }
        }
        plugins
    }

    /// Whether this text, from a file that ccs would write as a whole, says that it is from ccs.
    pub fn is_own_script(&self, text: &str) -> bool {
        has_script_mark(text) || mentions_pin_hook(text, self.agent.id)
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in files::list(folder) {
        let Ok(kind) = entry.file_type() else {
            continue;
        };
        if kind.is_file() {
            found.push(entry.path());
        } else if kind.is_dir() && entry.file_name() != CACHE_FOLDER {
            found.extend(files_in(&entry.path()));
        }
    }
    found
}
