//! Qwen Code's other choices of a model, and its pin hook.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use ccs::mock_server::{MockServer, Reply};
use serde_json::json;

use crate::{
    parts::{Terminal, ask, assert_reached, bash, machine, prompt_line},
    support::{gateway, key_of},
};

const ID: &str = "qwen-code";
const SETTINGS: &str = ".qwen/settings.json";
const AGENT_OPTIONS: &str = "--agent qwen --protocol openai-chat";

/// A gateway whose model first calls the sub-agent `Explore`, and which notes that its prompt came.
fn gateway_that_delegates(sub_agent_came: Arc<AtomicBool>) -> MockServer {
    MockServer::start(move |seen| {
        let body = seen.body.to_string();
        if body.contains("look around") {
            sub_agent_came.fetch_or(!body.contains("reply ok"), SeqCst);
            return Reply::ok();
        }
        if !body.contains("subagent_type") {
            return Reply::ok();
        }
        let input = json!({
            "subagent_type": "Explore",
            "description": "look",
            "prompt": "look around",
            "run_in_background": false,
        });
        Reply::ToolCall {
            name: "agent",
            input,
        }
    })
    .unwrap()
}

#[test]
fn no_earlier_choice_of_a_model_reaches_the_old_gateway() {
    let machine = machine();
    let old = gateway();
    let sub_agent_came = Arc::new(AtomicBool::new(false));
    let gateway = gateway_that_delegates(sub_agent_came.clone());
    let url = format!("{}/old/v1", old.url);
    let settings = json!({
        "$version": 4,
        "permissions": { "allow": ["agent"] },
        "tools": { "approvalMode": "default" },
        "fastModel": "old",
        "modelFallbacks": "old",
        "compactionModel": "old",
        "agents": { "builtin": { "exploreModel": "old" } },
        "model": { "generationConfig": { "customHeaders": { "X-Old": "stale" } } },
        "modelProviders": { "openai": [
            { "id": "model-a", "baseUrl": url },
            { "id": "old", "baseUrl": url },
        ]},
    });
    let original = format!("{settings:#}\n");
    machine.write(SETTINGS, &original);
    for name in ["a", "b"] {
        machine.add(name, &gateway.url, AGENT_OPTIONS);
    }
    machine.ccs("use a").ok();
    ask(&machine, ID).ok();
    assert!(sub_agent_came.swap(false, SeqCst));
    assert_reached(&gateway, "a");

    // Neither a project's choice nor the global profile's proxy comes along in a run.
    machine
        .ccs(&format!("set a env.HTTP_PROXY={}", old.url))
        .ok();
    let project = json!({
        "$version": 4,
        "agents": { "builtin": { "exploreModel": "anthropic:theirs" } },
        "modelProviders": { "anthropic": [{ "id": "theirs", "baseUrl": url }] },
    });
    machine.write("project/.qwen/settings.json", project.to_string());
    bash(&machine, "cd ~/project && ccs run b -- 'reply ok'").ok();
    assert_reached(&gateway, "b");
    assert!(sub_agent_came.load(SeqCst));
    machine.ccs("set a env.HTTP_PROXY=").ok();
    bash(&machine, "cd ~/project && ccs doctor")
        .exits(1)
        .shows("exploreModel");

    machine.write(
        ".qwen/agents/helper.md",
        "---\nname: helper\nmodel: old\n---\n",
    );
    machine.ccs("doctor").exits(1).shows("helper.md");
    machine.ccs("verify").exits(1);
    ask(&machine, ID).fails("did not give out the key");
    assert_eq!(old.requests().len(), 0);
    machine.ccs("off").ok();
    assert_eq!(machine.read(SETTINGS), original);
}

#[test]
fn a_pin_stops_the_prompt() {
    let mut machine = machine();
    let gateway = gateway();
    let own_hook = json!({ "type": "command", "command": "echo ran >> ~/hook.log" });
    let settings = json!({
        "$version": 4,
        "hooks": { "UserPromptSubmit": [{ "hooks": [own_hook] }] },
        "security": { "auth": { "selectedType": "openai" } },
    });
    machine.write(SETTINGS, settings.to_string());
    machine
        .set("OPENAI_API_KEY", key_of("own"))
        .set("OPENAI_MODEL", "model-own")
        .set("OPENAI_BASE_URL", format!("{}/own/v1", gateway.url));
    machine.add("client", &gateway.url, AGENT_OPTIONS);
    machine.write("project/note.txt", "");
    bash(&machine, "cd ~/project && ccs pin client").ok();

    bash(&machine, "cd ~/project && ccs run client -- 'reply ok'").ok();
    assert_reached(&gateway, "client");
    assert_eq!(machine.read("hook.log"), "ran\n");

    bash(&machine, &format!("cd ~/project && {}", prompt_line(ID))).shows("ccs run client");
    let terminal = Terminal::open(&machine, "cd ~/project && qwen");
    terminal.wait_for("Type your message").enter("reply ok");
    terminal.wait_for("ccs run");
    drop(terminal);
    assert_eq!(gateway.prompts().len(), 0);

    let moved = machine.bin.join("moved");
    std::fs::rename(&machine.program, &moved).unwrap();
    bash(&machine, &prompt_line(ID)).ok();
    assert_reached(&gateway, "own");
    std::fs::rename(&moved, &machine.program).unwrap();

    bash(&machine, "cd ~/project && ccs unpin").ok();
    assert_eq!(machine.values(SETTINGS)["hooks"], settings["hooks"]);
}
