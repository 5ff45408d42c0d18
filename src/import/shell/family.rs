//! The variables that together name one gateway.

use crate::wire::Protocol;

/// One SDK's variables for a URL and a key.
#[derive(Clone, Copy)]
pub(super) struct Family(pub Protocol);

pub(super) const FAMILIES: [Family; 3] = [
    Family(Protocol::Anthropic),
    Family(Protocol::OpenAiChat),
    Family(Protocol::Gemini),
];

impl Family {
    pub fn is_url(self, name: &str) -> bool {
        name == self.0.variables().base_url
    }

    pub fn contains(self, name: &str) -> bool {
        self.names().any(|each| each == name)
    }

    fn names(self) -> impl Iterator<Item = &'static str> {
        let variables = self.0.variables();
        [variables.base_url, variables.key]
            .into_iter()
            .chain(variables.other_key)
    }

    /// The variables that `line` seems to give a value, in any shell's syntax, in their order.
    pub fn named_in(self, line: &str) -> Vec<&'static str> {
        let mut names: Vec<_> = self
            .names()
            .filter(|name| seems_to_set(line, name))
            .collect();
        names.sort_by_key(|name| line.find(name));
        names
    }
}

fn seems_to_set(line: &str, name: &str) -> bool {
    let is_name_char = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let Some((before, after)) = line.split_once(name) else {
        return false;
    };
    if before.ends_with(is_name_char) || after.starts_with(is_name_char) {
        return false;
    }
    let value = after.trim_start_matches([' ', '\t', '"', '\'', '}']);
    if value.starts_with('=') {
        let is_comparison = before.ends_with(['$', '{']) || value.starts_with("==");
        return !is_comparison;
    }
    let before = before.to_lowercase();
    let mut words = before.split(|c: char| !c.is_alphabetic());
    let follows_set = words.any(|word| word.starts_with("set"));
    !before.ends_with(['$', '{', '%'])
        && !value.is_empty()
        && (follows_set || value.contains("://"))
}
