//! A hook's command as one line, for the agents that give it to a shell.

use anyhow::Result;

use crate::sys::shell::Shell;

/// The line for a POSIX shell, with quotes only where they are needed.
pub fn posix(command: &[String]) -> Result<String> {
    Ok(shlex::try_join(command.iter().map(String::as_str))?)
}

/// The line for `shell`, with every word in quotes.
pub fn quoted(shell: Shell, command: &[String]) -> String {
    let words: Vec<String> = command.iter().map(|word| shell.quote(word)).collect();
    words.join(" ")
}

/// Without the `exit`, PowerShell would turn the exit code that stops a prompt into 1.
pub fn powershell_with_exit_code(command: &[String]) -> String {
    let words = quoted(Shell::Powershell, command);
    format!("& {words}; exit $LASTEXITCODE")
}

/// A line that succeeds even if the program is missing, and hides its errors.
pub fn powershell_without_errors(command: &[String]) -> String {
    let words = quoted(Shell::Powershell, command);
    format!("try {{ & {words} 2>$null }} catch {{}}; exit 0")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn powershell_passes_the_exit_code_on() {
        let line = powershell_with_exit_code(&[r"C:\O'B\ccs.exe".into(), "pin-hook".into()]);
        assert_eq!(line, r"& 'C:\O''B\ccs.exe' 'pin-hook'; exit $LASTEXITCODE");
    }
}
