//! Checking that no file that an agent reads would send a key to another host.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use serde_json::Value;

use crate::{
    agents::{AgentContext, LayerOwner, Layers, Target},
    store::Scope,
};

/// Where the agent reads the profile from.
#[derive(Clone, Copy, PartialEq)]
pub enum ProfileSource {
    /// `ccs use` wrote it into the main config, which a project's files override.
    MainConfig,
    /// ccs passed it to this one process as extra settings, which override a project's files.
    Overlay,
}

impl ProfileSource {
    pub fn of(scope: &Scope) -> Self {
        match scope {
            Scope::Global => Self::MainConfig,
            Scope::Run | Scope::Terminal | Scope::Folder(_) => Self::Overlay,
        }
    }
}

/// Fails if the agent, started in the current folder with `config` as its main config, could send
/// the profile's key to any origin other than the profile's.
pub fn check_no_redirect(
    context: &AgentContext,
    config: &Value,
    source: ProfileSource,
) -> Result<()> {
    let guard = context.profile.agent.guard;
    let mut layers = Layers::read(context.host, context.home);
    if !layers.unreadable.is_empty() {
        return Err(layers.unreadable.remove(0).context(format!(
            "ccs did not give out the key of {}, because it cannot check a file that could \
             redirect it",
            context.profile.provider
        )));
    }
    for layer in &layers.readable {
        if layer.owner == LayerOwner::Project
            && let Some(target) = guard.project_redirect(&layer.values, context)
        {
            return Err(refusal(context, &layer.path, &target));
        }
    }
    if source == ProfileSource::Overlay {
        layers.override_projects(config);
    }
    if let Some((layer, reason)) =
        layers.blame(config, |merged| guard.reason_to_refuse(merged, context))
    {
        let file = context.host.show(layer.unwrap_or(&context.home.file));
        bail!(
            "ccs did not give out the key of {}, because of {file}. {reason}",
            context.profile.provider
        );
    }
    let own_origin = context.endpoint.origin();
    let foreign_target = |merged: &Value| {
        let target = guard.key_target(merged, context)?;
        if target.is_at_origin(&own_origin) {
            None
        } else {
            Some(target)
        }
    };
    match layers.blame(config, foreign_target) {
        Some((layer, target)) => Err(refusal(
            context,
            layer.unwrap_or(&context.home.file),
            &target,
        )),
        None => Ok(()),
    }
}

fn refusal(context: &AgentContext, file: &Path, target: &Target) -> anyhow::Error {
    anyhow!(
        "ccs did not give out the key of {}. It is for {}, but {} sends {} to {target}. \
         Correct that file.",
        context.profile.provider,
        context.endpoint.origin(),
        context.host.show(file),
        context.profile.agent.title
    )
}
