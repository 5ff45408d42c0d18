//! What must hold for every agent.

use ccs::agent::AGENTS;

use crate::support::{
    ALL_AGENTS, Machine, agents, gateway, key_of,
    lived_in::{self, BYSTANDER, OLD_KEY},
};

#[test]
fn one_use_switches_all_and_off_brings_back_every_byte() {
    for furnished in [false, true] {
        let machine = Machine::with_two(&format!("--agent {ALL_AGENTS}"));
        if furnished {
            lived_in::furnish(&machine);
        }
        machine.ccs("set a small_model=s fallback_model=f timeout=99 max_retries=1 max_turns=7 context_window=9000 headers.X-A=1 env.A=1").ok();
        let original = machine.agents_files();
        for name in ["a", "b", "official", "a", "b"] {
            machine.ccs(&format!("use {name}")).ok();
        }
        let listed = machine.ccs("list --json").ok().json();
        let active: Vec<_> = listed
            .as_array()
            .unwrap()
            .iter()
            .filter(|row| row["active"] == true)
            .map(|row| row["profile"].clone())
            .collect();
        assert_eq!(active, AGENTS.map(|agent| format!("b/{}", agent.id())));
        assert_eq!(machine.ccs("current --short").ok().out, "b/claude-code\n");
        let on_b = machine.agents_files();
        assert!(
            on_b.values().all(|text| !text.contains("a.example")
                && !text.contains("model-a\n")
                && !text.contains("X-A")),
            "{on_b:#?}"
        );

        assert_eq!(machine.files_holding(&key_of("")), ["keys.json"]);
        assert_eq!(machine.files_holding(OLD_KEY), Vec::from_iter(furnished.then_some("keys.json")));
        assert_eq!(
            machine.files_holding(BYSTANDER).len(),
            original.values().filter(|text| text.contains(BYSTANDER)).count()
        );
        let settled = machine.snapshot();
        machine.ccs("use b").ok();
        assert!(machine.snapshot() == settled, "repeating a switch wrote something");

        machine.ccs("off").ok();
        assert_eq!(machine.agents_files(), original);
    }
}

#[test]
fn the_tests_know_every_agent() {
    assert_eq!(agents::AGENTS.map(|agent| agent.id), AGENTS.map(|agent| agent.id()));
}

#[test]
fn verify_passes_on_every_protocol_and_sees_a_changed_url() {
    let gateway = gateway();
    for agent in AGENTS {
        let (machine, id) = (Machine::new(), agent.id());
        machine.add("a", &gateway.url, &format!("--agent {id}"));
        machine.ccs("use a").ok();
        for protocol in agent.facts().protocols {
            machine.ccs(&format!("set a/{id} protocol={protocol}")).ok();
            machine.ccs("verify").ok();
            assert_eq!(gateway.prompts().last().unwrap().protocol, Some(*protocol));
        }
        for (name, text) in machine.agents_files().iter().filter(|(_, text)| text.contains(&gateway.url)) {
            machine.write(name, text.replace(&format!("{}/a", gateway.url), "https://elsewhere.example/a"));
        }
        gateway.forget();
        let ran = machine.ccs("verify --json").check_fails("elsewhere.example").prints(&gateway.url);
        assert_eq!((&ran.json()[0]["cause"], gateway.seen().len()), (&"drift".into(), 0), "{id}");
        machine.ccs("doctor").check_fails("drift");
        machine.ccs("doctor --fix --yes").ok();
        machine.ccs("verify").ok();
    }
}

#[test]
fn each_agents_own_relocation_is_honoured() {
    for (variable, id, file) in [
        ("CLAUDE_CONFIG_DIR", "claude", "moved/settings.json"),
        ("OPENCLAW_STATE_DIR", "openclaw", "moved/openclaw.json"),
        ("OPENCLAW_HOME", "openclaw", "moved/.openclaw/openclaw.json"),
        ("OPENCLAW_CONFIG_PATH", "openclaw", "moved"),
        ("HERMES_HOME", "hermes", "moved/config.yaml"),
        ("CODEX_HOME", "codex", "moved/config.toml"),
        ("XDG_CONFIG_HOME", "opencode", "moved/opencode/opencode.json"),
        ("GEMINI_CLI_HOME", "gemini", "moved/.gemini/settings.json"),
        ("QWEN_HOME", "qwen", "moved/settings.json"),
    ] {
        let mut machine = Machine::new();
        machine.set("CCS_HOME", machine.path(".ccs")).set(variable, "~/moved");
        machine.add("a", "https://a.example", &format!("--agent {id}"));
        machine.ccs("use a").ok();
        assert!(machine.read(file).contains("https://a.example"), "{variable}");
        machine.unset(variable).ccs("off").ok();
        assert!(!machine.path(file).exists(), "{variable}");
    }
}

#[test]
fn the_active_hermes_profile_is_the_one_switched() {
    let machine = Machine::with_two("--agent hermes");
    machine.write(".hermes/active_profile", "night\n");
    machine.ccs("use a").ok();
    assert_eq!(machine.values(".hermes/profiles/night/config.yaml")["model"]["default"], "model-a");
    assert!(!machine.path(".hermes/config.yaml").exists());
}

#[test]
fn opencode_gets_no_second_config() {
    let machine = Machine::with_two("--agent opencode");
    machine.write(".config/opencode/opencode.jsonc", "{} // mine\n");
    machine.ccs("use a").ok();
    assert!(
        machine.read(".config/opencode/opencode.jsonc").contains("model-a")
            && !machine.path(".config/opencode/opencode.json").exists()
    );
}

#[test]
fn the_long_context_suffix_goes_to_claude_code_alone() {
    let machine = Machine::with_two(&format!("--agent {ALL_AGENTS}"));
    machine.ccs("set a model=big[1M]").ok();
    machine.ccs("use a").ok();
    let holders: Vec<_> = machine
        .agents_files()
        .into_iter()
        .filter(|(_, text)| text.contains("[1M]"))
        .map(|(name, _)| name)
        .collect();
    assert_eq!(holders, [".claude/settings.json"]);
}
