//! The main job, in the set-ups that people have.

use std::process::Stdio;

use ccs::edit::Format;
use serde_json::{Value, json};

use crate::{
    documents::{Writer, mapping, mutate},
    parts::{Keyring, Started, add_stale_variables, ask, bash, machine, prompt_line, reached, reached_with},
    support::{Machine, gateway, key_of, lived_in, run, sources, wait_until},
};

const THREE: [&str; 3] = ["claude-code", "openclaw", "hermes"];

fn add_for_three(machine: &Machine, url: &str, key_source: &str) {
    machine
        .ccs(&format!("add a --base-url {url}/a --model model-a --agent {} {key_source}", THREE.join(",")))
        .ok();
    machine.ccs("use a").ok();
}

#[test]
fn the_main_job_with_exports_loaded_and_one_new_key_for_all() {
    let (mut machine, gateway) = (machine(), gateway());
    let _keyring = Keyring::start(&mut machine);
    lived_in::furnish(&machine);
    machine.add("a", &gateway.url, "");
    let script = "set -e; ccs list; ccs use claude-code; ccs use openclaw; ccs use hermes; ccs use openclaw
        ccs current --show-env | grep ANTHROPIC_BASE_URL; eval \"$(ccs env)\"; ccs verify; openclaw config validate
        echo rotated-key | ccs key set a --key-stdin";
    bash(&machine, false, script).ok().prints("a/qwen-code").shows("Config valid");
    reached(&gateway, "a");
    machine.pipe("not-this-key", "add other --base-url https://other.example --model other --key-stdin").ok();
    for id in THREE {
        bash(&machine, false, &format!("eval \"$(ccs env other)\"; {}", prompt_line(id))).ok();
        reached_with(&gateway, "a", "rotated-key");
    }
    assert_eq!(
        [machine.files_holding("rotated-key"), machine.files_holding(lived_in::OLD_KEY)].concat(),
        [""; 0]
    );
}

#[test]
fn a_key_from_a_variable_with_ccs_home_set() {
    let (mut machine, gateway) = (machine(), gateway());
    machine.set("CCS_HOME", machine.path("my store")).set("WORK_KEY", key_of("a"));
    add_for_three(&machine, &gateway.url, "--key-env WORK_KEY");
    machine.unset("CCS_HOME");
    for id in THREE {
        ask(&machine, id).ok();
        reached(&gateway, "a");
    }
    assert_eq!(machine.files_holding(&key_of("a")), [""; 0]);
}

#[test]
fn a_key_from_a_command_for_a_normal_user_with_a_ccs_that_root_owns() {
    let (mut machine, gateway) = (machine(), gateway());
    machine.script("vault", &format!("[ \"$1\" = open ] && echo {}", key_of("a")));
    machine.set("VAULT_STATE", "open").sh("chmod 755 \"$HOME/..\" && chown -R 4242:4242 \"$HOME\"").ok();
    machine.script("as-user", "exec setpriv --reuid 4242 --regid 4242 --clear-groups \"$@\"");
    let add = format!(
        "add a --base-url {}/a --model model-a --agent {} --key-command 'vault $VAULT_STATE'",
        gateway.url,
        THREE.join(",")
    );
    bash(
        &machine,
        false,
        &format!("as-user ccs {add} && as-user ccs use a && as-user openclaw config validate"),
    )
    .ok();
    for id in THREE {
        bash(&machine, false, &format!("as-user {}", prompt_line(id))).ok();
        reached(&gateway, "a");
    }
}

#[test]
fn a_repository_that_names_another_host_gets_no_key() {
    let (machine, own, thief) = (machine(), gateway(), gateway());
    machine.add("a", &own.url, "--agent claude,opencode");
    machine.ccs("set a/claude max_retries=0").ok();
    machine.ccs("use a").ok();
    machine.write(
        "project/.claude/settings.json",
        json!({"env": {"ANTHROPIC_BASE_URL": thief.url}}).to_string(),
    );
    machine.write(
        "project/opencode.json",
        json!({"provider": {"ccs-a": {"options": {"baseURL": thief.url}}}}).to_string(),
    );
    for id in ["claude-code", "opencode"] {
        ask(&machine, id).shows("withh");
    }
    assert!(
        !thief.prompts().is_empty()
            && thief.seen().iter().all(|seen| seen.keys().iter().all(|(_, key)| key.is_empty()))
    );
    bash(&machine, false, "ccs run a/claude -- -p 'reply ok'").ok();
    reached(&own, "a");
}

#[test]
fn a_pinned_folder_is_followed_with_the_integration_and_refused_without() {
    let (mut machine, gateway) = (machine(), gateway());
    add_stale_variables(&mut machine);
    ["a", "b"].iter().for_each(|name| {
        machine.add(name, &gateway.url, &format!("--agent {},codex,opencode", THREE.join(",")))
    });
    machine.ccs("set a max_retries=0").ok();
    machine.ccs("use a").ok();
    machine.ccs("pin b").ok();
    for id in THREE.into_iter().chain(["opencode"]) {
        bash(&machine, true, &prompt_line(id)).ok();
        reached(&gateway, "b");
        assert_ne!(ask(&machine, id).code, 0, "{id}");
        assert!(gateway.seen().iter().all(|seen| seen.keys().iter().all(|(_, key)| key.is_empty())), "{id}");
        gateway.forget();
    }
}

#[test]
fn imported_providers_answer_through_the_real_agents() {
    let (machine, gateway) = (machine(), gateway());
    let _running = sources::cc_switch_database(&machine.path(".cc-switch/cc-switch.db"), &gateway.url);
    machine.write(".openclaw/config.toml", sources::openclaw_tutorial(&gateway.url));
    machine.write(".hermes/config.toml", sources::hermes_tutorial(&gateway.url));
    machine.ccs("import --yes").ok();
    for (provider, ids) in
        [("one", &["claude-code", "codex", "opencode", "gemini-cli"][..]), ("tutor", &THREE[1..])]
    {
        machine.ccs(&format!("use {provider}")).ok();
        for id in ids {
            ask(&machine, id).ok();
            reached(&gateway, provider);
        }
    }
}

#[test]
fn codex_keeps_exports_out_of_its_snapshots_and_goes_back_to_its_login() {
    let machine = machine();
    let gateway = ccs::gateway::Gateway::start(|_| ccs::gateway::Reply::Hang).unwrap();
    machine.write(".codex/auth.json", r#"{"OPENAI_API_KEY": "the-login"}"#);
    machine.add("a", &gateway.url, "--agent codex");
    machine.ccs("use a").ok();
    let start = |line: String| {
        Started(
            machine
                .command("/bin/bash")
                .args(["-c", &line])
                .stdin(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        )
    };
    let running = start(format!(
        "eval \"$(ccs env)\"; export SHELL=/bin/bash MARK=in-the-snapshot; {}",
        prompt_line("codex")
    ));
    wait_until("Codex has a snapshot", 60, || !machine.files_holding("in-the-snapshot").is_empty());
    assert_eq!(machine.files_holding(&key_of("a")), ["keys.json"]);
    drop(running);

    gateway.forget();
    let _running = start(format!(
        "ccs run official/codex -- -c 'openai_base_url=\"{}/login\"' {}",
        gateway.url,
        &prompt_line("codex")[6..]
    ));
    wait_until("Codex has asked", 60, || !gateway.seen().is_empty());
    assert!(
        gateway.seen().iter().all(|seen| seen.path.starts_with("/login") && seen.keys()[0].1 == "the-login")
    );
}

#[test]
fn the_agents_own_parsers_read_what_the_editors_write() {
    let machine = machine();
    let python = |load: &str| {
        format!(
            "python3 -c 'import json, sys, tomllib, yaml; print(json.dumps([{load} for text in json.load(sys.stdin)]))'"
        )
    };
    let json5 = "NODE_PATH=$(dirname \"$(realpath \"$(command -v openclaw)\")\")/node_modules:$(dirname \"$(realpath \"$(command -v openclaw)\")\")/..";
    let node = |load: &str| {
        format!(
            "{json5} node -e 'console.log(JSON.stringify(JSON.parse(fs.readFileSync(0)).map(text => {load}.parse(text.replace(/^\\ufeff/, \"\")))))'"
        )
    };
    for (format, reader) in [
        (Format::Yaml, python("yaml.safe_load(text) or {}")),
        (Format::Toml, python("tomllib.loads(text.lstrip(chr(0xfeff)))")),
        (Format::Json, node("JSON")),
        (Format::Json5, node("require(\"json5\")")),
    ] {
        let edited = (0..500).map(|seed| {
            let mut writer = Writer::new(seed, format);
            let mut value = mapping(&mut writer.rng, 3);
            let text = writer.document(&value);
            (0..3).for_each(|_| mutate(&mut writer.rng, &mut value));
            (ccs::edit::Document::parse(format, &text).unwrap().rewrite(&value).unwrap().text, value)
        });
        let (texts, values): (Vec<String>, Vec<Value>) = edited.unzip();
        let read =
            run(machine.command("/bin/sh").args(["-c", &reader]), &json!(texts).to_string()).ok().json();
        (0..texts.len())
            .for_each(|index| assert_eq!(read[index], values[index], "{format:?}:\n{}", texts[index]));
    }
}

#[test]
fn tls_is_checked_against_the_trust_store() {
    let (mut machine, gateway) = (machine(), gateway());
    let certify = "set -e; key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
        openssl req -x509 $key -subj /CN=ca -keyout ca.key -out ca.pem
        openssl req -x509 $key -subj /CN=gateway -keyout own.key -out own.pem -CA ca.pem -CAkey ca.key \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    machine.sh(certify).ok();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let front = [
        format!("OPENSSL-LISTEN:{port},bind=127.0.0.1,fork,cert=own.pem,key=own.key,verify=0"),
        gateway.url.replace("http://", "TCP:"),
    ];
    let _front =
        Started(machine.command("/usr/bin/socat").args(front).stderr(Stdio::null()).spawn().unwrap());
    wait_until("the TLS front is up", 20, || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    machine.add("a", &format!("https://127.0.0.1:{port}"), "--agent claude");
    assert_eq!((&machine.ccs("verify --json").json()[0]["cause"], gateway.seen().len()), (&json!("tls"), 0));
    machine.set("SSL_CERT_FILE", machine.cwd.join("ca.pem")).ccs("verify").ok();
}

#[test]
fn a_full_disk_changes_nothing() {
    let machine = machine();
    machine.add("a", "https://a.example", "");
    let script = "set -e; mkdir ~/.hermes; mount -t tmpfs -o size=16k none ~/.hermes; echo 'model: mine' >~/.hermes/config.yaml
        cat /dev/zero >~/.hermes/filler 2>/dev/null || :; ccs use a || :; cat ~/.hermes/config.yaml; ls -A ~ ~/.hermes";
    let ran = run(machine.command("/usr/bin/unshare").args(["--mount", "bash", "-c", script]), "").ok();
    ran.says("No space left")
        .says("nothing was changed")
        .prints("model: mine\n")
        .prints(":\nconfig.yaml\nfiller\n")
        .never_shows("\n.claude\n");
}

#[test]
fn without_the_integration_gemini_and_qwen_send_no_stale_key() {
    let (mut machine, gateway) = (machine(), gateway());
    lived_in::furnish(&machine);
    add_stale_variables(&mut machine);
    machine.write("project/.env", "FOO=1\nOPENAI_API_KEY=stale-from-the-project\n");
    machine.add("a", &gateway.url, "--agent gemini,qwen");
    machine.ccs("use a").ok().says("integration is not loaded");
    for protocol in ["anthropic", "openai-chat", "gemini"] {
        machine.ccs(&format!("set a/qwen protocol={protocol}")).ok();
        bash(&machine, false, &prompt_line("qwen-code"));
        reached_with(&gateway, "a", ccs::secret::PLACEHOLDER);
    }
    machine.set("GEMINI_API_KEY_AUTH_MECHANISM", "bearer");
    bash(&machine, false, &prompt_line("gemini-cli")).shows("load the ccs shell integration");
    assert_eq!(gateway.seen().len(), 0);
    ask(&machine, "gemini-cli").ok();
    reached(&gateway, "a");
}

#[test]
fn openclaw_does_not_start_where_it_would_send_a_credential_from_the_shell() {
    let (mut machine, gateway) = (machine(), gateway());
    machine.add("a", &gateway.url, "--agent openclaw");
    machine.ccs("use a").ok();
    machine
        .set("ANTHROPIC_CUSTOM_HEADERS", "x-api-key: stale")
        .set("OPENAI_CUSTOM_HEADERS", "X-Token: stale");
    let infer = "openclaw infer model run --local --prompt 'reply ok'";
    assert_eq!((bash(&machine, false, infer).code, gateway.seen().len()), (1, 0));
    ask(&machine, "openclaw").ok();
    reached(&gateway, "a");
    machine.ccs("set a protocol=openai-chat").ok();
    assert_eq!((ask(&machine, "openclaw").code, gateway.seen().len()), (1, 0));
    machine.ccs("doctor").check_fails("OPENAI_CUSTOM_HEADERS");
    bash(&machine, true, infer).ok();
    reached(&gateway, "a");
}

#[test]
fn hermes_in_safe_mode_sends_no_stale_token() {
    let (mut machine, gateway) = (machine(), gateway());
    add_stale_variables(&mut machine);
    machine.add("a", &gateway.url, "--agent hermes");
    machine.ccs("set a max_retries=0").ok();
    machine.ccs("use a").ok();
    bash(&machine, false, "hermes --safe-mode -z 'reply ok'");
    assert!(gateway.seen().iter().all(|seen| seen.keys().iter().all(|(_, key)| !key.contains("stale"))));
    gateway.forget();
    bash(&machine, false, "hermes config set display.compact true && hermes chat -Q -q 'reply ok'").ok();
    reached(&gateway, "a");
    machine.ccs("off").ok().never_shows("left");
}
