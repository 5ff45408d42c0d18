//! `ccs init`

use anyhow::Result;

use crate::{
    cli::{args::ShellArgs, output},
    launch::integration,
    sys::Host,
};

pub fn run(host: &Host, args: ShellArgs) -> Result<()> {
    output::print(integration::script(host, args.shell)?)
}
