//! Reverting the latest change.

use anyhow::Result;

use super::Change;
use crate::apply::history::HistoryEntry;

/// What an `undo` does that the user may have to confirm.
#[derive(Debug, PartialEq)]
pub struct UndoSummary {
    /// The name of the change that is reverted.
    pub label: String,
    /// The providers whose keys it deletes.
    pub deleted_keys: Vec<String>,
    /// The providers that go back to an earlier origin, with a key that was stored after they left
    /// that origin.
    pub redirected_keys: Vec<String>,
}

impl Change<'_> {
    /// Reverts the latest change that has a label, and all the changes after it.
    /// `None` means that there is no such change, and then this one should not be committed.
    ///
    /// The commit reverts the files, so [`Change::store`] has the same providers until then.
    pub fn undo(&mut self) -> Result<Option<UndoSummary>> {
        while let Some(entry) = self.history.pop()? {
            let state = &mut self.store.state;
            if let Some((old_name, new_name)) = &entry.renamed {
                state.rename_provider(new_name, old_name);
            }
            state.selection = entry.selection_before.clone();

            let summary = self.summarize(&entry);
            self.undone.push(entry);
            if let Some(summary) = summary {
                for provider in &summary.deleted_keys {
                    self.delete_key(provider);
                }
                return Ok(Some(summary));
            }
        }
        Ok(None)
    }

    /// `None` means that the entry has no label.
    fn summarize(&self, entry: &HistoryEntry) -> Option<UndoSummary> {
        let label = entry.label.clone()?;
        let keys = &self.store.state.keys;

        let mut deleted_keys = entry.added_keys.clone();
        deleted_keys.retain(|provider| keys.contains_key(provider));

        let mut redirected_keys = Vec::new();
        for (provider, key_then) in &entry.moved_keys {
            if keys
                .get(provider)
                .is_some_and(|key_now| key_now != key_then)
            {
                redirected_keys.push(provider.clone());
            }
        }
        Some(UndoSummary {
            label,
            deleted_keys,
            redirected_keys,
        })
    }
}
