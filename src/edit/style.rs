//! Writes new values between brackets, in the style of the file that they go into.

use serde_json::Value;

use super::{
    outline::NewEntry,
    quote::{double_quoted, toml_key},
    tree,
};

/// One level of indentation in a file that has no example to follow.
pub(super) const DEFAULT_INDENT_STEP: &str = "  ";

pub(super) struct Style {
    pub fields: FieldSyntax,
    /// One level of indentation.
    pub indent_step: String,
}

/// How a field is written between brackets.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FieldSyntax {
    /// `"key": value`
    QuotedKey,
    /// `key: value`, as JSON5 allows.
    BareKey,
    /// `key = value`
    Toml,
}

/// A value as TOML on one line.
pub fn inline_toml(value: &Value) -> String {
    Style::new(FieldSyntax::Toml).one_line(value)
}

impl Style {
    pub fn new(fields: FieldSyntax) -> Self {
        Self {
            fields,
            indent_step: DEFAULT_INDENT_STEP.to_owned(),
        }
    }

    pub fn one_line(&self, value: &Value) -> String {
        match value {
            Value::String(text) => double_quoted(text),
            Value::Object(_) | Value::Array(_) => {
                let (open, close) = brackets(value);
                let entries = self.entries_on_one_line(&NewEntry::all_in(value));
                format!("{open}{entries}{close}")
            }
            scalar => scalar.to_string(),
        }
    }

    /// A value with a line for each entry. It starts on a line that is indented by `indent`.
    ///
    /// A list without mappings stays on one line. So does all of TOML, since version 1.0 allows
    /// no line break in an inline table.
    pub fn multiline(&self, value: &Value, indent: &str) -> String {
        let is_worth_lines = tree::has_fields(value) || tree::items(value).any(Value::is_object);
        if !is_worth_lines || self.fields == FieldSyntax::Toml {
            return self.one_line(value);
        }
        let (open, close) = brackets(value);
        let inner_indent = self.indented(indent);
        let entries = self.entries_on_own_lines(&NewEntry::all_in(value), &inner_indent);
        format!("{open}{entries}\n{indent}{close}")
    }

    /// Entries with commas between them, such as `"a": 1, "b": 2`.
    pub fn entries_on_one_line(&self, entries: &[NewEntry]) -> String {
        let mut parts = Vec::new();
        for entry in entries {
            parts.push(self.entry(entry.key, self.one_line(entry.value)));
        }
        parts.join(", ")
    }

    /// Entries with commas between them. Each starts with a line break and `indent`.
    pub fn entries_on_own_lines(&self, entries: &[NewEntry], indent: &str) -> String {
        let mut lines = Vec::new();
        for entry in entries {
            let text = self.entry(entry.key, self.multiline(entry.value, indent));
            lines.push(format!("\n{indent}{text}"));
        }
        lines.join(",")
    }

    /// `indent` and one level more.
    pub fn indented(&self, indent: &str) -> String {
        format!("{indent}{}", self.indent_step)
    }

    fn entry(&self, key: Option<&str>, value: String) -> String {
        let Some(key) = key else {
            return value;
        };
        match self.fields {
            FieldSyntax::Toml => format!("{} = {value}", toml_key(key)),
            FieldSyntax::BareKey if is_word(key) => format!("{key}: {value}"),
            FieldSyntax::BareKey | FieldSyntax::QuotedKey => {
                format!("{}: {value}", double_quoted(key))
            }
        }
    }
}

fn brackets(collection: &Value) -> (char, char) {
    if collection.is_object() {
        ('{', '}')
    } else {
        ('[', ']')
    }
}

fn is_word(key: &str) -> bool {
    !key.is_empty() && key.chars().all(|c| c.is_ascii_alphabetic() || c == '_')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn inline_toml_quotes_only_the_keys_that_need_it() {
        let value = json!({"a-b": [1, "x"], "a.b": {"c": true}});
        assert_eq!(
            inline_toml(&value),
            r#"{a-b = [1, "x"], "a.b" = {c = true}}"#
        );
    }

    #[test]
    fn a_list_of_scalars_stays_on_one_line() {
        let style = Style::new(FieldSyntax::BareKey);
        assert_eq!(
            style.multiline(&json!({"a": [1, 2], "b": [{"c": {}}]}), ""),
            "{\n  a: [1, 2],\n  b: [\n    {\n      c: {}\n    }\n  ]\n}"
        );
    }
}
