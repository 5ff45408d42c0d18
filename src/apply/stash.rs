//! Keeping the user's own credentials out of the history.
//!
//! A switch may remove a credential from an agent's file, and `off` must bring it back. So the
//! credential is stashed: it is saved in the key store, and the history has only its id.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::{
    edit::{Patch, Piece, tree},
    keys::{KeyRef, KeyStore},
    sys::{Host, mask, text::digest},
};

/// A stashed value is replaced by this and its id. It is part of stored data, so it must stay.
const MARK: &str = "ccs-sealed:";

/// Whether `value`, or anything inside it, stands for a stashed credential.
pub fn is_stashed(value: &Value) -> bool {
    let leaves = tree::leaves(value);
    leaves.into_iter().any(|leaf| stashed_id(leaf).is_some())
}

fn stashed_id(value: &Value) -> Option<&str> {
    value.as_str()?.strip_prefix(MARK)
}

/// The stashed secrets, by id. An id is the hash of the secret.
pub(super) struct StashedSecrets<'a> {
    key_store: KeyStore<'a>,
    /// Where earlier changes saved theirs.
    saved: &'a BTreeMap<String, KeyRef>,
    /// What this change has stashed. Committing it saves these in the key store.
    unsaved: BTreeMap<String, String>,
}

impl<'a> StashedSecrets<'a> {
    pub fn new(host: &'a Host, saved: &'a BTreeMap<String, KeyRef>) -> Self {
        Self {
            key_store: KeyStore::new(host),
            saved,
            unsaved: BTreeMap::new(),
        }
    }

    pub fn into_unsaved(self) -> BTreeMap<String, String> {
        self.unsaved
    }

    /// Stashes one secret, and returns its id.
    fn stash(&mut self, secret: String) -> String {
        let id = digest(&secret);
        if !self.saved.contains_key(&id) {
            self.unsaved.insert(id.clone(), secret);
        }
        id
    }

    pub fn fetch(&self, id: &str) -> Result<String> {
        let secret = match self.saved.get(id) {
            Some(key_ref) => self
                .key_store
                .get(key_ref)
                .context("Cannot get the credential that this file had before ccs")?,
            None => self.unsaved.get(id).cloned(),
        };
        secret.context("The credential that this file had before ccs is gone from the key store.")
    }

    /// Stashes everything in `values` that may be a credential, except the values in `ours`.
    /// Returns a word from each secret, for [`StashedSecrets::stash_pieces`].
    pub fn stash_values(&mut self, values: &mut Value, ours: &[&Value]) -> BTreeSet<String> {
        // Whatever ccs would hide on the screen counts as a credential.
        let masked = mask::value("", values);
        let masked_leaves = tree::leaves(&masked);
        let mut words = BTreeSet::new();
        for (leaf, masked_leaf) in tree::leaves_mut(values).into_iter().zip(masked_leaves) {
            let is_credential = leaf != masked_leaf && !ours.contains(&&*leaf);
            if is_credential && !is_stashed(leaf) {
                words.insert(longest_word(leaf));
                let id = self.stash(leaf.to_string());
                *leaf = format!("{MARK}{id}").into();
            }
        }
        words
    }

    /// Stashes each piece of text in `patch` that contains one of `words`.
    pub fn stash_pieces(&mut self, patch: &mut Patch, words: &BTreeSet<String>) {
        for piece in &mut patch.0 {
            if let Piece::Text(text) = piece
                && words.iter().any(|word| text.contains(word))
            {
                let id = self.stash(text.clone());
                *piece = Piece::Stashed(id, 0, text.len());
            }
        }
    }

    /// Puts the real credentials back into `values`.
    pub fn unstash_values(&self, values: &mut Value) -> Result<()> {
        for leaf in tree::leaves_mut(values) {
            if let Some(id) = stashed_id(leaf) {
                // The parser's error is dropped, so that no message can quote the secret.
                let parsed = serde_json::from_str(&self.fetch(id)?).ok();
                *leaf = parsed.context("An entry in the key store is damaged.")?;
            }
        }
        Ok(())
    }
}

/// The longest run of letters and digits in a secret. A file may quote or escape the other
/// characters, but it contains this word as it is.
fn longest_word(secret: &Value) -> String {
    let text = match secret {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let words = text.split(|c: char| !c.is_alphanumeric());
    let longest = words.max_by_key(|word| word.len());
    longest.unwrap_or_default().into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::apply::test_file::empty_stash;

    #[test]
    fn a_credential_is_replaced_by_its_id_and_comes_back() {
        let original = json!({ "api_key": "hunter2", "model": "m" });
        let mut values = original.clone();
        let mut stash = empty_stash();
        stash.stash_values(&mut values, &[]);
        let marked = format!("ccs-sealed:{}", digest("\"hunter2\""));
        assert_eq!(values, json!({ "api_key": marked, "model": "m" }));
        stash.unstash_values(&mut values).unwrap();
        assert_eq!(values, original);
    }

    #[test]
    fn a_value_that_ccs_wrote_is_not_stashed() {
        let mut values = json!({ "api_key": "hunter2" });
        empty_stash().stash_values(&mut values, &[&json!("hunter2")]);
        assert!(!is_stashed(&values));
    }

    #[test]
    fn a_credential_is_found_in_a_patch_however_the_file_escapes_it() {
        let mut stash = empty_stash();
        let words = stash.stash_values(&mut json!({ "api_key": "a/hunter2" }), &[]);
        let escaped = r#""a\/hunter2""#;
        let harmless = Piece::Text("model".into());
        let mut patch = Patch(vec![Piece::Text(escaped.into()), harmless.clone()]);
        stash.stash_pieces(&mut patch, &words);
        let stashed = Piece::Stashed(digest(escaped), 0, escaped.len());
        assert_eq!(patch.0, [stashed, harmless]);
    }
}
