//! The OS keyring, with a limit on how long a call may take.

use std::{sync::mpsc, thread, time::Duration};

use anyhow::{Result, anyhow, bail};
use keyring::{Entry, Error};

use crate::sys::Host;

const SERVICE: &str = "ccs";
/// Windows Credential Manager takes 2,560 bytes in an entry, and a character may need four.
/// A longer value is split over several entries.
const MAX_ENTRY_CHARS: usize = if cfg!(windows) { 640 } else { usize::MAX };
const TELL_USER_AFTER: Duration = Duration::from_secs(1);
const TIME_LIMIT_WITH_DIALOG: Duration = Duration::from_secs(45);
const TIME_LIMIT_WITHOUT_DIALOG: Duration = Duration::from_secs(8);

/// There is no keyring at all. A keyring that is locked or slow gives another error.
#[derive(Debug, thiserror::Error)]
#[error("No OS keyring can be reached from here.")]
pub struct NoKeyring;

/// The entry for one part of a value. The first part has the plain account name.
fn entry(account: &str, part: usize) -> keyring::Result<Entry> {
    if part == 0 {
        Entry::new(SERVICE, account)
    } else {
        Entry::new(SERVICE, &format!("{account}#{part}"))
    }
}

pub fn get(host: &Host, account: &str) -> Result<Option<String>> {
    let account = account.to_owned();
    let value = with_time_limit(host, move || read_parts(&account))?;
    Ok(if value.is_empty() { None } else { Some(value) })
}

pub fn set(host: &Host, account: &str, value: &str) -> Result<()> {
    let account = account.to_owned();
    let value = value.to_owned();
    with_time_limit(host, move || write_parts(&account, &value))
}

pub fn delete(host: &Host, account: &str) -> Result<()> {
    let account = account.to_owned();
    with_time_limit(host, move || delete_parts(&account, 0))
}

fn read_parts(account: &str) -> keyring::Result<String> {
    let mut value = String::new();
    for part in 0.. {
        let text = match entry(account, part)?.get_password() {
            Err(Error::NoEntry) => break,
            other => other?,
        };
        value += &text;
        if text.chars().count() < MAX_ENTRY_CHARS {
            break;
        }
    }
    Ok(value)
}

fn write_parts(account: &str, value: &str) -> keyring::Result<()> {
    let chars: Vec<char> = value.chars().collect();
    let parts = chars.chunks(MAX_ENTRY_CHARS);
    let part_count = parts.len();
    for (part, text) in parts.enumerate() {
        entry(account, part)?.set_password(&String::from_iter(text))?;
    }
    if cfg!(windows) {
        // The earlier value may have had more parts.
        delete_parts(account, part_count)?;
    }
    Ok(())
}

fn delete_parts(account: &str, first_part: usize) -> keyring::Result<()> {
    for part in first_part.. {
        match entry(account, part)?.delete_credential() {
            Err(Error::NoEntry) => break,
            other => other?,
        }
    }
    Ok(())
}

/// A keyring call cannot be cancelled, so it runs on a thread that is left behind if it is late.
fn with_time_limit<T: Send + 'static>(
    host: &Host,
    call: impl FnOnce() -> keyring::Result<T> + Send + 'static,
) -> Result<T> {
    let has_display = host.var("DISPLAY").is_some() || host.var("WAYLAND_DISPLAY").is_some();
    let limit = if has_display || !cfg!(target_os = "linux") {
        TIME_LIMIT_WITH_DIALOG
    } else {
        TIME_LIMIT_WITHOUT_DIALOG
    };
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(call()));

    let mut answer = receiver.recv_timeout(TELL_USER_AFTER);
    if answer.is_err() {
        (host.report_wait)("Waiting for the keyring. It may be asking you to unlock it.");
        answer = receiver.recv_timeout(limit - TELL_USER_AFTER);
    }
    let Ok(result) = answer else {
        bail!(
            "The keyring did not answer in {} s. Unlock or restart it, and try again.",
            limit.as_secs()
        );
    };
    result.map_err(explain)
}

fn explain(error: Error) -> anyhow::Error {
    log::debug!("the keyring failed: {error}");
    match error {
        Error::NoDefaultStore => NoKeyring.into(),
        // This is a Secret Service with no collection, as on WSL. The keyring library passes on
        // only the text of that error.
        Error::NoStorageAccess(cause) if cause.to_string().contains("result not returned") => {
            NoKeyring.into()
        }
        Error::NoStorageAccess(_) => anyhow!("The keyring is locked. Unlock it and try again."),
        other => anyhow!("The keyring failed ({other}). Check that it is running and unlocked."),
    }
}
