//! `ccs set`

use anyhow::{Result, bail, ensure};

use crate::{
    agents::Agent,
    apply::{
        self,
        operations::{self, FieldChanges, PendingOrigins, Risk},
    },
    cli::{
        approval,
        args::{Options, SetArgs},
        error::usage_error,
        names, prompt, report,
    },
    store::Pin,
    sys::{Host, text},
};

pub fn run(host: &Host, options: Options, args: SetArgs) -> Result<()> {
    let store = apply::open_store(host)?;
    let (provider, agent) = names::provider_and_agent(&store, &args.name)?;
    let changes = parse_changes(&args, agent).map_err(usage_error)?;
    let changed = changes.applied_to(host, provider).map_err(usage_error)?;
    let pending = changes.pending_origins(&store, provider, &changed)?;
    let approved = ask_for_approval(options, &changed.name, pending)?;
    // A large store should not be in memory twice.
    drop(store);

    let applied = operations::set_fields(host, &changed.name, &changes, approved)?;
    let target = Pin::new(&changed.name, agent);
    let summary = if changes.assignments.is_empty() {
        format!("The profile {target} exists now.")
    } else {
        format!("Set {} of {target}.", text::list(changes.names()))
    };
    report::applied(options, &applied, &summary)
}

/// Returns the hosts that the user agrees to. Refusing a typed one cancels the command.
fn ask_for_approval(
    options: Options,
    provider: &str,
    pending: PendingOrigins,
) -> Result<Vec<String>> {
    let mut approved = Vec::new();
    if !pending.typed.is_empty() {
        let risk = Risk::NewOrigins {
            provider: provider.into(),
            origins: pending.typed.clone(),
        };
        prompt::confirm(options, &risk.to_string(), approval::QUESTION)?;
        approved.extend(pending.typed);
    }
    if approval::user_approves(provider, &pending.untyped)? {
        approved.extend(pending.untyped);
    }
    Ok(approved)
}

fn parse_changes<'a>(args: &'a SetArgs, agent: Option<&'static Agent>) -> Result<FieldChanges<'a>> {
    ensure!(
        agent.is_some() || !args.assignments.is_empty(),
        "Say what to set, as in `ccs set {} model=ID`.",
        args.name
    );
    let mut assignments = Vec::new();
    for assignment in &args.assignments {
        match assignment.split_once('=') {
            Some(name_and_text) => assignments.push(name_and_text),
            None => bail!("Write each setting as FIELD=VALUE, or as FIELD= to clear it."),
        }
    }
    Ok(FieldChanges {
        agent,
        assignments,
        allow_http: args.allow_http,
    })
}
