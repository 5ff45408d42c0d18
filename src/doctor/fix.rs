//! What `doctor --fix` changes.

use anyhow::Result;

use crate::{
    agents::{self, AgentHome, Diagnostic, DiagnosticKind, Severity},
    apply::{Change, UnusedKey},
    sys::Host,
};

/// Writes the active profiles of `homes_to_rewrite` again, and removes all leftovers and unused
/// keys.
pub fn stage_fixes(change: &mut Change, homes_to_rewrite: &[AgentHome]) -> Result<()> {
    for home in homes_to_rewrite {
        change.rewrite(home)?;
    }
    super::pins::fix_hooks(change)?;
    remove_leftovers(change);
    for key in unused_keys(change) {
        change.delete_unused_key(key);
    }
    Ok(())
}

/// Another check reports a key store that cannot be opened.
fn unused_keys(change: &Change) -> Vec<UnusedKey> {
    change.unused_keys().unwrap_or_else(|error| {
        log::debug!("cannot look for unused keys: {error:#}");
        Vec::new()
    })
}

fn report_unused_key(key: &UnusedKey) -> Diagnostic {
    let diagnostic = Diagnostic::new(
        DiagnosticKind::Leftover,
        "the key store",
        format!("Nothing uses {}.", key.description()),
        "Run `ccs doctor --fix` to delete it.",
    );
    diagnostic.with_severity(Severity::Note)
}

/// `off` sometimes has to leave settings behind, such as while the agent is running.
/// Restoring the home once more removes those that are no longer needed.
fn remove_leftovers(change: &mut Change) {
    for agent in agents::all() {
        for home in change.homes_of(agent) {
            let all_active = &change.store().state.selection.active;
            if !all_active
                .iter()
                .any(|active| active.home.is_same_as(&home))
            {
                change.restore(&home);
            }
        }
    }
}

/// Reports each file that removing the leftovers would change, and each unused key.
pub(super) fn find_leftovers(host: &Host) -> Result<Vec<Diagnostic>> {
    let mut change = Change::dry_run(host)?;
    let mut diagnostics: Vec<_> = unused_keys(&change).iter().map(report_unused_key).collect();
    remove_leftovers(&mut change);
    let files = match change.commit(None) {
        Ok(preview) => preview.files,
        Err(error) => {
            log::debug!("cannot look for leftovers: {error:#}");
            Vec::new()
        }
    };
    for file in files {
        let diagnostic = Diagnostic::new(
            DiagnosticKind::Leftover,
            host.show(&file.path),
            "This file has leftover ccs settings that can now be removed.",
            "Run `ccs doctor --fix`.",
        );
        diagnostics.push(diagnostic.with_severity(Severity::Note));
    }
    Ok(diagnostics)
}
