//! After `off`, the real agents accept their configs and send each credential to its own URL.

use std::fs;

use serde_json::json;

use crate::{
    parts::{Keyring, ask, assert_reached, bash, machine, prompt_arguments},
    support::{
        ALL_AGENTS, CLAUDE, CODEX, HERMES, Machine, OPENCLAW, agents::AGENTS, gateway, key_of,
        user_configs,
    },
};

#[test]
fn an_edited_url_does_not_get_the_earlier_key() {
    let machine = machine();
    let earlier = gateway();
    let third = gateway();
    let url = format!("{}/old", earlier.url);
    let key = key_of("old");
    let env = json!({
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_AUTH_TOKEN": key,
        "ANTHROPIC_MODEL": "model-old",
    });
    machine.write(CLAUDE, json!({ "env": env }).to_string());
    let model = format!("  base_url: {url}/v1\n  api_key: {key}\n  default: model-old\n");
    machine.write(HERMES, format!("model:\n  provider: custom\n{model}"));
    machine.add("a", "http://127.0.0.1:9", "--agent claude,hermes");
    machine.ccs("use a").ok();
    machine.replace_in(CLAUDE, "http://127.0.0.1:9/a", &third.url);
    let edit = format!("model:\n  base_url: {}\n", third.url);
    machine.replace_in(HERMES, "model:\n", &edit);
    machine.ccs("off").ok();
    for id in ["claude-code", "hermes"] {
        ask(&machine, id).ok();
        assert_reached(&earlier, "old");
    }
    assert!(third.requests().is_empty());
}

#[test]
fn openclaw_accepts_its_config_after_its_own_and_the_users_edits() {
    let machine = machine();
    user_configs::write_all(&machine);
    for name in ["a", "b"] {
        machine.add(name, "http://127.0.0.1:9", "--agent openclaw");
    }
    machine.ccs("set b small_model=small").ok();
    machine.ccs("use a").ok();
    let name = "name: \"model-a\"";
    let edited = format!("{name}, input: [\"text\", \"image\"]");
    machine.replace_in(OPENCLAW, name, &edited);
    let script = "set -e; ccs use a; ccs use b; openclaw models set ccs-b/small
        ccs off; openclaw config validate";
    bash(&machine, script).ok().shows("Config valid");
    let text = machine.read(OPENCLAW);
    assert!(!text.contains("ccs-b"), "{text}");
}

#[test]
fn a_locked_keyring_stops_off_only_for_the_agents_that_need_it() {
    let mut machine = machine();
    let _keyring = Keyring::start(&mut machine);
    user_configs::write_all(&machine);
    let codex = machine.read(CODEX);
    machine.add("a", "https://a.example", "--agent claude,codex");
    machine.ccs("use a").ok();
    let switched = machine.read(CLAUDE);
    Keyring::lock(&machine);
    machine.ccs("off").fails("locked");
    assert_eq!(machine.read(CLAUDE), switched);
    assert_eq!(machine.read(CODEX), codex);
}

#[test]
fn doctor_deletes_a_key_that_a_killed_command_left_in_the_keyring() {
    let mut machine = machine();
    let _keyring = Keyring::start(&mut machine);
    machine.add("a", "https://a.example", "--agent claude");
    let state_file = machine.ccs_file("state.json");
    let mut state = machine.values(&state_file);
    // This is what a kill leaves after the key is saved and before the change is committed.
    let pending = json!([state["keys"]["a"]]).to_string();
    machine.write(&state_file.replace("state.json", "keys.pending"), pending);
    state["keys"] = json!({});
    machine.write(&state_file, state.to_string());
    machine.ccs("doctor").prints("Nothing uses");
    machine.ccs("doctor --fix --yes");
    machine
        .sh("secret-tool search --all service ccs")
        .never_shows(&key_of("a"));
}

/// Changes a file's bytes but not its values, so that ccs has to revert it field by field.
fn add_blank_line_to_each_config(machine: &Machine) {
    for (name, _) in user_configs::FILES {
        machine.write(name, machine.read(name) + "\n");
    }
}

#[test]
fn every_agent_works_after_an_undone_off_and_after_a_lost_history() {
    let machine = machine();
    let gateway = gateway();
    user_configs::write_all(&machine);
    for name in ["a", "b"] {
        machine.add(name, &gateway.url, &format!("--agent {ALL_AGENTS}"));
    }
    machine.ccs("use a").ok();
    machine.ccs("off").ok();
    add_blank_line_to_each_config(&machine);
    let own_table = "[model_providers.added]\nname = 'Added'\nbase_url = 'http://127.0.0.1:9'\n";
    machine.write(CODEX, machine.read(CODEX) + own_table);
    machine.ccs("undo").ok();
    for agent in AGENTS {
        ask(&machine, agent.id).ok();
        assert_reached(&gateway, "a");
    }

    fs::remove_file(machine.path(&machine.ccs_file("changes.jsonl"))).unwrap();
    machine.ccs("off").ok();
    for (name, _) in user_configs::FILES {
        assert!(!machine.read(name).contains(&gateway.url), "{name}");
    }
    bash(&machine, "openclaw config validate").ok();
    machine.ccs("use b").ok();
    for agent in AGENTS {
        ask(&machine, agent.id).ok();
        assert_reached(&gateway, "b");
    }
}

#[test]
fn an_agent_keeps_its_gateway_when_config_toml_gets_a_mistake_and_an_unapproved_url() {
    let machine = machine();
    let approved = gateway();
    let other = gateway();
    for name in ["a", "b"] {
        machine.add(name, &approved.url, "--agent claude,codex");
    }
    machine.ccs("use a").ok();
    machine.ccs("use b claude").ok();
    let config = machine.ccs_file("config.toml");
    let pulled = machine.read(&config).replace(&approved.url, &other.url);
    machine.write(&config, pulled + "[providers.unused]\nmodle = 'm'\n");
    machine.ccs("use a --yes").fails("ccs key approve");

    for (id, provider) in [("claude-code", "b"), ("codex", "a")] {
        ask(&machine, id).ok();
        assert_reached(&approved, provider);
        let run = format!("ccs run a/{id} -- {}", prompt_arguments(id));
        bash(&machine, &run).fails("ccs key approve");
    }
    assert!(other.requests().is_empty());
}

#[test]
fn a_key_that_was_added_before_an_undo_does_not_reach_the_gateway() {
    let machine = machine();
    let gateway = gateway();
    machine.add("a", &gateway.url, "--agent claude");
    machine.ccs("use a").ok();
    machine.ccs("off").ok();
    let settings = json!({ "env": { "ANTHROPIC_API_KEY": key_of("own") } });
    machine.write(CLAUDE, settings.to_string());
    machine.ccs("undo").ok();
    ask(&machine, "claude-code").ok();
    assert_reached(&gateway, "a");
}
