//! `ccs run`

use anyhow::Result;

use crate::{
    apply,
    cli::{args::RunArgs, names, output},
    launch::{self, AgentCommand},
    sys::Host,
};

pub fn run(host: &Host, args: RunArgs) -> Result<()> {
    let store = apply::open_store(host)?;
    let profile = names::one_profile(&store, &args.name)?;
    let AgentCommand { command, notes } = launch::run_command(&store, profile, args.arguments)?;
    output::notes(notes);
    Err(launch::replace_process(command).into())
}
