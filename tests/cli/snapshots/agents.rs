//! What each agent is given: its files after `ccs use`, and its process under `ccs run`.

use std::{collections::BTreeMap, fs, path::Path};

use super::transcript::{Transcript, new_machine};
use crate::support::{
    Machine,
    agents::{Agent, agent},
    user_configs,
};

const EVERY_FIELD: &str = "small_model=small-a fallback_model=fallback-a timeout=77 max_retries=3 \
    max_turns=55 context_window=123456 session_dir=chats headers.X-Team=blue env.TEAM=blue";

/// Variables that an earlier set-up left in the user's shell.
const STALE_VARIABLES: [&str; 12] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_BASE_URL",
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_MODEL",
    "GEMINI_API_KEY",
    "GEMINI_MODEL",
    "GOOGLE_GEMINI_BASE_URL",
    "HERMES_INFERENCE_MODEL",
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
    "OPENAI_MODEL",
];

const RUN_FOLDER: &str = ".local/share/ccs/run";

/// `a` has every field set, and `b` has only a URL and a model.
fn machine_for(agent: &Agent) -> Machine {
    let machine = new_machine();
    machine.add("a", "https://a.example", &format!("--agent {}", agent.id));
    machine.add("b", "https://b.example", &format!("--agent {}", agent.id));
    machine.ccs(&format!("set a {EVERY_FIELD}")).ok();
    machine
}

/// Each way in which the agent can call a gateway, as arguments for `ccs set`.
fn connections(agent: &Agent) -> Vec<String> {
    let mut connections = Vec::new();
    for protocol in agent.protocols {
        if *protocol == "anthropic" {
            connections.push("protocol=anthropic auth=bearer".into());
            connections.push("protocol=anthropic auth=x-api-key".into());
        } else {
            connections.push(format!("protocol={protocol} auth="));
        }
    }
    connections
}

/// Runs a command, then records each of the agents' files that it changed.
fn record_changes(transcript: &mut Transcript, machine: &Machine, line: &str) {
    let before = machine.agents_files();
    transcript.run(machine, line);
    let after = machine.agents_files();
    for (name, text) in &after {
        if before.get(name) != Some(text) {
            transcript.file(machine, name);
        }
    }
    for name in before.keys() {
        if !after.contains_key(name) {
            transcript.text(&format!("~/{name} is removed"), "");
        }
    }
}

fn check_files(agent: &Agent) {
    let id = agent.id;
    let mut transcript = Transcript::default();
    for connection in connections(agent) {
        for (provider, description) in [("b", "minimal"), ("a", "every field")] {
            transcript.heading(&format!("{connection}, {description}"));
            let machine = machine_for(agent);
            machine.ccs(&format!("set {provider} {connection}")).ok();
            record_changes(&mut transcript, &machine, &format!("use {provider}"));
        }
    }

    transcript.heading("official, in an empty home");
    record_changes(
        &mut transcript,
        &machine_for(agent),
        &format!("use official/{id}"),
    );

    transcript.heading("over the user's own config");
    let machine = machine_for(agent);
    user_configs::write_all(&machine);
    record_changes(&mut transcript, &machine, "use a");
    record_changes(&mut transcript, &machine, "use b");

    transcript.heading("the key hook, and a new key");
    let folders = format!(
        "'{0}/.config/ccs' '{0}/.local/share/ccs'",
        machine.home.display()
    );
    transcript.run(
        &machine,
        &format!("hook b/{id} https://b.example {folders}"),
    );
    machine.pipe("rotated", "key set b --key-stdin").ok();
    for (name, text) in machine.agents_files() {
        if text.contains("--revision") {
            transcript.file(&machine, &name);
        }
    }

    if agent.has_official_login {
        transcript.heading("official, over the user's own config");
        record_changes(&mut transcript, &machine, &format!("use official/{id}"));
    }
    transcript.assert_matches(&format!("files_{id}"));
}

/// Runs a command that starts the stand-in agent. Records its arguments, how its variables differ from
/// the shell's, and the files that were made for it.
fn record_start(transcript: &mut Transcript, machine: &Machine, line: &str) {
    let mut ran = machine.ccs(line);
    if let Some((arguments, environment)) = ran.out.split_once("environment:\n") {
        ran.out = format!("{arguments}{}", variable_changes(machine, environment));
    }
    transcript.record(line, &ran);
    let mut names: Vec<String> = machine
        .all_files()
        .into_keys()
        .filter(|name| name.starts_with(RUN_FOLDER))
        .collect();
    // The folders are named by digests, whose order changes from run to run.
    names.sort_by_key(|name| Path::new(name).file_name().map(ToOwned::to_owned));
    for name in names {
        transcript.file(machine, &name);
    }
    if machine.path(RUN_FOLDER).exists() {
        fs::remove_dir_all(machine.path(RUN_FOLDER)).unwrap();
    }
}

/// Compares the output of `env -0` with the machine's variables.
fn variable_changes(machine: &Machine, environment: &str) -> String {
    const SET_BY_SH: [&str; 4] = ["PWD", "OLDPWD", "SHLVL", "_"];
    let received: BTreeMap<&str, &str> = environment
        .split('\0')
        .filter_map(|entry| entry.split_once('='))
        .collect();
    let mut changes = String::new();
    for (name, value) in &received {
        let is_inherited = machine
            .variables
            .get(*name)
            .is_some_and(|inherited| inherited == value);
        if !is_inherited && !SET_BY_SH.contains(name) {
            changes += &format!("set: {name}={value}\n");
        }
    }
    for name in machine.variables.keys() {
        if !received.contains_key(name.as_str()) {
            changes += &format!("unset: {name}\n");
        }
    }
    changes
}

fn check_run(agent: &Agent) {
    let id = agent.id;
    let mut machine = machine_for(agent);
    machine.script(
        agent.command,
        "printf 'argument: %s\\n' \"$@\"; echo environment:; /usr/bin/env -0",
    );
    // OpenClaw can be run on a profile only with certain commands.
    let arguments = if id == "openclaw" {
        "agent exec hello"
    } else {
        "hello"
    };
    let mut transcript = Transcript::default();

    for connection in connections(agent) {
        transcript.heading(&format!("{connection}, every field, no global profile"));
        machine.ccs(&format!("set a {connection}")).ok();
        record_start(&mut transcript, &machine, &format!("run a -- {arguments}"));
    }
    machine.ccs("set a protocol= auth=").ok();

    transcript.heading("minimal, over the user's own config and a global profile with every field");
    user_configs::write_all(&machine);
    for name in STALE_VARIABLES {
        machine.set(name, "stale");
    }
    machine.ccs("use a").ok();
    record_start(&mut transcript, &machine, &format!("run b -- {arguments}"));

    transcript.heading("official, over the same");
    record_start(
        &mut transcript,
        &machine,
        &format!("run official/{id} -- {arguments}"),
    );

    transcript.heading("the plain command, on the global profile");
    record_start(
        &mut transcript,
        &machine,
        &format!("launch {} -- {arguments}", agent.command),
    );

    transcript.heading("the plain command, in a pinned folder, over a minimal global profile");
    machine.ccs("use b").ok();
    machine.ccs("pin a").ok();
    record_start(
        &mut transcript,
        &machine,
        &format!("launch {} -- {arguments}", agent.command),
    );
    transcript.assert_matches(&format!("run_{id}"));
}

macro_rules! for_each_agent {
    ($($module:ident: $id:literal),*) => {
        $(mod $module {
            #[test]
            fn files() {
                super::check_files(super::agent($id));
            }

            #[test]
            fn run() {
                super::check_run(super::agent($id));
            }
        })*

        #[test]
        fn no_agent_is_left_out() {
            assert_eq!([$($id),*], crate::support::agents::AGENTS.map(|agent| agent.id));
        }
    };
}

crate::with_agent_ids!(for_each_agent);
