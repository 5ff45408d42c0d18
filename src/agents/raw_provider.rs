//! A gateway as another program's config describes it. `import` checks it and makes a provider.

use serde_json::Value;

use super::{ConfigReader, ProtocolNames};
use crate::{edit::tree, profile::Field, sys::urls, wire::Protocol};

/// By convention, `NAME_API_KEY` is the key for `NAME_BASE_URL`.
const KEY_SUFFIXES: [&str; 2] = ["_API_KEY", "_AUTH_TOKEN"];
const URL_SUFFIXES: [&str; 2] = ["_BASE_URL", "_API_BASE"];
const MILLISECONDS_PER_SECOND: f64 = 1000.0;

/// Nothing in it has been checked yet.
///
/// A config may say the same thing in several places. The methods here keep the first value that
/// they are given, so callers try the strongest place first. The `read` methods count a setting as
/// read only if its value is kept, and [`RawProvider::list_unread`] reports all the others.
#[derive(Clone, Default, PartialEq)]
pub struct RawProvider {
    pub name: Option<String>,
    pub key: Option<String>,
    /// Each field's name as `ccs set` takes it, with its value as text.
    pub fields: Vec<(String, String)>,
    /// What the source has that ccs leaves out, with the reason.
    pub skipped: Vec<String>,
    /// The source says that this is the gateway in use.
    pub is_current: bool,
    /// The URL is known to need no `/v1`, although no agent's config says so.
    pub has_exact_url: bool,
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

    /// Returns whether the field now has this value.
    fn fill_by_name(&mut self, name: &str, value: Value) -> bool {
        let text = match value {
            Value::String(text) => text.trim().to_owned(),
            // Some programs save every number with a fraction, as in `60000.0`.
            Value::Number(number) => number.to_string().trim_end_matches(".0").to_owned(),
            Value::Bool(_) => value.to_string(),
            Value::Null | Value::Array(_) | Value::Object(_) => return false,
        };
        if text.is_empty() {
            return false;
        }
        if let Some(existing) = self.get_by_name(name) {
            return existing == text;
        }
        self.fields.push((name.into(), text));
        true
    }

    /// Fills a field from a setting.
    pub fn read(&mut self, field: Field, setting: &ConfigReader) {
        if self.fill_by_name(field.name(), setting.peek().clone()) {
            setting.mark_read();
        }
    }

    /// Fills the entry of `headers` or `env` that has the setting's name.
    pub fn read_entry(&mut self, table: Field, setting: &ConfigReader) {
        let name = format!("{table}.{}", setting.name());
        if self.fill_by_name(&name, setting.peek().clone()) {
            setting.mark_read();
        }
    }

    /// Fills a model from a setting such as `provider/model`, if it starts with `prefix`.
    pub fn read_model_after(&mut self, prefix: &str, field: Field, setting: &ConfigReader) {
        if let Some(model) = setting.peek_text()
            && let Some(id) = model.strip_prefix(prefix)
            && self.fill_by_name(field.name(), id.into())
        {
            setting.mark_read();
        }
    }

    pub fn read_headers(&mut self, headers: &ConfigReader) {
        if !headers.peek().is_object() {
            return;
        }
        headers.mark_name_read();
        for header in headers.children() {
            self.read_entry(Field::Headers, &header);
        }
    }

    pub fn read_timeout_ms(&mut self, setting: &ConfigReader) {
        let milliseconds = match setting.peek() {
            Value::String(text) => text.trim().parse().ok(),
            other => other.as_f64(),
        };
        let Some(milliseconds) = milliseconds else {
            return;
        };
        let seconds = (milliseconds / MILLISECONDS_PER_SECOND).ceil();
        if self.fill_by_name(Field::Timeout.name(), seconds.into()) {
            setting.mark_read();
        }
    }

    /// Reads a list of models, or a mapping from their ids. The first one is the model, unless
    /// that is known already. Returns the entry of the model.
    pub fn read_models<'a>(&mut self, models: &ConfigReader<'a>) -> Option<ConfigReader<'a>> {
        let mut main_entry = None;
        for entry in models.children() {
            let id_setting = match entry.peek() {
                Value::String(_) => entry.clone(),
                _ => entry.at("id"),
            };
            let id = match models.peek() {
                Value::Object(_) => entry.name(),
                _ => id_setting.peek_text().unwrap_or_default(),
            };
            self.fill(Field::Model, id);
            let roles = [Field::Model, Field::SmallModel, Field::FallbackModel];
            if !roles.iter().any(|role| self.get(*role) == Some(id)) {
                continue;
            }
            entry.mark_name_read();
            if id_setting.peek_text() == Some(id) {
                id_setting.mark_read();
            }
            if self.get(Field::Model) == Some(id) {
                main_entry = Some(entry);
            }
        }
        main_entry
    }

    /// Fills the key from a setting that has a key, or a reference such as `${MY_KEY}`.
    pub fn read_key(&mut self, setting: &ConfigReader, variables: &Value) {
        if !self.has_key() || self.key.as_deref() == setting.peek_text() {
            self.fill_key(setting.text(), variables);
        }
    }

    /// Fills the key from a setting that has the name of a variable.
    pub fn read_key_variable(&mut self, setting: &ConfigReader, variables: &Value) {
        if self.key.is_none() {
            self.fill_key_from_variable(setting.text(), variables);
        }
    }

    /// Lists every setting in `table` that has not been read. It is not listed again later.
    pub fn list_unread(&mut self, table: &ConfigReader) {
        self.skipped.extend(table.describe_unread());
        table.mark_read();
    }

    /// Lists the rest of a config once, with the gateway in use or else with the first one.
    pub fn list_rest(found: &mut [Self], config: &ConfigReader) {
        let current = found.iter().position(|raw| raw.is_current);
        if let Some(raw) = found.get_mut(current.unwrap_or(0)) {
            raw.list_unread(config);
        }
    }

    /// Removes the fields whose names `keep` refuses, and lists them with `reason`.
    pub fn keep_fields(&mut self, keep: impl Fn(&str) -> bool, reason: &str) {
        let mut removed = Vec::new();
        for (name, _) in self.fields.extract_if(.., |(name, _)| !keep(name)) {
            removed.push(vec![name]);
        }
        if !removed.is_empty() {
            self.skipped
                .push(format!("{}: {reason}", tree::names(&removed)));
        }
    }

    /// Lists a setting that changes every request, if the source has it.
    pub fn list_required(&mut self, setting: &ConfigReader) {
        if !setting.children().is_empty() {
            self.skipped.push(format!(
                "`{}`: ccs cannot send this with a request. A gateway that needs it, such as \
                 Azure, will not work through ccs. Keep your own settings for that gateway.",
                setting.show()
            ));
        }
        setting.mark_read();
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
    /// The URL must be filled first.
    fn fill_key_from_variable(&mut self, variable: Option<&str>, variables: &Value) {
        let Some(variable) = variable else { return };
        if self.is_for_another_host(variable, variables) {
            self.skipped.push(format!(
                "Its key: {} is set beside the URL of another host.",
                tree::name(&[variable.into()])
            ));
            return;
        }
        match tree::text(variables, variable) {
            Some(key) => self.key = Some(key.into()),
            None => self.fill(Field::KeyEnv, variable),
        }
    }

    fn is_for_another_host(&self, key_variable: &str, variables: &Value) -> bool {
        let mut stems = KEY_SUFFIXES.iter();
        let Some(stem) = stems.find_map(|suffix| key_variable.strip_suffix(suffix)) else {
            return false;
        };
        let own_origin = self.get(Field::BaseUrl).and_then(urls::origin);
        URL_SUFFIXES
            .iter()
            .filter_map(|suffix| tree::text(variables, &format!("{stem}{suffix}")))
            .any(|url| urls::origin(url) != own_origin)
    }

    /// Gives a key with no URL to the vendor, if it has the form of that vendor's keys. Any other
    /// key may be for a gateway whose URL is set somewhere else.
    pub fn fill_vendor_url(&mut self, url: &str, key_prefixes: &[&str]) {
        let key = self.key.as_deref().unwrap_or_default().trim();
        if key_prefixes.iter().any(|prefix| key.starts_with(prefix)) {
            self.fill(Field::BaseUrl, url);
        }
    }

    /// Reads a tutorial's config, and lists everything in it that ccs leaves out.
    pub(super) fn from_tutorial(config: &Value, layout: &TutorialLayout) -> Option<Self> {
        let config = ConfigReader::new(config);
        let mut raw = Self {
            name: config.at(layout.name).text().map(Into::into),
            is_current: true,
            ..Self::default()
        };
        for (field, path) in layout.fields {
            raw.read(*field, &config.at(path));
        }
        if !raw.has_url() {
            return None;
        }
        raw.read_key(&config.at(layout.key), &Value::Null);
        for path in layout.read_elsewhere {
            config.at(path).text();
        }
        for (path, reason) in layout.unsupported {
            let setting = config.at(path);
            if !setting.peek().is_null() {
                raw.skipped.push(format!("`{path}`: {reason}"));
                setting.mark_read();
            }
        }
        raw.list_unread(&config);
        Some(raw)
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
    fn a_key_variable_beside_another_hosts_url_is_not_used() {
        let variables = json!({ "X_API_KEY": "k", "X_BASE_URL": "https://a.example/v1" });
        for (url, key) in [
            ("https://a.example", Some("k")),
            ("https://b.example", None),
        ] {
            let mut raw = RawProvider::default();
            raw.fill(Field::BaseUrl, url);
            raw.fill_key(Some("${X_API_KEY}"), &variables);
            assert_eq!(raw.key.as_deref(), key);
            assert_eq!(raw.has_key(), key.is_some());
        }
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
