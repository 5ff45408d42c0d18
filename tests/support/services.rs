//! Processes that a test starts for itself: a bus and a keyring.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, Stdio},
};

use ccs::end_tree;

use super::{Machine, wait_until};

/// A child process. Dropping this ends it, and every process that it started.
pub struct Started(pub Child);

impl Drop for Started {
    fn drop(&mut self) {
        if self.0.try_wait().unwrap().is_none() {
            end_tree(Some(self.0.id()), None);
        }
        self.0.wait().unwrap();
    }
}

pub struct Keyring {
    pub daemon: Started,
    _bus: Started,
    _runtime: tempfile::TempDir,
}

impl Keyring {
    /// Starts gnome-keyring on a bus of its own, and makes it the machine's key store.
    pub fn start(machine: &mut Machine) -> Self {
        let runtime = tempfile::tempdir().unwrap();
        machine
            .unset("CCS_KEY_STORE")
            .set("XDG_RUNTIME_DIR", runtime.path());
        let bus = Self::start_bus(
            machine,
            &format!("unix:path={}/private", runtime.path().display()),
        );
        let mut daemon = machine.command("gnome-keyring-daemon");
        daemon
            .args(["--foreground", "--unlock", "--components=secrets"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let mut daemon = Started(daemon.spawn().unwrap());
        daemon
            .0
            .stdin
            .take()
            .unwrap()
            .write_all(b"password")
            .unwrap();
        let ask = "dbus-send --session --print-reply --dest=org.freedesktop.DBus / \
            org.freedesktop.DBus.NameHasOwner string:org.freedesktop.secrets";
        wait_until("the keyring is up", 20, || {
            machine.sh(ask).out.contains("true")
        });
        Self {
            daemon,
            _bus: bus,
            _runtime: runtime,
        }
    }

    fn start_bus(machine: &mut Machine, address: &str) -> Started {
        let mut bus = machine.command("dbus-daemon");
        bus.args([
            "--session",
            "--nofork",
            "--print-address",
            &format!("--address={address}"),
        ])
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
        let mut bus = Started(bus.spawn().unwrap());
        let mut listening = String::new();
        BufReader::new(bus.0.stdout.take().unwrap())
            .read_line(&mut listening)
            .unwrap();
        machine.set("DBUS_SESSION_BUS_ADDRESS", listening.trim());
        bus
    }

    pub fn lock(machine: &Machine) {
        let lock = "dbus-send --session --print-reply --dest=org.freedesktop.secrets \
            /org/freedesktop/secrets org.freedesktop.Secret.Service.Lock \
            array:objpath:/org/freedesktop/secrets/collection/login";
        machine.sh(lock).ok();
    }
}
