//! `ccs pin`

use anyhow::Result;

use crate::{
    apply::{self, operations},
    cli::{
        args::{Options, PinArgs},
        names, output, report,
    },
    launch::integration,
    store::{Name, Pin},
    sys::Host,
};

pub fn run(host: &Host, options: Options, PinArgs { name }: PinArgs) -> Result<()> {
    let profile = names::first_profile(&apply::open_store(host)?, &name)?;
    let agent = match Name::parse(&name)? {
        Name::Provider(_) => None,
        Name::Profile(..) | Name::Agent(_) => Some(profile.agent()),
    };
    let applied = operations::pin(host, profile.provider(), agent)?;
    let pin = Pin::new(profile.provider(), agent);
    report::applied(
        options,
        &applied,
        &format!("Pinned {} to {pin}.", host.show(&host.cwd)),
    )?;
    output::notes(integration::missing_note(host));
    output::note(
        "An agent that starts here without the shell integration does not get the global key. \
         Pins do not affect agents that use their own login, their own key or a running service.",
    );
    Ok(())
}
