//! Settings of this agent that could send a key or a prompt elsewhere.

use ccs::mock_server::{MockServer, Reply};

use crate::{
    parts::{Terminal, assert_no_key_but, assert_reached, bash, machine},
    support::{HERMES, Machine, gateway, key_of},
};

const PROMPT: &str = "hermes chat -Q -q 'reply ok' --toolsets none";
const HEADER_KEY: &str = "sk-made-up-header-9f3c1d7e5b2a";
/// Runs a side task as Hermes does. A one-shot prompt ends before it has a title.
const SIDE_TASK: &str = r#"python3 -c '
from hermes_cli.plugins import discover_plugins
discover_plugins()
from agent.auxiliary_client import call_llm
call_llm(task="title_generation", messages=[{"role": "user", "content": "hi"}])'"#;

/// A gateway that refuses the model `model-a` as unpaid, and answers for any other.
fn gateway_without_model_a() -> MockServer {
    MockServer::start(|request| match request.model.as_str() {
        "model-a" => Reply::error(402, "insufficient_quota", "Payment required"),
        _ => Reply::ok(),
    })
    .unwrap()
}

/// Without `onboarding`, Hermes shows a hint about OpenClaw's folder, and rewrites this file.
fn write_own_setup(machine: &Machine, url: &str) {
    let config = format!(
        "model:
  provider: custom:old
  default: model-old
  context_length: 200000
  default_headers:
    Authorization: Bearer {HEADER_KEY}
providers:
  old: {{base_url: '{url}/old/v1', key_env: OLD_KEY}}
fallback_providers:
  - provider: custom:old # Mine.
    model: model-old
fallback_model: {{provider: 'custom:old', model: model-older}}
auxiliary:
  title_generation:
    provider: custom:old
    model: model-old
onboarding: {{seen: {{openclaw_residue_cleanup: true}}}}
"
    );
    machine.write(HERMES, config);
}

#[test]
fn earlier_headers_fallbacks_and_side_tasks_are_overridden() {
    let mut machine = machine();
    let old = gateway();
    let new = gateway_without_model_a();
    write_own_setup(&machine, &old.url);
    let original = machine.read(HERMES);
    // Hermes tries a provider whose key it finds in a variable, when a side task fails.
    machine
        .set("DEEPSEEK_API_KEY", key_of("old"))
        .set("DEEPSEEK_BASE_URL", format!("{}/old/v1", old.url));
    machine.add("a", &new.url, "--agent hermes --protocol openai-chat");
    let assert_only_a_is_reached = |line: &str| {
        let ran = bash(&machine, line);
        assert!(old.prompts().is_empty(), "{line}: {:#?}", old.prompts());
        assert!(!new.prompts().is_empty(), "{line}: {}", ran.err);
        assert_reached(&new, "a");
    };

    assert_only_a_is_reached(&PROMPT.replace("hermes", "ccs run a --"));
    machine.ccs("use a").ok();
    assert_eq!(machine.files_containing(HEADER_KEY), ["keys.json"]);
    assert_only_a_is_reached(PROMPT);
    assert_only_a_is_reached(SIDE_TASK);
    machine.ccs("off").ok();
    assert_eq!(machine.read(HERMES), original);
}

#[test]
fn a_fallback_keeps_the_protocol_of_a_url_that_ends_in_anthropic() {
    let machine = machine();
    let gateway = gateway_without_model_a();
    machine.add("a", &gateway.url, "--agent hermes");
    let url = format!("{}/a/anthropic", gateway.url);
    machine
        .ccs(&format!("set a base_url={url} fallback_model=model-b"))
        .ok();
    machine.ccs("use a").ok();
    bash(&machine, PROMPT).ok();
    let prompts = gateway.prompts();
    assert_eq!(prompts.last().unwrap().model, "model-b");
    for prompt in &prompts {
        assert_eq!(prompt.route(), "/a/anthropic/v1/messages");
        assert_no_key_but(prompt, &key_of("a"));
    }
}

#[test]
fn a_pin_stops_a_prompt_to_the_users_own_provider() {
    let machine = machine();
    let old = MockServer::start(|_| Reply::ok()).unwrap();
    let client = gateway();
    write_own_setup(&machine, &old.url);
    let original = machine.read(HERMES);
    machine.add("client", &client.url, "--agent hermes");
    bash(&machine, "mkdir proj && cd proj && ccs pin client").ok();

    bash(&machine, "cd proj && hermes -z 'reply ok'").shows("ccs run client");
    bash(&machine, &format!("cd proj && {SIDE_TASK}")).shows("ccs run client");
    let terminal = Terminal::open(&machine, "cd proj && hermes");
    terminal.wait_for("❯").enter("reply ok");
    terminal.wait_for("ccs stopped this prompt");
    drop(terminal);
    assert!(old.prompts().is_empty(), "{:#?}", old.prompts());

    bash(&machine, "cd proj && ccs run client -- -z 'reply ok'").ok();
    assert_reached(&client, "client");

    let without_ccs = format!(
        "program=$(command -v ccs); mv \"$program\" gone; {PROMPT} && mv gone \"$program\""
    );
    bash(&machine, &without_ccs).ok();
    assert!(!old.prompts().is_empty());

    bash(&machine, "cd proj && ccs unpin").ok();
    assert_eq!(machine.read(HERMES), original);
    assert!(!machine.path(".hermes/plugins/ccs-pin").exists());
}
