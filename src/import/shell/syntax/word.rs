//! A word of a script, with its quotes removed and its variables not yet replaced.

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Word(pub Vec<Part>);

#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Text(String),
    Variable(String),
    /// `${NAME:-default}`. Without the colon, an empty variable counts as set.
    VariableOr {
        name: String,
        default: Word,
        replaces_empty: bool,
    },
    /// Only running the script would give this value.
    Unknown,
}

impl Word {
    pub(super) fn unknown() -> Self {
        Self(vec![Part::Unknown])
    }

    pub(super) fn push_text(&mut self, text: &str) {
        match self.0.last_mut() {
            Some(Part::Text(last)) => last.push_str(text),
            _ => self.0.push(Part::Text(text.into())),
        }
    }

    pub(super) fn push_char(&mut self, character: char) {
        self.push_text(character.encode_utf8(&mut [0; 4]));
    }

    /// The word's text, if it has nothing to replace.
    pub fn literal(&self) -> Option<&str> {
        match &self.0[..] {
            [] => Some(""),
            [Part::Text(text)] => Some(text),
            _ => None,
        }
    }

    pub(super) fn is_option(&self) -> bool {
        self.literal().is_some_and(|text| text.starts_with('-'))
    }

    /// The text before the first `=`, and the rest of the word.
    pub fn split_at_equals(&self) -> Option<(String, Self)> {
        let (Part::Text(first), others) = self.0.split_first()? else {
            return None;
        };
        let (name, start) = first.split_once('=')?;
        let mut value = Self::default();
        if !start.is_empty() {
            value.push_text(start);
        }
        value.0.extend_from_slice(others);
        Some((name.into(), value))
    }

    /// The name and value in `NAME=value` or `NAME+=value`.
    pub(super) fn as_assignment(&self) -> Option<(String, Self)> {
        let (mut name, mut value) = self.split_at_equals()?;
        if name.ends_with('+') {
            name.pop();
            value.0.insert(0, Part::Variable(name.clone()));
        }
        is_name(&name).then_some((name, value))
    }

    /// The word as the text of an alias, which the shell reads a second time.
    pub(super) fn to_alias_body(&self) -> String {
        let mut body = String::new();
        for part in &self.0 {
            match part {
                Part::Text(text) => body += text,
                Part::Variable(name) => body += &format!("\"${name}\""),
                Part::VariableOr { .. } | Part::Unknown => body += "$(true)",
            }
        }
        body
    }
}

pub(super) fn is_name_char(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit()) && text.chars().all(is_name_char)
}

pub(super) fn is_assignment(text: &str) -> bool {
    text.split_once('=').is_some_and(|(name, _)| is_name(name))
}
