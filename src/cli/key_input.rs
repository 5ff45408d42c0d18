//! Reading a key from the user, and choosing where it is stored.

use std::io::{IsTerminal, stdin};

use anyhow::{Context, Result, anyhow, ensure};

use super::{error::usage_error, prompt};
use crate::{
    keys::{KeyBackend, NoKeyring, Secret},
    sys::{Host, files},
};

pub fn read_key(provider: &str, from_stdin: bool) -> Result<Secret> {
    if prompt::can_ask() {
        return prompt::ask_for_key(provider);
    }
    if from_stdin && !stdin().is_terminal() {
        let text = files::read_stream(stdin())?;
        return Secret::new(&text).context("standard input");
    }
    Err(usage_error(anyhow!(
        "There is no terminal to ask for the key. Pass --key-stdin, and pipe the key in."
    )))
}

/// Calls `save` with the backend that the user wants.
/// If there is no keyring, the file is used only if the user agrees.
pub fn with_backend<T>(
    host: &Host,
    chosen: Option<KeyBackend>,
    may_ask: bool,
    save: impl Fn(KeyBackend) -> Result<T>,
) -> Result<T> {
    let from_environment = KeyBackend::from_environment(host)?;
    match save(chosen.or(from_environment).unwrap_or(KeyBackend::Keyring)) {
        Err(error) if error.is::<NoKeyring>() => {}
        result => return result,
    }
    let question = "Keep the key in an owner-only file?";
    let accepts_file =
        may_ask && prompt::can_ask() && prompt::ask(&NoKeyring.to_string(), question, false)?;
    ensure!(
        accepts_file,
        "{NoKeyring} Nothing was changed. To keep the key in an owner-only file, \
         pass `--key-store file` or set CCS_KEY_STORE=file."
    );
    save(KeyBackend::File)
}
