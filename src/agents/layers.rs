//! The files that override an agent's main config, such as a project's or an administrator's.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{AgentHome, read_config};
use crate::{
    edit::{Format, tree},
    sys::Host,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LayerOwner {
    /// The file comes with a repository, so the user may never have read it.
    Project,
    /// The user or an administrator wrote it.
    Trusted,
}

/// A file that the agent reads if it exists.
pub struct LayerFile {
    pub path: PathBuf,
    pub format: Format,
    pub owner: LayerOwner,
}

impl LayerFile {
    pub fn project(path: PathBuf, format: Format) -> Self {
        let owner = LayerOwner::Project;
        Self {
            path,
            format,
            owner,
        }
    }

    pub fn trusted(path: PathBuf, format: Format) -> Self {
        let owner = LayerOwner::Trusted;
        Self {
            path,
            format,
            owner,
        }
    }
}

/// A [`LayerFile`] with its values.
pub struct Layer {
    pub path: PathBuf,
    pub owner: LayerOwner,
    pub values: Value,
}

/// Everything that overrides an agent's main config in the current folder.
pub struct Layers {
    /// The weakest comes first.
    pub readable: Vec<Layer>,
    /// The error for each file that ccs cannot read. The agent may still be able to read it.
    pub unreadable: Vec<anyhow::Error>,
}

impl Layers {
    pub fn read(host: &Host, home: &AgentHome) -> Self {
        let mut readable = Vec::new();
        let mut unreadable = Vec::new();
        for LayerFile {
            path,
            format,
            owner,
        } in home.agent.guard.layers(host, home)
        {
            match read_config(&path, format) {
                Ok(values) if tree::fields(&values).next().is_none() => {}
                Ok(values) => {
                    log::debug!("{} also reads {}", home.agent.title, path.display());
                    readable.push(Layer {
                        path,
                        owner,
                        values,
                    });
                }
                Err(error) => unreadable.push(error),
            }
        }
        Self {
            readable,
            unreadable,
        }
    }

    /// `config` with every readable layer over it.
    pub fn merged_over(&self, config: &Value) -> Value {
        let mut merged = config.clone();
        for layer in &self.readable {
            tree::merge(&mut merged, &layer.values);
        }
        merged
    }

    /// Makes `overrides` win over each project file, as the settings of a run do.
    pub fn override_projects(&mut self, overrides: &Value) {
        for layer in &mut self.readable {
            if layer.owner == LayerOwner::Project {
                tree::merge(&mut layer.values, overrides);
            }
        }
    }

    /// Merges the layers over the main config, and asks `find_problem` about the result.
    ///
    /// A problem is returned with the layer that introduced it, or with `None` if it was already
    /// in the main config. A problem that a stronger layer removes does not count.
    pub fn blame<T>(
        &self,
        config: &Value,
        find_problem: impl Fn(&Value) -> Option<T>,
    ) -> Option<(Option<&Path>, T)> {
        let mut blamed = find_problem(config).map(|problem| (None, problem));
        if self.readable.is_empty() {
            return blamed;
        }
        let mut merged = config.clone();
        for layer in &self.readable {
            tree::merge(&mut merged, &layer.values);
            match find_problem(&merged) {
                None => blamed = None,
                Some(problem) if blamed.is_none() => {
                    blamed = Some((Some(layer.path.as_path()), problem));
                }
                Some(_) => {}
            }
        }
        blamed
    }
}

/// The folders from the repository's root down to the current folder.
/// Outside a repository, they start at the root of the file system.
pub fn project_folders(host: &Host) -> Vec<&Path> {
    let mut folders = Vec::new();
    for folder in host.cwd.ancestors() {
        folders.push(folder);
        if folder.join(".git").exists() {
            break;
        }
    }
    folders.reverse();
    folders
}

/// The folder in which an administrator sets an agent up, by its name on each system.
pub struct SystemFolder {
    /// The name under `/etc`.
    pub linux: &'static str,
    /// The name under `/Library/Application Support`.
    pub macos: &'static str,
    /// The path under `C:\`.
    pub windows: &'static str,
}

impl SystemFolder {
    pub fn path(&self) -> PathBuf {
        match std::env::consts::OS {
            "macos" => Path::new("/Library/Application Support").join(self.macos),
            "windows" => Path::new("C:\\").join(self.windows),
            _ => Path::new("/etc").join(self.linux),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Says which file makes `url` wrong. The layers are named `1`, `2` and so on.
    fn blamed(main: &str, layers: &[&str]) -> Option<String> {
        let readable = layers.iter().zip(1..).map(|(url, number)| Layer {
            path: format!("{number}").into(),
            owner: LayerOwner::Project,
            values: json!({ "url": url }),
        });
        let layers = Layers {
            readable: readable.collect(),
            unreadable: Vec::new(),
        };
        let is_wrong = |config: &Value| (config["url"] != "right").then_some(());
        let (file, ()) = layers.blame(&json!({ "url": main }), is_wrong)?;
        Some(file.map_or("main".into(), |file| file.display().to_string()))
    }

    #[test]
    fn the_file_that_introduced_a_problem_is_blamed() {
        assert_eq!(blamed("wrong", &["wrong"]).unwrap(), "main");
        assert_eq!(blamed("right", &["wrong", "wrong"]).unwrap(), "1");
        assert_eq!(blamed("wrong", &["right", "wrong"]).unwrap(), "2");
    }

    #[test]
    fn a_problem_that_a_stronger_file_removes_does_not_count() {
        assert_eq!(blamed("right", &["wrong", "right"]), None);
    }
}
