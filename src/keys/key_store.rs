//! The two places where ccs itself keeps secrets: the OS keyring and an owner-only file.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::keyring;
use crate::{
    edit::{self, Format, tree},
    sys::{
        Host,
        files::{self, Access},
        text,
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum KeyBackend {
    /// Keychain, Credential Manager or Secret Service.
    Keyring,
    /// An owner-only file in ccs's data folder.
    File,
}

impl KeyBackend {
    pub const ALL: [Self; 2] = [Self::Keyring, Self::File];

    pub fn name(self) -> &'static str {
        match self {
            Self::Keyring => "keyring",
            Self::File => "file",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|backend| backend.name() == name)
    }

    /// The backend that `CCS_KEY_STORE` asks for, if it is set.
    pub fn from_environment(host: &Host) -> Result<Option<Self>> {
        let Some(name) = host.var("CCS_KEY_STORE") else {
            return Ok(None);
        };
        match Self::from_name(name) {
            Some(backend) => Ok(Some(backend)),
            None => bail!("CCS_KEY_STORE must be `keyring` or `file`."),
        }
    }

    /// Its name in a sentence.
    pub fn description(self) -> &'static str {
        match self {
            Self::Keyring => "the OS keyring",
            Self::File => "an owner-only file",
        }
    }
}

/// Where one secret is stored. It is saved as a list of two strings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "(KeyBackend, String)", into = "(KeyBackend, String)")]
pub struct KeyRef {
    pub backend: KeyBackend,
    /// The entry's name. It stays the same when the provider is renamed.
    pub account: String,
}

impl From<(KeyBackend, String)> for KeyRef {
    fn from((backend, account): (KeyBackend, String)) -> Self {
        Self { backend, account }
    }
}

impl From<KeyRef> for (KeyBackend, String) {
    fn from(key_ref: KeyRef) -> Self {
        (key_ref.backend, key_ref.account)
    }
}

pub struct KeyStore<'a> {
    host: &'a Host,
}

impl<'a> KeyStore<'a> {
    pub fn new(host: &'a Host) -> Self {
        Self { host }
    }

    /// A hash of the data folder's path. Every account name ends with it, so two data folders
    /// never share a keyring entry.
    pub fn store_id(&self) -> String {
        let folder = files::resolve(&self.host.data_dir);
        let hash = text::digest(folder.as_os_str().as_encoded_bytes());
        format!("@{}", &hash[..10])
    }

    pub fn get(&self, key_ref: &KeyRef) -> Result<Option<String>> {
        Ok(self.get_each([key_ref])?.pop().flatten())
    }

    /// Looks up several secrets, and reads the file only once.
    pub fn get_each<'r>(
        &self,
        key_refs: impl IntoIterator<Item = &'r KeyRef>,
    ) -> Result<Vec<Option<String>>> {
        let mut file = None;
        let mut secrets = Vec::new();
        for KeyRef { backend, account } in key_refs {
            let secret = match backend {
                KeyBackend::Keyring => keyring::get(self.host, account)?,
                KeyBackend::File => self.load_file(&mut file)?[account].as_str().map(Into::into),
            };
            secrets.push(secret);
        }
        Ok(secrets)
    }

    /// Every entry in the file. The keyring cannot be listed.
    pub fn list_file_entries(&self) -> Result<Vec<KeyRef>> {
        let mut file = None;
        let entries = tree::fields(self.load_file(&mut file)?);
        Ok(entries
            .map(|(account, _)| (KeyBackend::File, account.clone()).into())
            .collect())
    }

    /// Saves each secret, or deletes the entry if the secret is `None`.
    /// The caller must have the lock on the data folder.
    pub fn update(&self, entries: &[(&KeyRef, Option<&str>)]) -> Result<()> {
        let mut file = None;
        for &(KeyRef { backend, account }, secret) in entries {
            match (backend, secret) {
                (KeyBackend::Keyring, Some(secret)) => keyring::set(self.host, account, secret)?,
                (KeyBackend::Keyring, None) => self.delete_from_keyring(account)?,
                (KeyBackend::File, _) => {
                    tree::put(
                        self.load_file(&mut file)?,
                        &[account],
                        secret.map(Into::into),
                    );
                }
            }
        }
        let Some(secrets) = file else { return Ok(()) };
        files::remove_temporaries(&self.path());
        files::replace(&self.path(), &format!("{secrets:#}\n"), Access::OwnerOnly)
    }

    fn delete_from_keyring(&self, account: &str) -> Result<()> {
        if !account.ends_with(&self.store_id()) {
            log::debug!("keeping a keyring entry of the data folder that this one was copied from");
            return Ok(());
        }
        keyring::delete(self.host, account)
    }

    fn path(&self) -> PathBuf {
        self.host.data_dir.join("keys.json")
    }

    /// The secrets in the file, by account. The file is read into `cache` on the first call.
    fn load_file<'c>(&self, cache: &'c mut Option<Value>) -> Result<&'c mut Value> {
        if let Some(secrets) = cache {
            return Ok(secrets);
        }
        let path = self.path();
        let text = files::read(&path)?.unwrap_or_default();
        let secrets =
            edit::parse(Format::Json, &text).with_context(|| path.display().to_string())?;
        Ok(cache.insert(secrets))
    }
}
