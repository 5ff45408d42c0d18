//! Looking at the Codex process that runs a hook.

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use crate::agents::leading_arguments;

/// There may be a shell or two between Codex and its hook.
const MAX_ANCESTORS: usize = 4;

/// The arguments before any `--` of the nearest Codex among the ancestors of this process.
pub fn caller_arguments() -> Option<Vec<String>> {
    let mut system = System::new().ok()?;
    let details = ProcessRefreshKind::nothing()
        .with_cmd(UpdateKind::Always)
        .without_tasks();
    let mut pid = Pid::from_u32(std::process::id());
    for _ in 0..=MAX_ANCESTORS {
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, details);
        let process = system.process(pid)?;
        if process.name().to_string_lossy().starts_with("codex") {
            return Some(leading_arguments(process.cmd()));
        }
        pid = process.parent()?;
    }
    None
}
