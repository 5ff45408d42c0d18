//! Keeping the user's own credentials out of the history.
//!
//! A switch may remove a credential from an agent's file, and `off` must bring it back. So the
//! credential is stashed: it is saved in the key store, and the history has only its id.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::{
    agents::has_own_mark,
    edit::{
        self, Format, ParseError, Patch, Piece, SourceTexts,
        tree::{self, FieldPath},
    },
    keys::{KeyRef, KeyStore, NoKeyring},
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

/// Whether the field `name` has a credential of the user's in it.
pub(super) fn has_credential(name: &str, value: &Value) -> bool {
    !has_own_mark(value) && mask::value(name, value) != *value
}

/// The key store no longer has a stashed secret. A keyring that is only locked gives another error.
#[derive(Debug, thiserror::Error)]
#[error("The credential that this file had before ccs is gone from the key store.")]
pub(super) struct SecretIsGone;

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
        // An entry may have been deleted since it was saved.
        if self
            .fetch(&id)
            .is_err_and(|error| error.is::<SecretIsGone>())
        {
            self.unsaved.insert(id.clone(), secret);
        }
        id
    }

    pub fn fetch(&self, id: &str) -> Result<String> {
        if let Some(secret) = self.unsaved.get(id) {
            return Ok(secret.clone());
        }
        let key_ref = self.saved.get(id).ok_or(SecretIsGone)?;
        match self.key_store.get(key_ref) {
            Ok(secret) => Ok(secret.ok_or(SecretIsGone)?),
            Err(error) if error.is::<NoKeyring>() || error.is::<ParseError>() => {
                log::debug!("the key store is gone: {error:#}");
                bail!(SecretIsGone)
            }
            Err(error) => {
                Err(error.context("Cannot get the credential that this file had before ccs"))
            }
        }
    }

    /// Stashes everything in `values` that may be a credential, except the values in `ours`.
    /// Returns the text of each secret, for [`StashedSecrets::stash_pieces`].
    pub fn stash_values(&mut self, values: &mut Value, ours: &[&Value]) -> BTreeSet<String> {
        // Whatever ccs would hide on the screen counts as a credential.
        let masked = mask::value("", values);
        let masked_leaves = tree::leaves(&masked);
        let mut secrets = BTreeSet::new();
        for (leaf, masked_leaf) in tree::leaves_mut(values).into_iter().zip(masked_leaves) {
            let is_credential = leaf != masked_leaf && !ours.contains(&&*leaf);
            if is_credential && !is_stashed(leaf) {
                secrets.insert(leaf.as_str().map_or_else(|| leaf.to_string(), Into::into));
                let id = self.stash(leaf.to_string());
                *leaf = format!("{MARK}{id}").into();
            }
        }
        secrets
    }

    /// The string values in a file's `text` that an earlier change has stashed.
    pub fn stashed_earlier_in(&self, format: Format, text: &str) -> Vec<String> {
        if self.saved.is_empty() {
            return Vec::new();
        }
        let values = edit::parse(format, text).unwrap_or_default();
        let mut leaves = tree::leaves(&values);
        leaves.retain(|leaf| self.saved.contains_key(&digest(leaf.to_string())));
        let strings = leaves.into_iter().filter_map(Value::as_str);
        strings.map(Into::into).collect()
    }

    /// Stashes each piece of text in `patch` that contains one of `secrets`, or a key.
    pub fn stash_pieces(&mut self, patch: &mut Patch, secrets: &BTreeSet<String>) {
        self.stash_pieces_if(patch, |text| is_secret_text(text, secrets));
    }

    /// Stashes each piece of TOML in `patch` that may have a credential in a comment.
    pub fn stash_comments(&mut self, patch: &mut Patch) {
        self.stash_pieces_if(patch, |text| {
            let mut comments = text.lines().filter_map(|line| line.split_once('#'));
            comments.any(|(_, comment)| may_have_credential(comment))
        });
    }

    fn stash_pieces_if(&mut self, patch: &mut Patch, is_secret: impl Fn(&str) -> bool) {
        for piece in &mut patch.0 {
            if let Piece::Text(text) = piece
                && is_secret(text)
            {
                let id = self.stash(text.clone());
                *piece = Piece::Stashed(id, 0, text.len());
            }
        }
    }

    /// Stashes each text in `sources` that contains one of `secrets`, or a key.
    pub fn stash_sources(&mut self, sources: &mut SourceTexts, secrets: &BTreeSet<String>) {
        for text in sources.texts_mut() {
            if is_secret_text(text, secrets) {
                *text = format!("{MARK}{}", self.stash(text.clone()));
            }
        }
    }

    /// `sources` with their real texts. Without its text, a value only gets the default style.
    pub fn unstashed_sources(&self, sources: &SourceTexts) -> SourceTexts {
        let mut sources = sources.clone();
        for text in sources.texts_mut() {
            let Some(id) = text.strip_prefix(MARK) else {
                continue;
            };
            match self.fetch(id) {
                Ok(stashed) => *text = stashed,
                Err(error) => log::debug!("the earlier text of a field is left out: {error}"),
            }
        }
        sources
    }

    /// Puts the real credentials back into `values`. Those that are gone from the key store are
    /// left out, and their fields are returned.
    pub fn unstash_values(&self, values: &mut Value) -> Result<Vec<FieldPath>> {
        for leaf in tree::leaves_mut(values) {
            let Some(id) = stashed_id(leaf) else { continue };
            let secret = match self.fetch(id) {
                Err(error) if error.is::<SecretIsGone>() => continue,
                result => result?,
            };
            // The parser's error is dropped, so that no message can quote the secret.
            let parsed = serde_json::from_str(&secret).ok();
            *leaf = parsed.context("An entry in the key store is damaged.")?;
        }
        if !is_stashed(values) {
            return Ok(Vec::new());
        }
        let mut lost = tree::flatten(values);
        lost.retain(|(_, value)| is_stashed(value));
        let lost = lost.into_iter().map(|(field, _)| field).collect();
        remove_stashed(values);
        Ok(lost)
    }
}

fn remove_stashed(value: &mut Value) {
    match value {
        Value::Array(items) => {
            items.retain(|item| stashed_id(item).is_none());
            for item in items {
                remove_stashed(item);
            }
        }
        Value::Object(fields) => {
            fields.retain(|_, child| stashed_id(child).is_none());
            for child in fields.values_mut() {
                remove_stashed(child);
            }
        }
        _ => {}
    }
}

/// A key in a comment is in no value, so it is not among `secrets`.
fn is_secret_text(text: &str, secrets: &BTreeSet<String>) -> bool {
    let mut comments = text.lines().filter_map(comment_in);
    secrets.iter().any(|secret| may_contain(text, secret)) || comments.any(may_have_credential)
}

/// What follows the first comment marker of any format. The slashes of a URL are not one.
fn comment_in(line: &str) -> Option<&str> {
    let (start, _) = line.match_indices(['#', '/']).find(|&(start, _)| {
        let is_marker = ["#", "//", "/*"]
            .iter()
            .any(|marker| line[start..].starts_with(marker));
        is_marker && !line[..start].ends_with([':', '/'])
    })?;
    Some(line[start..].trim_start_matches(['#', '/', '*']))
}

/// A file may quote or escape a secret, but it has its runs of letters and digits as they are.
/// One common word in both is not enough, so the runs that are found must be half of the secret.
fn may_contain(text: &str, secret: &str) -> bool {
    let runs = secret.split(|c: char| !c.is_ascii_alphanumeric());
    let total: usize = runs.clone().map(str::len).sum();
    let found: usize = runs.filter(|run| text.contains(run)).map(str::len).sum();
    found * 2 >= total
}

/// Whether a comment has something like a key, or gives a value to a name such as `password`.
fn may_have_credential(comment: &str) -> bool {
    let names_credential = comment
        .split_once(['=', ':'])
        .is_some_and(|(name, _)| mask::is_credential_name(name.trim()));
    let mut words = comment.split_whitespace();
    names_credential || mask::text(comment).contains(mask::HIDDEN) || words.any(has_password)
}

fn has_password(word: &str) -> bool {
    word.contains("://") && word.contains('@')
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
    fn a_url_that_shares_a_word_with_a_secret_is_not_stashed() {
        assert!(!may_contain(
            "https://earlier.example",
            "sk-made-up-earlier-key"
        ));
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
        let secrets = stash.stash_values(&mut json!({ "api_key": "a/hunter2" }), &[]);
        let escaped = r#""a\/hunter2""#;
        let harmless = Piece::Text("model".into());
        let mut patch = Patch(vec![Piece::Text(escaped.into()), harmless.clone()]);
        stash.stash_pieces(&mut patch, &secrets);
        let stashed = Piece::Stashed(digest(escaped), 0, escaped.len());
        assert_eq!(patch.0, [stashed, harmless]);
    }
}
