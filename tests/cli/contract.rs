//! What must be true of every agent.

use crate::support::{
    ALL_AGENTS, Machine,
    agents::AGENTS,
    gateway, key_of,
    user_configs::{self, OLD_KEY, UNRELATED_TOKEN},
};

#[test]
fn the_tests_know_every_agent() {
    assert_eq!(ccs::agent_ids(), AGENTS.map(|agent| agent.id));
}

/// `a` has every optional field set, and `b` has none.
fn in_an_empty_home() -> Machine {
    let machine = Machine::with_two(&format!("--agent {ALL_AGENTS}"));
    machine
        .ccs("set a small_model=s fallback_model=f timeout=99 max_retries=1 max_turns=7")
        .ok();
    machine
        .ccs("set a context_window=9000 headers.X-A=1 env.A=1")
        .ok();
    machine
}

fn with_user_configs() -> Machine {
    let machine = in_an_empty_home();
    user_configs::write_all(&machine);
    machine
}

/// Ends on `b`.
fn switch_back_and_forth(machine: &Machine) {
    for name in ["a", "b", "official", "a", "b"] {
        machine.ccs(&format!("use {name}")).ok();
    }
}

#[test]
fn one_use_switches_every_agent() {
    for machine in [in_an_empty_home(), with_user_configs()] {
        switch_back_and_forth(&machine);
        let mut active = Vec::new();
        for row in machine.ccs("list --json").ok().rows() {
            if row["active"] == true {
                active.push(row["profile"].clone());
            }
        }
        assert_eq!(active, AGENTS.map(|agent| format!("b/{}", agent.id)));
        assert_eq!(machine.ccs("current --short").ok().out, "b/claude-code\n");
    }
}

#[test]
fn a_switch_leaves_no_trace_of_the_previous_provider() {
    for machine in [in_an_empty_home(), with_user_configs()] {
        switch_back_and_forth(&machine);
        for (name, text) in machine.agents_files() {
            for trace in ["a.example", "model-a\n", "X-A"] {
                assert!(!text.contains(trace), "{trace:?} is in {name}:\n{text}");
            }
        }
    }
}

#[test]
fn keys_are_only_in_the_key_store() {
    for machine in [in_an_empty_home(), with_user_configs()] {
        let had_old_key = !machine.files_containing(OLD_KEY).is_empty();
        let with_unrelated_token = machine.files_containing(UNRELATED_TOKEN);
        switch_back_and_forth(&machine);

        assert_eq!(machine.files_containing(&key_of("")), ["keys.json"]);
        if had_old_key {
            assert_eq!(machine.files_containing(OLD_KEY), ["keys.json"]);
        } else {
            machine.assert_no_file_contains(OLD_KEY);
        }
        assert_eq!(
            machine.files_containing(UNRELATED_TOKEN),
            with_unrelated_token
        );
    }
}

#[test]
fn repeating_a_switch_writes_nothing() {
    for machine in [in_an_empty_home(), with_user_configs()] {
        switch_back_and_forth(&machine);
        let before = machine.all_files();
        machine.ccs("use b").ok();
        machine.assert_unchanged(&before);
    }
}

#[test]
fn off_restores_every_byte() {
    for machine in [in_an_empty_home(), with_user_configs()] {
        let original = machine.agents_files();
        switch_back_and_forth(&machine);
        machine.ccs("off").ok();
        assert_eq!(machine.agents_files(), original);
    }
}

#[test]
fn verify_passes_on_every_protocol() {
    let gateway = gateway();
    for agent in AGENTS {
        let machine = Machine::new();
        machine.add("a", &gateway.url, &format!("--agent {}", agent.id));
        machine.ccs("use a").ok();
        for protocol in agent.protocols {
            machine
                .ccs(&format!("set a/{} protocol={protocol}", agent.id))
                .ok();
            machine.ccs("verify").ok();
            let prompt = gateway.prompts().pop().unwrap();
            assert_eq!(prompt.protocol.unwrap().to_string(), *protocol);
        }
    }
}

#[test]
fn a_changed_url_is_noticed_and_can_be_fixed() {
    let gateway = gateway();
    let url = format!("{}/a", gateway.url);
    for agent in AGENTS {
        for protocol in agent.protocols {
            let machine = Machine::new();
            machine.add("a", &gateway.url, &format!("--agent {}", agent.id));
            machine.ccs("use a").ok();
            machine
                .ccs(&format!("set a/{} protocol={protocol}", agent.id))
                .ok();
            for (name, text) in machine.agents_files() {
                if text.contains(&url) {
                    machine.write(&name, text.replace(&url, "https://elsewhere.example/a"));
                }
            }
            gateway.clear();
            let ran = machine
                .ccs("verify --json")
                .check_fails("elsewhere.example")
                .prints(&gateway.url);
            assert_eq!(ran.json()[0]["cause"], "drift", "{} {protocol}", agent.id);
            assert_eq!(gateway.requests().len(), 0, "{} {protocol}", agent.id);

            machine.ccs("doctor").check_fails("drift");
            machine.ccs("doctor --fix --yes").ok();
            machine.ccs("verify").ok();
        }
    }
}

#[test]
fn each_agents_variable_for_its_config_folder_is_followed() {
    for (variable, id, file) in [
        ("CLAUDE_CONFIG_DIR", "claude", "moved/settings.json"),
        ("OPENCLAW_STATE_DIR", "openclaw", "moved/openclaw.json"),
        ("OPENCLAW_HOME", "openclaw", "moved/.openclaw/openclaw.json"),
        ("OPENCLAW_CONFIG_PATH", "openclaw", "moved"),
        ("HERMES_HOME", "hermes", "moved/config.yaml"),
        ("CODEX_HOME", "codex", "moved/config.toml"),
        (
            "XDG_CONFIG_HOME",
            "opencode",
            "moved/opencode/opencode.json",
        ),
        ("GEMINI_CLI_HOME", "gemini", "moved/.gemini/settings.json"),
        ("QWEN_HOME", "qwen", "moved/settings.json"),
    ] {
        let mut machine = Machine::new();
        machine
            .set("CCS_HOME", machine.path(".ccs"))
            .set(variable, "~/moved");
        machine.add("a", "https://a.example", &format!("--agent {id}"));
        machine.ccs("use a").ok();
        assert!(
            machine.read(file).contains("https://a.example"),
            "{variable}"
        );
        machine.unset(variable).ccs("off").ok();
        assert!(!machine.path(file).exists(), "{variable}");
    }
}

#[test]
fn the_active_hermes_profile_is_the_one_switched() {
    let machine = Machine::with_two("--agent hermes");
    machine.write(".hermes/active_profile", "night\n");
    machine.ccs("use a").ok();
    assert_eq!(
        machine.values(".hermes/profiles/night/config.yaml")["model"]["default"],
        "model-a"
    );
    assert!(!machine.path(".hermes/config.yaml").exists());
}

#[test]
fn opencode_gets_no_second_config() {
    let machine = Machine::with_two("--agent opencode");
    machine.write(".config/opencode/opencode.jsonc", "{} // mine\n");
    machine.ccs("use a").ok();
    assert!(
        machine
            .read(".config/opencode/opencode.jsonc")
            .contains("model-a")
    );
    assert!(!machine.path(".config/opencode/opencode.json").exists());
}

#[test]
fn the_long_context_suffix_goes_to_claude_code_alone() {
    let machine = Machine::with_two(&format!("--agent {ALL_AGENTS}"));
    machine.ccs("set a model=big[1M]").ok();
    machine.ccs("use a").ok();
    let mut files = machine.agents_files();
    files.retain(|_, text| text.contains("[1M]"));
    assert_eq!(Vec::from_iter(files.keys()), [".claude/settings.json"]);
}
