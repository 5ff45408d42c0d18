//! Finding out whether the agents use the same gateway.

use std::{collections::BTreeMap, fmt};

use super::Verdict;
use crate::{
    agents::{Agent, Profile},
    wire::Cause,
};

/// Where an agent's prompts go.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Destination {
    /// The profile says to go here, but the agent's config does not agree.
    DriftedFrom(Box<Destination>),
    /// The gateway's URL, without an API version.
    Gateway(String),
    OwnLogin,
    /// The profile has no URL for the agent's protocol.
    NoUrl,
}

/// The agents that were compared, grouped by where their prompts go.
pub struct GatewayGroups {
    pub agents_by_destination: BTreeMap<Destination, Vec<&'static Agent>>,
}

impl GatewayGroups {
    pub(super) fn of<'a>(verdicts: impl Iterator<Item = &'a Verdict>) -> Self {
        let mut agents_by_destination = BTreeMap::<_, Vec<_>>::new();
        for verdict in verdicts {
            let agents = agents_by_destination
                .entry(destination(verdict))
                .or_default();
            agents.push(verdict.profile.agent());
        }
        Self {
            agents_by_destination,
        }
    }

    pub fn is_shared(&self) -> bool {
        self.agents_by_destination.len() <= 1
    }
}

fn destination(verdict: &Verdict) -> Destination {
    let planned = match &verdict.profile {
        Profile::Official(_) => Destination::OwnLogin,
        Profile::Gateway(profile) => match profile.endpoint() {
            Ok(endpoint) => Destination::Gateway(endpoint.gateway_url().into()),
            Err(_) => Destination::NoUrl,
        },
    };
    if verdict.cause() == Some(Cause::Drift) {
        return Destination::DriftedFrom(Box::new(planned));
    }
    planned
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::DriftedFrom(planned) => write!(f, "drifted from {planned}"),
            Self::Gateway(url) => f.write_str(url),
            Self::OwnLogin => f.write_str("its own login"),
            Self::NoUrl => f.write_str("no URL"),
        }
    }
}
