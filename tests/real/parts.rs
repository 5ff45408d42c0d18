//! The real parts: agents on PATH, a private keyring, and a terminal.

use std::{
    path::PathBuf,
    process::{Command, Stdio},
};

use ccs::mock_server::{MockServer, ReceivedRequest};

pub use crate::support::services::{Keyring, Started};
use crate::support::{Machine, Ran, agents::agent, key_of, run, wait_until};

/// Variables that earlier set-ups left in the shell. No agent may send any of these values.
const STALE: [(&str, &str); 13] = [
    ("HERMES_INFERENCE_MODEL", "stale-model"),
    ("ANTHROPIC_API_KEY", "stale-anthropic-key"),
    ("ANTHROPIC_AUTH_TOKEN", "stale-anthropic-token"),
    ("ANTHROPIC_BASE_URL", "http://127.0.0.1:9/stale"),
    ("ANTHROPIC_MODEL", "stale-model"),
    ("ANTHROPIC_CUSTOM_HEADERS", "X-Stale: stale"),
    ("OPENAI_API_KEY", "stale-openai-key"),
    ("OPENAI_BASE_URL", "http://127.0.0.1:9/stale"),
    ("OPENAI_MODEL", "stale-model"),
    ("CODEX_API_KEY", "stale-codex-key"),
    ("GEMINI_API_KEY", "stale-gemini-key"),
    ("GOOGLE_GEMINI_BASE_URL", "http://127.0.0.1:9/stale"),
    ("GEMINI_MODEL", "stale-model"),
];

/// A machine with the real agents and shells, and ccs in a folder with a space in its name.
pub fn machine() -> Machine {
    // The agents contact their vendors, so these tests must have no route out of this machine.
    let routing_table = std::fs::read_to_string("/proc/net/route").unwrap();
    assert_eq!(
        routing_table.lines().skip(1).count(),
        0,
        "there is a network; use tests/real/run"
    );
    let tools = std::env::var("CCS_TEST_PATH").expect("use tests/real/run");
    let mut machine = Machine::new();
    if let Some(program) = std::env::var_os("CCS_TEST_PROGRAM") {
        machine.program = program.into();
    }
    let folder = machine.bin.join("my tools");
    run(
        Command::new("install")
            .arg("-D")
            .arg(&machine.program)
            .arg(folder.join("ccs")),
        "",
    )
    .ok();
    machine.program = folder.join("ccs");
    let path = format!("{}:{}:{tools}", machine.bin.display(), folder.display());
    let temporary = machine.path("tmp");
    std::fs::create_dir(&temporary).unwrap();
    machine
        .set("PATH", path)
        .set("TERM", "xterm-256color")
        .set("TMPDIR", temporary);
    machine
}

pub fn add_stale_variables(machine: &mut Machine) {
    machine
        .variables
        .extend(STALE.map(|(name, value)| (name.into(), value.into())));
}

/// An agent's one-shot command line, as in its own docs.
pub fn prompt_line(id: &str) -> String {
    format!("{} {}", agent(id).command, prompt_arguments(id))
}

pub fn prompt_arguments(id: &str) -> &'static str {
    match id {
        "claude-code" => "-p 'reply ok'",
        "openclaw" => "agent exec 'reply ok'",
        "hermes" => "-z 'reply ok'",
        "codex" => "exec --skip-git-repo-check --disable plugins --disable apps 'reply ok'",
        "opencode" => "run 'reply ok'",
        "gemini-cli" => "--skip-trust -p 'reply ok'",
        "qwen-code" => "'reply ok'",
        _ => panic!("no prompt is known for {id}"),
    }
}

/// Runs a line in bash, with a time limit so that it cannot hang the suite.
pub fn bash(machine: &Machine, line: &str) -> Ran {
    let script = format!("exec </dev/null\n{line}");
    run(
        machine
            .command("/usr/bin/timeout")
            .args(["-k", "5", "150", "bash", "-c", &script]),
        "",
    )
}

pub fn bash_with_integration(machine: &Machine, line: &str) -> Ran {
    bash(machine, &format!("eval \"$(ccs init bash)\"\n{line}"))
}

/// Sends a prompt with the agent's plain command. The shell integration is loaded only if it needs that.
pub fn ask(machine: &Machine, id: &str) -> Ran {
    if agent(id).has_key_hook {
        bash(machine, &prompt_line(id))
    } else {
        bash_with_integration(machine, &prompt_line(id))
    }
}

/// Checks that every request since the last check was for `provider`, with no key but `key`.
/// Returns the first prompt.
#[track_caller]
pub fn assert_reached_with(gateway: &MockServer, provider: &str, key: &str) -> ReceivedRequest {
    let requests = gateway.requests();
    let prompts = gateway.prompts();
    gateway.clear();
    assert!(!prompts.is_empty(), "no prompt came: {requests:#?}");
    for request in &requests {
        assert_no_key_but(request, key);
        for value in request.headers.values() {
            assert!(!value.contains("stale"), "a stale header: {request:#?}");
        }
        let is_prompt = request.protocol.is_some();
        if is_prompt {
            assert!(
                request.model.starts_with(&format!("model-{provider}")),
                "wrong model: {request:#?}"
            );
            assert!(
                request.path.starts_with(&format!("/{provider}/")),
                "wrong path: {request:#?}"
            );
            assert!(!request.keys().is_empty(), "no key: {request:#?}");
        }
    }
    prompts[0].clone()
}

#[track_caller]
pub fn assert_reached(gateway: &MockServer, provider: &str) -> ReceivedRequest {
    assert_reached_with(gateway, provider, &key_of(provider))
}

#[track_caller]
pub fn assert_no_key_but(request: &ReceivedRequest, key: &str) {
    for (_, sent) in request.keys() {
        assert_eq!(sent, key, "{request:#?}");
    }
}

#[track_caller]
pub fn assert_no_key_arrived(gateway: &MockServer) {
    for request in gateway.requests() {
        assert_no_key_but(&request, "");
    }
}

#[track_caller]
pub fn first_key(request: &ReceivedRequest) -> &str {
    let (_, key) = request.keys()[0];
    key
}

/// A tmux server of its own, with one 80-column window.
pub struct Terminal<'a> {
    machine: &'a Machine,
    socket: PathBuf,
    _server: Started,
}

impl<'a> Terminal<'a> {
    pub fn open(machine: &'a Machine, command: &str) -> Self {
        let socket = machine.bin.join(format!("tmux-{}", fastrand::u32(..)));
        let mut tmux = machine.command("/usr/bin/tmux");
        tmux.args(["-u", "-f", "/dev/null", "-D", "-S"])
            .arg(&socket)
            .stdin(Stdio::null());
        let server = Started(tmux.spawn().unwrap());
        wait_until("tmux is up", 20, || socket.exists());
        let terminal = Self {
            machine,
            socket,
            _server: server,
        };
        terminal.tmux(&["new-session", "-d", "-x", "80", "-y", "60", command]);
        wait_until("the program has drawn something", 90, || {
            !terminal.screen().trim().is_empty()
        });
        terminal
    }

    pub fn tmux(&self, arguments: &[&str]) -> String {
        run(
            self.machine
                .command("/usr/bin/tmux")
                .arg("-u")
                .arg("-S")
                .arg(&self.socket)
                .args(arguments),
            "",
        )
        .ok()
        .out
    }

    pub fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-J"])
    }

    pub fn enter(&self, line: &str) {
        self.tmux(&["send-keys", "-l", "--", line]);
        // A program that takes a quick burst of keys for a paste would take Enter as part of it.
        std::thread::sleep(std::time::Duration::from_millis(300));
        self.tmux(&["send-keys", "Enter"]);
    }

    #[track_caller]
    pub fn wait_for(&self, words: &str) -> &Self {
        let started = std::time::Instant::now();
        while !self.screen().contains(words) {
            assert!(
                started.elapsed().as_secs() < 60,
                "no {words:?} on the screen:\n{}",
                self.screen()
            );
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        self
    }
}
