//! This ccs takes over a home folder that the first release set up.
//!
//! `upgrade/first_release.json` has that folder. `record` made it, and `fixture` moves it into a
//! test's own folder.
#![cfg(target_os = "linux")]

mod fixture;
mod record;

use serde_json::Value;

use self::fixture::Upgraded;
use crate::support::{
    HERMES, Machine, OPENCLAW, Ran, key_of, run,
    user_configs::{OLD_KEY, UNRELATED_TOKEN},
};

/// The key that `ccs key set` gave the provider `work`.
const NEW_KEY: &str = "rotated-key-of-work";
/// This folder is pinned to the provider `b`.
const PINNED_FOLDER: &str = "client";
/// More than the fixture has changes.
const MAX_UNDO_STEPS: usize = 20;

fn strings(list: &Value) -> Vec<String> {
    serde_json::from_value(list.clone()).unwrap()
}

/// The `command` and the `args` of a table, as one list.
fn command_in(table: &Value) -> Vec<String> {
    let mut command = vec![table["command"].as_str().unwrap().to_owned()];
    command.extend(strings(&table["args"]));
    command
}

fn run_hook(machine: &Machine, command: &[String], input: &str) -> Ran {
    run(machine.command(&command[0]).args(&command[1..]), input)
}

fn run_claude_code_hook(machine: &Machine) -> Ran {
    machine.run_key_helper()
}

fn run_openclaw_hook(machine: &Machine) -> Ran {
    let command = command_in(&machine.values(OPENCLAW)["secrets"]["providers"]["ccs-work"]);
    let request = r#"{"protocolVersion": 1, "provider": "ccs-work", "ids": ["key"]}"#;
    run_hook(machine, &command, request)
}

fn run_hermes_hook(machine: &Machine) -> Ran {
    let command = strings(&machine.values(HERMES)["ccs"]["key_command"]);
    run_hook(machine, &command, "")
}

fn run_opencode_hook(machine: &Machine) -> Ran {
    let plugin = machine.read(".config/opencode/plugins/ccs.js");
    let (_, setup) = plugin.rsplit_once("const setup = ").unwrap();
    let setup: Value = serde_json::from_str(setup.trim_end().trim_end_matches(';')).unwrap();
    run_hook(machine, &strings(&setup["command"]), "")
}

fn run_codex_hook(machine: &Machine) -> Ran {
    let config = machine.values(".codex/config.toml");
    let command = command_in(&config["model_providers"]["ccs"]["auth"]);
    run_hook(machine, &command, "")
}

#[test]
fn each_old_key_hook_prints_its_key_before_any_other_command() {
    let hooks_of_work = [
        run_claude_code_hook,
        run_openclaw_hook,
        run_hermes_hook,
        run_opencode_hook,
    ];
    for hook in hooks_of_work {
        hook(&Upgraded::new().machine).ok().prints(NEW_KEY);
    }
    let ran = run_codex_hook(&Upgraded::new().machine);
    ran.ok().prints(&key_of("b"));
}

#[test]
fn the_old_pin_still_keeps_another_providers_key_out() {
    let mut upgraded = Upgraded::new();
    upgraded.machine.cwd = upgraded.machine.path(PINNED_FOLDER);
    let ran = upgraded.machine.run_key_helper();
    ran.exits(1).never_shows(NEW_KEY);
}

#[test]
fn verify_passes_for_every_agent() {
    let upgraded = Upgraded::new();
    let rows = upgraded.machine.ccs("verify --json").ok().rows();
    assert_eq!(rows.len(), crate::support::agents::AGENTS.len());
}

#[test]
fn off_restores_the_original_bytes() {
    let upgraded = Upgraded::new();
    upgraded.machine.ccs("off").ok();
    upgraded.assert_original_bytes();
}

#[test]
fn undo_goes_back_to_the_original_bytes() {
    let upgraded = Upgraded::new();
    let machine = &upgraded.machine;
    for _ in 0..MAX_UNDO_STEPS {
        if machine.ccs("undo --yes").code != 0 {
            break;
        }
    }
    upgraded.assert_original_bytes();
    assert_eq!(machine.ccs("list --json").ok().rows().len(), 0);
}

#[test]
fn off_restores_the_original_bytes_after_a_switch_by_this_version() {
    let upgraded = Upgraded::new();
    let machine = &upgraded.machine;
    machine.ccs("use b").ok();
    machine.run_key_helper().ok().prints(&key_of("b"));
    assert_eq!(machine.files_containing(OLD_KEY), ["keys.json"]);
    let files = machine.files_containing(UNRELATED_TOKEN);
    assert!(!files.contains(&"changes.jsonl".to_owned()));

    machine.ccs("off").ok();
    upgraded.assert_original_bytes();
}

#[test]
fn off_restores_the_original_values_after_outside_edits() {
    let upgraded = Upgraded::new();
    let machine = &upgraded.machine;
    let original = Machine::new();
    for (name, text) in &upgraded.originals {
        original.write(name, text);
        machine.write(name, machine.read(name) + "\n");
    }
    machine.ccs("off").ok();
    for name in upgraded.originals.keys() {
        assert_eq!(machine.values(name), original.values(name), "{name}");
    }
}
