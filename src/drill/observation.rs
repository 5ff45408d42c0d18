//! What an agent did in one trial. These types are also the rows of `ccs drill --json`.

use std::{fmt, time::Instant};

use serde::{Serialize, Serializer};

use super::{Fault, advice, fault::asks_fallback};
use crate::{
    agents::GatewayProfile,
    launch::{Ending, FinishedRun},
    mock_server::{ReceivedRequest, Reply},
    sys::text::printable,
};

const MAX_SHOWN_COLUMNS: usize = 300;

#[derive(Serialize)]
pub struct Observation {
    pub profile: String,
    pub fault: Fault,
    pub outcome: Outcome,
    /// The number of prompts. Other requests are not counted.
    pub requests: usize,
    /// The time from the first prompt to the end.
    pub seconds: f64,
    /// This is `None` if the agent did not exit by itself.
    pub exit_code: Option<i32>,
    pub fallback_tried: bool,
    /// The seconds between each prompt and the next.
    pub waits: Vec<f64>,
    pub timeline: Vec<Prompt>,
    /// The line that a user would read as the agent's result.
    pub shown: String,
    /// A `ccs set` command that would improve the outcome.
    pub advice: Option<String>,
    pub log: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// The agent showed the gateway's answer, and exited with 0.
    Recovered,
    /// It failed, and exited with an error code.
    Reported,
    /// It failed, but exited with 0.
    Masked,
    /// ccs stopped it at the time limit.
    StillRunning,
    /// It sent no prompt.
    NotStarted,
}

#[derive(Serialize)]
pub struct Prompt {
    /// The seconds since the first prompt.
    pub at: f64,
    pub model: String,
    /// It asked for the fallback model.
    pub fallback: bool,
    pub reply: PromptReply,
}

/// What the gateway did with a prompt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PromptReply {
    Answer,
    ToolCall,
    Error { status: u16 },
    Cut,
    Hang,
}

impl Observation {
    pub(super) fn of_run(
        profile: &GatewayProfile,
        fault: Fault,
        prompts: &[ReceivedRequest],
        run: &FinishedRun,
    ) -> Self {
        let timeline: Vec<Prompt> = prompts
            .iter()
            .map(|request| Prompt {
                at: seconds_since_first(prompts, request.at),
                model: printable(&request.model),
                fallback: asks_fallback(profile, &request.model),
                reply: PromptReply::of(request),
            })
            .collect();
        let exit_code = match run.ending {
            Ending::Exited(code) => Some(code),
            Ending::CutOff => None,
        };
        let outcome = Outcome::of(&timeline, exit_code, run.said_ok());
        Self {
            profile: profile.to_string(),
            fault,
            outcome,
            requests: timeline.len(),
            seconds: seconds_since_first(prompts, run.ended_at),
            exit_code,
            fallback_tried: timeline.iter().any(|prompt| prompt.fallback),
            waits: waits_between(&timeline),
            timeline,
            shown: shorten(&run.last_message().unwrap_or_default()),
            advice: advice::command(profile, fault, outcome),
            log: printable_lines(&run.stdout) + &printable_lines(&run.stderr),
        }
    }

    /// The agent was never started, because ccs could not set its profile up.
    pub(super) fn of_failed_setup(
        profile: &GatewayProfile,
        fault: Fault,
        error: &anyhow::Error,
    ) -> Self {
        let message = format!("{error:#}");
        Self {
            profile: profile.to_string(),
            fault,
            outcome: Outcome::NotStarted,
            requests: 0,
            seconds: 0.0,
            exit_code: None,
            fallback_tried: false,
            waits: Vec::new(),
            timeline: Vec::new(),
            shown: shorten(&message),
            advice: None,
            log: printable_lines(&message),
        }
    }
}

impl Outcome {
    fn of(timeline: &[Prompt], exit_code: Option<i32>, said_ok: bool) -> Self {
        if timeline.is_empty() {
            return Self::NotStarted;
        }
        let was_answered = timeline
            .iter()
            .any(|prompt| prompt.reply == PromptReply::Answer);
        match exit_code {
            None => Self::StillRunning,
            Some(0) if said_ok && was_answered => Self::Recovered,
            Some(0) => Self::Masked,
            Some(_) => Self::Reported,
        }
    }
}

impl PromptReply {
    fn of(request: &ReceivedRequest) -> Self {
        match request.reply {
            Some(Reply::Answer { .. }) => Self::Answer,
            Some(Reply::ToolCall { .. }) => Self::ToolCall,
            Some(Reply::Error { status, .. } | Reply::Raw { status, .. }) => Self::Error { status },
            Some(Reply::Cut) => Self::Cut,
            Some(Reply::Hang | Reply::Drip) | None => Self::Hang,
        }
    }

    pub fn is_success(self) -> bool {
        matches!(self, Self::Answer | Self::ToolCall)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Recovered => "recovered",
            Self::Reported => "reported",
            Self::Masked => "masked",
            Self::StillRunning => "still-running",
            Self::NotStarted => "not-started",
        })
    }
}

impl fmt::Display for PromptReply {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Answer => f.write_str("ok"),
            Self::ToolCall => f.write_str("tool"),
            Self::Error { status } => write!(f, "{status}"),
            Self::Cut => f.write_str("cut"),
            Self::Hang => f.write_str("hang"),
        }
    }
}

impl Serialize for Outcome {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Serialize for PromptReply {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

fn seconds_since_first(prompts: &[ReceivedRequest], time: Instant) -> f64 {
    match prompts.first() {
        Some(first) => round_to_tenths(time.saturating_duration_since(first.at).as_secs_f64()),
        None => 0.0,
    }
}

fn waits_between(timeline: &[Prompt]) -> Vec<f64> {
    timeline
        .windows(2)
        .map(|pair| round_to_tenths(pair[1].at - pair[0].at))
        .collect()
}

fn round_to_tenths(seconds: f64) -> f64 {
    (seconds * 10.0).round() / 10.0
}

fn shorten(message: &str) -> String {
    console::truncate_str(&printable(message), MAX_SHOWN_COLUMNS, "…").into()
}

fn printable_lines(text: &str) -> String {
    text.lines().map(|line| printable(line) + "\n").collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn timeline(reply: PromptReply) -> [Prompt; 1] {
        [Prompt {
            at: 0.0,
            model: "m".into(),
            fallback: false,
            reply,
        }]
    }

    #[test]
    fn the_outcome_follows_from_the_exit_code_and_the_answer() {
        let answered = timeline(PromptReply::Answer);
        assert_eq!(Outcome::of(&answered, Some(0), true), Outcome::Recovered);
        assert_eq!(Outcome::of(&answered, Some(0), false), Outcome::Masked);
        assert_eq!(Outcome::of(&answered, Some(1), true), Outcome::Reported);
        assert_eq!(Outcome::of(&answered, None, true), Outcome::StillRunning);
        assert_eq!(Outcome::of(&[], Some(1), false), Outcome::NotStarted);
    }

    #[test]
    fn an_ok_that_the_gateway_never_sent_is_not_a_recovery() {
        let failed = timeline(PromptReply::Error { status: 500 });
        assert_eq!(Outcome::of(&failed, Some(0), true), Outcome::Masked);
    }

    #[test]
    fn a_reply_is_always_a_string_in_json() {
        let replies = [PromptReply::Answer, PromptReply::Error { status: 401 }];
        assert_eq!(json!(replies), json!(["ok", "401"]));
    }
}
