//! A gateway as another program's config describes it. `import` checks it and makes a provider.

use serde_json::Value;

use super::ProtocolNames;
use crate::{edit::tree, profile::Field, wire::Protocol};

/// Nothing in it has been checked yet.
///
/// A config may say the same thing in several places. The methods here keep the first value that
/// they are given, so callers try the strongest place first.
#[derive(Clone, Default)]
pub struct RawProvider {
    pub name: Option<String>,
    pub key: Option<String>,
    /// Each field's name as `ccs set` takes it, with its value as text.
    pub fields: Vec<(String, String)>,
    /// What the source has that ccs leaves out, with the reason.
    pub skipped: Vec<String>,
}

/// Where a tutorial's config has each thing, by dotted path.
pub struct TutorialLayout {
    pub name: &'static str,
    pub key: &'static str,
    pub fields: &'static [(Field, &'static str)],
    /// The paths that the agent's module reads itself.
    pub read_elsewhere: &'static [&'static str],
    /// The paths that have no effect in the real agent, each with an explanation.
    pub unsupported: &'static [(&'static str, &'static str)],
}

impl RawProvider {
    pub fn named(name: &str) -> Self {
        Self {
            name: Some(name.into()),
            ..Self::default()
        }
    }

    pub fn get(&self, field: Field) -> Option<&str> {
        self.get_by_name(field.name())
    }

    pub fn get_by_name(&self, name: &str) -> Option<&str> {
        let (_, text) = self.fields.iter().find(|(each, _)| each == name)?;
        Some(text)
    }

    pub fn has_url(&self) -> bool {
        self.get(Field::BaseUrl).is_some()
    }

    /// Whether it has a key, or the name of a variable that has one.
    pub fn has_key(&self) -> bool {
        self.key.is_some() || self.get(Field::KeyEnv).is_some()
    }

    /// Fills a field, unless it has a value. Blank text, null, lists and mappings are ignored.
    pub fn fill(&mut self, field: Field, value: impl Into<Value>) {
        self.fill_by_name(field.name(), value.into());
    }

    /// Like [`RawProvider::fill`], for an entry of `headers` or `env`.
    pub fn fill_entry(&mut self, table: Field, entry: &str, value: impl Into<Value>) {
        self.fill_by_name(&format!("{table}.{entry}"), value.into());
    }

    fn fill_by_name(&mut self, name: &str, value: Value) {
        let text = match value {
            Value::String(text) => text.trim().to_owned(),
            Value::Number(_) | Value::Bool(_) => value.to_string(),
            Value::Null | Value::Array(_) | Value::Object(_) => return,
        };
        if !text.is_empty() && self.get_by_name(name).is_none() {
            self.fields.push((name.into(), text));
        }
    }

    /// Fills each field from its dotted path in `source`.
    pub fn fill_from_paths(&mut self, source: &Value, paths: &[(Field, &str)]) {
        for (field, path) in paths {
            self.fill(*field, tree::get(source, &tree::path(path)).cloned());
        }
    }

    pub fn fill_headers(&mut self, headers: &Value) {
        for (name, value) in tree::fields(headers) {
            self.fill_entry(Field::Headers, name, value.clone());
        }
    }

    pub fn fill_timeout_ms(&mut self, value: &Value) {
        let milliseconds = match value {
            Value::String(text) => text.parse().ok(),
            other => other.as_u64(),
        };
        if let Some(milliseconds) = milliseconds {
            self.fill(Field::Timeout, milliseconds.div_ceil(1000));
        }
    }

    /// Fills the protocol from the agent's own name for it. With no name, agents use chat
    /// completions. An unknown name is kept, so that `import` refuses it.
    pub fn fill_protocol(&mut self, name: Option<&str>, names: &ProtocolNames) {
        let Some(name) = name else {
            return self.fill(Field::Protocol, Protocol::OpenAiChat);
        };
        match names.protocol(name) {
            Some(protocol) => self.fill(Field::Protocol, protocol),
            None => self.fill(Field::Protocol, name),
        }
    }

    /// Fills the key from `text`, which is a key or a reference such as `${MY_KEY}`.
    pub fn fill_key(&mut self, text: Option<&str>, variables: &Value) {
        let Some(text) = text else { return };
        if text.trim().is_empty() || self.has_key() {
            return;
        }
        match referenced_variable(text) {
            Some(variable) => self.fill_key_from_variable(Some(variable), variables),
            None => self.key = Some(text.into()),
        }
    }

    /// Fills the key from `variables`. If the variable is not there, fills `key_env` instead.
    pub fn fill_key_from_variable(&mut self, variable: Option<&str>, variables: &Value) {
        let Some(variable) = variable else { return };
        if self.key.is_some() {
            return;
        }
        match tree::text(variables, variable) {
            Some(key) => self.key = Some(key.into()),
            None => self.fill(Field::KeyEnv, variable),
        }
    }

    /// Reads a tutorial's config, and lists everything in it that ccs leaves out.
    pub(super) fn from_tutorial(config: &Value, layout: &TutorialLayout) -> Option<Self> {
        let mut raw = Self {
            name: tree::text(config, layout.name).map(Into::into),
            ..Self::default()
        };
        raw.fill_from_paths(config, layout.fields);
        raw.fill_key(tree::text(config, layout.key), &Value::Null);
        if !raw.has_url() {
            return None;
        }
        for (path, _) in tree::flatten(config) {
            let path = tree::name(&path);
            if let Some(reason) = layout.reason_to_skip(&path) {
                raw.skipped.push(format!("`{path}`: {reason}"));
            }
        }
        Some(raw)
    }
}

impl TutorialLayout {
    fn reason_to_skip(&self, path: &str) -> Option<&'static str> {
        let is_read = path == self.name
            || path == self.key
            || self.read_elsewhere.contains(&path)
            || self.fields.iter().any(|(_, each)| *each == path);
        if is_read {
            return None;
        }
        match self.unsupported.iter().find(|(each, _)| *each == path) {
            Some((_, reason)) => Some(reason),
            None => Some("ccs has no field for it."),
        }
    }
}

/// The variable's name in `${NAME}`, `{env:NAME}` or `$NAME`.
fn referenced_variable(text: &str) -> Option<&str> {
    for start in ["${", "{env:"] {
        if let Some(rest) = text.strip_prefix(start) {
            return rest.strip_suffix('}');
        }
    }
    let name = text.strip_prefix('$')?;
    let is_name = name
        .chars()
        .all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    is_name.then_some(name)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_first_value_that_is_not_blank_wins() {
        let mut raw = RawProvider::default();
        for model in [json!(" "), json!(null), json!("a"), json!("b")] {
            raw.fill(Field::Model, model);
        }
        assert_eq!(raw.get(Field::Model), Some("a"));
    }

    #[test]
    fn a_reference_becomes_its_value_or_key_env() {
        let variables = json!({ "KNOWN": "value" });
        for (text, key, key_env) in [
            ("${KNOWN}", Some("value"), None),
            ("{env:OTHER}", None, Some("OTHER")),
            ("$OTHER", None, Some("OTHER")),
            ("$ecret", Some("$ecret"), None),
        ] {
            let mut raw = RawProvider::default();
            raw.fill_key(Some(text), &variables);
            assert_eq!(raw.key.as_deref(), key, "{text}");
            assert_eq!(raw.get(Field::KeyEnv), key_env, "{text}");
        }
    }
}
