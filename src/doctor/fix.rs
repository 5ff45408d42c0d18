//! What `doctor --fix` changes.

use anyhow::Result;

use crate::{
    agents::{self, AgentHome, Diagnostic, DiagnosticKind, Severity},
    apply::Change,
    sys::Host,
};

/// Writes the active profiles of `homes_to_rewrite` again, and removes all leftovers.
pub fn stage_fixes(change: &mut Change, homes_to_rewrite: &[AgentHome]) -> Result<()> {
    for home in homes_to_rewrite {
        change.rewrite(home)?;
    }
    super::pins::fix_hooks(change)?;
    remove_leftovers(change);
    Ok(())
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

/// Reports each file that removing the leftovers would change.
pub(super) fn find_leftovers(host: &Host) -> Result<Vec<Diagnostic>> {
    let mut change = Change::dry_run(host)?;
    remove_leftovers(&mut change);
    let files = match change.commit(None) {
        Ok(preview) => preview.files,
        Err(error) => {
            log::debug!("cannot look for leftovers: {error:#}");
            Vec::new()
        }
    };
    let mut diagnostics = Vec::new();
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
