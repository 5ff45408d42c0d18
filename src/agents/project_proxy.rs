//! Finding a proxy in a project's `.env`, for the agents that load that file.

use serde_json::Value;

use super::{LayerFile, Target};
use crate::{
    edit::{Format, tree},
    sys::{Host, files},
};

const PROXY_VARIABLES: [&str; 2] = ["HTTP_PROXY", "HTTPS_PROXY"];

/// The nearest file of variables above the current folder, if it is a project's and names a proxy.
/// Any other is left out, so that a mistake in it does not stop the key.
///
/// In each folder, the file in `agent_folder` hides the one beside it.
pub fn dotenv_layer(host: &Host, agent_folder: &str) -> Option<LayerFile> {
    let file = host
        .cwd
        .ancestors()
        .take_while(|folder| *folder != host.home)
        .flat_map(|folder| [folder.join(agent_folder).join(".env"), folder.join(".env")])
        .find(|file| file.is_file())?;
    let text = files::read(&file).ok()??.to_uppercase();
    let names_proxy = PROXY_VARIABLES.iter().any(|name| text.contains(name));
    names_proxy.then_some(LayerFile::project(file, Format::Dotenv))
}

pub fn proxy_in(variables: &Value) -> Option<Target> {
    for (name, value) in tree::fields(variables) {
        if PROXY_VARIABLES.contains(&name.to_uppercase().as_str()) && value != "" {
            return Some(Target::Described(format!("the proxy in {name}")));
        }
    }
    None
}
