//! The manual agrees with the program. `CCS_UPDATE_MANUAL=1 cargo test manual` rewrites the man pages.

use std::{fs, path::Path};

use ccs::{agent::AGENTS, cli::Cli, profile::FIELDS};
use clap::{Command, CommandFactory, Parser};

use crate::support::Machine;

fn read(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap()
}

fn commands() -> Vec<Command> {
    fn walk(command: &Command) -> Vec<Command> {
        [command.clone()]
            .into_iter()
            .chain(command.get_subcommands().filter(|sub| !sub.is_hide_set()).flat_map(walk))
            .collect()
    }
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    walk(&root)
}

/// The lines of a page's `sh` blocks.
fn shell_lines(page: &str) -> Vec<String> {
    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    blocks.flat_map(str::lines).map(|line| line.split(" #").next().unwrap().trim().to_owned()).collect()
}

#[test]
fn every_help_has_an_example_that_parses() {
    for command in commands() {
        let help = command.get_after_help().unwrap_or_else(|| panic!("{command} has no example")).to_string();
        for line in help.split("Example:\n").nth(1).unwrap().lines() {
            let call = line[line.find("ccs ").unwrap()..].split([')', '|']).next().unwrap();
            assert!(Cli::try_parse_from(shlex::split(call).unwrap()).is_ok(), "{call}");
        }
    }
}

#[test]
fn the_man_pages_are_those_of_the_help() {
    for command in commands() {
        let (page, mut text) = (clap_mangen::Man::new(command), Vec::new());
        page.render(&mut text).unwrap();
        let (name, text) = (format!("man/{}", page.get_filename()), String::from_utf8(text).unwrap());
        if std::env::var_os("CCS_UPDATE_MANUAL").is_some() {
            fs::write(&name, &text).unwrap();
        }
        assert_eq!(read(&name), text);
    }
}

#[test]
fn the_reference_has_every_command_flag_field_and_native_name() {
    let (reference, agents) = (read("docs/commands.md"), read("docs/agents.md"));
    for command in &commands()[1..] {
        let name = command.get_bin_name().unwrap().trim_start_matches("ccs ");
        let flags = command
            .get_arguments()
            .filter(|flag| !flag.is_hide_set())
            .filter_map(|flag| Some(format!("--{}", flag.get_long()?)));
        flags.chain([format!("`{name}")]).for_each(|word| assert!(reference.contains(&word), "{word}"));
    }
    for field in FIELDS.map(|field| field.split('.').next().unwrap()) {
        assert!(
            reference.contains(&format!("`{field}")) && Machine::new().ccs("set --help").out.contains(field),
            "{field}"
        );
    }
    for (column, agent) in AGENTS.iter().enumerate() {
        for (field, native) in agent.facts().natives {
            let row = agents.lines().find(|line| line.starts_with(&format!("| `{field}"))).unwrap();
            assert!(row.split('|').nth(column + 2).unwrap().contains(native), "{} {field}", agent.id());
        }
    }
}

#[test]
fn the_chinese_readme_has_the_same_commands() {
    assert_eq!(shell_lines(&read("docs/README.zh-CN.md")), shell_lines(&read("README.md")));
}

#[cfg(unix)]
#[test]
fn the_readmes_commands_work() {
    use crate::support::{key_of, run};
    let (machine, gateway) = (Machine::new(), crate::support::gateway());
    machine.script("ccs", &format!("exec '{}' \"$@\"", machine.program.display()));
    machine.script("claude", "echo ok");
    let lines = shell_lines(&read("README.md"));
    // The install line is run by .ci/check-install, and a prompt for the key becomes a pipe.
    let calls =
        lines.iter().filter(|line| line.contains("ccs ")).map(|line| line.rsplit("&& ").next().unwrap());
    let piped = calls.map(|line| {
        if line.starts_with("ccs add") {
            format!("echo {} | {line} --key-stdin\n", key_of("api"))
        } else {
            format!("{line}\n")
        }
    });
    let script = piped.collect::<String>().replace("https://gateway.example", &gateway.url);
    let ran = run(machine.command("/bin/bash").args(["-ec", &script]), "").ok();
    ran.prints("demo/hermes").prints("bad-key").prints("work/claude-code");
    assert!(!gateway.prompts().is_empty());
}
