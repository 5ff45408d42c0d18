//! `ccs completions`

use anyhow::{Context, Result};
use clap_complete::env::Shells;

use crate::{
    cli::{args::ShellArgs, complete, output},
    sys::Host,
};

pub fn run(host: &Host, ShellArgs { shell }: ShellArgs) -> Result<()> {
    let shells = Shells::builtins();
    let completer = shells
        .completer(shell.name())
        .context("There is no tab completion for this shell.")?;
    let program = host.ccs_program()?.to_string_lossy().into_owned();
    let mut script = Vec::new();
    completer.write_registration(complete::VARIABLE, "ccs", "ccs", &program, &mut script)?;
    // The library's script for bash quotes the path twice, which breaks a path that has a space.
    let quoted = shlex::try_quote(&program)?;
    let script = String::from_utf8(script)?.replace(&format!("\"{quoted}\""), &quoted);
    output::print(script)
}
