//! Looking for the right path on a gateway, after a request went to a wrong one.

use super::client::GatewayClient;
use crate::{
    agents::GatewayProfile,
    keys::Secret,
    profile::{Endpoint, ModelRequest, Role},
    sys::parallel,
    wire::Protocol,
};

/// Many vendors serve the Anthropic protocol under this path, beside their OpenAI API.
const ANTHROPIC_PATH: &str = "/anthropic";

/// Another place where the gateway may take prompts.
pub(super) struct RouteCandidate {
    /// The fields and values that would make the profile use this route.
    pub changes: Vec<(String, String)>,
    pub request: ModelRequest,
}

impl RouteCandidate {
    pub fn protocol(&self) -> Protocol {
        self.request.endpoint.protocol
    }
}

/// Tries the usual paths of every protocol, and returns those on which the model answers.
pub(super) fn find_working(
    client: &GatewayClient,
    profile: &GatewayProfile,
    failed: &ModelRequest,
    key: &Secret,
) -> Vec<RouteCandidate> {
    let candidates = candidates(profile, failed);
    log::debug!("trying {} other routes for {profile}", candidates.len());
    let results = parallel::map(&candidates, candidates.len(), |candidate| {
        client.send_prompt(&candidate.request, key)
    });
    let mut working = Vec::new();
    for (candidate, result) in candidates.into_iter().zip(results) {
        if result.failure.is_none() {
            working.push(candidate);
        }
    }
    working
}

/// The routes to try. Those that keep the protocol come first.
fn candidates(profile: &GatewayProfile, failed: &ModelRequest) -> Vec<RouteCandidate> {
    let mut known_urls = vec![failed.url()];
    let mut candidates = Vec::new();
    for protocol in [failed.endpoint.protocol].into_iter().chain(Protocol::ALL) {
        for url in usual_urls(&failed.endpoint, protocol) {
            let Some(candidate) = candidate(profile, failed, protocol, url) else {
                continue;
            };
            // The key was given out for this origin only.
            let is_same_origin = candidate.request.endpoint.origin() == failed.endpoint.origin();
            let request_url = candidate.request.url();
            if is_same_origin && !known_urls.contains(&request_url) {
                known_urls.push(request_url);
                candidates.push(candidate);
            }
        }
    }
    candidates
}

/// The values to try for `urls.PROTOCOL`. `None` leaves the profile's URLs as they are.
fn usual_urls(failed: &Endpoint, protocol: Protocol) -> [Option<String>; 3] {
    let root = failed.root_url.trim_end_matches(ANTHROPIC_PATH);
    let usual_path = match protocol {
        Protocol::Anthropic => ANTHROPIC_PATH,
        _ => "/v1",
    };
    [None, Some(root.into()), Some(format!("{root}{usual_path}"))]
}

/// Returns `None` if the changed settings are not valid, or have no URL for the protocol.
fn candidate(
    profile: &GatewayProfile,
    failed: &ModelRequest,
    protocol: Protocol,
    url: Option<String>,
) -> Option<RouteCandidate> {
    let mut changes = Vec::new();
    if protocol != failed.endpoint.protocol {
        changes.push(("protocol".to_owned(), protocol.name().to_owned()));
    }
    if let Some(url) = url {
        changes.push((format!("urls.{protocol}"), url));
    }
    let mut changed = profile.clone();
    for (field, value) in &changes {
        changed.settings.set(field, value).ok()?;
    }
    let request = if changed.protocol() == protocol {
        let model = changed.main_model().ok()?;
        changed.request(Role::Main, model).ok()?
    } else {
        // The agent cannot speak this protocol. A plain request shows whether the gateway can.
        let endpoint = Endpoint::new(&changed.settings, protocol, changed.agent.url_style).ok()?;
        endpoint.request(&failed.model, &failed.headers)
    };
    Some(RouteCandidate { changes, request })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{agents::AGENTS, profile::Provider};

    #[test]
    fn candidates_stay_on_the_origin_that_failed() {
        let mut provider = Provider::new("a");
        for (field, value) in [
            ("base_url", "https://a.example"),
            ("urls.gemini", "https://b.example"),
            ("model", "m"),
        ] {
            provider.settings.set(field, value).unwrap();
        }
        let profile = GatewayProfile::new(&provider, AGENTS[0]);
        let failed = profile.request(Role::Main, "m").unwrap();
        let mut origins: Vec<String> = candidates(&profile, &failed)
            .iter()
            .map(|candidate| candidate.request.endpoint.origin())
            .collect();
        origins.dedup();
        assert_eq!(origins, ["https://a.example"]);
    }
}
