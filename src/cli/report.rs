//! Confirming a change before it is made, and reporting it afterwards.

use anyhow::Result;
use serde_json::json;

use super::{args::Options, diff, output, prompt};
use crate::{
    apply::{Applied, operations::Risk},
    doctor,
    launch::exports,
    store::Store,
};

/// Fails unless the user accepts every risk.
pub fn confirm_risks(options: Options, risks: &[Risk]) -> Result<()> {
    for risk in risks {
        prompt::confirm(options, &risk.to_string(), "Continue?")?;
    }
    Ok(())
}

/// Tells the user what was done, with the change's notes. `summary` may have several lines.
pub fn applied(options: Options, applied: &Applied, summary: &str) -> Result<()> {
    for line in summary.lines() {
        output::message(line);
    }
    output::notes(&applied.notes);
    store_warnings(&applied.store);
    if !exports::refreshes_itself(applied.store.host) {
        stale_exports(&applied.store);
    }
    if !options.json {
        return Ok(());
    }
    output::print_json(&json!({
        "done": summary,
        "files": diff::to_json(&applied.files),
        "notes": applied.notes,
    }))
}

/// Warns if this shell's variables point at another gateway than the current profile does.
pub fn stale_exports(store: &Store) {
    if let Some(stale) = exports::staleness(store) {
        output::note(format!("{} {}", stale.problem, stale.fix));
    }
}

/// Warns about what is wrong in the store, but does not stop this command.
pub fn store_warnings(store: &Store) {
    for diagnostic in doctor::check_store(store) {
        output::note(format!("{} {}", diagnostic.problem, diagnostic.fix));
    }
}
