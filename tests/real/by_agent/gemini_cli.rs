//! Gemini CLI's own overrides, its pin hook, and the home folder of a run.

use std::{thread::sleep, time::Duration};

use ccs::mock_server::MockServer;
use serde_json::{Value, json};

use crate::{
    parts::{Terminal, ask, assert_reached, bash, machine, prompt_line},
    support::{Machine, gateway, key_of, wait_until},
};

const ID: &str = "gemini-cli";
const SETTINGS: &str = ".gemini/settings.json";
const OLD_KEY: &str = "sk-stale-4b1d9f3c1d7e5b2a8c6e";

fn model_config(options: Value) -> Value {
    json!({ "generateContentConfig": { "httpOptions": options } })
}

/// Gemini CLI with a set-up of the user's own, which ccs did not write.
fn machine_on_own_gateway(gateway: &MockServer) -> Machine {
    let mut machine = machine();
    let settings = json!({
        "security": { "auth": { "selectedType": "gemini-api-key" } },
        "model": { "name": "model-own" },
    });
    machine.write(SETTINGS, format!("{settings:#}\n"));
    machine
        .set("GEMINI_API_KEY", key_of("own"))
        .set("GOOGLE_GEMINI_BASE_URL", format!("{}/own", gateway.url));
    machine.add("client", &gateway.url, "--agent gemini");
    machine
}

#[test]
fn the_users_overrides_and_aliases_do_not_take_the_key_elsewhere() {
    let machine = machine();
    let old = gateway();
    let gateway = gateway();
    let to_old = model_config(json!({ "baseUrl": old.url, "headers": { "X-A": "stale" } }));
    let with_key = model_config(json!({ "headers": { "Authorization": OLD_KEY } }));
    let settings = json!({ "modelConfigs": {
        "customOverrides": [
            { "match": { "model": "model-a" }, "modelConfig": to_old },
            { "match": { "model": "model-a" }, "modelConfig": { "model": "stale" } },
        ],
        "overrides": [{ "match": { "model": "model-b" }, "modelConfig": to_old }],
        "customAliases": { "chat-base": { "modelConfig": with_key } },
    }});
    let original = format!("{settings:#}\n");
    machine.write(SETTINGS, &original);
    for name in ["a", "b"] {
        machine.add(name, &gateway.url, "--agent gemini");
    }
    bash(&machine, "ccs run b -- --skip-trust -p hi").ok();
    assert_reached(&gateway, "b");
    machine.ccs("use a").ok();
    assert_eq!(machine.files_containing(OLD_KEY), ["keys.json"]);
    ask(&machine, ID).ok();
    assert_reached(&gateway, "a");
    machine.ccs("off").ok();
    assert_eq!(machine.read(SETTINGS), original);

    machine.ccs("use a").ok();
    let mut edited = machine.values(SETTINGS);
    edited["modelConfigs"]["overrides"] = settings["modelConfigs"]["overrides"].clone();
    machine.write(SETTINGS, edited.to_string());
    machine.ccs("verify").exits(1);
    ask(&machine, ID).fails("did not give out the key");
    assert_eq!(old.requests().len(), 0);
}

#[test]
fn a_pin_stops_the_prompt() {
    let gateway = gateway();
    let machine = machine_on_own_gateway(&gateway);
    let original = machine.read(SETTINGS);
    machine.write("project/note.txt", "");
    bash(&machine, "cd ~/project && ccs pin client").ok();

    let without_extensions = format!("cd ~/project && {} --extensions none", prompt_line(ID));
    bash(&machine, &without_extensions).shows("ccs run client");
    // Only the extension's hook runs in a folder that is not trusted.
    let rules = json!({ machine.path("project").to_str().unwrap(): "DO_NOT_TRUST" });
    machine.write(".gemini/trustedFolders.json", rules.to_string());
    let terminal = Terminal::open(&machine, "cd ~/project && gemini");
    terminal.wait_for("Type your message").enter("reply ok");
    // Gemini CLI shows its prompt before it accepts Enter.
    wait_until("the prompt is stopped", 60, || {
        terminal.tmux(&["send-keys", "Enter"]);
        sleep(Duration::from_secs(1));
        terminal.screen().contains("ccs stopped this prompt")
    });
    drop(terminal);
    assert_eq!(gateway.requests().len(), 0);

    bash(
        &machine,
        "cd ~/project && ccs run client -- --skip-trust -p hi",
    )
    .ok();
    assert_reached(&gateway, "client");

    let moved = machine.bin.join("moved");
    std::fs::rename(&machine.program, &moved).unwrap();
    bash(&machine, &prompt_line(ID)).ok();
    assert_reached(&gateway, "own");
    std::fs::rename(&moved, &machine.program).unwrap();

    bash(&machine, "cd ~/project && ccs unpin").ok();
    assert_eq!(machine.read(SETTINGS), original);
    assert!(!machine.path(".gemini/extensions/ccs-pins").exists());
}

#[test]
fn what_gemini_cli_saves_during_a_run_is_the_users() {
    let gateway = gateway();
    let machine = machine_on_own_gateway(&gateway);
    let earlier_run = "ccs run client -- --version >/dev/null
        cd \"$(dirname \"$(find \"$HOME\" -name ccs-home.json)\")/..\"
        mkdir -p earlier/.gemini
        ln -s ~/.gemini/tmp earlier/.gemini/tmp
        echo '{}' > earlier/.gemini/settings.json
        echo remembered > earlier/.gemini/GEMINI.md";
    bash(&machine, earlier_run).ok();

    bash(&machine, "ccs run client -- mcp add --scope user mine true").ok();
    assert_eq!(machine.read(".gemini/GEMINI.md"), "remembered\n");
    assert!(machine.path(".gemini/projects.json").is_file());
    let settings = machine.values(SETTINGS);
    assert_eq!(settings["mcpServers"]["mine"]["command"], "true");
    assert_eq!(settings["model"]["name"], "model-own");
    assert_eq!(settings["modelConfigs"], Value::Null);
}
