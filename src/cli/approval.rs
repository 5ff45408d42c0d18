//! Asking whether a key may go to a host that came into `config.toml` without a ccs command.

use anyhow::Result;

use super::prompt;
use crate::{
    apply::operations::{self, Risk},
    profile::Provider,
    store::Store,
};

pub const QUESTION: &str = "Approve that?";

/// Asks on a terminal. `--yes` is no answer here, since a script cannot have seen the host.
pub fn user_approves(provider: &str, origins: &[String]) -> Result<bool> {
    if origins.is_empty() || !prompt::can_ask() {
        return Ok(false);
    }
    let risk = Risk::NewOrigins {
        provider: provider.into(),
        origins: origins.to_vec(),
    };
    prompt::ask(&risk.to_string(), QUESTION, false)
}

/// On a terminal, asks about each host of the provider that is not approved, and saves a yes.
pub fn offer(store: &Store, provider: &Provider) -> Result<()> {
    let origins = operations::unapproved_origins(store, provider)?;
    if user_approves(&provider.name, &origins)? {
        operations::approve(store.host, provider, origins)?;
    }
    Ok(())
}
