//! A real Secret Service, in good health and bad.

use crate::{
    parts::{Keyring, machine},
    support::{key_of, lived_in},
};

const STORED: &str = "secret-tool search --all service ccs";

#[test]
fn keys_and_displaced_credentials_live_in_it_and_leave_it() {
    let mut machine = machine();
    let _keyring = Keyring::start(&mut machine);
    lived_in::furnish(&machine);
    machine.add("a", "https://a.example", "");
    machine.ccs("use a").ok();
    machine.sh(STORED).prints(&key_of("a")).prints(lived_in::OLD_KEY).never_shows(lived_in::BYSTANDER);
    machine.ccs("key move a").ok();
    machine.sh(STORED).never_shows(&key_of("a"));
    machine.ccs("key move a --to keyring").ok();
    assert_eq!(machine.files_holding("sk-"), ["auth.json"]);
    machine.ccs("remove a --yes").ok();
    machine.sh(STORED).never_shows(&key_of("a"));
    assert!(lived_in::FILES.iter().all(|(name, text)| machine.read(name) == *text));
}

#[test]
fn two_stores_never_share_an_entry() {
    let mut machine = machine();
    let _keyring = Keyring::start(&mut machine);
    machine.set("CCS_HOME", "~/one").add("a", "https://a.example", "");
    machine.set("CCS_HOME", "~/two").pipe("another", "add a --base-url https://a.example --key-stdin").ok();
    machine.ccs("remove a --yes").ok();
    machine.sh("cp -r ~/one ~/copy && CCS_HOME=~/copy ccs remove a --yes").ok();
    assert_eq!(machine.set("CCS_HOME", "~/one").ccs("key get a").ok().out.trim(), key_of("a"));
}

#[test]
fn a_locked_one_is_named_and_is_no_reason_to_use_the_file() {
    let mut machine = machine();
    let _keyring = Keyring::start(&mut machine);
    lived_in::furnish(&machine);
    machine.add("a", "https://a.example", "");
    Keyring::lock(&machine);
    let before = machine.snapshot();
    for line in [
        "add b --base-url https://b.example --key-stdin",
        "key get a",
        "key set a --key-stdin",
        "remove a --yes",
        "use a",
        "env a",
    ] {
        machine.pipe("new-key", line).fails("locked").never_shows("--key-store file");
    }
    for line in ["verify", "doctor"] {
        machine.ccs(line).check_fails("locked").never_shows("--key-store file");
    }
    assert!(machine.snapshot() == before);
}

#[test]
fn a_frozen_one_is_given_up_on_and_most_commands_never_open_it() {
    let mut machine = machine();
    let keyring = Keyring::start(&mut machine);
    machine.add("a", "https://a.example", "");
    machine.sh(&format!("kill -STOP {}", keyring.daemon.0.id())).ok();
    for line in ["list", "show a", "use a", "current --show-env", "init bash", ""] {
        machine.ccs(line).ok();
    }
    machine.ccs("key get a").fails("did not answer");
}
