//! The exports, the integration and the completions, each in its real shell.

use crate::{
    parts::{Terminal, machine},
    support::{Machine, Ran, key_of, run},
};

struct Shell {
    name: &'static str,
    /// The command that runs a script.
    batch: &'static [&'static str],
    /// The line that makes this shell as strict as it can be.
    strict: &'static str,
    interactive: &'static str,
    /// `{}` stands for the ccs command whose output is evaluated.
    eval: &'static str,
    alias: &'static str,
}

const POSIX_EVAL: &str = "eval \"$({})\"";
const SHELLS: [Shell; 4] = [
    Shell {
        name: "bash",
        batch: &["bash", "--norc"],
        strict: "set -eu; shopt -s expand_aliases",
        interactive: "bash --norc",
        eval: POSIX_EVAL,
        alias: "alias claude='claude --mine'",
    },
    Shell {
        name: "zsh",
        batch: &["zsh", "-f"],
        strict: "set -eu",
        interactive: "zsh -f",
        eval: POSIX_EVAL,
        alias: "alias claude='../../bin/claude --mine'",
    },
    Shell {
        name: "fish",
        batch: &["fish", "--no-config"],
        strict: "",
        interactive: "fish",
        eval: "{} | source",
        alias: "alias claude 'claude --mine'",
    },
    Shell {
        name: "powershell",
        batch: &["pwsh", "-NoProfile", "-File"],
        strict: "Set-StrictMode -Version Latest; $ErrorActionPreference = 'Stop'",
        interactive: "pwsh -NoProfile -NoLogo",
        eval: "{} | Out-String | Invoke-Expression",
        alias: "function claude { claude.real --mine @args }",
    },
];

impl Shell {
    fn eval(&self, command: &str) -> String {
        self.eval.replace("{}", command)
    }

    fn init(&self) -> String {
        self.eval(&format!("ccs init {}", self.name))
    }

    fn run(&self, machine: &Machine, lines: &[&str]) -> Ran {
        machine.write(
            "script.ps1",
            format!("{}\n{}\n", self.strict, lines.join("\n")),
        );
        run(
            machine
                .command(self.batch[0])
                .args(&self.batch[1..])
                .arg(machine.path("script.ps1")),
            "",
        )
    }
}

/// `claude` prints the gateway that it was given, and `show` prints variables.
fn with_providers() -> Machine {
    let machine = machine();
    for name in ["a", "b", "公司"] {
        machine.add(name, "https://g.example", "--agent claude");
    }
    let claude = r#"at=global
        if [ "$1" = --settings ]; then
            at=$(sed -n 's|.*_URL": "https://\(.*\)".*|\1|p' "$2")
            shift 2
        fi
        echo "$at [$*]""#;
    machine.script("claude", claude);
    machine.script(
        "show",
        "for name; do printf '<%s>' \"$(printenv \"$name\")\"; done; echo",
    );
    machine.ccs("use a").ok();
    machine
}

#[test]
fn no_shell_expands_an_exported_value() {
    let key = r#"k'e"y $(touch pwned) `touch pwned` \' \\ ; $HOME !! (touch pwned) {a,b} *\"#;
    let text = "it‘s “中文” 😀 '; touch pwned; '";
    for shell in SHELLS {
        let machine = with_providers();
        machine.pipe(key, "key set a --key-stdin").ok();
        run(
            machine
                .ccs_command("set a headers.A=1 headers.B=2")
                .arg(format!("env.NOTE={text}")),
            "",
        )
        .ok();
        let show = "show ANTHROPIC_AUTH_TOKEN NOTE ANTHROPIC_CUSTOM_HEADERS";
        let ran = shell
            .run(
                &machine,
                &[
                    &shell.eval("ccs env"),
                    show,
                    &shell.eval("ccs env --unset"),
                    show,
                ],
            )
            .ok();
        assert_eq!(
            ran.out,
            format!("<{key}><{text}><A: 1\nB: 2>\n<><><>\n"),
            "{}",
            shell.name
        );
        assert!(!machine.cwd.join("pwned").exists());
    }
}

#[test]
fn plain_commands_follow_terminal_then_folder_then_global() {
    for shell in SHELLS {
        let machine = with_providers();
        let init = shell.init();
        let lines = [
            &init,
            &init,
            "claude -p 'two words' a,b",
            "ccs pin b",
            "claude",
            "ccs use --terminal 公司",
            "claude",
            "ccs current --short",
            "ccs use --terminal official/claude",
            "claude",
            "ccs off --terminal",
            "claude",
            "ccs run a -- --terminal --json",
            "show ANTHROPIC_AUTH_TOKEN",
        ];
        let expected = "global [-p two words a,b]\n\
            g.example/b []\n\
            g.example/%E5%85%AC%E5%8F%B8 []\n\
            公司/claude-code\n\
            api.anthropic.com []\n\
            g.example/b []\n\
            g.example/a [--terminal --json]\n\
            <>\n";
        assert_eq!(
            shell.run(&machine, &lines).ok().never_shows("ccs init").out,
            expected,
            "{}",
            shell.name
        );
        shell
            .run(&machine, &[&init, "ccs use --terminal --help"])
            .ok()
            .prints("Example:");
    }
}

#[test]
fn a_users_alias_keeps_working() {
    for shell in SHELLS {
        let machine = with_providers();
        machine.script("claude.real", "exec claude \"$@\"");
        machine.ccs("pin b").ok();
        // PowerShell has no alias with arguments, and a function of the user's is left alone.
        let expected = if shell.name == "powershell" {
            "global [--mine x]\n"
        } else {
            "g.example/b [--mine x]\n"
        };
        assert_eq!(
            shell
                .run(
                    &machine,
                    &[shell.alias, &shell.init(), &shell.init(), "claude x"]
                )
                .ok()
                .out,
            expected,
            "{}",
            shell.name
        );
    }
}

#[test]
fn exports_are_refreshed_at_once_here_and_at_the_next_prompt_elsewhere() {
    for shell in SHELLS {
        let machine = with_providers();
        let calls = machine.bin.join("calls");
        let terminal = Terminal::open(
            &machine,
            &format!(
                "strace -f -qq -e trace=execve -o '{}' {}",
                calls.display(),
                shell.interactive
            ),
        );
        let shows = |before: &str, value: &str| {
            terminal.enter(&format!("{before}show ANTHROPIC_AUTH_TOKEN"));
            terminal.wait_for(&format!("<{value}>"));
        };
        shows(&format!("{}; ccs use b; ", shell.init()), "");
        shows(&format!("{}; ", shell.eval("ccs env")), &key_of("b"));
        shows("ccs use a; ", &key_of("a"));
        machine.pipe("rotated", "key set a --key-stdin").ok();
        terminal.enter("");
        shows("", "rotated");

        let started = || {
            std::fs::read_to_string(&calls)
                .unwrap()
                .matches("/ccs\"")
                .count()
        };
        let before = started();
        for _ in 0..3 {
            terminal.enter("");
        }
        terminal.enter("show TERM");
        terminal.wait_for("color>");
        assert!(before > 0, "{}: strace saw no call of ccs", shell.name);
        assert_eq!(
            started(),
            before,
            "{}: an idle prompt started ccs",
            shell.name
        );
    }
}

#[test]
fn a_new_window_does_not_inherit_a_terminals_choice() {
    let mut machine = with_providers();
    machine
        .set("CCS_TERMINAL", "b/claude-code")
        .set("CCS_TERMINAL_DEVICE", "/dev/pts/other");
    let terminal = Terminal::open(&machine, "bash --norc");
    terminal.enter("eval \"$(ccs init bash)\"; claude one; ccs use --terminal b; bash -c 'eval \"$(ccs init bash)\"; claude two'");
    terminal
        .wait_for("global [one]")
        .wait_for("g.example/b [two]");
}

#[test]
fn tab_completes_a_profile() {
    for shell in SHELLS {
        let machine = with_providers();
        let terminal = Terminal::open(&machine, shell.interactive);
        let prelude = if shell.name == "zsh" {
            "autoload compinit; compinit -u; "
        } else {
            ""
        };
        terminal.enter(&format!(
            "{prelude}{}; {}; show TERM",
            shell.init(),
            shell.eval(&format!("ccs completions {}", shell.name))
        ));
        terminal
            .wait_for("color>")
            .tmux(&["send-keys", "ccs use b/", "Tab"]);
        terminal.wait_for("use b/claude-code");
    }
}

#[test]
fn only_the_whole_command_is_rewritten_in_a_users_function() {
    let posix = "claude() {\ncommand claude-monitor\ncommand claude \"$@\"\n}";
    let fish = "function claude\ncommand claude-monitor\ncommand claude $argv\nend";
    for (shell, function) in SHELLS.iter().zip([posix, posix, fish]) {
        let machine = with_providers();
        machine.script("claude-monitor", "echo monitor");
        machine.ccs("pin b").ok();
        let ran = shell
            .run(&machine, &[function, &shell.init(), "claude x"])
            .ok();
        assert_eq!(ran.out, "monitor\ng.example/b [x]\n", "{}", shell.name);
    }
}

#[test]
fn an_agent_gets_its_function_only_once_it_is_installed() {
    let posix = "command -v claude || echo absent";
    let fish = "type -q claude; or echo absent";
    let powershell = "if (-not (Get-Command claude -ErrorAction Ignore)) { 'absent' }";
    for (shell, look_up) in SHELLS.iter().zip([posix, posix, fish, powershell]) {
        let mut machine = with_providers();
        machine.ccs("pin b").ok();
        let claude = machine.bin.join("claude");
        std::fs::rename(&claude, machine.bin.join("later")).unwrap();
        // The real agents are taken off PATH, and the real shells stay on it.
        let mut folders: Vec<&str> = machine.variables["PATH"].split(':').collect();
        folders.retain(|folder| !std::path::Path::new(folder).join("claude").exists());
        let path = folders.join(":");
        machine.set("PATH", path);

        let install = format!("/bin/mv '{0}/later' '{0}/claude'", machine.bin.display());
        let lines = [
            &shell.init(),
            look_up,
            &install,
            "ccs current --short",
            "claude x",
        ];
        let ran = shell.run(&machine, &lines).ok();
        assert_eq!(
            ran.out, "absent\nb/claude-code\ng.example/b [x]\n",
            "{}",
            shell.name
        );
    }
}
