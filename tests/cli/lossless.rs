//! Every byte that is not ours stays, and `off` gives back the rest.

use serde_json::json;

use crate::support::{
    CLAUDE, HERMES, Machine, OPENCLAW,
    lived_in::{self, BYSTANDER, OLD_KEY},
};

fn lived_in() -> Machine {
    let machine = Machine::with_two("");
    lived_in::furnish(&machine);
    machine
}

#[test]
fn files_come_back_however_they_were_saved() {
    let saved_as: [fn(&str) -> String; 6] = [
        |text| text.replace('\n', "\r\n"),
        |text| format!("\u{feff}{text}"),
        |text| text.trim_end().into(),
        |text| if text.starts_with('{') { text.replace(['\n', ' '], "") } else { text.into() },
        |text| if text.starts_with('#') { format!("---\n{text}...\n") } else { text.replace("  ", "\t") },
        |_| String::new(),
    ];
    for save in saved_as {
        let machine = lived_in();
        [CLAUDE, OPENCLAW, HERMES].iter().for_each(|name| machine.write(name, save(&machine.read(name))));
        let original = machine.agents_files();
        for name in ["a", "b", "a"] {
            machine.ccs(&format!("use {name}")).ok();
        }
        for name in [CLAUDE, OPENCLAW, HERMES] {
            let (now, was) = (machine.read(name), &original[name]);
            assert!(now.contains("model-a") && !now.contains(OLD_KEY), "{now}");
            assert_eq!(
                now.matches("\r\n").count(),
                if was.contains('\r') { now.matches('\n').count() } else { 0 }
            );
            let comments = ["# Desk", "# 本机", "# last spring's", "# rotate!", "// 小模型", "/* The box"];
            assert!(comments.iter().all(|comment| now.contains(comment) == was.contains(comment)), "{now}");
        }
        machine.ccs("off").ok();
        assert_eq!(machine.agents_files(), original);
    }
}

#[test]
fn what_others_did_since_survives_use_undo_and_off() {
    let machine = lived_in();
    let original = machine.agents_files();
    machine.ccs("use a").ok();
    let additions = [
        (CLAUDE, "\"SessionStart\"", "\"Stop\": [], \"SessionStart\""),
        (OPENCLAW, "gateway:", "ui: {}, gateway:"),
        (HERMES, "# Desk", "# Desk, now"),
    ];
    additions.iter().for_each(|(name, old, new)| machine.amend(name, old, new));
    for line in ["use b", "undo", "use b", "off"] {
        machine.ccs(line).ok().never_shows("left");
    }
    for (name, old, new) in additions {
        let expected = original[name].replacen(old, new, 1);
        if name != HERMES {
            assert_eq!(machine.read(name), expected);
        }
        machine.write("expected.yaml", &expected);
        assert!(
            name != HERMES
                || machine.values(name) == machine.values("expected.yaml")
                    && machine.read(name).contains("# rotate!")
        );
    }
}

#[test]
fn a_field_of_ours_that_the_user_changed_is_left_and_reported() {
    let machine = lived_in();
    machine.ccs("use a").ok();
    machine.amend(CLAUDE, "\"ANTHROPIC_MODEL\": \"model-a\"", "\"ANTHROPIC_MODEL\": \"mine\"");
    machine.amend(OPENCLAW, "\"anthropic-messages\"", "\"anthropic-messages\", maxTokens: 9");
    machine.ccs("off").ok().says("left `env.ANTHROPIC_MODEL`").says("left `models.providers.ccs-a`");
    let env = machine.values(CLAUDE)["env"].clone();
    assert_eq!(
        (&env["ANTHROPIC_MODEL"], &env["ANTHROPIC_AUTH_TOKEN"], env.as_object().unwrap().len()),
        (&json!("mine"), &json!(OLD_KEY), 5)
    );
    // Half a provider would make OpenClaw refuse its whole config.
    let openclaw = machine.values(OPENCLAW);
    assert_eq!(openclaw["agents"]["defaults"]["model"], "home/tiny");
    assert!(
        openclaw["models"]["providers"]["ccs-a"]["baseUrl"].is_string()
            && openclaw["secrets"]["providers"]["ccs-a"].is_object()
    );
    assert_eq!(machine.path(".openclaw/ccs-key").exists(), cfg!(unix));
}

#[test]
fn the_last_providers_models_and_variables_leave_with_it() {
    let machine = lived_in();
    machine.ccs("set a small_model=small-a fallback_model=fall-a env.ONLY_A=1 headers.X-A=1").ok();
    machine.ccs("set b model=").ok();
    machine.ccs("use a/claude").ok();
    machine.ccs("use b/claude").ok();
    let text = machine.read(CLAUDE);
    assert!(
        ["-a\"", "ONLY_A", "X-A", "earlier"].iter().all(|trace| !text.contains(trace))
            && text.contains(BYSTANDER),
        "{text}"
    );
}

#[test]
fn official_clears_any_gateway_and_leaves_the_login_alone() {
    let machine = Machine::with_two("");
    let before = r#"{"apiKeyHelper": "echo hunter2", "model": "glm-5", "env": {"ANTHROPIC_BASE_URL": "https://x.example", "ANTHROPIC_API_KEY": "hunter3"}}"#;
    machine.write(CLAUDE, before);
    machine.write(".claude/.credentials.json", "login");
    machine.ccs("use official").ok();
    let now = machine.values(CLAUDE);
    assert_eq!(
        (now.as_object().unwrap().len(), &now["env"]["ANTHROPIC_BASE_URL"]),
        (1, &json!("https://api.anthropic.com"))
    );
    assert_eq!(machine.files_holding("hunter"), ["keys.json"]);
    machine.ccs("off").ok();
    assert_eq!([machine.read(CLAUDE), machine.read(".claude/.credentials.json")], [before, "login"]);
}

#[test]
fn a_dry_run_shows_the_change_with_every_secret_masked() {
    let machine = lived_in();
    let before = machine.snapshot();
    let ran = machine
        .ccs("use a --dry-run")
        .ok()
        .never_shows(OLD_KEY)
        .never_shows(BYSTANDER)
        .never_shows("sk-test");
    ran.prints("- env.ANTHROPIC_BASE_URL = \"https://earlier.example\"\n+ env.ANTHROPIC_BASE_URL = \"https://a.example/a\"").prints("- model.api_key = \"****");
    machine.ccs("use a --dry-run --json").ok().never_shows(OLD_KEY).json();
    assert!(machine.snapshot() == before);
}

#[test]
fn a_file_that_cannot_be_edited_stops_the_whole_switch_and_names_the_way_around() {
    let deep = format!("{}1{}", "{\"a\":".repeat(200), "}".repeat(200));
    let huge = " ".repeat(17 << 20);
    for (name, content, words) in [
        (HERMES, &b"model:\n  api_key: hunter2: x\n"[..], "config.yaml: line 2, column"),
        (HERMES, b"a: 1\rb: 2\r", "CR alone"),
        (HERMES, b"providers: hunter2\n", "`providers` must be a mapping"),
        (HERMES, b"plugins:\n  enabled: all\n", "`plugins.enabled` must be a list"),
        (HERMES, b"model: &m {default: x}\nother: *m\n", "anchor"),
        (HERMES, b"\xff\xfem\0", "UTF-8"),
        (OPENCLAW, b"[]", "must be a mapping"),
        (OPENCLAW, deep.as_bytes(), "128 levels"),
        (OPENCLAW, huge.as_bytes(), "16 MiB"),
    ] {
        let machine = Machine::with_two("");
        machine.write(name, content);
        let before = machine.snapshot();
        let ran = machine.ccs("use a").fails(words).never_shows("hunter2");
        assert!(machine.snapshot() == before, "{words}");
        machine.ccs(ran.err.split("alone: ccs ").nth(1).unwrap()).ok().says("Claude Code is on a");
    }
    let machine = Machine::with_two("");
    machine.write(CLAUDE, "{\n  // Claude Code would drop this whole file\n}");
    machine.ccs("use a/claude").fails("line 2, column 3: comments are not allowed");
}

#[test]
fn a_large_file_round_trips() {
    let machine = Machine::with_two("");
    machine.write(
        CLAUDE,
        format!(
            "{{\"permissions\": {{\"allow\": [{}\"Read\"]}}}}",
            "\"Bash(some tool with a long enough name, and its arguments:*)\", ".repeat(30_000)
        ),
    );
    let original = machine.agents_files();
    machine.ccs("use a/claude").ok();
    assert!(
        machine.read(&machine.own_file("changes.jsonl")).len() < 10_000,
        "the record is a copy of the file"
    );
    machine.ccs("off").ok();
    assert!(machine.agents_files() == original);
}

#[test]
fn openclaw_is_not_given_reason_to_restore_its_backup() {
    let machine = Machine::with_two("--agent openclaw");
    let original = "{gateway: {mode: 'local'}}\n";
    machine.write(OPENCLAW, original);
    machine.ccs("use a").ok();
    let backup = machine.read(OPENCLAW);
    machine.write(".openclaw/openclaw.json.bak", &backup);
    machine.ccs("off").ok().says("restore its backup");
    assert!(
        machine.read(OPENCLAW).len() >= backup.len() / 2 && machine.read(OPENCLAW).trim() == original.trim()
    );
    std::fs::remove_file(machine.path(".openclaw/openclaw.json.bak")).unwrap();
    machine.ccs("doctor").ok().prints("leftover");
    machine.ccs("doctor --fix --yes").ok();
    assert_eq!(machine.read(OPENCLAW), original);
}

#[cfg(unix)]
#[test]
fn links_modes_and_owners_stay_and_a_read_only_file_stops_the_switch() {
    use std::{
        fs,
        os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink},
    };
    let machine = lived_in();
    let (link, target) = (machine.path(CLAUDE), machine.path("dotfiles.json"));
    fs::rename(&link, &target).unwrap();
    symlink("../dotfiles.json", &link).unwrap();
    // Only root can give a file away.
    let _ = chown(&target, Some(4321), Some(4321));
    fs::set_permissions(&target, fs::Permissions::from_mode(0o444)).unwrap();
    let before = machine.snapshot();
    machine.ccs("use a").fails("dotfiles.json is read-only");
    assert!(machine.snapshot() == before);

    fs::set_permissions(&target, fs::Permissions::from_mode(0o664)).unwrap();
    let identity =
        || target.metadata().map(|metadata| (metadata.mode(), metadata.uid(), metadata.gid())).unwrap();
    let before = identity();
    machine.ccs("use a").ok();
    assert!(link.is_symlink() && machine.read("dotfiles.json").contains("model-a"));
    assert_eq!(identity(), before);
}

#[test]
fn generated_configs_keep_their_values_and_come_back_whole() {
    use ccs::edit::Format;

    use crate::documents::{Writer, mapping};
    let machine = Machine::with_two("--agent claude,openclaw,hermes,codex");
    let files = [
        (CLAUDE, Format::Json),
        (OPENCLAW, Format::Json5),
        (HERMES, Format::Yaml),
        (".codex/config.toml", Format::Toml),
    ];
    for seed in 0..40 {
        let mut written = Vec::new();
        for (name, format) in files {
            let mut writer = Writer::new(seed, format);
            let mut value = mapping(&mut writer.rng, 3);
            value
                .as_object_mut()
                .unwrap()
                .retain(|key, value| key != "model" && (key != "env" || value.is_object()));
            machine.write(name, writer.document(&value));
            written.push(value);
        }
        let original = machine.agents_files();
        machine.ccs("use a").ok();
        machine.ccs("use b").ok();
        for ((name, _), value) in files.iter().zip(&written) {
            let now = machine.values(name);
            let lost =
                ccs::tree::differences(value, &now).into_iter().find(|difference| difference.old.is_some());
            assert!(lost.is_none(), "seed {seed}: {name}");
        }
        machine.ccs("off").ok();
        assert_eq!(machine.agents_files(), original, "seed {seed}");
    }
}

#[test]
fn an_edited_url_at_our_gateway_is_not_left_to_receive_the_login() {
    for (edited, stays) in [("https://a.example/other", false), ("https://mine.example", true)] {
        let machine = Machine::with_two("--agent claude");
        machine.write(CLAUDE, "{}");
        machine.ccs("use a").ok();
        machine.amend(CLAUDE, "https://a.example/a", edited);
        machine.ccs("off").ok().says("`env.ANTHROPIC_BASE_URL`");
        assert_eq!(
            machine.values(CLAUDE),
            if stays { json!({"env": {"ANTHROPIC_BASE_URL": edited}}) } else { json!({}) }
        );
    }
}
