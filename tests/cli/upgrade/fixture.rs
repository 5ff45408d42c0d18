//! Moves the recorded home folder to a test's own folder and gateway.
//!
//! The files have absolute paths and a port in them. The new ones have the same lengths, so the
//! byte offsets in the undo patches stay right. Three kinds of hash depend on them, and are
//! computed again here by the first release's rules. Nothing else is changed.

use std::{
    collections::BTreeMap,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
    process::Command,
};

use ccs::mock_server::MockServer;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::support::{Machine, gateway, run};

const DATA_FOLDER: &str = ".local/share/ccs";
/// Every name that a provider has had.
const PROVIDERS: [&str; 3] = ["a", "b", "work"];

#[derive(Serialize, Deserialize)]
pub struct Fixture {
    /// The folder that had the home folder and the binary.
    pub root: String,
    /// The gateway's origin.
    pub origin: String,
    /// The agents' files before ccs ran.
    pub originals: BTreeMap<String, String>,
    /// Everything in the home folder afterwards, by its path from there.
    pub files: BTreeMap<String, RecordedFile>,
}

#[derive(Serialize, Deserialize)]
pub struct RecordedFile {
    /// In octal.
    pub mode: String,
    /// `None` for a folder.
    pub text: Option<String>,
}

/// A machine on which this build has replaced the released binary, and has not run yet.
pub struct Upgraded {
    pub machine: Machine,
    pub originals: BTreeMap<String, String>,
    _gateway: MockServer,
}

impl Upgraded {
    pub fn new() -> Self {
        let fixture: Fixture = serde_json::from_str(include_str!("first_release.json")).unwrap();
        let machine = machine_with(env!("CARGO_BIN_EXE_ccs").as_ref());
        let gateway = gateway();
        let replacements = fixture.replacements(&machine, &gateway.url);
        for (name, file) in &fixture.files {
            match &file.text {
                Some(text) => machine.write(name, replace_all(text, &replacements)),
                None => fs::create_dir_all(machine.path(name)).unwrap(),
            }
            let mode = u32::from_str_radix(&file.mode, 8).unwrap();
            fs::set_permissions(machine.path(name), Permissions::from_mode(mode)).unwrap();
        }
        Self {
            machine,
            originals: fixture.originals,
            _gateway: gateway,
        }
    }

    /// The agents have their original files, and no others.
    #[track_caller]
    pub fn assert_original_bytes(&self) {
        let mut files = self.machine.agents_files();
        files.retain(|name, _| self.machine.path(name).is_file());
        assert_eq!(files, self.originals);
    }
}

/// A machine whose path always has the same length, with a copy of `binary` on its PATH.
pub fn machine_with(binary: &Path) -> Machine {
    let mut machine = Machine::inside(Path::new("/tmp"));
    machine.program = machine.bin.join("ccs");
    // Another process copies it, for the reason that `Machine::script` gives.
    run(Command::new("cp").arg(binary).arg(&machine.program), "").ok();
    machine
}

pub fn root_of(machine: &Machine) -> String {
    machine.home.parent().unwrap().display().to_string()
}

impl Fixture {
    /// Each old text with its new one.
    fn replacements(&self, machine: &Machine, origin: &str) -> Vec<(String, String)> {
        let root = root_of(machine);
        let data_folder = machine.path(DATA_FOLDER).display().to_string();
        let old_data_folder = data_folder.replace(&root, &self.root);
        let mut pairs = vec![
            (self.root.clone(), root),
            (self.origin.clone(), origin.to_owned()),
            (key_suffix(&old_data_folder), key_suffix(&data_folder)),
        ];
        for provider in PROVIDERS {
            let old = key_variable(provider, &self.origin);
            pairs.push((old, key_variable(provider, origin)));
        }
        for (old, new) in &pairs {
            assert_eq!(old.len(), new.len(), "{new} cannot replace {old}");
        }

        let mut hashes = Vec::new();
        for (hash, text) in self.every_version() {
            hashes.push((hash, digest(&replace_all(&text, &pairs))));
        }
        pairs.extend(hashes);
        pairs
    }

    /// Each text that a file has had, by its hash. The history leads back to the earlier ones.
    fn every_version(&self) -> BTreeMap<String, String> {
        let mut versions = BTreeMap::new();
        for text in self.files.values().filter_map(|file| file.text.clone()) {
            versions.insert(digest(&text), text);
        }
        let history = self.data_file("changes.jsonl");
        let changes: Vec<&str> = history.lines().skip(1).collect();
        for line in changes.into_iter().rev() {
            let change: Value = serde_json::from_str(line).unwrap();
            for file in change["files"].as_array().unwrap() {
                let patch = &file["trail"]["exact"];
                let written = &versions[patch[0].as_str().unwrap()];
                let earlier = self.apply_patch(&patch[1], written);
                versions.insert(digest(&earlier), earlier);
            }
        }
        versions
    }

    /// This does not use ccs's own code, so that a change there cannot adapt the fixture to it.
    fn apply_patch(&self, pieces: &Value, written: &str) -> String {
        let offset = |number: &Value| number.as_u64().unwrap() as usize;
        let mut earlier = String::new();
        for piece in pieces.as_array().unwrap() {
            if let Some(copy) = piece.get("copy") {
                earlier.push_str(&written[offset(&copy[0])..offset(&copy[1])]);
            } else if let Some(stashed) = piece.get("sealed") {
                let text = self.stashed_text(stashed[0].as_str().unwrap());
                earlier.push_str(&text[offset(&stashed[1])..offset(&stashed[2])]);
            } else {
                earlier.push_str(piece["text"].as_str().unwrap());
            }
        }
        earlier
    }

    /// The id of a stashed text is its hash.
    fn stashed_text(&self, id: &str) -> String {
        let keys: BTreeMap<String, String> =
            serde_json::from_str(self.data_file("keys.json")).unwrap();
        keys.into_values().find(|text| digest(text) == id).unwrap()
    }

    fn data_file(&self, name: &str) -> &str {
        let file = &self.files[&format!("{DATA_FOLDER}/{name}")];
        file.text.as_deref().unwrap()
    }
}

fn replace_all(text: &str, replacements: &[(String, String)]) -> String {
    let mut text = text.to_owned();
    for (old, new) in replacements {
        text = text.replace(old, new);
    }
    text
}

fn digest(text: &str) -> String {
    let hash = Sha256::digest(text);
    hash[..12]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// The end of each name in the key store.
fn key_suffix(data_folder: &str) -> String {
    format!("@{}", &digest(data_folder)[..10])
}

/// The variable from which some agents read the key.
fn key_variable(provider: &str, origin: &str) -> String {
    let hash = digest(&format!("{provider} {origin}"));
    format!("CCS_KEY_{}", hash[..8].to_uppercase())
}
