//! `ccs undo`.

use std::collections::BTreeMap;

use crate::support::{CLAUDE, Machine, key_of, user_configs};

/// Everything that `undo` must restore.
#[derive(Debug, PartialEq)]
struct State {
    agents_files: BTreeMap<String, String>,
    config: String,
    current: String,
    list: String,
}

fn state_of(machine: &Machine) -> State {
    State {
        agents_files: machine.agents_files(),
        config: machine.read(&machine.ccs_file("config.toml")),
        current: machine.ccs("current").out,
        list: machine.ccs("list").out,
    }
}

#[test]
fn twenty_five_random_changes_are_reverted_one_by_one() {
    for seed in 0..4 {
        let machine = Machine::with_two("");
        user_configs::write_all(&machine);
        let history_file = machine.ccs_file("changes.jsonl");
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut name = "a".to_owned();
        let mut earlier_states = Vec::new();
        for step in 0..25 {
            let lines = [
                format!("use {name}"),
                "use b/hermes".into(),
                "use b".into(),
                "use official/claude".into(),
                "off".into(),
                "off openclaw".into(),
                format!("set {name} model=m{step} headers.X-{step}=1"),
                format!("rename {name} n{step}"),
                format!("use {name}/codex"),
                format!("pin {name}"),
            ];
            let line = &lines[rng.usize(..lines.len())];
            let state = state_of(&machine);
            let history = machine.read(&history_file);
            machine.ccs(line).ok();
            if line.starts_with("rename") {
                name = format!("n{step}");
            }
            // A command that changes nothing leaves nothing to undo.
            if machine.read(&history_file) != history {
                earlier_states.push(state);
            }
        }
        while let Some(expected) = earlier_states.pop() {
            machine.ccs("undo").ok();
            assert_eq!(state_of(&machine), expected, "seed {seed}");
        }
        assert_eq!(machine.ccs("key get a").ok().out.trim(), key_of("a"));
    }
}

#[test]
fn undo_skips_a_new_key_and_keeps_it() {
    let machine = Machine::with_two("");
    machine.ccs("use b").ok();
    let on_b = machine.agents_files();
    machine.ccs("use a").ok();
    machine.pipe("rotated", "key set a --key-stdin").ok();
    machine
        .ccs("undo")
        .ok()
        .says("use a`")
        .says("settings.json")
        .says("apiKeyHelper");
    assert_eq!(machine.agents_files(), on_b);
    assert_eq!(machine.ccs("key get a").ok().out, "rotated\n");
}

#[test]
fn undoing_an_add_asks_first_because_it_deletes_the_key() {
    let machine = Machine::with_two("");
    machine.ccs("undo").fails("--yes").says("key");
    assert_eq!(machine.files_containing(&key_of("b")), ["keys.json"]);
    machine.ccs("undo --yes").ok();
    machine.assert_no_file_contains(&key_of("b"));
}

#[test]
fn undoing_a_remove_cannot_restore_the_key() {
    let machine = Machine::new();
    machine.add("a", "https://a.example", "");
    machine.ccs("remove a --yes").ok();
    machine.ccs("undo").ok().says("ccs key set a");
    // With no key to delete, undoing the add asks nothing.
    machine.ccs("undo").ok();
    machine.ccs("undo").fails("nothing to undo");
}

#[test]
fn a_hand_edit_that_a_switch_replaced_comes_back() {
    let machine = Machine::with_two("");
    user_configs::write_all(&machine);
    let original = machine.read(CLAUDE);
    machine.ccs("use a").ok();
    machine.replace_in(
        CLAUDE,
        "\"ANTHROPIC_API_KEY\": \"\"",
        "\"ANTHROPIC_API_KEY\": \"hunter2\"",
    );
    let edited = machine.read(CLAUDE);
    machine.ccs("use b").ok().says("`env.ANTHROPIC_API_KEY`");
    assert_eq!(machine.files_containing("hunter2"), ["keys.json"]);
    machine.ccs("undo").ok();
    assert_eq!(machine.read(CLAUDE), edited);
    machine.ccs("use a").ok();
    machine.ccs("off").ok();
    assert_eq!(machine.read(CLAUDE), original);
}

#[test]
fn a_displaced_credential_is_forgotten_with_the_last_change_that_needs_it() {
    let machine = Machine::with_two("--agent claude");
    user_configs::write_all(&machine);
    machine.ccs("use a").ok();
    machine.ccs("off").ok();
    // The history keeps 30 changes.
    for number in 0..30 {
        machine.ccs(&format!("set b model=m{number}")).ok();
    }
    assert!(
        !machine
            .files_containing(user_configs::OLD_KEY)
            .contains(&"keys.json".into())
    );
}

#[test]
fn undo_asks_before_it_pairs_a_new_key_with_an_earlier_host() {
    let machine = Machine::with_two("");
    machine
        .ccs("set a base_url=https://moved.example --yes")
        .ok();
    machine.ccs("undo").ok();
    machine
        .ccs("set a base_url=https://moved.example --yes")
        .ok();
    machine
        .pipe("for-the-new-host", "key set a --key-stdin")
        .ok();
    machine.ccs("undo").fails("--yes").says("host");
}

#[test]
fn undo_never_leaves_a_store_that_does_not_load() {
    let machine = Machine::with_two("");
    machine.replace_in(
        &machine.ccs_file("config.toml"),
        "model = \"model-b\"",
        "model = \"by-hand\"",
    );
    machine.ccs("undo --yes").fails("by hand");
    machine.ccs("key get b").ok();
}
