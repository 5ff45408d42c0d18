//! What belongs to the user, and the checks that ccs keeps it.

use std::fs;

use anyhow::{Context, Result, bail, ensure};
use ccs::edit::{
    self, Document, diff,
    tree::{self, FieldPath},
};
use fastrand::Rng;
use serde_json::{Value, json};

use super::configs::{CONFIGS, Config};
use crate::support::{
    Machine,
    user_configs::{self, OLD_KEY, UNRELATED_TOKEN},
};

/// Every key that the test gives to ccs starts with this.
pub const KEY_PREFIX: &str = "sk-test-key";

pub struct Model {
    pub machine: Machine,
    pub files: Vec<UserFile>,
    /// A line for each step so far.
    pub log: Vec<String>,
    names_used: usize,
}

/// The user's part of one agent's config.
pub struct UserFile {
    pub config: &'static Config,
    /// What the file would have if ccs had never run.
    pub values: Value,
    /// The fields that must have those values at all times.
    pub fields: Vec<FieldPath>,
    /// The items that must be in their lists at all times.
    pub items: Vec<(FieldPath, Value)>,
    /// Each must be in the file exactly once.
    pub comments: Vec<String>,
}

impl Model {
    /// Most agents start with a config, and some with none.
    pub fn new(rng: &mut Rng) -> Self {
        let mut machine = Machine::new();
        // This gives ccs the same folders on every system.
        machine.set("CCS_HOME", machine.path(".ccs"));
        user_configs::write_all(&machine);
        let mut log = Vec::new();
        let mut files = Vec::new();
        for config in &CONFIGS {
            if rng.u8(..5) == 0 {
                fs::remove_file(machine.path(config.file)).unwrap();
                // An empty file makes ccs use this name, and not `opencode.json`.
                if config.agent == "opencode" {
                    machine.write(config.file, "");
                }
                log.push(format!("{} starts with no config", config.agent));
            } else {
                add_optional_settings(&machine, config, rng, &mut log);
            }
            files.push(UserFile::new(&machine, config));
        }
        Self {
            machine,
            files,
            log,
            names_used: 0,
        }
    }

    /// A name that no earlier step has used, and that is not part of another.
    pub fn new_name(&mut self, prefix: &str) -> String {
        self.names_used += 1;
        format!("{prefix}{:03}", self.names_used)
    }

    /// The checks after every step.
    pub fn check_files(&self) -> Result<()> {
        for file in &self.files {
            file.check(&self.machine, UserFile::check_nothing_is_lost)?;
        }
        for (name, content) in self.machine.all_files() {
            let text = String::from_utf8(content.unwrap_or_default())?;
            if name.ends_with("/keys.json") {
                continue;
            }
            check_lacks(&name, &text, KEY_PREFIX)?;
            if !self.files.iter().any(|file| file.config.file == name) {
                check_lacks(&name, &text, OLD_KEY)?;
                check_lacks(&name, &text, UNRELATED_TOKEN)?;
            }
        }
        Ok(())
    }

    /// The check after `off`.
    pub fn check_restored(&self, agent: &str) -> Result<()> {
        self.file_of(agent)
            .check(&self.machine, UserFile::check_only_user_values)
    }

    pub fn file_of(&self, agent: &str) -> &UserFile {
        let file = self.files.iter().find(|file| file.config.agent == agent);
        file.expect("an agent's id")
    }
}

/// A failure shows the text before the key, which tells what put it there.
fn check_lacks(file: &str, text: &str, key: &str) -> Result<()> {
    const SHOWN_BYTES: usize = 400;
    if let Some(offset) = text.find(key) {
        let start = text.floor_char_boundary(offset.saturating_sub(SHOWN_BYTES));
        bail!(
            "the key {key} is in {file}, after: {}",
            &text[start..offset]
        );
    }
    Ok(())
}

fn add_optional_settings(machine: &Machine, config: &Config, rng: &mut Rng, log: &mut Vec<String>) {
    for (path, value) in config.optional {
        if rng.bool() {
            let parsed = serde_json::from_str(value).unwrap();
            edit_values(machine, config, |values| {
                tree::put(values, &tree::path(path), Some(parsed));
            });
            log.push(format!("{} starts with {path} = {value}", config.agent));
        }
    }
}

/// A missing file counts as an empty one.
pub fn read_text(machine: &Machine, config: &Config) -> String {
    fs::read_to_string(machine.path(config.file)).unwrap_or_default()
}

/// Changes a file as a careful person would, leaving the rest of its text alone.
pub fn edit_values(machine: &Machine, config: &Config, change: impl FnOnce(&mut Value)) {
    let text = read_text(machine, config);
    let document = Document::parse(config.format, &text).unwrap();
    let mut values = document.value.clone();
    change(&mut values);
    machine.write(config.file, document.rewrite(&values).unwrap().text);
}

impl UserFile {
    fn new(machine: &Machine, config: &'static Config) -> Self {
        let text = read_text(machine, config);
        Self {
            config,
            values: edit::parse(config.format, &text).unwrap(),
            fields: config
                .unrelated
                .iter()
                .map(|path| tree::path(path))
                .collect(),
            items: Vec::new(),
            comments: line_comments(&text),
        }
    }

    /// Runs `check` on the file's text and values, and shows the file if that fails.
    fn check(&self, machine: &Machine, check: fn(&Self, &str, &Value) -> Result<()>) -> Result<()> {
        let text = read_text(machine, self.config);
        edit::parse(self.config.format, &text)
            .and_then(|values| check(self, &text, &values))
            .with_context(|| format!("{text}\n{}", self.config.file))
    }

    fn check_nothing_is_lost(&self, text: &str, values: &Value) -> Result<()> {
        for path in &self.fields {
            let is_kept = tree::get(values, path) == tree::get(&self.values, path);
            ensure!(is_kept, "`{}` has changed", tree::name(path));
        }
        for (path, item) in &self.items {
            let list = tree::get(values, path).and_then(Value::as_array);
            let is_kept = list.is_some_and(|list| list.contains(item));
            ensure!(is_kept, "`{}` has lost {item}", tree::name(path));
        }
        for comment in &self.comments {
            let count = text.matches(comment).count();
            ensure!(count == 1, "the comment {comment:?} is there {count} times");
        }
        Ok(())
    }

    fn check_only_user_values(&self, _text: &str, values: &Value) -> Result<()> {
        if let Some(difference) = diff::differences(&self.values, values).first() {
            bail!(
                "after `off`, `{}` is {}, but the user's value is {}",
                difference.name(),
                json!(difference.new),
                json!(difference.old)
            );
        }
        Ok(())
    }
}

/// The comments in one of the first configs. No string in those has a marker and a space in it.
fn line_comments(text: &str) -> Vec<String> {
    let mut comments = Vec::new();
    for line in text.lines() {
        if let Some(start) = line.find("# ").or(line.find("// ")) {
            comments.push(line[start..].to_owned());
        }
    }
    comments
}
