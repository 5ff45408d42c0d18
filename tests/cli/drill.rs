//! The drill's own workings, on scripts in place of agents. The real ones are drilled in `tests/real`.
#![cfg(target_os = "linux")]

use std::process::{Command, Stdio};

use crate::support::{Machine, key_of, wait_until};

/// Sends one prompt to the URL in the settings that the drill wrote.
pub const PROMPT: &str = r#"PATH=/usr/bin:/bin
[ "$1" = --version ] && { echo '1.0 <b>'; exit; }
address=$(sed -n 's|.*_BASE_URL": "http://\([^/"]*\).*|\1|p' "$HOME/.claude/settings.json")
bash -c 'exec 3<>"/dev/tcp/${0%:*}/${0#*:}"; printf "POST /v1/messages HTTP/1.1\r\nhost: x\r\ncontent-length: 2\r\n\r\n{}" >&3; read -r line <&3; echo "$line"' "$address" | grep -q 200
"#;

fn with_agent(then: &str) -> Machine {
    let mut machine = Machine::with_two("");
    machine.write("tmp/.keep", "");
    machine.set("TMPDIR", machine.path("tmp")).set("MINE", "private");
    machine.script("claude", &format!("{PROMPT}{then}"));
    machine
}

fn is_alive(machine: &Machine) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{}/status", machine.read("../bin/pid").trim()));
    status.is_ok_and(|status| !status.contains("zombie"))
}

#[test]
fn outcomes_are_what_was_observed_and_nothing_of_the_users_is_used() {
    for (then, expected) in [
        ("[ $? = 0 ] && echo ok || exit 3", "reported"),
        ("[ $? = 0 ] && echo ok || echo 'HTTP 401'", "masked"),
    ] {
        let machine = with_agent(&format!("{then}; export -p >&2; cat \"$HOME\"/ccs/data/keys.json >&2"));
        let before = machine.snapshot();
        let ran = machine.ccs("drill a --fault none,bad-key --json").ok().says("`hermes` is not installed");
        let rows = ran.never_shows("private").never_shows(&key_of("a")).prints("dummy").json();
        assert_eq!(
            [&rows[0]["outcome"], &rows[1]["outcome"], &rows[1]["fault"]],
            ["recovered", expected, "bad-key"]
        );
        assert!(
            rows[1]["requests"] == 1
                && rows[1]["fallback_tried"] == false
                && rows[1]["seconds"].is_number()
                && rows[1]["exit_code"].is_number()
        );
        assert!(machine.snapshot() == before);
    }
    let machine = with_agent("");
    machine.script("claude", "echo 'cannot load' >&2; exit 1");
    machine.ccs("drill a/claude --fault none").ok().prints("not-started").prints("shown: cannot load");
    machine.ccs("drill a/hermes").fails("no agent to drill");
}

#[test]
fn the_limit_and_ctrl_c_end_the_whole_tree_and_remove_its_home() {
    let machine = with_agent("setsid sh -c 'echo $$ >\"$0\"; exec sleep 300' \"${0%/*}/pid\" & sleep 300");
    machine
        .ccs("drill a/claude --fault server-error --limit 1")
        .ok()
        .prints("still-running")
        .prints("ccs set a/claude-code max_retries=2");
    assert!(!is_alive(&machine));

    std::fs::remove_file(machine.bin.join("pid")).unwrap();
    let mut drill =
        machine.ccs_command("drill a/claude --fault server-error").stderr(Stdio::null()).spawn().unwrap();
    wait_until("the agent has started", 30, || {
        std::fs::read(machine.bin.join("pid")).is_ok_and(|pid| !pid.is_empty())
    });
    Command::new("/bin/sh").args(["-c", &format!("kill -INT {}", drill.id())]).status().unwrap();
    assert!(!drill.wait().unwrap().success() && !is_alive(&machine));
    assert_eq!(std::fs::read_dir(machine.path("tmp")).unwrap().count(), 1);
}

#[test]
fn an_agents_output_stays_text_in_both_reports() {
    let machine = with_agent(r"printf '```\n<script>alert(1)</script>\033[2J\a\n'; exit 1");
    machine.ccs("drill a/claude --fault bad-key --report ~/r.html").ok().never_shows("\x1b");
    machine.ccs("drill a/claude --fault bad-key --report ~/r.md").ok();
    let (page, markdown) = (machine.read("r.html"), machine.read("r.md"));
    assert!(
        page.contains("&lt;script&gt;")
            && page.contains("1.0 &lt;b&gt;")
            && page.contains("<circle")
            && !page.contains("<script")
    );
    assert!(markdown.contains("````text\n```\n<script>alert(1)</script>\n````\n"), "{markdown}");
}
