//! Each cause that `verify` can name, produced by a gateway that has it.

use std::{
    net::TcpListener,
    sync::{Arc, Barrier},
};

use ccs::{
    gateway::{Gateway, Reply, Seen},
    profile::Protocol,
};
use serde_json::{Value, json};

use crate::support::{Machine, gateway, key_of};

fn raw(status: u16, body: &str) -> Reply {
    Reply::Raw(status, Vec::new(), body.into())
}

fn events(events: &[Value]) -> Reply {
    raw(200, &events.iter().map(|event| format!("data: {event}\r\n\r\n")).collect::<String>())
}

fn on(script: impl Fn(&Seen) -> Reply + Send + Sync + 'static, more: &str) -> (Machine, Gateway) {
    let (machine, gateway) = (Machine::new(), Gateway::start(script).unwrap());
    machine.add("a", &gateway.url, more);
    (machine, gateway)
}

fn verdict(machine: &Machine) -> Value {
    let ran = machine.ccs("verify --json --timeout 1").never_shows(&key_of("a"));
    let row = ran.json()[0].clone();
    assert_eq!(
        (ran.code, row["next"].is_string()),
        if row["ok"] == true { (0, false) } else { (1, true) },
        "{row}"
    );
    row
}

#[test]
fn each_refusal_gets_its_cause_on_every_protocol() {
    let error = |status, code, message: &str| Reply::Error(status, code, message.into());
    let cases = [
        (Reply::bad_key(), "bad-key"),
        (error(400, "bad", "API key not valid. Please pass a valid API key."), "bad-key"),
        (error(403, "forbidden", &format!("\x1b[2Jkey {} is revoked", key_of("a"))), "bad-key"),
        (raw(403, "<html>Attention Required</html>"), "blocked"),
        (error(402, "payment", "Pay up"), "no-credit"),
        (error(400, "invalid", "Your credit balance is too low"), "no-credit"),
        (raw(429, r#"{"error": {"code": "insufficient_quota"}}"#), "no-credit"),
        (error(429, "rate_limit", "Slow down"), "rate-limited"),
        (error(404, "not_found", "There is no such route."), "wrong-path"),
        (raw(404, "<html>Not found</html>"), "wrong-path"),
        (error(404, "model_not_found", "The model does not exist"), "unknown-model"),
        (error(503, "new_api_error", "分组 default 下模型 model-a 无可用渠道"), "unknown-model"),
        (error(500, "oops", "Oops"), "server-error"),
        (raw(502, "<html>Bad gateway</html>"), "server-error"),
        (raw(200, "<!doctype html><p>Welcome"), "bad-reply"),
        (raw(200, ""), "bad-reply"),
        (raw(200, "{}"), "bad-reply"),
        (raw(200, "data: [DONE]\n\n"), "bad-reply"),
        (raw(200, r#"{"error": {"message": "No."}}"#), "bad-reply"),
        (events(&[json!({"type": "error", "error": {"message": "Overloaded"}})]), "bad-reply"),
        (raw(200, &": filler\n".repeat(200_000)), "bad-reply"),
        (Reply::Cut, "bad-reply"),
    ];
    for (reply, cause) in cases {
        let shown = format!("{reply:.60?}");
        let (machine, _gateway) = on(move |_| reply.clone(), "--agent opencode");
        for protocol in Protocol::ALL {
            machine.ccs(&format!("set a protocol={protocol}")).ok();
            let row = verdict(&machine);
            assert_eq!(row["cause"], cause, "{protocol} {shown:.200}: {row}");
            assert!(!row["detail"].as_str().unwrap().contains('\x1b'));
        }
    }
}

#[test]
fn a_pass_is_one_small_streamed_request_with_the_profiles_headers() {
    let (machine, gateway) = on(|_| Reply::ok(), "--agent claude");
    machine.ccs("set a headers.X-Team=blue model=big[1m]").ok();
    let row = verdict(&machine);
    assert_eq!(
        (&row["profile"], &row["cause"], &row["status"], &row["model"]),
        (&json!("a/claude-code"), &Value::Null, &json!(200), &json!("big"))
    );
    assert!(row["latency_ms"].is_u64() && row["url"] == format!("{}/a/v1/messages", gateway.url));
    let [seen] = &gateway.seen()[..] else { panic!("not one request") };
    assert!(seen.body["stream"] == true && seen.body["max_tokens"] == 16 && seen.headers["x-team"] == "blue");
    assert!(seen.headers["user-agent"].starts_with("ccs/") && seen.headers.contains_key("accept"));
}

#[test]
fn a_model_that_only_thinks_has_replied_but_a_stream_without_an_end_has_not() {
    for (protocol, thought, end) in [
        (
            "anthropic",
            json!({"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "Hm"}}),
            json!({"type": "message_stop"}),
        ),
        (
            "openai-chat",
            json!({"choices": [{"delta": {"role": "assistant"}}]}),
            json!({"choices": [{"delta": {}, "finish_reason": "length"}]}),
        ),
        (
            "openai-responses",
            json!({"type": "response.output_item.added", "item": {"type": "reasoning"}}),
            json!({"type": "response.incomplete"}),
        ),
        (
            "gemini",
            json!({"candidates": [{"content": {}}]}),
            json!({"candidates": [{"finishReason": "MAX_TOKENS"}]}),
        ),
    ] {
        let both = [thought, end];
        let (machine, _gateway) = on(
            move |seen| events(&both[..2 - seen.number]),
            &format!("--agent opencode --protocol {protocol}"),
        );
        assert_eq!(
            [&verdict(&machine)["ok"], &verdict(&machine)["cause"]],
            [&json!(true), &json!("bad-reply")],
            "{protocol}"
        );
    }
}

#[test]
fn the_newer_name_of_the_token_limit_is_used_where_it_is_asked_for() {
    let strict = |seen: &Seen| match seen.body.get("max_tokens") {
        Some(_) => Reply::Error(400, "unsupported_parameter", "Use 'max_completion_tokens' instead.".into()),
        None => Reply::ok(),
    };
    assert_eq!(verdict(&on(strict, "--agent hermes --protocol openai-chat").0)["ok"], true);
}

#[test]
fn small_and_fallback_models_are_proved_and_the_nearest_id_is_offered() {
    let picky = |seen: &Seen| match seen.model.as_str() {
        "model-a" | "tiny-2" | "" => Reply::Answer(vec!["model-a".into(), "tiny-2".into(), "huge".into()]),
        other => Reply::Error(404, "model_not_found", format!("model: {other}")),
    };
    let (machine, _gateway) = on(picky, "--agent claude");
    for field in ["small_model", "fallback_model"] {
        machine.ccs(&format!("set a {field}=tiny-1")).ok();
        let row = verdict(&machine);
        assert_eq!(
            (&row["cause"], &row["next"]),
            (&json!("unknown-model"), &json!(format!("ccs set a {field}=tiny-2")))
        );
        machine.ccs(&row["next"].as_str().unwrap()[4..]).ok();
        machine.ccs("verify").ok();
    }
}

#[test]
fn on_a_wrong_path_the_offered_command_works() {
    for (agent, path) in [
        ("hermes --protocol openai-chat", "/a/chat/completions"),
        ("openclaw", "/a/v1/responses"),
        ("claude", "/a/anthropic/v1/messages"),
    ] {
        let (machine, _gateway) = on(
            move |seen| if seen.path == path { Reply::ok() } else { raw(404, "") },
            &format!("--agent {agent}"),
        );
        let row = verdict(&machine);
        assert_eq!(row["cause"], "wrong-path");
        machine.ccs(&row["next"].as_str().unwrap()[4..]).ok();
        machine.ccs("verify").ok();
    }
    let (machine, _gateway) = on(
        |seen| if seen.protocol == Some(Protocol::OpenAiChat) { Reply::ok() } else { raw(404, "") },
        "--agent codex",
    );
    machine.ccs("verify").check_fails("has only chat completions, and Codex speaks only the Responses API");
}

#[test]
fn a_redirect_is_reported_and_not_followed() {
    let other = gateway();
    let location = format!("{}/a/v1/messages", other.url);
    let (machine, _gateway) =
        on(move |_| Reply::Raw(307, vec![("location", location.clone())], String::new()), "--agent claude");
    assert_eq!((&verdict(&machine)["cause"], other.seen().len()), (&json!("redirect"), 0));
}

#[test]
fn the_timeout_bounds_silence_and_a_dripping_stream() {
    for reply in [Reply::Hang, Reply::Drip] {
        assert_eq!(verdict(&on(move |_| reply.clone(), "--agent claude").0)["cause"], "timeout");
    }
}

#[test]
fn a_closed_port_a_dead_proxy_and_a_missing_key_are_told_apart() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let (mut machine, _gateway) = on(|_| Reply::ok(), "--agent claude");
    for name in ["http_proxy", "https_proxy"] {
        machine.set(name, format!("http://me:hunter2@{closed}"));
    }
    assert_eq!(verdict(&machine)["ok"], true, "loopback went through the proxy");
    machine.ccs("set a base_url=https://gateway.invalid --yes").ok();
    machine.ccs("verify").check_fails("https_proxy").prints("proxy\n").never_shows("hunter2");
    machine.ccs(&format!("set a base_url=http://{closed} --yes")).ok();
    assert_eq!(machine.ccs("verify --json").json()[0]["cause"], "unreachable");
    machine.ccs("set a key_env=UNSET_KEY").ok();
    assert_eq!(verdict(&machine)["cause"], "no-key");
}

#[test]
fn a_projects_url_is_drift_and_gets_no_key() {
    let ((machine, own), other) = (on(|_| Reply::ok(), "--agent claude"), gateway());
    machine.ccs("use a").ok();
    machine.write(
        "project/.claude/settings.json",
        json!({"env": {"ANTHROPIC_BASE_URL": other.url}}).to_string(),
    );
    machine.ccs("verify").check_fails("drift").prints(&own.url).prints(&other.url).prints("settings.json");
    assert_eq!(other.seen().len(), 0);
}

#[test]
fn it_says_whether_the_agents_share_a_gateway() {
    let (mut machine, gateway) = (Machine::new(), gateway());
    ["a", "b"].iter().for_each(|name| machine.add(name, &gateway.url, ""));
    machine.ccs("set a/hermes protocol=openai-chat").ok();
    machine.ccs("use a").ok();
    machine.ccs("verify --same-gateway").ok().prints("All 3 agents share one base URL");
    machine.ccs("use b/hermes").ok();
    machine.ccs("verify").ok().prints("different base URLs");
    machine.ccs("verify --same-gateway").fails("do not share");
    machine.set("ANTHROPIC_BASE_URL", "https://old.example").ccs("verify").ok().says("exports are stale");
}

#[test]
fn fifty_profiles_are_in_flight_at_once() {
    let all_here = Arc::new(Barrier::new(50));
    let gateway = Gateway::start(move |_| {
        all_here.wait();
        Reply::ok()
    })
    .unwrap();
    let machine = Machine::with_two("");
    let table = |number| {
        format!("[providers.p{number}]\nbase_url = '{}'\nno_key = true\nclaude-code = {{}}\n", gateway.url)
    };
    machine.write(&machine.own_file("config.toml"), (0..50).map(table).collect::<String>());
    assert_eq!(machine.ccs("verify --all --json").ok().json().as_array().unwrap().len(), 50);
}

#[cfg(unix)]
#[test]
fn live_does_not_trust_an_exit_code() {
    let (machine, _gateway) = on(|_| Reply::ok(), "--agent hermes");
    machine.ccs("verify --live").check_fails("not-installed");
    machine.script("hermes", &format!("echo 'HTTP 401: token {} is not ok'", key_of("a")));
    machine.ccs("verify --live").check_fails("exited 0 and said: HTTP 401").never_shows(&key_of("a"));
    machine.script("hermes", "echo OK.");
    machine.ccs("verify --live").ok().prints("ok, live");
}

#[test]
fn models_follows_pages() {
    for (protocol, first, cursor, second) in [
        (
            "anthropic",
            json!({"data": [{"id": "one"}], "has_more": true, "last_id": "one"}),
            "?after_id=one",
            json!({"data": [{"id": "two\x1b"}]}),
        ),
        (
            "gemini",
            json!({"models": [{"name": "models/one"}], "nextPageToken": "a b"}),
            "?pageToken=a+b",
            json!({"models": [{"name": "models/two"}]}),
        ),
    ] {
        let pages = move |seen: &Seen| {
            raw(200, &if seen.path.ends_with(cursor) { &second } else { &first }.to_string())
        };
        assert_eq!(on(pages, &format!("--protocol {protocol}")).0.ccs("models a").ok().out, "one\ntwo\n");
    }
    on(|_| Reply::bad_key(), "").0.ccs("models a").fails("bad-key");
}
