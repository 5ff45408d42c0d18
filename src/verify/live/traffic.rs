//! What the proxy saw during a live run. It has no header, no query and no body.

const MAX_REFUSED_HOSTS: usize = 32;

#[derive(Clone, Default)]
pub(super) struct Traffic {
    /// How far a prompt for the profile's URL came.
    pub progress: Progress,
    /// The URL of the first prompt that was for another place. The proxy stopped it.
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
