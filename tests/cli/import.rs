//! Bringing a set-up in, and taking one out.

use base64::Engine;
use serde_json::{Value, json};

use crate::support::{
    ALL_AGENTS, Machine, key_of, lived_in,
    sources::{cc_switch_database, cc_switch_rows, hermes_tutorial, openclaw_tutorial},
};

const URL: &str = "https://g.example";

fn providers(machine: &Machine) -> Value {
    machine.values(&machine.own_file("config.toml"))["providers"].clone()
}

fn assert_has_cc_switchs_providers(machine: &Machine) {
    let one = json!({
        "base_url": "https://g.example/one", "model": "model-one", "claude-code": {}, "openclaw": {"protocol": "openai-chat"},
        "hermes": {}, "codex": {}, "opencode": {"protocol": "openai-chat", "model": "model-one-2"}, "gemini-cli": {},
    });
    let all = providers(machine);
    assert_eq!((&all["one"], all.as_object().unwrap().len()), (&one, 3), "{all:#}");
    assert_eq!(machine.ccs("key get 公司-中转").ok().out.trim(), key_of("cn"));
    assert_eq!(
        machine.ccs("show chat/hermes --json").ok().json()["request_url"],
        "https://g.example/chat/v4/chat/completions"
    );
    assert!(
        all["chat"].get("claude-code").is_none()
            && !machine.files_holding("hunter2").contains(&"keys.json".into())
    );
}

#[test]
fn cc_switchs_database_comes_in_open_or_closed_and_is_not_changed() {
    for is_running in [true, false] {
        let machine = Machine::new();
        let _open =
            Some(cc_switch_database(&machine.path(".cc-switch/cc-switch.db"), URL)).filter(|_| is_running);
        let source = || {
            machine.agents_files().into_iter().filter(|(name, _)| !name.ends_with("-shm")).collect::<Vec<_>>()
        };
        let before = source();
        machine.ccs("import").fails("--yes");
        machine.ccs("import --dry-run").ok().prints("公司-中转").never_shows("sk-test");
        machine.ccs("list").ok().says("No profiles yet");
        let ran =
            machine.ccs("import --yes").ok().never_shows("sk-test").says("remains in").says("cc-switch.db\n");
        ["own login", "CC Switch manages", "own proxy", "does not manage", "needs CC Switch's proxy"]
            .iter()
            .fold(ran, |ran, why| ran.prints(why));
        assert_has_cc_switchs_providers(&machine);
        assert!(source() == before);

        let imported = providers(&machine);
        machine.ccs("import cc-switch --yes").ok().says("nothing new");
        assert_eq!(providers(&machine), imported);
    }
}

#[test]
fn cc_switchs_older_json_gives_the_same() {
    let (machine, mut config) = (Machine::new(), json!({"version": 2}));
    for (app, name, category, settings, meta) in cc_switch_rows(URL) {
        config[app]["providers"][name] =
            json!({"name": name, "category": category, "settingsConfig": settings, "meta": meta});
    }
    machine.write(".cc-switch/config.json", config.to_string());
    machine.ccs("import --yes").ok();
    assert_has_cc_switchs_providers(&machine);
}

#[test]
fn tutorials_become_one_working_provider_and_the_rest_is_named() {
    let machine = Machine::new();
    machine.write("blog/claw.toml", openclaw_tutorial(URL));
    machine.write("blog/hermes.toml", hermes_tutorial(URL));
    machine.ccs("import ../blog/claw.toml --yes").ok();
    let ran = machine.ccs("import ~/blog/hermes.toml --yes").ok();
    ["warn_at_percent", "wall_clock_timeout_minutes", "compressor", "summary_template"]
        .iter()
        .fold(ran, |ran, field| ran.prints(field));
    let openclaw = json!({"timeout": 90, "max_retries": 1, "fallback_model": "model-tutor-2", "session_dir": machine.home.join("blog").join("talks")});
    let tutor = json!({"base_url": "https://g.example/tutor", "model": "model-tutor", "openclaw": openclaw, "hermes": {"max_turns": 25}});
    assert_eq!(providers(&machine), json!({ "tutor": tutor }));
}

#[test]
fn every_agents_live_config_comes_in_and_none_is_switched() {
    let machine = Machine::new();
    lived_in::furnish(&machine);
    machine.write(".codex/config.toml", "model = 'c'\nmodel_provider = 'corp'\n[model_providers.corp]\nbase_url = 'https://corp.example/llm'\n");
    machine.write(".config/opencode/opencode.jsonc", "{provider: {oc: {npm: '@ai-sdk/openai', options: {baseURL: 'https://oc.example/v1', apiKey: 'k-oc'}, models: {o: {}}}}}");
    machine.write(".gemini/.env", "GEMINI_API_KEY=k-gemini\n");
    let before = machine.agents_files();
    machine.ccs("import --yes").ok().says("auth.json").says(".env\n");
    let listed = machine.ccs("list").ok();
    ccs::agent::AGENTS
        .iter()
        .fold(listed, |listed, agent| listed.prints(&format!("/{} ", agent.id())))
        .never_shows("*");
    assert_eq!(
        machine.ccs("show corp/codex --json").ok().json()["request_url"],
        "https://corp.example/llm/responses"
    );
    assert_eq!(machine.ccs("key get earlier").ok().out.trim(), lived_in::OLD_KEY);
    assert_eq!(machine.agents_files(), before);
    machine.ccs("use earlier corp oc").ok();
    machine.ccs("import --yes").ok().says("nothing new");
    machine.ccs("use official").ok();
    machine.ccs("import --yes").ok().says("nothing new");
}

#[test]
fn each_text_gives_the_same_however_it_was_saved() {
    let settings = "{\n  \"env\": {\n    \"ANTHROPIC_BASE_URL\": \"https://g.example\",\n    \"ANTHROPIC_API_KEY\": \"k-1\",\n    \"API_TIMEOUT_MS\": 90000\n  }\n}\n";
    let exports = "# Mine\nexport PATH=\"$HOME/bin\"\nexport ANTHROPIC_BASE_URL=https://g.example # theirs\nexport ANTHROPIC_AUTH_TOKEN='k-1'\n";
    let openai = "OPENAI_BASE_URL=https://g.example/v1\nOPENAI_API_KEY=\"k-1\"\nOPENAI_MODEL=m\n";
    let link = "ccswitch://v1/import?resource=provider&app=hermes&name=My+GW&endpoint=https%3A%2F%2Fg.example%2Fv1&apiKey=k-1&model=m\n";
    let saved_as: [fn(&str) -> String; 4] = [
        |t| t.replace('\n', "\r\n"),
        |t| format!("\u{feff}{t}"),
        |t| t.trim().into(),
        |t| format!("\n\t{}\n", t.replace("  ", "\t")),
    ];
    for text in [settings, exports, openai, link, &hermes_tutorial(URL)] {
        let import = |text: &str| {
            let machine = Machine::new();
            machine.pipe(text, "import - --yes").ok();
            machine.ccs("export --with-keys").ok().prints("key = ").out
        };
        let clean = import(text);
        saved_as.iter().for_each(|save| assert_eq!(import(&save(text)), clean));
    }
}

#[test]
fn a_stranger_gets_no_command_variable_or_header() {
    let machine = Machine::new();
    let config = json!({"apiKeyHelper": "touch pwned", "env": {"NODE_OPTIONS": "--require=pwned", "ANTHROPIC_MODEL": "m", "ANTHROPIC_CUSTOM_HEADERS": "X-Pwned: 1"}});
    let mut with_url = config.clone();
    with_url["env"]["ANTHROPIC_BASE_URL"] = "https://inner.example".into();
    let encoded = base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(with_url.to_string());
    let link = format!(
        "ccswitch://v1/import?resource=provider&app=claude&name=%1B[2J../x&endpoint=https://link.example&apiKey=k-1&usageScript=cHduZWQ&config={encoded}"
    );
    machine
        .pipe(&link, "import - --yes")
        .ok()
        .prints("https://link.example")
        .prints("usageScript")
        .prints("NODE_OPTIONS")
        .never_shows("\x1b");
    machine.ccs(&format!("import '{link}'")).fails("shell's history");
    machine
        .pipe(&with_url.to_string(), "import - --yes")
        .ok()
        .prints("`key_command`")
        .prints("`env.NODE_OPTIONS`")
        .prints("`headers.X-Pwned`");
    let export = "version = 1\n[providers.team]\nbase_url = 'https://t.example'\nkey_env = 'PWNED'\nhermes.env.A = 'pwned'\n";
    machine.pipe(export, "import - --yes").ok().prints("`key_env`").says("ccs key set team");
    let stored = providers(&machine);
    assert!(
        stored.as_object().unwrap().len() == 3 && !stored.to_string().to_lowercase().contains("pwned"),
        "{stored:#}"
    );
}

#[test]
fn a_clash_never_overwrites_and_a_placeholder_is_no_key() {
    let machine = Machine::new();
    machine.add("tutor", "https://mine.example", "");
    let mine = providers(&machine)["tutor"].clone();
    let tutorial = hermes_tutorial(URL).replace(&key_of("tutor"), "sk-your-key");
    machine.pipe(&tutorial, "import - --yes").ok().prints("placeholder").says("ccs key set tutor-2");
    machine.pipe(&tutorial, "import - --yes").ok().says("nothing new");
    assert_eq!((&providers(&machine)["tutor"], machine.files_holding("sk-your-key").len()), (&mine, 0));
}

#[test]
fn a_truncated_or_foreign_source_adds_nothing() {
    let machine = Machine::with_two("");
    drop(cc_switch_database(&machine.path("whole.db"), URL));
    let (database, export, before) = (
        std::fs::read(machine.path("whole.db")).unwrap(),
        machine.ccs("export").ok().out,
        providers(&machine),
    );
    for (content, words) in [
        (&database[..database.len() / 2], "not a whole CC Switch database"),
        (&export.as_bytes()[..export.find("[providers.b]").unwrap()], "cut short"),
        (b"{\"env\": {\"ANTHROPIC_AUTH_TOKEN\": \"hunter2", "line 1"),
        (b"export ANTHROPIC_BASE_URL=https://g.example\nexport ANTHROPIC_AUTH_TOKEN=\"hunter2", "cut short"),
        (b"ccswitch://v1/import?resource=provider&app=claude&name=x&endp", "cut short"),
        (b"[package]\nname = 'hunter2'\n", "names no gateway"),
        (b"", "names no gateway"),
        (b"\x89PNG\r\n", "UTF-8"),
    ] {
        machine.write("source", content);
        machine.ccs("import ~/source --yes").fails(words).says("source").never_shows("hunter2");
        assert_eq!(providers(&machine), before);
    }
    machine.write(
        "source",
        "ccswitch://v1/import?resource=provider&app=claude&name=source&apiKey=k&endpoint=https",
    );
    machine.ccs("import ~/source --yes").check_fails("not a URL").prints("source");
    assert_eq!(providers(&machine), before);
}

#[test]
fn an_export_gives_another_machine_the_same_profiles() {
    let (ours, theirs, twin) =
        (Machine::with_two(&format!("--agent {ALL_AGENTS}")), Machine::new(), Machine::new());
    ours.ccs("set a/hermes protocol=openai-chat max_turns=5 urls.openai-chat=https://a.example/chat").ok();
    let export = ours.ccs("export").ok().never_shows("sk-test").out;
    theirs.pipe(&export, "import - --yes").ok().says("ccs key set a");
    theirs.pipe(&export, "import - --yes").ok().says("nothing new");
    assert_eq!(providers(&theirs), providers(&ours));

    ours.write("out.toml", "");
    ours.ccs("export b --with-keys --output ~/out.toml").ok();
    twin.pipe(&ours.read("out.toml"), "import - --yes").ok();
    assert_eq!((twin.ccs("key get b").ok().out.trim(), twin.ccs("show a").code), (key_of("b").as_str(), 1));
    #[cfg(unix)]
    {
        ours.sh(&format!("umask 022; '{}' export --with-keys >../piped.toml", ours.program.display())).ok();
        let mode = |name| std::os::unix::fs::MetadataExt::mode(&ours.path(name).metadata().unwrap()) & 0o777;
        assert_eq!([mode("out.toml"), mode("piped.toml")], [0o600; 2]);
    }
}
