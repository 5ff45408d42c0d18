//! Which of the variables that a hook inherits are about the user's terminal.

use crate::{
    agents::{Caller, RUN_VARIABLE},
    store::{RUN_SCOPE_VARIABLE, TERMINAL_VARIABLE},
    sys::Host,
};

/// A shared daemon keeps the choices of the terminal that started it, and those must not override
/// a pin for the other terminals.
pub fn without_inherited_choices(host: &Host, caller: &Caller) -> Host {
    let mut host = host.clone();
    if caller.is_shared_daemon {
        log::debug!("ignoring the terminal and the run that the daemon was started in");
        for name in [TERMINAL_VARIABLE, RUN_VARIABLE, RUN_SCOPE_VARIABLE] {
            host.variables.remove(name);
        }
    }
    host
}
