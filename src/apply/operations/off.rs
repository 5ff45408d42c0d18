//! `ccs off`: restoring agents' configs to how they were before ccs.

use anyhow::Result;

use crate::{
    agents::{Agent, AgentHome},
    apply::{Applied, Change},
    store::{EffectiveProfile, Scope, Store},
    sys::Host,
};

pub struct TurnedOff<'a> {
    pub applied: Applied<'a>,
    /// The homes that had something of ccs's in them.
    pub homes: Vec<AgentHome>,
}

/// `label` is how `undo` will describe the change.
pub fn turn_off<'a>(
    host: &'a Host,
    agents: &[&'static Agent],
    label: &str,
) -> Result<TurnedOff<'a>> {
    let mut change = Change::begin(host)?;
    let homes: Vec<AgentHome> = agents
        .iter()
        .flat_map(|agent| change.homes_of(agent))
        .collect();
    for home in &homes {
        change.restore(home);
        change.remove_pin_hook(home);
    }
    let mut applied = change.commit(Some(label))?;
    for home in &homes {
        applied.notes.extend(home.agent.off_note.map(String::from));
    }
    applied
        .notes
        .extend(notes_on_local_choices(&applied.store, agents));
    applied
        .notes
        .extend(note_on_unguarded_pins(&applied.store, agents));
    Ok(TurnedOff { applied, homes })
}

/// `off` ends only the global switch, so a pin or this terminal's choice still applies.
fn notes_on_local_choices(store: &Store, agents: &[&'static Agent]) -> Vec<String> {
    let mut notes = Vec::new();
    for agent in agents {
        let Ok(Some(EffectiveProfile { profile, scope })) = store.effective(agent) else {
            continue;
        };
        if scope != Scope::Global {
            let how_to_end = scope.how_to_end();
            notes.push(format!(
                "{profile} still applies here because of {scope}. {how_to_end}"
            ));
        }
    }
    notes
}

fn note_on_unguarded_pins(store: &Store, agents: &[&'static Agent]) -> Option<String> {
    if !agents
        .iter()
        .any(|agent| store.state.selection.has_pin_for(agent))
    {
        return None;
    }
    Some(
        "Your pins are still there, but the hook that stops prompts is gone. A pin now works only \
         if you start the agent with the shell integration. `ccs doctor --fix` adds the hook again."
            .into(),
    )
}
