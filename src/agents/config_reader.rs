//! Reading another program's config so that the parts which were not read can be listed.

use std::{cell::RefCell, collections::BTreeSet, rc::Rc};

use serde_json::Value;

use crate::edit::tree::{self, FieldPath};

/// A place in a config. All readers of one config share the record of what has been read.
#[derive(Clone)]
pub struct ConfigReader<'a> {
    value: &'a Value,
    path: FieldPath,
    read_paths: Rc<RefCell<BTreeSet<FieldPath>>>,
}

impl<'a> ConfigReader<'a> {
    pub fn new(config: &'a Value) -> Self {
        Self {
            value: config,
            path: FieldPath::new(),
            read_paths: Rc::default(),
        }
    }

    /// The place at a dotted path, in which a number is an index. Its value may be null.
    pub fn at(&self, dotted: &str) -> Self {
        let mut place = self.clone();
        for name in dotted.split('.') {
            place = place.child(name);
        }
        place
    }

    /// Like [`ConfigReader::at`], for one name that may contain dots.
    pub fn child(&self, name: &str) -> Self {
        let value = match name.parse::<usize>() {
            Ok(index) if self.value.is_array() => &self.value[index],
            _ => &self.value[name],
        };
        let mut path = self.path.clone();
        path.push(name.into());
        Self {
            value,
            path,
            read_paths: Rc::clone(&self.read_paths),
        }
    }

    /// The fields of a mapping, or the items of a list.
    pub fn children(&self) -> Vec<Self> {
        match self.value {
            Value::Object(map) => map.keys().map(|name| self.child(name)).collect(),
            Value::Array(items) => (0..items.len())
                .map(|index| self.child(&index.to_string()))
                .collect(),
            _ => Vec::new(),
        }
    }

    /// The last name of the path.
    pub fn name(&self) -> &str {
        self.path.last().map_or("", String::as_str)
    }

    /// The value. Looking at it does not count as reading it.
    pub fn peek(&self) -> &'a Value {
        self.value
    }

    /// The value, if it is text that is not blank. This does not count as reading it.
    pub fn peek_text(&self) -> Option<&'a str> {
        self.value.as_str().filter(|text| !text.trim().is_empty())
    }

    /// Reads the value, if it is text that is not blank.
    pub fn text(&self) -> Option<&'a str> {
        let text = self.peek_text()?;
        self.mark_read();
        Some(text)
    }

    /// Records that the value, with everything in it, needs no mention.
    pub fn mark_read(&self) {
        self.read_paths.borrow_mut().insert(self.path.clone());
    }

    /// Records that the name has been used, such as a model's id, but nothing under it.
    pub fn mark_name_read(&self) {
        self.child("").mark_read();
    }

    /// A message that lists what has not been read below this place, if there is anything.
    pub fn describe_unread(&self) -> Option<String> {
        let paths = self.unread();
        if paths.is_empty() {
            return None;
        }
        let names = tree::names(&paths);
        Some(format!("{names}: ccs does not import such settings."))
    }

    /// A whole unread table is one path.
    fn unread(&self) -> Vec<FieldPath> {
        let mut paths = Vec::new();
        if self.read_paths.borrow().contains(&self.path) {
            return paths;
        }
        for child in self.children() {
            if child.is_partly_read() {
                paths.extend(child.unread());
            } else if child.says_something() {
                paths.push(child.path);
            }
        }
        paths
    }

    /// The dotted path, for a message.
    pub fn show(&self) -> String {
        tree::name(&self.path)
    }

    fn is_partly_read(&self) -> bool {
        let read_paths = self.read_paths.borrow();
        let next = read_paths.range(self.path.clone()..).next();
        next.is_some_and(|path| path.starts_with(&self.path))
    }

    /// An empty mapping counts, because its name may be a model's id.
    fn says_something(&self) -> bool {
        match self.value {
            Value::Null => false,
            Value::String(text) => !text.trim().is_empty(),
            Value::Array(items) => !items.is_empty(),
            _ => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_was_not_read_is_listed_by_its_shortest_path() {
        let config = json!({
            "url": "u",
            "blank": "",
            "hooks": { "a": 1, "b": 2 },
            "models": [{ "id": "m", "input": ["image"] }, { "id": "n" }],
        });
        let reader = ConfigReader::new(&config);
        reader.at("url").text();
        reader.at("models.0.id").text();
        reader.at("hooks.a").peek();
        assert_eq!(
            tree::names(&reader.unread()),
            "`hooks`, `models.0.input`, `models.1`"
        );
    }
}
