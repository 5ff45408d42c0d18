//! After an outside edit, `off` and `undo` still put each field back as and where it was.

use serde_json::json;

use crate::support::{
    ALL_AGENTS, HERMES, Machine, OPENCLAW,
    user_configs::{self, OLD_KEY},
};

const KEY_IN_COMMENT: &str = "sk-made-up-9f3c1d7e5b2a4c6d8e0f";

fn hermes_config() -> String {
    format!(
        "\
model:
  api_key: '{OLD_KEY}'  # rotate!
  provider: \"custom\"
  # last spring's
  base_url: 'https://earlier.example/v1'
  default: 'earlier-model'
fallback_providers:
# cheap
- provider: 'one'  # was {KEY_IN_COMMENT}
  model: m1

# slow
- {{provider: two, model: m2}}  # last
terminal:
  backend: local
"
    )
}

#[test]
fn yaml_fields_keep_their_place_quotes_and_comments() {
    for (switches, way_back) in [(["a"].as_slice(), "undo"), (&["a", "b", "a"], "off")] {
        let machine = Machine::with_two("--agent hermes");
        machine.ccs("set a fallback_model=f").ok();
        machine.write(HERMES, hermes_config());
        for name in switches {
            machine.ccs(&format!("use {name}")).ok();
        }
        assert_eq!(machine.files_containing(OLD_KEY), ["keys.json"]);
        let files = machine.files_containing(KEY_IN_COMMENT);
        assert!(!files.contains(&"changes.jsonl".to_owned()));

        machine.write(HERMES, machine.read(HERMES) + "added: 1\n");
        machine.ccs(way_back).ok();
        assert_eq!(machine.read(HERMES), hermes_config() + "added: 1\n");
    }
}

#[test]
fn every_agent_gets_its_bytes_back_beside_a_new_blank_line() {
    let machine = Machine::with_two(&format!("--agent {ALL_AGENTS}"));
    user_configs::write_all(&machine);
    machine.ccs("use a").ok();
    machine.ccs("use b").ok();
    for (name, _) in user_configs::FILES {
        machine.write(name, machine.read(name) + "\n");
    }
    machine.ccs("off").ok();
    for (name, original) in user_configs::FILES {
        assert_eq!(machine.read(name), format!("{original}\n"));
    }
}

#[test]
fn a_comment_inside_one_of_our_json_tables_stays() {
    let machine = Machine::with_two("--agent openclaw");
    machine.write(OPENCLAW, "{\n  a: 1\n}\n");
    machine.ccs("use a").ok();
    machine.replace_in(OPENCLAW, "baseUrl:", "// ask Kim\n        baseUrl:");
    machine.ccs("off").ok();
    assert_eq!(machine.read(OPENCLAW), "{\n  a: 1\n  // ask Kim\n}\n");
}

#[test]
fn a_credential_that_came_back_before_off_stays_out_of_the_history() {
    let machine = Machine::with_two("--agent claude-code");
    user_configs::write_all(&machine);
    for line in ["use a", "pin b", "remove a --yes", "off"] {
        machine.ccs(line).ok();
    }
    assert_eq!(
        machine.files_containing(OLD_KEY),
        ["settings.json", "config.yaml", "keys.json"]
    );
}

#[test]
fn a_plan_does_not_move_its_item_in_a_shared_list() {
    let machine = Machine::with_two("--agent hermes");
    machine.write(HERMES, "plugins:\n  enabled:\n  - diary\n");
    let enabled = || machine.values(HERMES)["plugins"]["enabled"].clone();
    machine.ccs("use a").ok();
    machine.replace_in(HERMES, "  - ccs\n", "  - ccs\n  - one\n");
    machine.ccs("pin a").ok();
    assert_eq!(enabled(), json!(["diary", "ccs", "one", "ccs-pin"]));
    machine.replace_in(HERMES, "  - ccs-pin\n", "  - ccs-pin\n  - two\n");
    machine.ccs("undo").ok();
    assert_eq!(enabled(), json!(["diary", "ccs", "one", "two"]));
    machine.ccs("off").ok();
    let expected = "plugins:\n  enabled:\n  - diary\n  - one\n  - two\n";
    assert_eq!(machine.read(HERMES), expected);
}
