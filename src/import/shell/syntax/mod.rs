//! From the text of a script to statements that are the same for every shell.
//!
//! Each dialect has a file that fills a [`Script`]. `posix.rs` uses brush-parser for tokens and
//! words. No parser for the other three is both maintained and free of C, so they have small
//! tokenizers on top of `cursor.rs`.
//!
//! No dialect builds a tree. A flat list with opening and closing statements survives syntax that
//! ccs does not know, such as zsh's, where a full grammar would reject the whole file.

mod cmd;
mod cursor;
mod fish;
mod posix;
mod posix_word;
mod powershell;
mod script;
mod word;

use std::path::Path;

use self::script::Script;
pub(super) use self::{
    script::{Action, Block, Statement, TooDeep},
    word::{Part, Word},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Dialect {
    /// sh, bash, zsh and `.env` files.
    Posix,
    Fish,
    PowerShell,
    Cmd,
}

impl Dialect {
    pub fn from_extension(file: &Path) -> Option<Self> {
        match file.extension()?.to_str()?.to_lowercase().as_str() {
            "sh" | "bash" | "zsh" => Some(Self::Posix),
            "fish" => Some(Self::Fish),
            "ps1" | "psm1" => Some(Self::PowerShell),
            "bat" | "cmd" => Some(Self::Cmd),
            _ => None,
        }
    }

    /// The dialect that most of the lines are typical of.
    pub fn from_content(text: &str) -> Self {
        let typical: Vec<Self> = text.lines().filter_map(Self::of_line).collect();
        let mut best = Self::Posix;
        let count = |dialect: Self| typical.iter().filter(|each| **each == dialect).count();
        for dialect in [Self::Fish, Self::PowerShell, Self::Cmd] {
            if count(dialect) > count(best) {
                best = dialect;
            }
        }
        // Every dialect can run `setx`, but only cmd has `%NAME%`.
        if typical.is_empty() && text.to_lowercase().contains("setx ") {
            return Self::Cmd;
        }
        best
    }

    fn of_line(line: &str) -> Option<Self> {
        let line = line.to_lowercase();
        let mut words = line.split_whitespace();
        let first = words.next()?;
        let second = words.next().unwrap_or_default();
        let has_third = words.next().is_some();
        match first {
            _ if first.starts_with('#') => None,
            _ if line.contains("$env:") || line.contains("]::set") => Some(Self::PowerShell),
            "set" if second.contains('=') => Some(Self::Cmd),
            "@echo" | "@set" | "rem" | "doskey" => Some(Self::Cmd),
            "set" if has_third && !second.ends_with('o') => Some(Self::Fish),
            "end" => Some(Self::Fish),
            "export" | "fi" | "esac" | "done" => Some(Self::Posix),
            _ if word::is_assignment(first) => Some(Self::Posix),
            _ => None,
        }
    }

    pub fn parse(self, text: &str) -> Result<Vec<Statement>, TooDeep> {
        let mut script = Script::default();
        match self {
            Self::Posix => posix::parse(text, &mut script),
            Self::Fish => fish::parse(text, &mut script),
            Self::PowerShell => powershell::parse(text, &mut script),
            Self::Cmd => cmd::parse(text, &mut script),
        }
        script.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_dialect_is_detected_from_the_content() {
        for (text, dialect) in [
            ("set -euo pipefail\nA=1 claude", Dialect::Posix),
            ("set -o vi\nalias a=b", Dialect::Posix),
            ("set -gx A 1", Dialect::Fish),
            ("$Env:A = '1'\nsetx A 1", Dialect::PowerShell),
            ("set \"A=1\"", Dialect::Cmd),
            ("setx A \"1\"", Dialect::Cmd),
        ] {
            assert_eq!(Dialect::from_content(text), dialect, "{text}");
        }
    }
}
