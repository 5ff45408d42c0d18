//! Tab completion. The script from `ccs completions` starts ccs at each Tab to get these names.

use std::ffi::OsString;

use clap::CommandFactory;
use clap_complete::{CompleteEnv, CompletionCandidate};

use super::args::Cli;
use crate::{
    agents::{self, OFFICIAL},
    profile::{Field, Provider},
    store::{self, Store},
    sys::Host,
};

/// The script sets this variable when it asks for completions.
pub const VARIABLE: &str = "CCS_COMPLETE";

/// If a Tab started this process, prints the completions and exits.
pub fn answer_if_asked() {
    if std::env::var_os(VARIABLE).is_some() {
        CompleteEnv::with_factory(Cli::command)
            .var(VARIABLE)
            .complete();
    }
}

pub fn providers() -> Vec<CompletionCandidate> {
    candidates(saved_providers().into_iter().map(|provider| provider.name))
}

pub fn agents() -> Vec<CompletionCandidate> {
    candidates(agents::all().map(|agent| agent.id))
}

/// Everything that a NAME can be.
pub fn names() -> Vec<CompletionCandidate> {
    let mut names = Vec::new();
    for provider in saved_providers() {
        names.push(provider.name.clone());
        for agent in agents::of_provider(&provider) {
            names.push(format!("{}/{}", provider.name, agent.id));
        }
    }
    names.push(OFFICIAL.into());
    names.extend(agents::all().map(|agent| agent.id.into()));
    candidates(names)
}

pub fn fields() -> Vec<CompletionCandidate> {
    let mut spellings = Field::spellings();
    for spelling in &mut spellings {
        if !spelling.ends_with('.') {
            spelling.push('=');
        }
    }
    candidates(spellings)
}

pub fn presets() -> Vec<CompletionCandidate> {
    let presets = store::presets::all().unwrap_or_default();
    candidates(presets.into_iter().map(|preset| preset.provider.name))
}

/// An error cannot be shown in the middle of a command line, so it gives no completions.
fn saved_providers() -> Vec<Provider> {
    let Ok(host) = Host::from_process() else {
        return Vec::new();
    };
    match Store::read(&host) {
        Ok(store) => store.config.providers,
        Err(_) => Vec::new(),
    }
}

fn candidates(names: impl IntoIterator<Item = impl Into<OsString>>) -> Vec<CompletionCandidate> {
    names.into_iter().map(CompletionCandidate::new).collect()
}
