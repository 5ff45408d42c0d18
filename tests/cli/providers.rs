//! One provider's mistake or name does not affect the others.

use crate::support::{CLAUDE, HERMES, Machine, key_of};

const MISTAKES: [&str; 4] = [
    "modle = 'm'",
    "timeout = 'soon'",
    "small_model = 'open",
    "= 1",
];

fn with_mistake_in_b(mistake: &str) -> Machine {
    let machine = Machine::with_two("--agent claude,hermes");
    machine.ccs("use a/claude b/hermes").ok();
    let config = machine.ccs_file("config.toml");
    machine.replace_in(
        &config,
        "[providers.b]",
        &format!("[providers.b]\n{mistake}"),
    );
    machine
}

#[test]
fn a_mistake_stops_only_its_provider() {
    for mistake in MISTAKES {
        let machine = with_mistake_in_b(mistake);
        machine.ccs("env a").ok().prints(&key_of("a"));
        #[cfg(unix)]
        machine.run_key_helper().ok().prints(&key_of("a"));
        machine
            .ccs("list")
            .ok()
            .prints("a/hermes")
            .says("provider b");
        machine.ccs("env b").fails("config.toml").says("line ");
        machine.ccs("doctor").check_fails("broken-provider");
        machine.ccs("use a").ok();
        machine.ccs("undo").ok();
        machine.ccs("off").ok();
        assert!(!machine.path(HERMES).exists(), "{mistake}");
    }
}

#[test]
fn a_provider_with_a_mistake_keeps_its_name_its_key_and_its_agents() {
    let machine = with_mistake_in_b(MISTAKES[0]);
    let hermes = machine.read(HERMES);
    machine.ccs("set a timeout=99").ok();
    machine
        .ccs("add b --base-url https://c.example --no-key")
        .fails("already exists");
    machine.ccs("rename a b").fails("already exists");
    machine.ccs("doctor --fix --yes").exits(1);
    assert_eq!(machine.read(HERMES), hermes);

    machine.replace_in(&machine.ccs_file("config.toml"), MISTAKES[0], "");
    machine.ccs("env b").ok().prints(&key_of("b"));
}

#[test]
fn a_command_for_all_providers_does_not_skip_one_with_a_mistake() {
    let machine = with_mistake_in_b(MISTAKES[0]);
    machine.ccs("export").fails("modle");
    machine.ccs("export a").ok().prints("[providers.a]");
    machine.ccs("verify --all").exits(1).says("provider b");
}

#[test]
fn an_import_does_not_take_the_name_of_a_provider_with_a_mistake() {
    let machine = with_mistake_in_b(MISTAKES[0]);
    let export = "version = 1\n[providers.b]\nbase_url = 'https://c.example'\nno_key = true\n";
    machine.write("export.toml", export);
    machine
        .ccs("import ../export.toml --yes")
        .ok()
        .prints("b-2");
}

#[test]
fn a_provider_with_a_mistake_can_be_removed() {
    let machine = with_mistake_in_b(MISTAKES[0]);
    machine.ccs("remove b --yes").ok();
    machine.assert_no_file_contains(&key_of("b"));
    machine.ccs("doctor").ok();
}

#[test]
fn a_provider_keeps_a_name_that_an_agent_got_later() {
    let machine = Machine::with_two("--agent claude");
    for file in ["config.toml", "state.json"] {
        let path = machine.ccs_file(file);
        let text = machine.read(&path).replace("providers.b", "providers.qwen");
        machine.write(&path, text.replace("\"b\":", "\"qwen\":"));
    }
    machine.ccs("use qwen").ok();
    assert!(machine.read(CLAUDE).contains("https://b.example"));
    machine.ccs("key get qwen").ok().prints(&key_of("b"));
    machine.ccs("use a/qwen").ok().says("Qwen Code");
    machine.ccs("rename qwen b").ok();
    machine.ccs("rename b qwen").usage_error("agent");
}

#[test]
fn a_provider_and_agents_switch_only_those_agents() {
    let machine = Machine::with_two("--agent claude,hermes,openclaw");
    machine.ccs("use a").ok();
    machine.ccs("use b claude hermes").ok();
    let mut active = machine.ccs("list --json").ok().rows();
    active.retain(|row| row["active"] == true);
    let names: Vec<_> = active.iter().map(|row| &row["profile"]).collect();
    assert_eq!(names, ["a/openclaw", "b/claude-code", "b/hermes"]);

    let before = machine.all_files();
    machine
        .ccs("use a codex")
        .usage_error("`ccs use a/codex`")
        .says("`ccs use a`");
    machine.assert_unchanged(&before);
}
