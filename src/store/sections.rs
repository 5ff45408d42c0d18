//! Finding the lines of `config.toml` that belong to one provider, without parsing the file.
//!
//! A syntax error makes the whole file invalid TOML. If the error is in one provider's lines, ccs
//! blanks those lines out and parses the rest, so that the other providers keep working.

use std::ops::Range;

/// A `[header]` line and the lines up to the next one.
struct Section<'a> {
    range: Range<usize>,
    /// The NAME in `[providers.NAME…]`.
    provider: Option<&'a str>,
}

/// The provider in whose section the byte at `offset` is.
pub fn provider_at(text: &str, offset: usize) -> Option<String> {
    let section = sections(text)
        .into_iter()
        .rfind(|section| section.range.start <= offset)?;
    section.provider.map(Into::into)
}

/// `text` with all sections of `provider` turned into spaces. Every line keeps its place.
pub fn without_provider(text: &str, provider: &str) -> String {
    let mut blanked = String::with_capacity(text.len());
    for section in sections(text) {
        let lines = &text[section.range];
        if section.provider == Some(provider) {
            blanked.extend(
                lines
                    .bytes()
                    .map(|byte| if byte == b'\n' { '\n' } else { ' ' }),
            );
        } else {
            blanked.push_str(lines);
        }
    }
    blanked
}

fn sections(text: &str) -> Vec<Section<'_>> {
    let mut sections = Vec::new();
    let mut current = Section {
        range: 0..0,
        provider: None,
    };
    for line in text.split_inclusive('\n') {
        let start = current.range.end;
        if line.trim_start().starts_with('[') {
            sections.push(current);
            current = Section {
                range: start..start,
                provider: provider_in_header(line),
            };
        }
        current.range.end += line.len();
    }
    sections.push(current);
    sections
}

fn provider_in_header(line: &str) -> Option<&str> {
    let rest = line
        .trim_start_matches(['[', ' ', '\t'])
        .strip_prefix("providers.")?;
    let name = rest.trim_start_matches(['"', '\'']);
    let name = name
        .split(['.', ']', '"', '\'', ' ', '\t', '\r', '\n'])
        .next()?;
    if name.is_empty() { None } else { Some(name) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str =
        "version = 1\n[providers.\"家\"]\nx\n[providers.b\ny\n[providers.家.codex]\n";

    #[test]
    fn a_line_belongs_to_the_header_above_it() {
        assert_eq!(provider_at(TEXT, 0), None);
        assert_eq!(provider_at(TEXT, TEXT.find('x').unwrap()).unwrap(), "家");
        assert_eq!(provider_at(TEXT, TEXT.find('y').unwrap()).unwrap(), "b");
    }

    #[test]
    fn blanking_a_provider_moves_no_other_line() {
        let blanked = without_provider(TEXT, "家");
        assert_eq!(blanked.find('y'), TEXT.find('y'));
        let lines: Vec<&str> = blanked.lines().map(str::trim).collect();
        assert_eq!(lines, ["version = 1", "", "", "[providers.b", "y", ""]);
    }
}
