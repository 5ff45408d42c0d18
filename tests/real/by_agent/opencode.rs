//! Settings of this agent that could send a key or a prompt elsewhere.

use ccs::mock_server::{MockServer, Reply};
use serde_json::{Value, json};

use crate::{
    parts::{Terminal, assert_reached, bash, machine},
    support::gateway,
};

const CONFIG: &str = ".config/opencode/opencode.json";

fn own_setup(url: &str) -> Value {
    json!({
        "$schema": "https://opencode.ai/config.json",
        "model": "old/m",
        "small_model": "old/m",
        "default_agent": "plan",
        "agent": { "plan": { "model": "old/m" } },
        "command": { "greet": { "template": "reply ok", "model": "old/m" } },
        "provider": {
            "old": {
                "npm": "@ai-sdk/openai-compatible",
                "options": { "baseURL": format!("{url}/old/v1"), "apiKey": "old" },
                "models": { "m": {} },
            },
        },
    })
}

#[test]
fn earlier_agents_small_models_and_sessions_are_overridden() {
    let machine = machine();
    let old = MockServer::start(|_| Reply::ok()).unwrap();
    let new = gateway();
    let original = format!("{:#}\n", own_setup(&old.url));
    machine.write(CONFIG, &original);
    let markdown_agent = "---\nmodel: old/m\n---\nBe brief.\n";
    machine.write(".config/opencode/agents/build.md", markdown_agent);
    machine.add("a", &new.url, "--agent opencode");
    bash(&machine, "opencode run 'reply ok'").ok();
    assert!(!old.prompts().is_empty());
    old.clear();
    let assert_only_a_is_reached = |line: &str| {
        bash(&machine, line).ok();
        assert!(old.requests().is_empty(), "{line}: {:#?}", old.requests());
        assert_reached(&new, "a");
    };

    machine.ccs("use a").ok();
    assert_only_a_is_reached("opencode run --continue 'reply ok'");
    assert_only_a_is_reached("opencode run --agent build 'reply ok'");
    machine.ccs("off").ok();
    assert_eq!(machine.read(CONFIG), original);
    assert_only_a_is_reached("ccs run a -- run --agent build 'reply ok'");
}

#[test]
fn a_pin_stops_a_prompt_to_the_users_own_provider() {
    let machine = machine();
    let old = MockServer::start(|_| Reply::ok()).unwrap();
    let client = gateway();
    let mut config = own_setup(&old.url);
    config["share"] = "auto".into();
    config["enterprise"] = json!({ "url": old.url });
    machine.write(CONFIG, config.to_string());
    machine.add("client", &client.url, "--agent opencode");
    bash(&machine, "mkdir proj && cd proj && ccs pin client").ok();

    bash(&machine, "opencode run --dir proj 'reply ok'").shows("ccs run client");
    let terminal = Terminal::open(&machine, "opencode proj");
    terminal.wait_for("Ask anything").enter("reply ok");
    terminal.wait_for("ccs stopped this prompt");
    drop(terminal);
    assert!(old.requests().is_empty(), "{:#?}", old.requests());

    let with_integration = "eval \"$(ccs init bash)\"; opencode run --dir proj 'reply ok'";
    bash(&machine, with_integration).ok();
    assert_reached(&client, "client");
    assert!(old.prompts().is_empty(), "{:#?}", old.prompts());

    machine.ccs("use client").ok();
    bash(&machine, "cd proj && opencode run --model old/m 'reply ok'").shows("ccs stopped");
    assert!(old.prompts().is_empty(), "{:#?}", old.prompts());

    let without_ccs = "program=$(command -v ccs); mv \"$program\" gone
        opencode run --model old/m 'reply ok' && mv gone \"$program\"";
    bash(&machine, without_ccs).ok();
    assert!(!old.prompts().is_empty());

    bash(&machine, "cd proj && ccs unpin").ok();
    assert!(!machine.path(".config/opencode/plugins/ccs-pin.js").exists());
}
