//! Makes the fixture. It stands for what users have on their disks, so it is made only once:
//!
//! ```sh
//! CCS_RELEASED_BINARY=/path/to/ccs cargo test --test cli upgrade::record -- --ignored
//! ```

use std::{collections::BTreeMap, env, fs, os::unix::fs::PermissionsExt};

use super::{
    NEW_KEY, PINNED_FOLDER,
    fixture::{self, Fixture, RecordedFile},
};
use crate::support::{ALL_AGENTS, Machine, gateway, user_configs};

#[test]
#[ignore = "it needs the released binary, and replaces the fixture"]
fn record_the_fixture() {
    let binary = env::var("CCS_RELEASED_BINARY").expect("the path of the released binary");
    let mut machine = fixture::machine_with(binary.as_ref());
    let gateway = gateway();
    user_configs::write_all(&machine);
    use_ccs(&mut machine, &gateway.url);

    let originals = user_configs::FILES.map(|(name, text)| (name.to_owned(), text.to_owned()));
    let fixture = Fixture {
        root: fixture::root_of(&machine),
        origin: gateway.url.clone(),
        originals: originals.into(),
        files: recorded_files(&machine),
    };
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/cli/upgrade/first_release.json"
    );
    fs::write(path, serde_json::to_string_pretty(&fixture).unwrap() + "\n").unwrap();
}

/// In the end, Codex is on `b`, and the other agents are on `work`, which was `a`.
fn use_ccs(machine: &mut Machine, origin: &str) {
    for name in ["a", "b"] {
        machine.add(name, origin, &format!("--agent {ALL_AGENTS}"));
        machine.ccs(&format!("set {name} model=model-a")).ok();
    }
    for line in ["use a", "use b", "use a", "use b/codex", "rename a work"] {
        machine.ccs(line).ok();
    }
    machine.pipe(NEW_KEY, "key set work --key-stdin").ok();

    machine.cwd = machine.path(PINNED_FOLDER);
    fs::create_dir(&machine.cwd).unwrap();
    machine.ccs("pin b").ok();
}

fn recorded_files(machine: &Machine) -> BTreeMap<String, RecordedFile> {
    let mut files = BTreeMap::new();
    for (name, content) in machine.all_files() {
        let permissions = fs::metadata(machine.path(&name)).unwrap().permissions();
        let file = RecordedFile {
            mode: format!("{:o}", permissions.mode() & 0o777),
            text: content.map(|bytes| String::from_utf8(bytes).unwrap()),
        };
        files.insert(name, file);
    }
    files
}
