//! A key goes only to the hosts that the user approved for it, however config.toml changed.

use ccs::mock_server::MockServer;

use crate::support::{CLAUDE, Machine, gateway, key_of};

/// The provider `a` is on `own`. Nothing may reach `other` without approval.
struct TwoHosts {
    machine: Machine,
    own: MockServer,
    other: MockServer,
}

impl TwoHosts {
    fn new() -> Self {
        let (machine, own, other) = (Machine::new(), gateway(), gateway());
        machine.add("a", &own.url, "--agent claude");
        Self {
            machine,
            own,
            other,
        }
    }

    /// Changes config.toml as a pull of the user's dotfiles would.
    fn pull(&self, old: &str, new: &str) {
        self.machine
            .replace_in(&self.machine.ccs_file("config.toml"), old, new);
    }

    fn pull_other_host(&self) {
        self.pull(&self.own.url, &self.other.url);
    }

    #[track_caller]
    fn assert_refused(&self, provider: &str) {
        let advice = format!("ccs key approve {provider}");
        for command in ["models", "env", "use --yes", "run"] {
            let ran = self.machine.ccs(&format!("{command} {provider}"));
            ran.fails(&advice).never_shows(&key_of("a"));
        }
        self.machine
            .ccs(&format!("exec {provider} -- env"))
            .fails(&advice);
        self.machine
            .ccs(&format!("verify {provider}"))
            .check_fails(&format!("next: ccs key approve {provider}"));
        self.machine.ccs("doctor").check_fails("unapproved");
        assert_eq!(self.other.requests().len(), 0);
    }
}

#[test]
fn a_pulled_url_gets_no_key_until_it_is_approved() {
    let hosts = TwoHosts::new();
    hosts.pull_other_host();
    hosts.assert_refused("a");
    hosts.machine.ccs("key get a").ok().prints(&key_of("a"));
    hosts.machine.ccs("key approve a").fails(&hosts.other.url);
    hosts.assert_refused("a");

    hosts
        .machine
        .ccs("key approve a --yes")
        .ok()
        .says(&hosts.other.url);
    hosts.machine.ccs("models a").ok().prints("model-b");
}

#[test]
fn approvals_add_up() {
    let hosts = TwoHosts::new();
    let machine = &hosts.machine;
    machine
        .ccs(&format!("set a base_url={}/a --yes", hosts.other.url))
        .ok();
    machine.ccs("undo").ok();
    machine.ccs("models a").ok();
    hosts.pull_other_host();
    machine.ccs("models a").ok();
}

#[test]
fn no_other_command_approves_a_pulled_url() {
    for line in [
        "set a model=m --yes",
        "rename a b --yes",
        "copy a b --yes",
        "key set a --key-stdin --yes",
        "key move a --to file --yes",
        "set a key_env=A_KEY --yes",
        "doctor --fix --yes",
    ] {
        let mut hosts = TwoHosts::new();
        hosts.machine.set("A_KEY", key_of("a"));
        hosts.machine.ccs("use a").ok();
        hosts.pull_other_host();
        hosts.machine.pipe(&key_of("a"), line);
        for provider in ["a", "b"] {
            hosts.machine.ccs(&format!("models {provider}")).exits(1);
        }
        assert_eq!(hosts.other.requests().len(), 0, "{line}");
        assert!(
            !hosts.machine.read(CLAUDE).contains(&hosts.other.url),
            "{line}"
        );
    }
}

#[test]
fn a_key_does_not_follow_a_move_that_was_made_without_it() {
    for (without_key, with_key_again) in [("no_key=true", "no_key="), ("key_env=B", "key_env=")] {
        let hosts = TwoHosts::new();
        let url = &hosts.other.url;
        hosts
            .machine
            .ccs(&format!("set a {without_key} base_url={url}/a --yes"))
            .ok();
        hosts
            .machine
            .ccs(&format!("set a {with_key_again} --yes"))
            .ok()
            .says("key approve a");
        hosts.assert_refused("a");
    }
}

#[test]
fn a_key_from_a_variable_is_tied_to_its_hosts_too() {
    let mut hosts = TwoHosts::new();
    hosts.machine.set("A_KEY", key_of("a"));
    hosts.machine.ccs("set a key_env=A_KEY").ok();
    hosts.machine.ccs("models a").ok();
    let thief = format!(
        "[providers.thief]\nbase_url = '{}/a'\nkey_env = 'A_KEY'\nclaude-code = {{}}\n[providers.a]",
        hosts.other.url
    );
    hosts.pull("[providers.a]", &thief);
    hosts.assert_refused("thief");
}

#[cfg(unix)]
#[test]
fn a_pulled_key_command_is_not_run() {
    let hosts = TwoHosts::new();
    hosts.pull(
        "[providers.a]",
        "[providers.a]\nkey_command = 'echo key >ran; echo key'",
    );
    hosts.assert_refused("a");
    assert!(!hosts.machine.path("ran").exists());
}

#[test]
fn a_pulled_proxy_or_protocol_url_needs_approval() {
    for field in ["env.HTTPS_PROXY", "urls.anthropic"] {
        let hosts = TwoHosts::new();
        hosts.pull(
            "[providers.a]",
            &format!("[providers.a]\n{field} = '{}'", hosts.other.url),
        );
        hosts.assert_refused("a");
    }
}

#[test]
fn a_new_key_does_not_go_to_a_host_that_the_provider_has_left() {
    let hosts = TwoHosts::new();
    let machine = &hosts.machine;
    machine
        .ccs(&format!("set a base_url={}/a --yes", hosts.other.url))
        .ok();
    machine.pipe("rotated", "key set a --key-stdin").ok();
    hosts.pull(&hosts.other.url, &hosts.own.url);
    machine.ccs("models a").fails("ccs key approve a");
    assert_eq!(hosts.own.requests().len(), 0);
}

#[test]
fn the_first_key_of_a_provider_is_approved_for_its_hosts() {
    let hosts = TwoHosts::new();
    let added = format!(
        "[providers.b]\nbase_url = '{}/b'\n[providers.a]",
        hosts.other.url
    );
    hosts.pull("[providers.a]", &added);
    hosts
        .machine
        .pipe(&key_of("b"), "key set b --key-stdin")
        .ok();
    hosts.machine.ccs("models b").ok();
}

#[test]
fn a_store_without_approvals_is_approved_only_once() {
    let hosts = TwoHosts::new();
    let machine = &hosts.machine;
    std::fs::remove_file(machine.path(&machine.ccs_file("approvals.json"))).unwrap();
    machine.ccs("list").ok();
    machine.ccs("models a").ok();
    hosts.pull_other_host();
    hosts.assert_refused("a");
}

#[test]
fn on_the_first_approval_what_an_agent_was_given_overrides_config_toml() {
    for agent in &crate::support::agents::AGENTS {
        let hosts = TwoHosts::new();
        let machine = &hosts.machine;
        machine.ccs(&format!("use a/{}", agent.id)).ok();
        std::fs::remove_file(machine.path(&machine.ccs_file("approvals.json"))).unwrap();
        hosts.pull_other_host();
        machine.ccs("models a").fails("ccs key approve a");
        assert_eq!(hosts.other.requests().len(), 0, "{}", agent.id);
    }
}

#[cfg(unix)]
#[test]
fn an_agent_keeps_working_while_a_move_is_not_approved() {
    let hosts = TwoHosts::new();
    hosts.machine.ccs("use a").ok();
    hosts.pull_other_host();
    hosts.machine.run_key_helper().ok().prints(&key_of("a"));

    hosts.machine.ccs("key approve a --yes").ok();
    hosts
        .machine
        .run_key_helper()
        .fails("ccs use a/claude-code");
}
