//! Each finding of `doctor`, produced by a set-up that has it.

use crate::support::{CLAUDE, HERMES, Machine, OPENCLAW};

fn healthy() -> Machine {
    let machine = Machine::with_two("");
    machine.ccs("use a").ok();
    machine.ccs("doctor").ok().prints("No problems found").prints("Hermes logs:");
    machine
}

#[track_caller]
fn finds(machine: &Machine, kind: &str, words: &str) {
    let findings =
        machine.ccs("doctor --json").check_fails(words).never_shows("hunter2").json()["findings"].clone();
    let finding = findings
        .as_array()
        .unwrap()
        .iter()
        .find(|finding| finding["kind"] == kind)
        .unwrap_or_else(|| panic!("no {kind} in {findings}"));
    assert!(
        ["place", "problem", "fix"]
            .iter()
            .all(|part| finding[part].as_str().is_some_and(|text| !text.is_empty()))
    );
}

#[test]
fn files_beside_the_configs() {
    for (file, text, kind, words) in [
        (
            "project/.claude/settings.local.json",
            r#"{"env": {"ANTHROPIC_BASE_URL": "https://x.example"}}"#,
            "outranked",
            "x.example",
        ),
        (
            "project/.claude/settings.json",
            r#"{"env": {"ANTHROPIC_AUTH_TOKEN": "hunter2"}}"#,
            "outranked",
            "ANTHROPIC_AUTH_TOKEN",
        ),
        (
            "project/.claude/settings.json",
            r#"{"env": {"ANTHROPIC_UNIX_SOCKET": "socket"}}"#,
            "withheld",
            "ANTHROPIC_UNIX_SOCKET",
        ),
        (".hermes/.env", "HERMES_INFERENCE_MODEL=other\n", "outranked", ".env"),
        (
            ".hermes/auth.json",
            r#"{"credential_pool": {"custom:ccs-a": [{"access_token": "hunter2"}]}}"#,
            "pooled-key",
            "hermes auth remove",
        ),
        (".claude.json", r#"{"primaryApiKey": "hunter2"}"#, "rival-key", "primaryApiKey"),
        (".zshrc", "# mine\nexport HERMES_INFERENCE_MODEL=other\n", "shell-variable", ".zshrc:2"),
        (
            ".config/fish/config.fish",
            "set -gx ANTHROPIC_AUTH_TOKEN hunter2\n",
            "shell-variable",
            "config.fish:1",
        ),
        (".openclaw/config.toml", "[provider]\n", "unread-config", "never reads"),
        (
            ".codex/config.toml",
            "[model_providers.x]\nbase_url = 'https://x.example'\nexperimental_bearer_token = 'hunter2'\n",
            "plain-key",
            "config.toml",
        ),
        (".qwen/settings.json", "{,}", "broken-config", "line 1"),
    ] {
        let machine = healthy();
        machine.write(file, text);
        finds(&machine, kind, words);
        machine.ccs("doctor --fix --yes").fails("nothing that --fix can mend");
        assert_eq!(machine.read(file), text);
    }
}

#[test]
fn slips_inside_the_configs() {
    for (file, old, new, kind, words) in [
        (
            CLAUDE,
            "\"env\": {",
            "\"env\": {\"ANTHROPIC_BASEURL\": \"x\",",
            "misspelt-field",
            "`ANTHROPIC_BASE_URL`",
        ),
        (OPENCLAW, "\"baseUrl\"", "base_url: 'x', \"baseUrl\"", "misspelt-field", "`baseUrl`"),
        (CLAUDE, "\"env\": {", "\"model\": 5, \"env\": {", "ignored-config", "whole file"),
        (HERMES, "    - ccs\n", "    - other\n", "drift", "plugins.enabled"),
    ] {
        let machine = healthy();
        machine.amend(file, old, new);
        finds(&machine, kind, words);
    }
}

#[test]
fn settings_keys_and_the_environment() {
    for (line, kind, words) in [
        ("set a/hermes timeout=5", "short-timeout", "a/hermes"),
        ("set b key_env=UNSET_KEY", "missing-key", "UNSET_KEY"),
        ("set a session_dir=chats", "shared-sessions", "a/openclaw"),
    ] {
        let machine = healthy();
        machine.ccs("set a/qwen").ok();
        machine.ccs(line).ok();
        finds(&machine, kind, words);
    }
    let machine = healthy();
    machine.ccs("pin b").ok();
    machine.ccs("remove b/hermes").ok();
    machine.ccs("doctor").ok().prints("stopped: hermes");
    machine.ccs("remove b --yes").ok();
    finds(&machine, "stopped", "ccs unpin");

    let mut machine = healthy();
    machine.write("managed/config.yaml", "providers:\n  ccs-a:\n    base_url: https://x.example\n");
    finds(machine.set("HERMES_MANAGED_DIR", "~/managed"), "outranked", "x.example");
    finds(
        machine.unset("HERMES_MANAGED_DIR").set("HERMES_INFERENCE_MODEL", "other"),
        "shell-variable",
        "this shell",
    );
    finds(machine.set("ANTHROPIC_BASE_URL", "https://old.example"), "stale-exports", "old.example");
    machine.write(&machine.own_file("keys.json"), "{}");
    finds(&machine, "missing-key", "ccs key set a");
}

#[test]
fn a_fix_is_shown_confirmed_and_can_be_undone() {
    let machine = healthy();
    let written = machine.read(CLAUDE);
    machine.amend(CLAUDE, "https://a.example/a", "https://x.example");
    let drifted = machine.read(CLAUDE);
    machine.ccs("doctor --fix").fails("+ env.ANTHROPIC_BASE_URL = \"https://a.example/a\"").says("--yes");
    assert_eq!(machine.read(CLAUDE), drifted);
    machine.ccs("doctor --fix --yes").ok();
    assert_eq!(machine.read(CLAUDE), written);
    machine.ccs("undo").ok();
    assert_eq!(machine.read(CLAUDE), drifted);
}

#[test]
fn a_ccs_that_has_moved_is_found_and_mended() {
    let mut machine = Machine::with_two("");
    let earlier = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let real = std::mem::replace(
        &mut machine.program,
        earlier.path().join(format!("ccs{}", std::env::consts::EXE_SUFFIX)),
    );
    // On Unix, a copy that was just written may still be busy.
    if cfg!(unix) {
        std::fs::hard_link(&real, &machine.program)
    } else {
        std::fs::copy(&real, &machine.program).map(drop)
    }
    .unwrap();
    machine.ccs("use a").ok();
    drop(earlier);
    machine.program = real;
    finds(&machine, "moved-program", "has moved");
    machine.ccs("verify").check_fails("which is gone");
    machine.ccs("doctor --fix --yes").ok();
}
