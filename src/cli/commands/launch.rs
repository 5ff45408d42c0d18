//! `ccs launch`, which the shell integration runs in place of an agent's own command.

use anyhow::Result;

use crate::{
    cli::{args::LaunchArgs, output},
    launch::{self, AgentCommand},
    sys::Host,
};

pub fn run(host: &Host, args: LaunchArgs) -> Result<()> {
    let AgentCommand { command, notes } =
        launch::wrapped_command(host, &args.program, args.arguments)?;
    output::notes(notes);
    Err(launch::replace_process(command).into())
}
