//! Seeded documents in each format, written in the many ways that people and editors write them.
#![allow(dead_code, reason = "each suite uses a part")]

use ccs::edit::Format;
use fastrand::Rng;
use serde_json::{Map, Value, json};

const KEYS: [&str; 10] = [
    "model",
    "env",
    "a",
    "b_c",
    "x-y",
    "模型",
    "a.b",
    "no",
    "2025-01-01",
    "with space",
];
const STRINGS: [&str; 16] = [
    "plain",
    "",
    "two words",
    "完成",
    "it's",
    "say \"hi\"",
    "a # b",
    "a: b",
    "// no",
    "https://h.example/v1",
    "yes",
    "12:30",
    "1_000",
    "back\\slash",
    "line\nbreak",
    "=\u{85}\u{2028}",
];

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

pub fn value(rng: &mut Rng, depth: usize) -> Value {
    match rng.u8(..if depth == 0 { 5 } else { 9 }) {
        0 => json!(rng.u16(..)),
        1 => json!(rng.bool()),
        2..=4 => json!(pick(rng, &STRINGS)),
        5 => (0..rng.usize(..4)).map(|_| value(rng, depth - 1)).collect(),
        _ => mapping(rng, depth - 1),
    }
}

pub fn mapping(rng: &mut Rng, depth: usize) -> Value {
    (0..rng.usize(..5))
        .map(|_| (pick(rng, &KEYS).to_owned(), value(rng, depth)))
        .collect::<Map<_, _>>()
        .into()
}

/// Sets, adds or removes something at a random place.
pub fn mutate(rng: &mut Rng, target: &mut Value) {
    match target {
        Value::Object(map) => {
            let key = pick(rng, &KEYS);
            let existing = map.keys().nth(rng.usize(..map.len().max(1))).cloned();
            match (rng.u8(..5), existing) {
                (0, Some(key)) => {
                    map.shift_remove(&key);
                }
                (1..=3, Some(key)) => mutate(rng, &mut map[&key]),
                _ => {
                    map.insert(key.into(), value(rng, 2));
                }
            }
        }
        Value::Array(items) if !items.is_empty() && rng.bool() => {
            items.remove(rng.usize(..items.len()));
        }
        Value::Array(items) => items.push(value(rng, 1)),
        scalar => *scalar = value(rng, 2),
    }
}

/// Writes values as a document, with random quoting, indentation and comments.
pub struct Writer {
    pub rng: Rng,
    format: Format,
    /// One level of indentation.
    step: &'static str,
    /// Each comment is numbered, so that a lost one can be noticed.
    pub comments: usize,
}

impl Writer {
    pub fn new(seed: u64, format: Format) -> Self {
        let mut rng = Rng::with_seed(seed);
        let step = pick(
            &mut rng,
            if format == Format::Yaml {
                &["  ", "    "]
            } else {
                &["  ", "    ", "\t"]
            },
        );
        Self {
            rng,
            format,
            step,
            comments: 0,
        }
    }

    pub fn document(&mut self, value: &Value) -> String {
        let mut text = match self.format {
            Format::Yaml => format!(
                "{}{}",
                pick(&mut self.rng, &["", "", "---\n"]),
                self.yaml(value, "")
            ),
            Format::Toml => self.toml(value, &[], ""),
            _ => self.flow(value, Some("")) + "\n",
        };
        if self.rng.u8(..4) == 0 {
            text.pop();
        }
        if self.rng.u8(..4) == 0 {
            text = text.replace('\n', "\r\n");
        }
        if self.rng.u8(..4) == 0 {
            text.insert(0, '\u{feff}');
        }
        text
    }

    fn comment(&mut self) -> String {
        if self.format == Format::Json || self.rng.u8(..4) > 0 {
            return String::new();
        }
        self.comments += 1;
        let marker = if matches!(self.format, Format::Yaml | Format::Toml) {
            "#"
        } else {
            "//"
        };
        format!(" {marker} note-{}, 注 }}", self.comments)
    }

    fn string(&mut self, text: &str, as_key: bool) -> String {
        let word = text.starts_with(|c: char| c.is_ascii_lowercase())
            && text.chars().all(|c| c.is_ascii_lowercase() || c == '_');
        let loose = !matches!(self.format, Format::Json | Format::JsonComments);
        let bare =
            word && !["yes", "no"].contains(&text) && (as_key || self.format == Format::Yaml);
        match self.rng.u8(..3) {
            0 if loose && !text.contains(['\'', '\\', '\n', '\u{85}']) => format!("'{text}'"),
            1 if loose && bare => text.into(),
            _ => json!(text)
                .to_string()
                .replace('\u{85}', "\\u0085")
                .replace('\u{2028}', "\\u2028"),
        }
    }

    /// Writes a value with brackets, as in JSON. With no `indent`, it stays on one line.
    fn flow(&mut self, value: &Value, indent: Option<&str>) -> String {
        let (open, close, entries): (_, _, Vec<_>) = match value {
            Value::String(text) => return self.string(text, false),
            Value::Object(map) => (
                "{",
                "}",
                map.iter().map(|(key, value)| (Some(key), value)).collect(),
            ),
            Value::Array(items) => ("[", "]", items.iter().map(|item| (None, item)).collect()),
            scalar => return scalar.to_string(),
        };
        // One in four is written on a single line.
        let indent = if indent.is_some() && self.rng.u8(..4) > 0 {
            indent
        } else {
            None
        };
        let inner = indent.map(|indent| format!("{indent}{}", self.step));
        let trailing = self.format == Format::Json5 && self.rng.bool();
        let padding = pick(&mut self.rng, &["", " "]);
        let mut text = String::from(open);
        for (index, (key, value)) in entries.iter().enumerate() {
            let separator = if self.format == Format::Toml {
                " = "
            } else {
                ": "
            };
            let key = key
                .map(|key| self.string(key, true) + separator)
                .unwrap_or_default();
            let comma = if trailing || index + 1 < entries.len() {
                ","
            } else {
                ""
            };
            let value = self.flow(value, inner.as_deref());
            text += &match &inner {
                Some(inner) => format!("\n{inner}{key}{value}{comma}{}", self.comment()),
                None => format!("{padding}{key}{value}{comma}"),
            };
        }
        match indent {
            Some(indent) => format!("{text}\n{indent}{close}"),
            None => format!("{text}{padding}{close}"),
        }
    }

    fn yaml(&mut self, value: &Value, indent: &str) -> String {
        let entries: Vec<_> = match value {
            Value::Object(map) => map
                .iter()
                .map(|(key, value)| (self.string(key, true) + ":", value))
                .collect(),
            list => list
                .as_array()
                .unwrap()
                .iter()
                .map(|item| ("-".to_owned(), item))
                .collect(),
        };
        let mut text = String::new();
        for (head, child) in entries {
            if self.rng.u8(..5) == 0 {
                text += &format!("{indent}{}\n", self.comment().trim());
            }
            let filled =
                child.as_object().is_some_and(|map| !map.is_empty()) || child.get(0).is_some();
            text += &if !filled || self.rng.u8(..4) == 0 {
                format!(
                    "{indent}{head} {}{}\n",
                    self.flow(child, None),
                    self.comment()
                )
            } else if head == "-" {
                format!(
                    "{indent}- {}",
                    &self.yaml(child, &format!("{indent}  "))[indent.len() + 2..]
                )
            } else {
                let step = if child.is_array() && self.rng.bool() {
                    ""
                } else {
                    self.step
                };
                format!(
                    "{indent}{head}{}\n{}",
                    self.comment(),
                    self.yaml(child, &format!("{indent}{step}"))
                )
            };
        }
        text
    }

    fn toml(&mut self, table: &Value, path: &[String], dotted: &str) -> String {
        let mut lines = String::new();
        let mut sections = String::new();
        for (key, child) in table.as_object().unwrap() {
            let key = self.string(key, true);
            let filled = child.as_object().is_some_and(|map| !map.is_empty());
            match self.rng.u8(..4) {
                0 if filled => lines += &self.toml(child, path, &format!("{dotted}{key}.")),
                1 | 2 if child.is_object() && dotted.is_empty() => {
                    let path = [path, &[key]].concat();
                    let body = self.toml(child, &path, "");
                    if !body.starts_with("\n[") || self.rng.bool() {
                        sections += &format!("\n[{}]{}\n", path.join("."), self.comment());
                    }
                    sections += &body;
                }
                _ => {
                    lines += &format!(
                        "{dotted}{key} = {}{}\n",
                        self.flow(child, None),
                        self.comment()
                    )
                }
            }
        }
        lines + &sections
    }
}
