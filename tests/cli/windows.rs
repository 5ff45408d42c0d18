//! What only Windows does differently.
#![cfg(windows)]

use std::os::windows::process::CommandExt;

use crate::support::{CLAUDE, Machine, key_of, run};

fn with_cmd() -> Machine {
    let mut machine = Machine::with_two("--agent claude");
    let path = format!(
        "{};{}\\system32",
        machine.bin.display(),
        std::env::var("SystemRoot").unwrap()
    );
    machine.set("PATH", path).set("PATHEXT", ".EXE;.CMD");
    machine
}

#[test]
fn cmd_can_run_the_key_helper_and_a_key_command() {
    let machine = with_cmd();
    machine.ccs("use a").ok();
    let helper = || {
        let line = format!(
            "\"{}\"",
            machine.values(CLAUDE)["apiKeyHelper"].as_str().unwrap()
        );
        run(
            machine
                .command("cmd")
                .args(["/d", "/s", "/c"])
                .raw_arg(line),
            "",
        )
        .ok()
        .out
    };
    assert_eq!(helper().trim(), key_of("a"));
    machine.ccs("set a 'key_command=echo from-cmd'").ok();
    assert_eq!(helper().trim(), "from-cmd");
}

#[test]
fn a_run_goes_through_a_cmd_shim() {
    let machine = with_cmd();
    machine.write("../bin/claude.cmd", "@echo %1 %3\r\n@exit /b 7\r\n");
    let ran = machine.ccs("run b -- hello").exits(7);
    assert_eq!(ran.out.trim(), "--settings hello");
}

#[test]
fn a_file_that_is_open_for_a_moment_is_still_replaced() {
    use std::os::windows::fs::OpenOptionsExt;
    const SHARE_READ_ONLY: u32 = 1;
    let machine = with_cmd();
    machine.write(CLAUDE, "{}");
    let open = std::fs::File::options()
        .read(true)
        .share_mode(SHARE_READ_ONLY)
        .open(machine.path(CLAUDE))
        .unwrap();
    machine.ccs("use a").fails("settings.json");
    machine.ccs("current").fails("ccs use");
    let committed = machine.path(".ccs/data/journal.committed");
    std::thread::scope(|scope| {
        scope.spawn(|| {
            crate::support::wait_until("ccs is replacing the file", 30, || committed.exists());
            drop(open);
        });
        machine.ccs("use a").ok();
    });
    assert!(machine.read(CLAUDE).contains("model-a"));
}
