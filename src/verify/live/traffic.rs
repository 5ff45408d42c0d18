//! Where the requests of a live run went. It has no header, no query and no body.

use url::Url;

use super::request_log::LoggedPrompt;
use crate::wire::Protocol;

const MAX_REFUSED_HOSTS: usize = 32;

#[derive(Clone, Default)]
pub(super) struct Traffic {
    /// How far a prompt for the profile's URL came.
    pub progress: Progress,
    /// The URL of the first prompt that was for another place.
    pub misrouted_prompt: Option<String>,
    /// Why the proxy last failed to connect to the gateway.
    pub connect_error: Option<String>,
    /// Each other host that the agent tried, with the number of tries.
    refused: Vec<(String, usize)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(super) enum Progress {
    #[default]
    NotSent,
    Sent,
    Answered,
}

impl Traffic {
    pub fn advance(&mut self, progress: Progress) {
        if progress > self.progress {
            self.progress = progress;
        }
    }

    pub fn add_misrouted(&mut self, url: &Url) {
        let shown = url.origin().ascii_serialization() + url.path();
        self.misrouted_prompt.get_or_insert(shown);
    }

    pub fn add_logged(&mut self, prompt: &LoggedPrompt, api_url: &Url) {
        if !is_prompt_for(api_url, &prompt.url) {
            self.add_misrouted(&prompt.url);
        } else if prompt.was_answered {
            log::debug!("the agent's own log says that the gateway answered");
            self.advance(Progress::Answered);
        } else {
            self.advance(Progress::Sent);
        }
    }

    pub fn add_refused(&mut self, host: &str) {
        if let Some((_, tries)) = self.refused.iter_mut().find(|(each, _)| each == host) {
            *tries += 1;
        } else if self.refused.len() < MAX_REFUSED_HOSTS {
            self.refused.push((host.into(), 1));
        }
    }

    /// Agents repeat a prompt more often than an update check, so the most tried host is first.
    pub fn refused_hosts(&self) -> Vec<&str> {
        let mut refused: Vec<_> = self.refused.iter().collect();
        refused.sort_by_key(|(_, tries)| std::cmp::Reverse(*tries));
        refused.iter().map(|(host, _)| host.as_str()).collect()
    }
}

/// Whether `url` is a protocol's route directly below `api_url`.
pub(super) fn is_prompt_for(api_url: &Url, url: &Url) -> bool {
    let own_path = api_url.path().trim_end_matches('/');
    url.origin() == api_url.origin()
        && Protocol::split_route(url.path()).is_some_and(|(_, path)| path == own_path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_of_hosts_is_bounded_and_starts_with_the_most_tried() {
        let mut traffic = Traffic::default();
        for number in (0..100).chain([7]) {
            traffic.add_refused(&format!("host-{number}"));
        }
        assert_eq!(traffic.refused_hosts().len(), MAX_REFUSED_HOSTS);
        assert_eq!(traffic.refused_hosts()[..2], ["host-7", "host-0"]);
    }
}
