//! Finding the command that would fix a profile that failed.

use super::{
    VerifyProblem,
    client::{Access, GatewayClient, MAX_REPLY_BYTES},
    routes::{self, RouteCandidate},
};
use crate::{
    agents::GatewayProfile,
    guard::Unapproved,
    keys::{MissingKey, Secret},
    profile::{KeySource, ModelRequest, Role},
    store::Store,
    sys::{shell::quote_arg, text},
    wire::{Cause, Clue, Failure},
};

const MAX_SUGGESTED_MODELS: usize = 3;

/// The problem of a profile that has no URL or no model for its agent.
pub(super) fn for_incomplete_profile(
    profile: &GatewayProfile,
    error: &anyhow::Error,
) -> VerifyProblem {
    let provider = quote_arg(&profile.provider);
    let (cause, next) = match profile.endpoint() {
        Ok(_) => (Cause::UnknownModel, format!("ccs models {provider}")),
        Err(_) => (Cause::WrongPath, format!("ccs show {provider}")),
    };
    VerifyProblem {
        cause,
        detail: format!("{error:#}"),
        next,
    }
}

pub(super) fn for_missing_key(profile: &GatewayProfile, error: &anyhow::Error) -> VerifyProblem {
    let needs_new_key = match error.downcast_ref() {
        Some(MissingKey::NotStored { .. }) => true,
        Some(MissingKey::Invalid { .. }) => profile.settings.key_source() == KeySource::Stored,
        Some(MissingKey::VariableNotSet { .. } | MissingKey::SourceFailed { .. }) | None => false,
    };
    let provider = quote_arg(&profile.provider);
    let next = if error.is::<Unapproved>() {
        format!("ccs key approve {provider}")
    } else if needs_new_key {
        format!("ccs key set {provider}")
    } else {
        // This shows whether the key's source works again.
        format!("ccs key get {provider}")
    };
    VerifyProblem {
        cause: Cause::NoKey,
        detail: format!("{error:#}"),
        next,
    }
}

/// Explains one failed request. It may send more requests to the same origin to find a fix.
pub(super) struct Advisor<'a> {
    pub store: &'a Store<'a>,
    pub client: &'a GatewayClient,
    pub profile: &'a GatewayProfile,
    pub role: Role,
    pub request: &'a ModelRequest,
    pub key: &'a Secret,
}

struct Advice {
    /// A sentence to add to the failure's detail.
    explanation: Option<String>,
    command: String,
}

impl Advice {
    fn new(explanation: impl Into<String>, command: String) -> Self {
        Self {
            explanation: Some(explanation.into()),
            command,
        }
    }

    fn only_command(command: String) -> Self {
        Self {
            explanation: None,
            command,
        }
    }
}

impl Advisor<'_> {
    pub fn explain(&self, failure: Failure) -> VerifyProblem {
        let advice = self.advise(&failure);
        let mut detail = failure.detail;
        if let Some(explanation) = advice.explanation {
            detail = add_sentence(&detail, &explanation);
        }
        if self.role != Role::Main {
            detail = format!("`{}`: {detail}", self.role.field());
        }
        VerifyProblem {
            cause: failure.cause,
            detail,
            next: advice.command,
        }
    }

    fn advise(&self, failure: &Failure) -> Advice {
        let provider = self.provider_arg();
        let verify = format!("ccs verify {}", self.profile_arg());
        match failure.cause {
            Cause::NoKey | Cause::BadKey => Advice::only_command(format!("ccs key set {provider}")),
            Cause::Blocked => Advice::new(
                "A firewall blocked ccs, but the agent may still work.",
                format!("{verify} --live"),
            ),
            Cause::NoCredit => Advice::new("Add credit to the account.", verify),
            Cause::RateLimited | Cause::ServerError => Advice::new("Try again later.", verify),
            Cause::Timeout => Advice::only_command(format!("{verify} --timeout 120")),
            Cause::Tls => Advice::new(
                "If the gateway uses a private CA, add it to the OS trust store or SSL_CERT_FILE.",
                verify,
            ),
            Cause::Proxy => Advice::new(
                "Correct or unset the proxy variable, or add the host to NO_PROXY.",
                verify,
            ),
            Cause::UnknownModel => match self.suggest_model() {
                Some(advice) => advice,
                None => Advice::only_command(format!("ccs models {provider}")),
            },
            Cause::WrongPath => self.suggest_route(),
            // Some sites show their home page at every path that they do not know.
            Cause::BadReply if failure.clue == Some(Clue::WebPage) => self.suggest_route(),
            Cause::BadReply => Advice::only_command(format!("{verify} --live")),
            Cause::Redirect | Cause::Unreachable => {
                Advice::new("Check the address.", self.set_url_command())
            }
            Cause::Drift | Cause::NotInstalled | Cause::Unproven => {
                Advice::only_command("ccs doctor".into())
            }
        }
    }

    fn suggest_model(&self) -> Option<Advice> {
        let access = Access::of_request(self.request, self.key);
        let listed = self
            .client
            .list_models(&access, MAX_REPLY_BYTES)
            .inspect_err(|failure| log::debug!("cannot suggest a model: {failure}"))
            .ok()?;
        let suggested = closest_models(&self.request.model, &listed);
        let assignment = quote_arg(&format!("{}={}", self.role.field(), suggested.first()?));
        let target = if self.is_model_set_on_profile() {
            self.profile_arg()
        } else {
            self.provider_arg()
        };
        Some(Advice::new(
            format!("The gateway has {}.", text::list(&suggested)),
            format!("ccs set {target} {assignment}"),
        ))
    }

    fn is_model_set_on_profile(&self) -> bool {
        let Some(provider) = self.store.config.find(&self.profile.provider) else {
            return false;
        };
        provider
            .own_settings(self.profile.agent.id)
            .is_some_and(|own| own.is_set(self.role.field()))
    }

    fn suggest_route(&self) -> Advice {
        let agent = self.profile.agent;
        let protocol = self.request.endpoint.protocol;
        // The main model has passed, so the URL is right, and only this role's protocol is not.
        if self.role != Role::Main {
            return Advice::new(
                format!(
                    "{} always uses {protocol} for this model, whatever the profile's protocol is.",
                    agent.title
                ),
                format!("ccs set {} {}=", self.provider_arg(), self.role.field()),
            );
        }
        let working = routes::find_working(self.client, self.profile, self.request, self.key);
        if working.is_empty() {
            return Advice::only_command(self.set_url_command());
        }
        if let Some(route) = working.iter().find(|route| agent.speaks(route.protocol())) {
            return self.switch_to(route);
        }
        let mut offered: Vec<&str> = working
            .iter()
            .map(|route| route.protocol().title())
            .collect();
        offered.dedup();
        Advice::new(
            format!(
                "This gateway has only {}, and {} speaks only {}.",
                text::list(offered),
                agent.title,
                protocol.title()
            ),
            format!("ccs remove {}", self.profile_arg()),
        )
    }

    fn switch_to(&self, route: &RouteCandidate) -> Advice {
        let mut command = format!("ccs set {}", self.profile_arg());
        for (field, value) in &route.changes {
            command.push(' ');
            command.push_str(&quote_arg(&format!("{field}={value}")));
        }
        Advice::new(
            format!("The gateway answers at {}.", route.request.url()),
            command,
        )
    }

    fn set_url_command(&self) -> String {
        format!("ccs set {} base_url=URL", self.provider_arg())
    }

    fn profile_arg(&self) -> String {
        quote_arg(&self.profile.to_string())
    }

    fn provider_arg(&self) -> String {
        quote_arg(&self.profile.provider)
    }
}

/// The listed models that are most like `wanted`. If none is like it, these are the first ones.
fn closest_models<'a>(wanted: &str, listed: &'a [String]) -> Vec<&'a str> {
    let others = listed.iter().map(String::as_str).filter(|id| *id != wanted);
    let mut closest = text::similar(wanted, others.clone());
    if closest.is_empty() {
        closest = others.collect();
    }
    closest.truncate(MAX_SUGGESTED_MODELS);
    closest
}

/// `detail` often ends with a gateway's message, which may have no full stop.
fn add_sentence(detail: &str, sentence: &str) -> String {
    if detail.ends_with(['.', '!', '?', '…', '。']) {
        format!("{detail} {sentence}")
    } else {
        format!("{detail}. {sentence}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{agents::AGENTS, profile::Provider};

    #[test]
    fn the_next_step_for_a_missing_key_does_not_depend_on_the_name() {
        let profile = GatewayProfile::new(&Provider::new("keyring-co"), AGENTS[0]);
        let not_stored = MissingKey::NotStored {
            provider: "keyring-co".into(),
        };
        let locked = MissingKey::SourceFailed {
            provider: "keyring-co".into(),
            reason: "It is locked.".into(),
        };
        for (error, expected) in [
            (not_stored, "ccs key set keyring-co"),
            (locked, "ccs key get keyring-co"),
        ] {
            assert_eq!(for_missing_key(&profile, &error.into()).next, expected);
        }
    }

    #[test]
    fn similar_models_are_suggested_or_else_the_first_ones() {
        let listed = ["huge", "tiny-1", "tiny-2", "large"].map(String::from);
        assert_eq!(closest_models("tiny-1", &listed), ["tiny-2"]);
        assert_eq!(closest_models("zzz", &listed), ["huge", "tiny-1", "tiny-2"]);
    }

    #[test]
    fn sentences_are_joined_by_one_full_stop() {
        assert_eq!(add_sentence("HTTP 500", "Wait."), "HTTP 500. Wait.");
        assert_eq!(add_sentence("It failed.", "Wait."), "It failed. Wait.");
    }
}
