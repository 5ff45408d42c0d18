//! What users and agents do to a config between two commands.

use anyhow::Result;
use ccs::edit::{
    self, Format,
    tree::{self, FieldPath},
};
use fastrand::Rng;
use serde_json::{Value, json};

use super::model::{Model, UserFile, edit_values, read_text};
use crate::{
    documents::{self, Writer},
    support::Machine,
};

/// One edit of one file. Each method returns a line for the log, or `None` if it did nothing.
struct OutsideEdit<'a> {
    machine: &'a Machine,
    file: &'a mut UserFile,
    rng: &'a mut Rng,
    /// A new name for whatever the edit adds.
    name: String,
}

pub fn edit_one_file(model: &mut Model, rng: &mut Rng) -> Result<()> {
    edit_file(model, rng.usize(..model.files.len()), rng);
    Ok(())
}

pub fn edit_every_file(model: &mut Model, rng: &mut Rng) -> Result<()> {
    for index in 0..model.files.len() {
        edit_file(model, index, &mut rng.fork());
    }
    Ok(())
}

fn edit_file(model: &mut Model, index: usize, rng: &mut Rng) {
    let name = model.new_name("mine");
    let edit = OutsideEdit {
        machine: &model.machine,
        file: &mut model.files[index],
        rng,
        name,
    };
    if let Some(description) = edit.make() {
        let agent = model.files[index].config.agent;
        model.log.push(format!("{agent}: {description}"));
    }
}

impl OutsideEdit<'_> {
    fn make(mut self) -> Option<String> {
        match self.rng.u8(..10) {
            0 | 1 => self.add_field(),
            2 => self.add_provider(),
            3 => self.add_item(),
            4 => self.change_field(),
            5 | 6 => self.add_comment(),
            7 => self.choose_model(),
            _ => self.rewrite(),
        }
    }

    fn add_field(&mut self) -> Option<String> {
        let table = self.rng.choice(self.file.config.shared_tables)?;
        let value = documents::value(self.rng, 1);
        Some(self.add(table, value))
    }

    fn add_provider(&mut self) -> Option<String> {
        let table = self.rng.choice(self.file.config.provider_tables)?;
        Some(self.add(table, json!({"name": self.name})))
    }

    fn add(&mut self, table: &str, value: Value) -> String {
        let path = tree::child_path(table, &self.name);
        self.file.fields.push(path.clone());
        self.set(&path, value)
    }

    fn change_field(&mut self) -> Option<String> {
        let path = self.rng.choice(&self.file.fields)?.clone();
        if !path.last()?.starts_with("mine") {
            return None;
        }
        Some(self.set(&path, json!({"name": self.name})))
    }

    /// Only while ccs is off, since a switch is meant to replace an edit of its own value.
    fn choose_model(&mut self) -> Option<String> {
        if self.current_values() != self.file.values {
            return None;
        }
        let path = tree::path(self.file.config.model);
        Some(self.set(&path, json!(format!("home/{}", self.name))))
    }

    fn current_values(&self) -> Value {
        let config = self.file.config;
        edit::parse(config.format, &read_text(self.machine, config)).unwrap()
    }

    fn set(&mut self, path: &FieldPath, value: Value) -> String {
        self.change_values(|values| tree::put(values, path, Some(value.clone())));
        format!("set {} = {value}", tree::name(path))
    }

    fn add_item(&mut self) -> Option<String> {
        let (list, template) = self.rng.choice(self.file.config.shared_lists)?;
        let path = tree::path(list);
        let item: Value = serde_json::from_str(&template.replace("NAME", &self.name)).unwrap();
        self.change_values(|values| {
            let mut items = tree::get(values, &path).cloned().unwrap_or(json!([]));
            items.as_array_mut().unwrap().push(item.clone());
            tree::put(values, &path, Some(items));
        });
        let description = format!("append {item} to {list}");
        self.file.items.push((path, item));
        Some(description)
    }

    /// Makes the same change in the file and in the model.
    fn change_values(&mut self, change: impl Fn(&mut Value)) {
        change(&mut self.file.values);
        edit_values(self.machine, self.file.config, change);
    }

    /// The comment may be on any line, also inside what ccs wrote.
    fn add_comment(&mut self) -> Option<String> {
        let config = self.file.config;
        let comment = match config.format {
            Format::Json => return None,
            Format::Yaml | Format::Toml => format!("# about {}", self.name),
            _ => format!("// about {}", self.name),
        };
        let mut text = read_text(self.machine, config);
        let line_breaks: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
        let line_break = self.rng.choice(line_breaks)?;
        let line_end = text[..line_break].trim_end_matches('\r').len();
        let line = text[..line_end].lines().last()?.trim().to_owned();

        let has_comment = line.contains("# ") || line.contains("// ");
        let place = if has_comment || self.rng.bool() {
            text.insert_str(line_break + 1, &format!("{comment}\n"));
            "below"
        } else {
            text.insert_str(line_end, &format!(" {comment}"));
            "after"
        };
        self.machine.write(config.file, text);
        let description = format!("add `{comment}` {place} `{line}`");
        self.file.comments.push(comment);
        Some(description)
    }

    /// Writes the same values in another style, which drops the comments.
    fn rewrite(&mut self) -> Option<String> {
        let config = self.file.config;
        let mut values = self.current_values();
        if self.rng.bool() {
            values.sort_all_objects();
        }
        let is_json = !matches!(config.format, Format::Yaml | Format::Toml);
        let (text, style) = if is_json && self.rng.bool() {
            (format!("{values:#}\n"), "as plain JSON")
        } else {
            let mut writer = Writer::new(self.rng.u64(..), config.format);
            (writer.document(&values), "in a random style")
        };
        self.machine.write(config.file, text);
        self.file.comments.clear();
        Some(format!("rewrite the file {style}"))
    }
}
