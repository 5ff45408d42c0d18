//! Starting the real agent as the user would, and checking that it answers the test prompt.

use std::{ffi::OsString, path::Path, time::Duration};

use anyhow::Result;

use super::{Verdict, VerifyProblem, check::Verifier};
use crate::{
    agents::Profile,
    keys::Secret,
    launch::{self, Ending, FinishedRun},
    store::{EffectiveProfile, Scope},
    sys::{mask, shell::quote_arg},
    wire::Cause,
};

/// An agent gets this much time to start, in addition to the time for its request.
const START_UP_TIME: Duration = Duration::from_secs(60);

pub(super) fn is_worth_trying(verdict: &Verdict) -> bool {
    // A firewall that blocks ccs may still allow the agent.
    matches!(verdict.cause(), None | Some(Cause::Blocked))
}

pub(super) fn ask_agent(
    verifier: &Verifier,
    profile: &Profile,
    timeout: Duration,
) -> Result<(), VerifyProblem> {
    let agent = profile.agent();
    let name = quote_arg(&profile.to_string());
    let Some(program) = agent.program(verifier.store.host) else {
        return Err(VerifyProblem {
            cause: Cause::NotInstalled,
            detail: format!("`{}` is not on PATH.", agent.command),
            next: format!("ccs verify {name}"),
        });
    };
    let run = run_agent(verifier, profile, &program, timeout).map_err(|error| VerifyProblem {
        cause: Cause::Drift,
        detail: format!("{error:#}"),
        next: "ccs doctor".into(),
    })?;
    let (cause, ending) = match run.ending {
        // Some agents print an error as their answer, and exit with 0.
        Ending::Exited(0) if run.said_ok() => return Ok(()),
        Ending::Exited(code) => (Cause::BadReply, format!("exited with code {code}")),
        Ending::CutOff => (Cause::Timeout, "did not finish in time".into()),
    };
    let detail = match run.last_message() {
        Some(message) => {
            let message = hide_key(verifier, profile, &message);
            format!("{} {ending} and said: {message}", agent.title)
        }
        None => format!("{} {ending} and said nothing.", agent.title),
    };
    Err(VerifyProblem {
        cause,
        detail,
        next: format!("ccs run {name}"),
    })
}

fn run_agent(
    verifier: &Verifier,
    profile: &Profile,
    program: &Path,
    timeout: Duration,
) -> Result<FinishedRun> {
    let agent = profile.agent();
    let effective = match verifier.effective(agent) {
        Some(effective) if effective.profile == *profile => effective,
        _ => EffectiveProfile {
            profile: profile.clone(),
            scope: Scope::Run,
        },
    };
    let arguments = agent.probes.verify_arguments.iter().map(OsString::from);
    let prepared = launch::agent_command(verifier.store, &effective, program, arguments.collect())?;
    launch::supervise(prepared.command, |elapsed| {
        elapsed > timeout + START_UP_TIME
    })
}

fn hide_key(verifier: &Verifier, profile: &Profile, message: &str) -> String {
    match key_of(verifier, profile) {
        Some(key) => key.hide_in(message),
        None => mask::text(message),
    }
}

/// The guard already has this key from ccs's own request, so it is not fetched again.
fn key_of(verifier: &Verifier, profile: &Profile) -> Option<Secret> {
    let gateway = profile.as_gateway()?;
    let endpoint = gateway.endpoint().ok()?;
    verifier.key_for(gateway, &endpoint).ok()
}
