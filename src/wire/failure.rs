//! Why a gateway gave no answer.

use std::fmt;

use serde::Serialize;

use super::prompt::NEW_TOKEN_LIMIT_FIELD;

/// The names are the values of `cause` in `ccs verify --json`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// ccs has no key to send.
    NoKey,
    BadKey,
    /// A firewall in front of the gateway refused the request.
    Blocked,
    NoCredit,
    RateLimited,
    WrongPath,
    UnknownModel,
    ServerError,
    /// The reply is not a model's answer, and no other cause fits.
    BadReply,
    Redirect,
    Timeout,
    Unreachable,
    Tls,
    Proxy,
    /// The agent's config would not send it to this gateway.
    Drift,
    /// The agent's program is missing.
    NotInstalled,
    /// Nothing shows that the agent's answer came from this gateway.
    Unproven,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// A fact about a failed reply that tells the caller what to try next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clue {
    /// The reply is a web page, so the URL may not be that of an API.
    WebPage,
    /// The gateway asks for `max_completion_tokens` in place of `max_tokens`.
    WantsMaxCompletionTokens,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{cause}: {detail}")]
pub struct Failure {
    pub cause: Cause,
    /// This may quote the gateway, which may quote the key. Mask it before it is shown.
    pub detail: String,
    pub clue: Option<Clue>,
}

impl Failure {
    pub fn new(cause: Cause, detail: impl Into<String>) -> Self {
        Self {
            cause,
            detail: detail.into(),
            clue: None,
        }
    }

    pub(super) fn web_page(cause: Cause, detail: impl Into<String>) -> Self {
        Self {
            clue: Some(Clue::WebPage),
            ..Self::new(cause, detail)
        }
    }

    /// A failure whose detail is `intro`, followed by the gateway's own message if it has one.
    pub(super) fn quoting(cause: Cause, intro: &str, message: &str) -> Self {
        let message = message.trim_end_matches([':', ' ']);
        if message.is_empty() {
            return Self::new(cause, intro);
        }
        let names_new_field = message.contains(NEW_TOKEN_LIMIT_FIELD);
        Self {
            cause,
            detail: format!("{intro}: {message}"),
            clue: names_new_field.then_some(Clue::WantsMaxCompletionTokens),
        }
    }
}
