//! What must be known about one file to take ccs's values out of it.

use serde_json::Value;

use crate::{
    agents::{Agent, AgentHome, ConfigRules, UrlGroup},
    edit::{Format, tree::FieldPath},
    sys::Host,
};

pub(super) struct FileRules<'a> {
    pub config: ConfigRules,
    /// `None` means that the file is no agent's.
    pub owner: Option<FileOwner<'a>>,
    pub format: Format,
    /// The tables of ccs's own that became the user's, because the user edited them.
    pub kept_tables: Vec<FieldPath>,
}

#[derive(Clone, Copy)]
pub(super) struct FileOwner<'a> {
    pub host: &'a Host,
    pub home: &'a AgentHome,
}

impl FileRules<'_> {
    pub fn without_agent(config: ConfigRules, format: Format) -> Self {
        Self {
            config,
            owner: None,
            format,
            kept_tables: Vec::new(),
        }
    }

    /// The agent, if this file has the form of its main config.
    pub fn config_agent(&self) -> Option<&'static Agent> {
        let agent = self.owner?.home.agent;
        (agent.format == self.format).then_some(agent)
    }

    pub fn url_groups(&self, config: &Value) -> Vec<UrlGroup> {
        match self.config_agent() {
            Some(agent) => agent.cleanup.url_groups(config),
            None => Vec::new(),
        }
    }

    pub fn has_login(&self) -> bool {
        self.owner
            .is_some_and(|FileOwner { host, home }| home.agent.cleanup.has_login(host, home))
    }
}
