//! Where CC Switch keeps its files.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::{
    agents::read_config,
    edit::{Format, tree},
    sys::Host,
};

const DATABASE_FILE: &str = "cc-switch.db";
const JSON_FILE: &str = "config.json";
/// The desktop app records here that the user has moved its data folder.
const APP_PATHS_FILE: &str = "com.ccswitch.desktop/app_paths.json";

pub fn default_store(host: &Host) -> Option<PathBuf> {
    if let Some(folder) = host.path_var("CC_SWITCH_CONFIG_DIR") {
        return store_in(&folder);
    }
    match moved_folder(host) {
        Some(folder) => store_in(&folder),
        None => store_in(&host.home.join(".cc-switch")),
    }
}

/// Like the app, this ignores a folder that does not exist.
fn moved_folder(host: &Host) -> Option<PathBuf> {
    let paths = read_json(&app_data_folder(host).join(APP_PATHS_FILE));
    let moved = tree::text(&paths, "app_config_dir_override")?.trim();
    let folder = host.absolute_from(&host.home, Path::new(moved));
    log::debug!("CC Switch's data was moved to {}", folder.display());
    folder.is_dir().then_some(folder)
}

fn app_data_folder(host: &Host) -> PathBuf {
    if cfg!(target_os = "macos") {
        host.home.join("Library/Application Support")
    } else if cfg!(windows) {
        host.path_var("APPDATA")
            .unwrap_or_else(|| host.home.join("AppData/Roaming"))
    } else {
        host.path_var("XDG_DATA_HOME")
            .unwrap_or_else(|| host.home.join(".local/share"))
    }
}

pub fn store_in(folder: &Path) -> Option<PathBuf> {
    let files = [folder.join(DATABASE_FILE), folder.join(JSON_FILE)];
    files.into_iter().find(|file| file.exists())
}

/// If `file` is CC Switch's database, returns the folder with its backups, if there is one.
pub fn backups_of(file: &Path) -> Option<PathBuf> {
    let folder = file.with_file_name("backups");
    (file.ends_with(DATABASE_FILE) && folder.exists()).then_some(folder)
}

/// The app's own settings, or null.
pub(super) fn settings_beside(database: &Path) -> Value {
    read_json(&database.with_file_name("settings.json"))
}

fn read_json(file: &Path) -> Value {
    read_config(file, Format::Json).unwrap_or_else(|error| {
        log::debug!("ignoring a file of CC Switch: {error:#}");
        Value::Null
    })
}
