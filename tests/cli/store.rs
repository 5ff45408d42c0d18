//! Adding, listing and changing providers, and the file that holds them.

use std::process::Stdio;

use serde_json::json;

use crate::support::{CLAUDE, HERMES, Machine, OPENCLAW, key_of};

#[test]
fn the_main_job_writes_each_agents_real_fields() {
    let machine = Machine::new();
    machine
        .pipe(
            "  sk-test-key-of-tao \r\n",
            "add tao --base-url https://tao.example/api/v1/ --model m --key-stdin",
        )
        .ok();
    machine.ccs("list").ok().prints("tao/claude-code").prints("tao/openclaw").prints("tao/hermes");
    machine.ccs("use claude-code").ok();
    machine.ccs("use openclaw").ok();
    machine
        .ccs("current --show-env")
        .ok()
        .prints("tao/openclaw")
        .prints("\nANTHROPIC_BASE_URL=https://tao.example/api\n")
        .never_shows("sk-test");
    machine.ccs("use hermes").ok();
    assert_eq!(machine.values(CLAUDE)["env"]["ANTHROPIC_BASE_URL"], "https://tao.example/api");
    assert_eq!(
        machine.values(OPENCLAW)["models"]["providers"]["ccs-tao"]["baseUrl"],
        "https://tao.example/api"
    );
    assert_eq!(machine.values(HERMES)["providers"]["ccs-tao"]["base_url"], "https://tao.example/api/v1");
    assert_eq!(machine.ccs("key get tao").ok().out, "sk-test-key-of-tao\n");
    assert_eq!(machine.ccs("--json").ok().json()[2]["profile"], "tao/hermes");
}

#[test]
fn bad_input_gets_a_clear_message_and_changes_nothing() {
    let machine = Machine::with_two("");
    let before = machine.snapshot();
    for (line, words) in [
        ("add c --base-url nonsense --key-stdin", "not a URL"),
        ("add c --base-url ftp://c.example --key-stdin", "not an http"),
        ("add c --base-url https://me:hunter2@c.example --key-stdin", "user or password"),
        ("add c --base-url https://c.example?key=hunter2 --key-stdin", "`?`"),
        ("add c --base-url http://c.example --key-stdin", "--allow-http"),
        ("add c --key-stdin", "--base-url"),
        ("add c --base-url https://c.example", "--key-stdin"),
        ("add c --base-url https://c.example --key-env ANTHROPIC_API_KEY", "sets or blanks"),
        ("add c --base-url https://c.example --key-stdin --agent hermez", "`hermes`"),
        ("add c --preset deepsek", "`deepseek`"),
        ("add claude --base-url https://c.example --key-stdin", "taken"),
        ("add ../c --base-url https://c.example --key-stdin", "cannot name"),
        ("set a modle=m", "`model`"),
        ("set a timeout=soon", "whole number"),
        ("set a api_key=hunter2", "ccs key set"),
        ("set a headers.X-Api-Key=hunter2", "credential"),
        ("set a env.GH_TOKEN=hunter2", "credential"),
        ("set a env.ANTHROPIC_BASE_URL=https://c.example", "defeat the switch"),
        ("set a 'headers.X=a\nb'", "control characters"),
        ("set a 'headers.X=${HOME}'", "would expand"),
        ("set a/claude protocol=gemini", "cannot speak"),
        ("set a/hermes key_env=K", "one key"),
        ("set a base_url=", "needs one"),
        ("key set a sk-test-hunter2hunter2", "unexpected argument"),
        ("use", "name what to use"),
        ("use claude", "a/claude-code, b/claude-code"),
        ("use a b", "same agent"),
    ] {
        machine.pipe("some-key", line).usage_error(words).never_shows("hunter2");
        assert!(machine.snapshot() == before, "{line}");
    }
    for (line, words) in [
        ("add a --base-url https://c.example --key-stdin", "exists already"),
        ("set a base_url=https://c.example", "--yes"),
        ("use oficial", "`official`"),
        ("use official/hermes", "ccs off hermes"),
        ("remove a", "--yes"),
        ("rename a b", "exists already"),
    ] {
        machine.pipe("some-key", line).fails(words).never_shows("hunter2");
        assert!(machine.snapshot() == before, "{line}");
    }
    for key in ["", "two\nlines", "bell\u{7}", "密钥"] {
        machine.pipe(key, "add c --base-url https://c.example --key-stdin").fails("the key");
    }
    assert!(machine.snapshot() == before);
    assert_eq!(
        [machine.ccs("set a modle=m").code, machine.ccs("lsit").code, machine.ccs("show c").code],
        [2, 2, 1]
    );
}

#[test]
fn a_closed_pipe_is_no_crash() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let machine = Machine::with_two("");
    let output = machine.ccs_command("list").stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!(
        String::from_utf8_lossy(&output.stderr),
        "ccs: the output was closed before all of it was written\n"
    );
}

#[test]
fn a_hand_written_store_keeps_its_comments_and_layout() {
    let machine = Machine::with_two("");
    let file = machine.own_file("config.toml");
    let text = "\u{feff}# Mine\r\nversion = 1\r\n\r\n[providers.a] # work\r\nbase_url\t= 'https://a.example' # theirs\r\nmodel = 'm'\r\ntimeout = \"60\"\r\nhermes = {}";
    machine.write(&file, text);
    machine.ccs("set a model=n").ok();
    machine.ccs("rename a 公司").ok();
    assert_eq!(machine.read(&file), text.replace("'m'", "'n'").replace("providers.a", "providers.\"公司\""));
    machine.ccs("use 公司").ok();
    assert_eq!(machine.ccs("key get 公司").ok().out.trim(), key_of("a"));
}

#[test]
fn a_faulty_or_newer_store_is_refused_untouched() {
    let machine = Machine::with_two("");
    let file = machine.own_file("config.toml");
    for (text, words) in [
        ("version = 2\n", "newer ccs"),
        (
            "[providers.a]\nbase_url = 'https://a.example'\nmodle = 'm'\n",
            "line 3, column 1: field `modle`: no such field; did you mean `model`?",
        ),
        ("[providers.a]\nbase_url = 'https://a.example'\n[providers.a.hermez]\n", "`hermes`"),
        ("[providers.a]\napi_key = hunter2\n", "line 2"),
    ] {
        machine.write(&file, text);
        machine.ccs("set a model=m").fails(words).says("config.toml").never_shows("hunter2");
        assert_eq!(machine.read(&file), text);
    }
}

#[test]
fn active_agents_follow_set_and_rename_and_are_handed_back_by_remove() {
    let machine = Machine::with_two("");
    let original = machine.agents_files();
    machine.ccs("use a").ok();
    machine.ccs("set openclaw fallback_model=f timeout=5").ok().says("healthy requests");
    assert_eq!(
        machine.values(OPENCLAW)["agents"]["defaults"]["model"],
        json!({"primary": "ccs-a/model-a", "fallbacks": ["ccs-a/f"]})
    );
    machine.ccs("set openclaw fallback_model=").ok();
    machine.ccs("rename a c").ok();
    assert_eq!(machine.values(OPENCLAW)["agents"]["defaults"]["model"], json!({"primary": "ccs-c/model-a"}));
    machine.ccs("copy c d").ok();
    machine.ccs("remove c/hermes").ok().says("Hermes is handed back");
    machine.ccs("remove c --yes").ok();
    assert_eq!(machine.agents_files(), original);
    assert_eq!(machine.ccs("key get d").ok().out.trim(), key_of("a"));
    machine.ccs("remove d --yes").ok();
    assert_eq!(machine.files_holding(&key_of("a")), [""; 0]);
}

#[test]
fn a_profile_that_is_not_listed_yet_can_be_used() {
    let machine = Machine::with_two("");
    machine.ccs("use a/codex").ok();
    assert_eq!(
        machine.ccs("show codex --json").ok().json()["request_url"],
        "https://a.example/a/v1/responses"
    );
    machine.ccs("list").ok().prints("*  a/codex").never_shows("official");
    machine.ccs("use official/codex").ok();
    machine.ccs("list").ok().prints("*  official/codex");
}

#[cfg(unix)]
#[test]
fn an_edit_is_checked_before_it_is_saved() {
    let mut machine = Machine::with_two("");
    machine.ccs("use a").ok();
    machine.set("TMPDIR", machine.bin.clone()).set("EDITOR", "editor");
    let edit = |script: &str| {
        machine.script(
            "editor",
            &format!("text=$(/usr/bin/env PATH=/usr/bin:/bin sed '{script}' \"$1\"); echo \"$text\" >\"$1\""),
        );
        machine.ccs("edit")
    };
    edit("s/model-a/edited/").ok();
    assert_eq!(machine.values(CLAUDE)["env"]["ANTHROPIC_MODEL"], "edited");
    let before = machine.snapshot();
    edit("s/^model/modle/").fails("did you mean `model`").says("your edit is kept in");
    edit("s/a.example/c.example/").fails("would be sent to https://c.example");
    assert!(machine.snapshot() == before);
    machine.amend(&machine.own_file("config.toml"), "version = 1", "version = = 1");
    edit("s/= =/=/").ok();
    machine.ccs("undo").ok();
}

#[test]
fn a_preset_needs_only_a_key_and_serves_only_agents_that_fit() {
    let machine = Machine::new();
    let presets = machine.ccs("presets --json").ok().json();
    assert!(presets.as_array().unwrap().len() >= 25);
    for preset in presets.as_array().unwrap() {
        let (id, agents) = (preset["id"].as_str().unwrap(), preset["agents"].as_array().unwrap());
        let agents: Vec<_> = agents.iter().map(|agent| agent.as_str().unwrap()).collect();
        machine.pipe("key", &format!("add --preset {id} --key-stdin --agent {}", agents.join(","))).ok();
        machine.ccs(&format!("use {id} --dry-run")).ok();
    }
    let url = |name| machine.ccs(&format!("show {name} --json")).ok().json()["request_url"].clone();
    assert_eq!(url("taotoken/claude"), "https://taotoken.net/api/v1/messages");
    assert_eq!(url("deepseek/codex"), "https://api.deepseek.com/responses");
    machine.pipe("key", "add mine --preset openai --key-stdin").ok().says("for openclaw, hermes.");
    machine
        .pipe("key", "add other --preset zhipu --key-stdin --agent codex")
        .usage_error("speaks no protocol");
    machine.ccs("add local --preset ollama").ok();
    machine.ccs("key get local").ok();
}
