//! What the agents' unit tests share.

use super::{Agent, AgentContext, AgentHome, GatewayProfile, HookOptions};
use crate::{profile::Provider, sys::Host};

impl Agent {
    /// Calls `test` with a profile at `https://gateway.example` that has these fields.
    pub(super) fn with_test_context<T>(
        &'static self,
        fields: &[(&str, &str)],
        test: impl FnOnce(&AgentContext) -> T,
    ) -> T {
        let mut provider = Provider::new("work");
        provider.settings.base_url = Some("https://gateway.example".into());
        for (name, text) in fields {
            provider.set(None, name, text).unwrap();
        }
        let host = Host::empty("/nonexistent".as_ref());
        let home = AgentHome::locate(self, &host);
        let profile = GatewayProfile::new(&provider, self);
        let hook = HookOptions {
            program: "/bin/ccs".into(),
            key_version: 0,
            for_run: false,
        };
        test(&AgentContext::new(&host, &home, &profile, &hook).unwrap())
    }
}
