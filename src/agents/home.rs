//! Where an agent keeps its config.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::{Map, Value};

use super::Agent;
use crate::{
    edit::{self, Format},
    sys::{Host, files},
};

pub struct ConfigPaths {
    pub folder: PathBuf,
    /// The main config file.
    pub file: PathBuf,
}

impl ConfigPaths {
    pub fn in_folder(folder: PathBuf, file_name: &str) -> Self {
        let file = folder.join(file_name);
        Self { folder, file }
    }
}

/// An agent and one config folder. A user who moves the folder with a variable can have several.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentHome {
    #[serde(serialize_with = "write_id", deserialize_with = "read_id")]
    pub agent: &'static Agent,
    pub folder: PathBuf,
    /// The main config file.
    pub file: PathBuf,
}

impl AgentHome {
    /// The home that the agent would use if it were started now.
    pub fn locate(agent: &'static Agent, host: &Host) -> Self {
        let ConfigPaths { folder, file } = agent.config.locate(host);
        Self {
            agent,
            folder,
            file,
        }
    }

    /// Whether both are the same agent in the same folder, also through a symlink.
    pub fn is_same_as(&self, other: &Self) -> bool {
        if self.agent != other.agent {
            return false;
        }
        self.folder == other.folder || files::resolve(&self.folder) == files::resolve(&other.folder)
    }

    pub fn read_config(&self) -> Result<Value> {
        read_config(&self.file, self.agent.format)
    }

    /// The main config and the files with the agent's variables.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut files = vec![self.file.clone()];
        for (name, _) in self.agent.variable_files {
            files.push(self.folder.join(name));
        }
        files
    }

    /// The values of all the agent's variable files, as one mapping.
    pub fn read_variables(&self) -> Value {
        let mut variables = Map::new();
        for (name, format) in self.agent.variable_files {
            match read_config(&self.folder.join(name), *format) {
                Ok(Value::Object(values)) => variables.extend(values),
                Ok(_) => {}
                Err(error) => log::debug!("skipping a file of variables: {error:#}"),
            }
        }
        variables.into()
    }
}

/// The values in a config file. A missing file counts as an empty one.
pub fn read_config(path: &Path, format: Format) -> Result<Value> {
    let text = files::read(path)?.unwrap_or_default();
    edit::parse(format, &text).with_context(|| path.display().to_string())
}

fn write_id<S: Serializer>(agent: &&'static Agent, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(agent.id)
}

fn read_id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<&'static Agent, D::Error> {
    let id = String::deserialize(deserializer)?;
    super::get(&id).map_err(D::Error::custom)
}
