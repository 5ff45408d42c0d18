//! The pin hook's decision, its place in the agents' configs, and pins on folders that move.

use std::{fs, path::PathBuf};

use serde_json::json;

use crate::support::{ALL_AGENTS, CLAUDE, Machine, Ran, run, user_configs};

/// Every agent is on `a`, and the project is pinned to `b`.
fn pinned() -> Machine {
    let machine = Machine::with_two(&format!("--agent {ALL_AGENTS}"));
    machine.ccs("use a").ok();
    machine.ccs("pin b").ok();
    machine
}

/// The last arguments of each hook.
fn ccs_folders(machine: &Machine) -> [PathBuf; 2] {
    let folder_of = |file| machine.path(&machine.ccs_file(file)).with_file_name("");
    [folder_of("config.toml"), folder_of("state.json")]
}

/// Calls the pin hook as Qwen Code does, for a prompt in `folder`.
fn prompt_in(machine: &Machine, folder: &str) -> Ran {
    let mut command = machine.ccs_command("pin-hook qwen-code");
    command.args(ccs_folders(machine));
    run(
        &mut command,
        &json!({ "cwd": machine.path(folder), "prompt": "hi" }).to_string(),
    )
}

#[track_caller]
fn assert_allowed(machine: &Machine, folder: &str) {
    assert_eq!(prompt_in(machine, folder).ok().out, "");
}

#[track_caller]
fn assert_stopped(machine: &Machine, folder: &str) {
    prompt_in(machine, folder).shows("ccs stopped this prompt");
}

fn files_with_pin_hook(machine: &Machine) -> usize {
    machine
        .agents_files()
        .values()
        .filter(|text| text.contains("pin-hook"))
        .count()
}

#[test]
fn a_prompt_is_stopped_only_inside_a_pin_to_another_provider() {
    let machine = pinned();
    assert_stopped(&machine, "project");
    assert_stopped(&machine, "project/inside");
    assert_allowed(&machine, "elsewhere");
    machine.ccs("use b").ok();
    assert_allowed(&machine, "project");
    machine.ccs("off").ok();
    assert_stopped(&machine, "project");
}

#[test]
fn a_run_and_a_terminal_override_the_pin() {
    let mut machine = pinned();
    machine
        .set("CCS_RUN", "a/qwen-code")
        .set("CCS_RUN_SCOPE", "run");
    assert_allowed(&machine, "project");
    // A process that another folder's pin started may have moved here.
    machine.set("CCS_RUN_SCOPE", "folder");
    assert_stopped(&machine, "project");
    machine
        .set("CCS_RUN", "a/codex")
        .set("CCS_RUN_SCOPE", "run");
    assert_stopped(&machine, "project");
    machine.set("CCS_TERMINAL", "a/qwen-code");
    assert_allowed(&machine, "project");
}

/// Runs `ccs HOOK` for a prompt in the current folder, under a process that is named like Codex.
#[cfg(target_os = "linux")]
fn hook_under_codex(machine: &Machine, codex_argument: &str, hook: &str) -> Ran {
    let codex = machine.path("codex");
    if !codex.exists() {
        std::os::unix::fs::symlink("/bin/sh", &codex).unwrap();
    }
    let mut command = machine.command(codex.to_str().unwrap());
    // The `exit` keeps the shell from replacing itself with ccs.
    command.args(["-c", r#""$@"; exit $?"#, codex_argument]);
    command.arg(&machine.program).args(hook.split(' '));
    command.args(ccs_folders(machine));
    run(&mut command, "{}")
}

#[cfg(target_os = "linux")]
#[test]
fn the_terminal_that_started_a_shared_daemon_does_not_override_the_pin() {
    let key_hook = "hook a/codex https://a.example";
    let mut machine = pinned();
    machine.set("CCS_TERMINAL", "a/codex");
    hook_under_codex(&machine, "exec", "pin-hook codex").ok();
    hook_under_codex(&machine, "exec", key_hook).ok();

    machine
        .set("CCS_RUN", "a/codex")
        .set("CCS_RUN_SCOPE", "run");
    hook_under_codex(&machine, "--managed-daemon", "pin-hook codex").shows("stopped this prompt");
    hook_under_codex(&machine, "--managed-daemon", key_hook).fails("the pin on");
}

#[test]
fn the_global_profile_in_an_overlay_does_not_override_the_pin() {
    let mut machine = pinned();
    machine
        .set("CCS_RUN", "a/qwen-code")
        .set("CCS_RUN_SCOPE", "global");
    assert_stopped(&machine, "project");
    let mut key_hook = machine.ccs_command("hook a/claude-code https://a.example");
    key_hook.args(ccs_folders(&machine)).arg("--run");
    run(&mut key_hook, "").fails("the pin on");
}

#[test]
fn a_broken_config_stops_prompts_only_inside_the_pin() {
    let machine = pinned();
    machine.write(&machine.ccs_file("config.toml"), "= broken");
    assert_allowed(&machine, "elsewhere");
    prompt_in(&machine, "project").shows("config.toml");
}

#[test]
fn the_hooks_are_there_only_while_a_pin_exists() {
    let mut machine = Machine::with_two(&format!("--agent {ALL_AGENTS}"));
    user_configs::write_all(&machine);
    fs::create_dir(machine.path("second")).unwrap();
    let original = machine.agents_files();
    machine.ccs("pin b").ok();
    let installed = files_with_pin_hook(&machine);
    assert!(installed >= 7, "{installed}");

    machine.cwd = machine.path("second");
    machine.ccs("pin a").ok();
    machine.ccs("use a").ok();
    machine.ccs("unpin").ok();
    assert_eq!(files_with_pin_hook(&machine), installed);
    machine.ccs("unpin ~/project").ok();
    assert_eq!(files_with_pin_hook(&machine), 0);
    machine.ccs("undo").ok();
    assert_eq!(files_with_pin_hook(&machine), installed);

    machine.ccs("off").ok().says("shell integration");
    assert_eq!(machine.agents_files(), original);
    machine.ccs("doctor --fix --yes");
    assert_eq!(files_with_pin_hook(&machine), installed);
}

#[test]
fn a_pin_keeps_the_users_edits_and_survives_an_unreadable_config() {
    let machine = Machine::with_two("--agent claude,hermes");
    machine.ccs("use a").ok();
    machine.replace_in(CLAUDE, "\"model-a\"", "\"mine\"");
    machine.write(".hermes/config.yaml", "a: b: c");
    machine.ccs("pin b").ok().says("pin hook of Hermes");
    assert!(machine.read(CLAUDE).contains("pin-hook"));
    assert!(machine.read(CLAUDE).contains("\"mine\""));
    assert_eq!(machine.ccs("current --short").ok().out, "b/claude-code\n");
}

#[test]
fn doctor_restores_a_hook_that_was_removed() {
    let machine = pinned();
    machine.replace_in(CLAUDE, "pin-hook", "something-else");
    machine.ccs("doctor").check_fails("pin-hook");
    machine.ccs("doctor --fix --yes").ok();
    assert!(machine.read(CLAUDE).contains("pin-hook"));
}

#[test]
fn a_missing_folder_is_reported_until_it_is_unpinned() {
    let mut machine = pinned();
    let expected = json!({ "folder": machine.cwd, "provider": "b", "agent": null, "exists": true });
    assert_eq!(machine.ccs("pins --json").ok().rows(), [expected]);

    fs::remove_dir(&machine.cwd).unwrap();
    machine.cwd = machine.home.clone();
    machine.ccs("pins").ok().prints("missing");
    for line in ["", "list", "current", "use a"] {
        machine.ccs(line).ok().says("ccs unpin");
    }
    machine.ccs("doctor").check_fails("missing-pin-folder");
    machine.ccs("unpin ~/project").ok();
    machine.ccs("doctor").ok();
}

#[cfg(unix)]
#[test]
fn a_pin_follows_a_folder_that_is_moved() {
    let mut machine = pinned();
    fs::rename(&machine.cwd, machine.path("moved")).unwrap();
    machine.cwd = machine.path("moved");
    let ran = machine.ccs("current").ok().says("no longer exists");
    // Without a time of creation, ccs cannot recognise the folder, and only reports the old one.
    if fs::metadata(&machine.cwd).unwrap().created().is_ok() {
        ran.prints("b/claude-code");
        assert_stopped(&machine, "moved");
        machine.ccs("pin b").ok();
        assert_eq!(machine.ccs("pins --json").ok().rows().len(), 1);
    }
}
