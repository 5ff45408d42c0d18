//! A profile for one process, one terminal or one folder.
#![cfg(unix)]

use serde_json::Value;

use crate::support::{ALL_AGENTS, CLAUDE, Machine, key_of, lived_in};

/// A `claude` that prints the settings it was given, then its other arguments.
fn with_claude() -> Machine {
    let machine = Machine::with_two("");
    machine.script("claude", "if [ \"$1\" = --settings ]; then /bin/cat \"$2\"; shift 2; else echo '{}'; fi; echo \"[$*]\" >&2; exit ${STATUS:-0}");
    machine
}

fn launched_url(machine: &Machine) -> Value {
    machine.ccs("launch claude").ok().json()["env"]["ANTHROPIC_BASE_URL"].clone()
}

#[test]
fn a_run_changes_no_global_file_and_puts_no_key_on_disk_or_in_arguments() {
    let machine = Machine::with_two(&format!("--agent {ALL_AGENTS}"));
    lived_in::furnish(&machine);
    machine.ccs("use a").ok();
    let before = machine.agents_files();
    for agent in ccs::agent::AGENTS {
        machine.script(agent.facts().command, "echo \"$@\" >&2; export -p");
        let ran = machine.ccs(&format!("run b/{} -- agent exec", agent.id())).ok().never_shows(&key_of("a"));
        assert!(ran.err.ends_with("agent exec\n") && !ran.err.contains(&key_of("b")));
        assert!(agent.id() != "codex" || !ran.out.contains(&key_of("b")));
    }
    assert!(before.iter().all(|(name, text)| machine.agents_files()[name] == *text));
    assert_eq!(machine.files_holding(&key_of("")), ["keys.json"]);
}

#[test]
fn a_run_merges_the_users_settings_and_sheds_the_global_profile() {
    let mut machine = with_claude();
    machine.ccs("set a fallback_model=fall-a env.ONLY_A=1 headers.X-A=1 timeout=77").ok();
    machine.ccs("use a").ok();
    machine.write("project/mine.json", r#"{"env": {"MINE": "1"}}"#);
    let ran = machine
        .ccs(r#"run b/claude -- -p --settings mine.json '--settings={"theme": "dark"}' 'two words'"#)
        .ok();
    let (mut merged, overlay) = (machine.values(CLAUDE), ran.json());
    ccs::tree::merge(&mut merged, &overlay);
    assert_eq!(
        (&merged["theme"], &merged["env"]["MINE"], &merged["env"]["ONLY_A"]),
        (&"dark".into(), &"1".into(), &"".into())
    );
    assert!(
        ["-a\"", "X-A", "77000", "a.example"].iter().all(|trace| !merged.to_string().contains(trace)),
        "{merged:#}"
    );
    assert_eq!(ran.err, "[-p two words]\n");
    assert_eq!(machine.sh(overlay["apiKeyHelper"].as_str().unwrap()).ok().out.trim(), key_of("b"));

    let official = machine.ccs("run official/claude").ok().json();
    assert_eq!(
        (&official["apiKeyHelper"], &official["env"]["ANTHROPIC_BASE_URL"]),
        (&"".into(), &"https://api.anthropic.com".into())
    );
    assert_eq!(machine.set("STATUS", "42").ccs("run b/claude").code, 42);
    assert_eq!(machine.ccs("run b/hermes").code, 127);
    machine.ccs("run b").usage_error("several profiles");
}

#[test]
fn a_run_that_the_agent_would_ignore_is_refused() {
    let machine = Machine::with_two("--agent openclaw,codex");
    ["openclaw", "codex"].iter().for_each(|agent| machine.script(agent, "echo started \"$@\""));
    for arguments in ["agent -m hi", "tui", "--profile x agent exec hi"] {
        machine.ccs(&format!("run b/openclaw -- {arguments}")).fails("ignore").never_shows("started");
    }
    machine.ccs("run b/openclaw -- agent --local -m hi").ok();
    machine.ccs("run b/codex -- resume").ok().prints("model_provider=\"ccs\"");
    machine.ccs("set a headers.X-A=1").ok();
    machine.ccs("use a").ok();
    machine.ccs("run b/codex -- resume").fails("headers");
}

#[test]
fn exec_gives_any_command_the_exports() {
    let mut machine = Machine::with_two("");
    let ran = machine
        .set("ANTHROPIC_API_KEY", "rival")
        .ccs("exec b -- /bin/sh -c 'echo $ANTHROPIC_AUTH_TOKEN $ANTHROPIC_API_KEY; exit 7'");
    assert_eq!((ran.code, ran.out.trim()), (7, key_of("b").as_str()));
}

#[test]
fn terminal_outranks_folder_which_outranks_global() {
    let mut machine = with_claude();
    machine.add("c", "https://c.example", "");
    machine.ccs("use a").ok();
    assert_eq!(launched_url(&machine), Value::Null);
    machine.ccs("pin b").ok().says("integration is not loaded").says("cannot stop");
    assert_eq!(std::fs::read_dir(&machine.cwd).unwrap().count(), 0);
    machine.write("project/deep/er", "");
    machine.cwd = machine.path("project/deep");
    assert_eq!(launched_url(&machine), "https://b.example/b");
    machine.ccs("current").ok().prints("b/claude-code (by the folder pin");
    machine.ccs("env").ok().prints(&key_of("b")).says("folder pin");
    machine.ccs("unpin").fails("folder above");
    machine.ccs("use claude").ok().says("is on a").says("stays on b");

    machine.set("CCS_TERMINAL", "c/claude-code");
    assert_eq!(launched_url(&machine), "https://c.example/c");
    let scopes: Vec<_> = machine
        .ccs("--json")
        .ok()
        .json()
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["scope"].clone())
        .collect();
    assert_eq!(scopes, ["terminal", "folder", "folder"]);
    machine.cwd = machine.home.clone();
    assert_eq!(machine.unset("CCS_TERMINAL").ccs("current --short").ok().out, "a/claude-code\n");
    machine.ccs("use --terminal b").fails("ccs init");
}

#[test]
fn pins_fail_closed() {
    let machine = with_claude();
    machine.ccs("use a").ok();
    machine.ccs("pin b").ok();
    assert_eq!(machine.helper().fails("withheld").out, "");
    machine.ccs("rename b client").ok();
    assert_eq!(launched_url(&machine), "https://b.example/b");
    machine.ccs("remove client/claude").ok();
    machine.ccs("launch claude").fails("has no profile for claude-code");
    machine.ccs("remove client --yes").ok().says("still pinned");
    for line in ["launch claude", "env", "verify", "current"] {
        machine.ccs(line).fails("ccs unpin").never_shows(&key_of("a"));
    }
    assert_eq!(machine.helper().fails("ccs unpin").out, "");
    machine.ccs("unpin").ok();
    machine.helper().ok();
}

#[test]
fn completions_know_the_names() {
    let mut machine = Machine::with_two("");
    machine.set("CCS_COMPLETE", "fish");
    for (line, name) in [
        ("use a/h", "a/hermes"),
        ("rename ''", "b"),
        ("set a max_t", "max_turns="),
        ("add --preset deep", "deepseek"),
    ] {
        assert!(machine.ccs(&format!("-- ccs {line}")).ok().out.lines().any(|found| found == name), "{line}");
    }
}
