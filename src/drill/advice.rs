//! Suggesting a setting that would improve a trial's outcome.

use super::{Fault, Outcome, fault::FLAKY_FAILURES};
use crate::{
    agents::GatewayProfile,
    profile::{Field, Settings},
    sys::shell::quote_arg,
};

const TIMEOUT_SECONDS: u32 = 120;
const MAX_TURNS: u32 = 50;
/// This is the smallest number of retries that still recovers from a flaky gateway.
const MAX_RETRIES: u32 = FLAKY_FAILURES;

/// A `ccs set` command, if the agent has a setting that would help.
pub(super) fn command(profile: &GatewayProfile, fault: Fault, outcome: Outcome) -> Option<String> {
    let (field, value) = better_setting(&profile.settings, fault, outcome)?;
    if !profile.agent.supports(field) {
        return None;
    }
    Some(format!(
        "ccs set {} {field}={value}",
        quote_arg(&profile.to_string())
    ))
}

fn better_setting(settings: &Settings, fault: Fault, outcome: Outcome) -> Option<(Field, String)> {
    if matches!(outcome, Outcome::Recovered | Outcome::NotStarted) {
        return None;
    }
    if fault == Fault::PrimaryDown && settings.fallback_model.is_none() {
        return Some((Field::FallbackModel, "MODEL".into()));
    }
    let has_too_few_retries = settings
        .max_retries
        .is_some_and(|retries| retries < MAX_RETRIES);
    if fault == Fault::Flaky && has_too_few_retries {
        return Some((Field::MaxRetries, MAX_RETRIES.to_string()));
    }
    if outcome != Outcome::StillRunning {
        return None;
    }
    // The agent did not give up in time, so the limit that applies to this fault should be lower.
    let (field, current, suggested) = match fault {
        Fault::Hang => (Field::Timeout, settings.timeout, TIMEOUT_SECONDS),
        Fault::ToolLoop => (Field::MaxTurns, settings.max_turns, MAX_TURNS),
        _ => (Field::MaxRetries, settings.max_retries, MAX_RETRIES),
    };
    if current.is_some_and(|current| current <= suggested) {
        return None;
    }
    Some((field, suggested.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_that_hangs_needs_a_timeout() {
        let advice = better_setting(&Settings::default(), Fault::Hang, Outcome::StillRunning);
        assert_eq!(advice, Some((Field::Timeout, "120".into())));
    }

    #[test]
    fn a_limit_that_is_low_enough_gets_no_advice() {
        let settings = Settings {
            timeout: Some(120),
            ..Settings::default()
        };
        assert_eq!(
            better_setting(&settings, Fault::Hang, Outcome::StillRunning),
            None
        );
    }

    #[test]
    fn a_flaky_gateway_needs_two_retries() {
        let settings = Settings {
            max_retries: Some(1),
            ..Settings::default()
        };
        let advice = better_setting(&settings, Fault::Flaky, Outcome::Reported);
        assert_eq!(advice, Some((Field::MaxRetries, "2".into())));
    }
}
