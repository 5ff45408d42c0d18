//! A scratch machine on which tests run the ccs binary as a user would.
#![allow(dead_code, reason = "each suite uses a part")]

pub mod agents;
pub mod lived_in;
#[cfg(unix)]
pub mod services;
pub mod sources;

use std::{
    collections::BTreeMap,
    fmt, fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use ccs::gateway::{Gateway, Reply};
use serde_json::Value;

pub const CLAUDE: &str = ".claude/settings.json";
pub const OPENCLAW: &str = ".openclaw/openclaw.json";
pub const HERMES: &str = ".hermes/config.yaml";
pub const ALL_AGENTS: &str = "claude-code,openclaw,hermes,codex,opencode,gemini-cli,qwen-code";

pub struct Machine {
    _root: tempfile::TempDir,
    pub home: PathBuf,
    pub bin: PathBuf,
    pub cwd: PathBuf,
    pub program: PathBuf,
    pub variables: BTreeMap<String, String>,
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "exit code: {}\nstandard output:\n{}\nstandard error:\n{}", self.code, self.out, self.err)
    }
}

pub fn key_of(provider: &str) -> String {
    format!("sk-test-key-of-{}", provider.replace(|c: char| !c.is_ascii(), "x"))
}

/// Answers whoever has the key of the provider that the path starts with.
pub fn gateway() -> Gateway {
    Gateway::start(|seen| {
        let key = key_of(seen.path.split('/').nth(1).unwrap_or_default());
        let is_known = seen.keys().iter().any(|(_, sent)| *sent == key || sent.starts_with("rotated"));
        if is_known { Reply::Answer(vec!["model-a".into(), "model-b".into()]) } else { Reply::bad_key() }
    })
    .unwrap()
}

pub fn wait_until(what: &str, seconds: u64, mut done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !done() {
        assert!(started.elapsed() < Duration::from_secs(seconds), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

pub fn run(command: &mut Command, input: &str) -> Ran {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A command that fails early may not read it.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ran { code: output.status.code().unwrap_or(-1), out: text(&output.stdout), err: text(&output.stderr) }
}

/// Each check returns the result, so that checks can be chained.
impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "wrong exit code\n{self}");
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// The command failed: exit 1, with `words` on standard error.
    #[track_caller]
    pub fn fails(self, words: &str) -> Self {
        self.exits(1).says(words)
    }

    /// The command was called wrongly: exit 2, with `words` on standard error and no other output.
    #[track_caller]
    pub fn usage_error(self, words: &str) -> Self {
        self.exits(2).says(words).prints_nothing()
    }

    /// A check such as `verify` found a problem: exit 1, with `words` in its report on standard output.
    #[track_caller]
    pub fn check_fails(self, words: &str) -> Self {
        self.exits(1).prints(words)
    }

    /// Standard output contains `words`.
    #[track_caller]
    pub fn prints(self, words: &str) -> Self {
        assert!(self.out.contains(words), "no {words:?} on standard output\n{self}");
        self
    }

    #[track_caller]
    pub fn prints_nothing(self) -> Self {
        assert!(self.out.is_empty(), "standard output is not empty\n{self}");
        self
    }

    /// Standard error contains `words`.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.err.contains(words), "no {words:?} on standard error\n{self}");
        self
    }

    #[track_caller]
    pub fn says_nothing(self) -> Self {
        assert!(self.err.is_empty(), "standard error is not empty\n{self}");
        self
    }

    /// Either stream contains `words`. This is only for other programs, whose choice of stream may change.
    #[track_caller]
    pub fn shows(self, words: &str) -> Self {
        assert!(self.out.contains(words) || self.err.contains(words), "no {words:?} in the output\n{self}");
        self
    }

    /// Neither stream contains `words`.
    #[track_caller]
    pub fn never_shows(self, words: &str) -> Self {
        assert!(!self.out.contains(words), "{words:?} is on standard output\n{self}");
        assert!(!self.err.contains(words), "{words:?} is on standard error\n{self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {}{}", self.out, self.err))
    }
}

impl Machine {
    /// It has no agents and no keyring. Its paths have a space and CJK in them.
    pub fn new() -> Self {
        Self::inside(&std::env::temp_dir())
    }

    pub fn inside(parent: &Path) -> Self {
        let root = tempfile::Builder::new().prefix("ccs-test").tempdir_in(parent).unwrap();
        let base = ccs::files::resolve(root.path());
        let (home, bin) = (base.join("my 家"), base.join("bin"));
        let cwd = home.join("project");
        [&cwd, &bin].into_iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
        let text = |path: &Path| path.to_str().unwrap().to_owned();
        let mut variables = BTreeMap::from([
            ("HOME".into(), text(&home)),
            ("PATH".into(), text(&bin)),
            ("LANG".into(), "C.UTF-8".into()),
            ("CCS_KEY_STORE".into(), "file".into()),
            // Unset, it would lead to the developer's own keyring.
            ("DBUS_SESSION_BUS_ADDRESS".into(), "unix:path=/nonexistent".into()),
        ]);
        if cfg!(windows) {
            // Windows does not take its folders from the environment.
            variables
                .extend([("USERPROFILE".into(), text(&home)), ("CCS_HOME".into(), text(&home.join(".ccs")))]);
            variables.extend(
                std::env::vars()
                    .filter(|(name, _)| name.eq_ignore_ascii_case("SystemRoot") || name.starts_with("WINE")),
            );
        }
        Self { _root: root, home, bin, cwd, program: env!("CARGO_BIN_EXE_ccs").into(), variables }
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<Path>) -> &mut Self {
        self.variables.insert(name.into(), value.as_ref().to_str().unwrap().into());
        self
    }

    pub fn unset(&mut self, name: &str) -> &mut Self {
        self.variables.remove(name);
        self
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().envs(&self.variables).current_dir(&self.cwd);
        command
    }

    pub fn ccs_command(&self, line: &str) -> Command {
        let mut command = self.command(&self.program);
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn ccs(&self, line: &str) -> Ran {
        self.pipe("", line)
    }

    pub fn pipe(&self, input: &str, line: &str) -> Ran {
        run(&mut self.ccs_command(line), input)
    }

    /// Adds a provider at `{url}/{name}`, with the model `model-{name}` and the key [`key_of`] its name.
    #[track_caller]
    pub fn add(&self, name: &str, url: &str, more: &str) {
        self.pipe(
            &key_of(name),
            &format!("add {name} --base-url {url}/{name} --model model-{name} --key-stdin {more}"),
        )
        .ok();
    }

    /// The providers `a` and `b`, on hosts that are never contacted.
    pub fn with_two(more: &str) -> Self {
        let machine = Self::new();
        machine.add("a", "https://a.example", more);
        machine.add("b", "https://b.example", more);
        machine
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Replaces text in a file, as its user might.
    #[track_caller]
    pub fn amend(&self, name: &str, old: &str, new: &str) {
        let text = self.read(name);
        assert!(text.contains(old), "no {old:?} in:\n{text}");
        self.write(name, text.replacen(old, new, 1));
    }

    #[track_caller]
    pub fn values(&self, name: &str) -> Value {
        use ccs::edit::Format::*;
        let format = [(".yaml", Yaml), (".toml", Toml), (".env", Dotenv)]
            .into_iter()
            .find(|(end, _)| name.ends_with(end));
        ccs::edit::parse(format.map_or(Json5, |(_, format)| format), &self.read(name)).unwrap()
    }

    /// Every file under HOME, and every folder with no content.
    pub fn snapshot(&self) -> BTreeMap<String, Option<Vec<u8>>> {
        fn walk(folder: &Path, home: &Path, found: &mut BTreeMap<String, Option<Vec<u8>>>) {
            for entry in fs::read_dir(folder).unwrap().flatten() {
                let (path, kind) = (entry.path(), entry.file_type().unwrap());
                let name = path.strip_prefix(home).unwrap().to_string_lossy().replace('\\', "/");
                found.insert(name, kind.is_file().then(|| fs::read(&path).unwrap_or_default()));
                if kind.is_dir() {
                    walk(&path, home, found);
                }
            }
        }
        let mut found = BTreeMap::new();
        walk(&self.home, &self.home, &mut found);
        found
    }

    /// What is under HOME but for ccs's own folders, as text.
    pub fn agents_files(&self) -> BTreeMap<String, String> {
        let is_ours = |name: &str| {
            [".config/ccs", ".local", "Library", ".ccs"].iter().any(|start| name.starts_with(start))
                || name == ".config"
        };
        let theirs = self.snapshot().into_iter().filter(|(name, _)| !is_ours(name));
        theirs
            .map(|(name, content)| (name, String::from_utf8_lossy(&content.unwrap_or_default()).into()))
            .collect()
    }

    /// The names of the files under HOME that hold `text`.
    pub fn files_holding(&self, text: &str) -> Vec<String> {
        let holds = |content: &Vec<u8>| String::from_utf8_lossy(content).contains(text);
        let holders = self.snapshot().into_iter().filter(|(_, content)| content.as_ref().is_some_and(holds));
        holders.map(|(path, _)| path.rsplit('/').next().unwrap().into()).collect()
    }

    /// The path from HOME of one of ccs's own files.
    pub fn own_file(&self, name: &str) -> String {
        self.snapshot()
            .into_keys()
            .find(|path| path.ends_with(&format!("/{name}")) && path.contains("ccs"))
            .unwrap()
    }

    /// Puts a shell script on PATH.
    #[cfg(unix)]
    pub fn script(&self, name: &str, body: &str) {
        // Written by another process: a descriptor of ours could leak into a sibling test's fork and make it busy.
        let mut writer = Command::new("/bin/sh");
        run(
            writer.args(["-c", "cat >\"$0\" && chmod 755 \"$0\""]).arg(self.bin.join(name)),
            &format!("#!/bin/sh\n{body}\n"),
        )
        .ok();
    }

    /// Runs Claude Code's key helper as Claude Code does.
    #[cfg(unix)]
    pub fn helper(&self) -> Ran {
        self.sh(self.values(CLAUDE)["apiKeyHelper"].as_str().unwrap())
    }

    #[cfg(unix)]
    pub fn sh(&self, line: &str) -> Ran {
        run(self.command("/bin/sh").args(["-c", line]), "")
    }
}
