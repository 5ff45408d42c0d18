//! Quotes strings and keys.

use serde_json::Value;

/// A double-quoted string that JSON, YAML and TOML all read alike.
pub(super) fn double_quoted(text: &str) -> String {
    let json = Value::from(text).to_string();
    let mut quoted = String::with_capacity(json.len());
    for c in json.chars() {
        if needs_extra_escape(c) {
            quoted.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            quoted.push(c);
        }
    }
    quoted
}

/// JSON allows these characters in a string, but YAML or TOML refuses them or sees a line break.
fn needs_extra_escape(c: char) -> bool {
    let is_control = matches!(c, '\u{7f}'..='\u{9f}');
    let is_separator = matches!(c, '\u{2028}' | '\u{2029}');
    let is_reserved = matches!(c, '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    is_control || is_separator || is_reserved
}

/// `text` in the same kind of quotes as `replaced`, which is a value as it is written in a file.
///
/// The formats disagree on escapes in single quotes, so a text that needs one gets double quotes.
pub(super) fn quoted_like(replaced: &str, text: &str) -> String {
    let double = double_quoted(text);
    if replaced.starts_with('\'') && !double.contains(['\\', '\'']) {
        format!("'{text}'")
    } else {
        double
    }
}

/// One key in TOML, quoted only if it must be.
pub(super) fn toml_key(key: &str) -> String {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    if !key.is_empty() && key.chars().all(is_allowed) {
        key.to_owned()
    } else {
        double_quoted(key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn characters_that_yaml_reads_as_line_breaks_are_escaped() {
        assert_eq!(double_quoted("模\n\u{85}\u{2028}"), r#""模\n\u0085\u2028""#);
    }

    #[test]
    fn single_quotes_are_kept_unless_the_text_needs_an_escape() {
        assert_eq!(quoted_like("'old'", "new"), "'new'");
        assert_eq!(quoted_like("'old'", "it's"), r#""it's""#);
        assert_eq!(quoted_like("1", "new"), r#""new""#);
    }
}
