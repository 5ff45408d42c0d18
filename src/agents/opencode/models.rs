//! The models that named agents choose, in configs and in Markdown files.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::{AGENT, CONFIG_FILES, guard::extra_folders, inline_config};
use crate::{
    agents::{AgentHome, Layers, read_config},
    edit::{self, Format, tree},
    sys::{Host, files},
};

/// The tables of named agents. An entry of `mode` overrides the same entry of `agent`.
pub(super) const AGENT_TABLES: [&str; 2] = ["agent", "mode"];
const MARKDOWN_FOLDERS: [&str; 4] = ["agent", "agents", "mode", "modes"];

/// An agent that has a model of its own.
#[derive(Debug, PartialEq)]
pub(super) struct AgentModel {
    /// The one of [`AGENT_TABLES`] in which a stronger config can override the model.
    pub table: &'static str,
    pub agent: String,
    pub model: String,
}

/// The model's id without its provider, if that provider is `provider_id`.
pub(super) fn model_of<'a>(provider_id: &str, model: &'a str) -> Option<&'a str> {
    model.strip_prefix(provider_id)?.strip_prefix('/')
}

/// Removes each model of another provider from a table of agents or commands.
pub(super) fn remove_other_models(table: &mut Value, provider_id: &str) {
    for (_, entry) in table.as_object_mut().into_iter().flatten() {
        if let Some(model) = tree::text(entry, "model")
            && model_of(provider_id, model).is_none()
        {
            tree::put(entry, &["model"], None);
        }
    }
}

/// The agents' models in everything that OpenCode reads in the current folder.
pub(super) fn agent_models(host: &Host, home: &AgentHome) -> Vec<AgentModel> {
    let mut merged = json!({});
    for name in CONFIG_FILES.iter().rev() {
        match read_config(&home.folder.join(name), AGENT.format) {
            Ok(config) => tree::merge(&mut merged, &config),
            Err(error) => log::debug!("not looking for agents in a config: {error:#}"),
        }
    }
    merge_markdown_agents(&mut merged, &home.folder);
    merged = Layers::read(host, home).merged_over(&merged);
    for folder in extra_folders(host) {
        merge_markdown_agents(&mut merged, &folder);
    }
    if let Ok(inline) = inline_config(host) {
        tree::merge(&mut merged, &inline);
    }

    let mut models = Vec::new();
    for table in AGENT_TABLES {
        for (agent, entry) in tree::fields(&merged[table]) {
            if let Some(model) = tree::text(entry, "model") {
                models.push(AgentModel {
                    table,
                    agent: agent.clone(),
                    model: model.into(),
                });
            }
        }
    }
    models
}

fn merge_markdown_agents(config: &mut Value, config_folder: &Path) {
    for name in MARKDOWN_FOLDERS {
        let folder = config_folder.join(name);
        for path in markdown_files(&folder, &mut HashSet::new()) {
            let Ok(Some(text)) = files::read(&path) else {
                log::debug!("not looking for a model in {}", path.display());
                continue;
            };
            let Some(model) = front_matter_field(&text, "model") else {
                continue;
            };
            let agent = match front_matter_field(&text, "name") {
                Some(name) => name,
                None => agent_name(&folder, &path),
            };
            tree::put(config, &["agent", &agent, "model"], Some(model.into()));
        }
    }
}

/// OpenCode follows links, so `visited` guards against a loop.
fn markdown_files(folder: &Path, visited: &mut HashSet<PathBuf>) -> Vec<PathBuf> {
    let mut found = Vec::new();
    if !visited.insert(files::resolve(folder)) {
        return found;
    }
    for entry in files::list(folder) {
        let path = entry.path();
        if path.is_dir() {
            found.extend(markdown_files(&path, visited));
        } else if path.extension().is_some_and(|extension| extension == "md") {
            found.push(path);
        }
    }
    found
}

/// The agent in `team/review.md` is named `team/review`.
fn agent_name(folder: &Path, file: &Path) -> String {
    let relative = file.strip_prefix(folder).unwrap_or(file).with_extension("");
    let parts: Vec<_> = relative.iter().map(|part| part.to_string_lossy()).collect();
    parts.join("/")
}

/// OpenCode accepts front matter that is not valid YAML, so only the field's own line is parsed.
fn front_matter_field(text: &str, field: &str) -> Option<String> {
    let mut lines = text.trim_start_matches('\u{feff}').lines();
    if lines.next()?.trim_end() != "---" {
        return None;
    }
    let line = lines
        .take_while(|line| line.trim_end() != "---")
        .find(|line| line.starts_with(&format!("{field}:")))?;
    let values = edit::parse(Format::Yaml, line).ok()?;
    tree::text(&values, field).map(String::from)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_the_models_of_other_providers_are_removed() {
        let mut agents = json!({
            "a": { "model": "ccs-a/m" },
            "b": { "model": "ccs-ab/m", "steps": 3 },
        });
        remove_other_models(&mut agents, "ccs-a");
        assert_eq!(
            agents,
            json!({ "a": { "model": "ccs-a/m" }, "b": { "steps": 3 } })
        );
    }

    #[test]
    fn a_model_is_read_only_from_the_front_matter() {
        let text = "---\r\ndescription: a: b\r\nmodel: 'old/m' # Mine.\r\n---\r\n";
        assert_eq!(front_matter_field(text, "model").unwrap(), "old/m");
        assert_eq!(front_matter_field("---\n---\nmodel: old/m", "model"), None);
    }

    #[test]
    fn a_markdown_agent_is_named_by_its_path() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join(".opencode/agents/team");
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("review.md"), "---\nmodel: old/m\n---\n").unwrap();
        let host = Host::empty(root.path());
        let expected = AgentModel {
            table: "agent",
            agent: "team/review".into(),
            model: "old/m".into(),
        };
        assert_eq!(
            agent_models(&host, &AgentHome::locate(&AGENT, &host)),
            [expected]
        );
    }
}
