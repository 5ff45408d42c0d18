//! Pinning and unpinning folders.

use std::path::Path;

use anyhow::{Result, bail};

use crate::{
    agents::{self, Agent},
    apply::{Applied, Change},
    store::{Pin, Store},
    sys::{Host, shell::quote_arg, text},
};

/// Pins the current folder to a provider, for one agent or for all.
pub fn pin<'a>(host: &'a Host, provider: &str, agent: Option<&Agent>) -> Result<Applied<'a>> {
    let folder = host.existing_cwd()?;
    let pin = Pin::new(provider, agent);
    let mut change = Change::begin(host)?;
    change.pin(folder, pin.clone());
    let mut applied = change.commit(Some(&format!("pin {pin}")))?;
    applied.notes.extend(note_on_stopped_agents(&applied.store));
    if let Some(agent) = agent {
        applied.notes.push(format!(
            "This pin applies only to {}. Run `ccs pin {provider}` to pin every agent.",
            agent.title
        ));
    }
    Ok(applied)
}

fn note_on_stopped_agents(store: &Store) -> Option<String> {
    let stopped: Vec<&str> = agents::all()
        .filter(|agent| store.effective(agent).is_err())
        .map(|agent| agent.id)
        .collect();
    if stopped.is_empty() {
        return None;
    }
    Some(format!(
        "These agents will not start here, because the provider has no profile for them: {}.",
        text::list(stopped)
    ))
}

/// `folder` must have its symlinks resolved.
pub fn unpin<'a>(host: &'a Host, folder: &Path) -> Result<Applied<'a>> {
    let mut change = Change::begin(host)?;
    if change.unpin(folder) {
        return change.commit(Some("unpin"));
    }
    let pins = &change.store().state.selection.pins;
    match folder.ancestors().find(|parent| pins.contains_key(*parent)) {
        Some(parent) => bail!(
            "The pin is on a parent folder. Run `ccs unpin {}` to remove it.",
            quote_arg(&parent.to_string_lossy())
        ),
        None => bail!("{} has no pin.", host.show(folder)),
    }
}
