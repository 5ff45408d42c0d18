//! Writing text that a shell reads: quoted words and variable assignments.

/// A variable's name and its new value. `None` unsets the variable.
pub type Assignment = (String, Option<String>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
    Powershell,
}

impl Shell {
    pub const ALL: [Self; 4] = [Self::Bash, Self::Zsh, Self::Fish, Self::Powershell];

    pub fn name(self) -> &'static str {
        match self {
            Self::Bash => "bash",
            Self::Zsh => "zsh",
            Self::Fish => "fish",
            Self::Powershell => "powershell",
        }
    }

    /// The shell for a program's name or path. A login shell's name starts with `-`.
    pub fn from_program(program: &str) -> Option<Self> {
        let name = program.rsplit(['/', '\\']).next()?;
        match name.trim_start_matches('-').to_lowercase().as_str() {
            "bash" | "sh" | "dash" | "ksh" | "ash" => Some(Self::Bash),
            "zsh" => Some(Self::Zsh),
            "fish" => Some(Self::Fish),
            "powershell" | "pwsh" => Some(Self::Powershell),
            _ => None,
        }
    }

    /// `text` as one word in which the shell expands nothing.
    pub fn quote(self, text: &str) -> String {
        match self {
            Self::Bash | Self::Zsh => format!("'{}'", text.replace('\'', r"'\''")),
            Self::Fish => {
                let escaped = text
                    .replace('\\', r"\\")
                    .replace('\'', r"\'")
                    .replace('\n', r"'\n'");
                format!("'{escaped}'")
            }
            Self::Powershell => quote_for_powershell(text),
        }
    }

    /// A script that makes the assignments.
    pub fn script(self, assignments: &[Assignment]) -> String {
        assignments
            .iter()
            .map(|(name, value)| self.statement(name, value.as_deref()))
            .collect()
    }

    /// Each statement ends in `;`, because `eval` without quotes joins the lines.
    fn statement(self, name: &str, value: Option<&str>) -> String {
        let quoted = value.map(|value| self.quote(value));
        match (self, quoted) {
            (Self::Bash | Self::Zsh, Some(value)) => format!("export {name}={value};\n"),
            (Self::Bash | Self::Zsh, None) => format!("unset {name};\n"),
            (Self::Fish, Some(value)) => format!("set -gx {name} {value};\n"),
            (Self::Fish, None) => format!("set -eg {name}; or true;\n"),
            (Self::Powershell, Some(value)) => format!("$env:{name} = {value};\n"),
            (Self::Powershell, None) => format!("Remove-Item Env:{name} -ErrorAction Ignore;\n"),
        }
    }

    /// The line that runs `command` and evaluates its output.
    pub fn eval_line(self, command: &str) -> String {
        match self {
            Self::Bash | Self::Zsh => format!("eval \"$({command})\""),
            Self::Fish => format!("{command} | source"),
            Self::Powershell => format!("{command} | Out-String | Invoke-Expression"),
        }
    }
}

/// PowerShell treats curly quotes as quotes, and decodes a program's output in the console's code
/// page. So text that is not printable ASCII is written as character codes.
fn quote_for_powershell(text: &str) -> String {
    if text.chars().all(|c| matches!(c, ' '..='~')) {
        return format!("'{}'", text.replace('\'', "''"));
    }
    let mut quoted = String::from('"');
    for unit in text.encode_utf16() {
        match char::from_u32(unit.into()) {
            Some(c) if c.is_ascii_alphanumeric() => quoted.push(c),
            _ => quoted += &format!("$([char]{unit})"),
        }
    }
    quoted.push('"');
    quoted
}

/// Quotes one argument of a command that a message suggests.
///
/// The text may come from a gateway, and the user may paste the command into any shell.
pub fn quote_arg(text: &str) -> String {
    if cfg!(windows) {
        quote_arg_for_windows(text)
    } else {
        quote_arg_for_unix(text)
    }
}

fn needs_no_quotes(text: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_alphanumeric() || "-_./:=@+".contains(c))
}

/// bash, zsh and fish read the result in the same way.
///
/// They disagree about a backslash inside single quotes, so it goes outside them. Quote marks go
/// inside double quotes, where PowerShell on Unix does not take them for the end of the word.
fn quote_arg_for_unix(text: &str) -> String {
    if needs_no_quotes(text) {
        return text.into();
    }
    let mut quoted = String::from('\'');
    for c in text.chars() {
        match c {
            '\\' => quoted += r"'\\'",
            '\'' | '‘' | '’' | '‚' | '‛' => quoted += &format!("'\"{c}\"'"),
            _ => quoted.push(c),
        }
    }
    quoted.push('\'');
    quoted
}

/// In PowerShell's single quotes, each kind of single quote is written twice.
fn quote_arg_for_windows(text: &str) -> String {
    if needs_no_quotes(text) {
        return text.into();
    }
    let mut quoted = String::from('\'');
    for c in text.chars() {
        if matches!(c, '\'' | '‘' | '’' | '‚' | '‛') {
            quoted.push(c);
        }
        quoted.push(c);
    }
    quoted.push('\'');
    quoted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_shell_has_its_own_quoting() {
        let text = r"a'b\$c";
        assert_eq!(Shell::Bash.quote(text), r"'a'\''b\$c'");
        assert_eq!(Shell::Fish.quote(text), r"'a\'b\\$c'");
        assert_eq!(Shell::Powershell.quote(text), r"'a''b\$c'");
        assert_eq!(Shell::Powershell.quote("a’"), r#""a$([char]8217)""#);
    }

    #[test]
    fn a_suggested_argument_keeps_quotes_and_backslashes() {
        assert_eq!(quote_arg_for_unix("work/codex"), "work/codex");
        assert_eq!(quote_arg_for_unix("/bob's/"), r#"'/bob'"'"'s/'"#);
        assert_eq!(quote_arg_for_windows(r"C:\bob's"), r"'C:\bob''s'");
    }

    #[test]
    fn any_text_is_read_back_as_one_word() {
        let alphabet: Vec<char> = "a '\"\\$`!;*\n’家".chars().collect();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let text: String = (0..random.usize(..8))
                .map(|_| alphabet[random.usize(..alphabet.len())])
                .collect();
            for quoted in [quote_arg_for_unix(&text), Shell::Bash.quote(&text)] {
                assert_eq!(shlex::split(&quoted).unwrap(), [text.as_str()], "{quoted}");
            }
        }
    }

    #[test]
    fn a_shell_is_known_by_its_path() {
        assert_eq!(Shell::from_program("-zsh"), Some(Shell::Zsh));
        assert_eq!(Shell::from_program("/bin/dash"), Some(Shell::Bash));
        assert_eq!(Shell::from_program("python"), None);
    }
}
