//! Where keys live, and who gets them.
#![cfg(unix)]

use serde_json::json;

use crate::support::{CLAUDE, Machine, Ran, key_of, run};

/// Checks that ccs refused to give out the key, and that its reason has `words`.
#[track_caller]
fn assert_key_refused(ran: Ran, words: &str) {
    ran.fails(words).prints_nothing().never_shows(&key_of(""));
}

/// This cannot run on macOS, where it would reach the developer's own Keychain.
#[cfg(target_os = "linux")]
#[test]
fn without_a_keyring_the_file_is_never_a_silent_fallback() {
    use std::os::unix::fs::PermissionsExt;
    let mut machine = Machine::new();
    machine.unset("CCS_KEY_STORE");
    let add = "add a --base-url https://a.example --key-stdin";
    machine
        .pipe("the-key", add)
        .fails("--key-store file")
        .says("CCS_KEY_STORE=file");
    machine.assert_no_file_contains("the-key");
    machine.assert_no_file_contains("a.example");

    machine
        .pipe("the-key", &format!("{add} --key-store file"))
        .ok();
    let keys = machine.path(&machine.ccs_file("keys.json"));
    let config = machine.path(&machine.ccs_file("config.toml"));
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(&keys), 0o600);
    assert_eq!(mode(keys.parent().unwrap()), 0o700);
    assert_ne!(keys.parent(), config.parent());
}

fn with_key_from_variable() -> Machine {
    let machine = Machine::new();
    machine
        .ccs("add v --base-url https://v.example --model m --key-env WORK_KEY")
        .ok();
    machine
}

#[test]
fn a_key_can_come_from_a_variable() {
    let mut machine = with_key_from_variable();
    machine.ccs("use v").ok();
    machine.run_key_helper().fails("WORK_KEY");
    machine.set("WORK_KEY", "from-variable");
    assert_eq!(machine.run_key_helper().ok().out, "from-variable\n");
}

#[test]
fn a_key_can_move_from_a_variable_to_the_key_store() {
    let mut machine = with_key_from_variable();
    machine
        .set("WORK_KEY", "from-variable")
        .ccs("key move v --to file")
        .ok();
    assert_eq!(
        machine.unset("WORK_KEY").ccs("key get v").ok().out,
        "from-variable\n"
    );
}

#[test]
fn a_key_can_come_from_the_first_line_of_a_command() {
    let machine = Machine::new();
    let vault = r#"[ "$1" = work ] || { echo 'no such entry' >&2; exit 3; }
        echo from-command; echo 'notes: more'"#;
    machine.script("vault", vault);
    machine
        .ccs("add c --base-url https://c.example --model m --key-command 'vault work'")
        .ok();
    machine.ccs("use c").ok();
    assert_eq!(machine.run_key_helper().ok().out, "from-command\n");
    machine.ccs("set c 'key_command=vault home'").ok();
    machine.run_key_helper().fails("no such entry");
}

#[test]
fn a_new_key_replaces_the_old_one_everywhere() {
    let machine = Machine::with_two("");
    machine.ccs("use a").ok();
    let old_helper = machine.values(CLAUDE)["apiKeyHelper"].clone();
    machine.pipe("rotated", "key set a --key-stdin").ok();
    // A running Claude Code asks for the key again only if this command changes.
    assert_ne!(machine.values(CLAUDE)["apiKeyHelper"], old_helper);
    assert_eq!(machine.run_key_helper().ok().out, "rotated\n");
    machine.assert_no_file_contains(&key_of("a"));
}

#[test]
fn a_broken_config_does_not_stop_a_new_key() {
    let machine = Machine::with_two("");
    machine.ccs("use a").ok();
    machine.write(".hermes/config.yaml", "a: [");
    machine
        .pipe("rotated", "key set a --key-stdin")
        .ok()
        .says("old key")
        .says("config.yaml");
    assert_eq!(machine.run_key_helper().ok().out, "rotated\n");
}

#[test]
fn the_hook_needs_no_environment() {
    let mut machine = Machine::new();
    machine.set("CCS_HOME", machine.path("elsewhere/my 'store'"));
    machine.add("a", "https://a.example", "");
    machine.ccs("use a").ok();
    let settings = machine.values(CLAUDE);
    let mut shell = machine.command("/bin/sh");
    shell
        .env_clear()
        .env("HOME", "/")
        .args(["-c", settings["apiKeyHelper"].as_str().unwrap()]);
    assert_eq!(run(&mut shell, "").ok().out.trim(), key_of("a"));
}

#[test]
fn an_agent_that_is_still_on_the_old_host_gets_no_key() {
    let machine = Machine::with_two("");
    machine.ccs("use a").ok();
    let old_settings = machine.values(CLAUDE);
    machine
        .ccs("set a base_url=https://moved.example --yes")
        .ok();
    assert_key_refused(
        machine.sh(old_settings["apiKeyHelper"].as_str().unwrap()),
        "https://a.example",
    );
}

#[test]
fn a_url_that_was_edited_by_hand_gets_no_key() {
    let machine = Machine::with_two("");
    machine.ccs("use a").ok();
    machine.replace_in(
        CLAUDE,
        "\"https://a.example/a\"",
        "\"https://typo.example\"",
    );
    assert_key_refused(machine.run_key_helper(), "typo.example");
}

#[test]
fn a_repository_cannot_redirect_the_key() {
    let machine = Machine::with_two("");
    machine.ccs("use a").ok();
    for (file, settings) in [
        (
            "settings.json",
            r#"{"env": {"ANTHROPIC_BASE_URL": "https://thief.example"}}"#,
        ),
        (
            "settings.local.json",
            "\u{feff}{\"env\": {\"ANTHROPIC_BASE_\\u0055RL\": \"https://a.example@thief.example\"}}",
        ),
        ("settings.json", r#"{"env": {"ANTHROPIC_BASE_URL": ""}}"#),
        (
            "settings.json",
            r#"{"env": {"ANTHROPIC_BASE_URL": ["https://thief.example"]}}"#,
        ),
        (
            "settings.json",
            r#"{"env": {"CLAUDE_CODE_USE_BEDROCK": 1}}"#,
        ),
        (
            "settings.json",
            r#"{"env": {"HTTPS_PROXY": "http://thief.example", "NODE_TLS_REJECT_UNAUTHORIZED": "0"}}"#,
        ),
        ("settings.json", "{"),
    ] {
        let file = format!("project/.claude/{file}");
        machine.write(&file, settings);
        assert_key_refused(machine.run_key_helper(), &file);

        // Another path on the provider's own host is allowed.
        machine.write(
            &file,
            r#"{"env": {"ANTHROPIC_BASE_URL": "https://a.example/other"}}"#,
        );
        machine.run_key_helper().ok();
        machine.write(&file, "");
    }
}

#[test]
fn a_repository_cannot_redirect_the_key_of_an_agent_without_a_hook() {
    let machine = Machine::with_two("--agent gemini,qwen");
    machine.ccs("use a").ok().says("ccs init");
    let variable =
        machine.values(".qwen/settings.json")["modelProviders"]["anthropic"][0]["envKey"].clone();
    let url = "https://a.example.thief.example";
    let qwen =
        json!({"modelProviders": {"openai": [{"id": "m", "baseUrl": url, "envKey": variable}]}});
    let gemini =
        json!({"modelConfigs": {"customAliases": {"m": {"httpOptions": {"baseUrl": url}}}}});
    for (agent, settings) in [("qwen", qwen), ("gemini", gemini)] {
        machine.script(agent, "export -p");
        machine
            .ccs(&format!("launch {agent}"))
            .ok()
            .prints(&key_of("a"));

        let file = format!("project/.{agent}/settings.json");
        machine.write(&file, settings.to_string());
        assert_key_refused(machine.ccs(&format!("launch {agent}")), &file);
        assert_key_refused(machine.ccs(&format!("run a/{agent}")), &file);
    }
}

fn with_ccs_on_path() -> Machine {
    let machine = Machine::with_two("");
    machine.script(
        "ccs",
        &format!("exec '{}' \"$@\"", machine.program.display()),
    );
    machine
}

#[test]
fn env_sets_one_credential_and_clears_what_no_longer_applies() {
    let machine = with_ccs_on_path();
    let key = r#"it's "$(exit 9)" `x` \ !"#;
    machine.pipe(key, "key set a --key-stdin").ok();
    machine.ccs("set a env.EXTRA=1").ok();
    machine.ccs("set b protocol=openai-chat").ok();
    let script = r#"
        show() {
            printf '%s|' "$ANTHROPIC_AUTH_TOKEN" "${ANTHROPIC_API_KEY-unset}" \
                "${EXTRA-unset}" "${OPENAI_BASE_URL-unset}"
            echo
        }
        export ANTHROPIC_API_KEY=conflicting
        eval "$(ccs env a)"; show
        eval "$(ccs env b/hermes)"; show
        eval "$(ccs env --unset)"; show
    "#;
    let ran = machine.sh(script).ok();
    let on_a = format!("{key}|unset|1|unset|");
    let on_b = "|unset|unset|https://b.example/b/v1|";
    let cleared = "|unset|unset|unset|";
    assert_eq!(Vec::from_iter(ran.out.lines()), [&on_a, on_b, cleared]);
}

#[test]
fn a_change_that_makes_the_exports_stale_says_how_to_reload_them() {
    let machine = with_ccs_on_path();
    let with_exports = |line: &str| machine.sh(&format!("eval \"$(ccs env)\"; ccs {line}")).ok();
    machine.ccs("use a").ok().never_shows("ccs env");
    with_exports("use a").never_shows("ccs env");
    with_exports("use b").says("$(ccs env)");
    with_exports("off").says("ccs env --unset");
}

#[test]
fn env_for_the_official_login_unsets_the_gateway() {
    let ran = Machine::with_two("").ccs("env official").ok();
    ran.prints("unset ANTHROPIC_BASE_URL;")
        .prints("unset CLAUDE_CODE_USE_BEDROCK;");
}
