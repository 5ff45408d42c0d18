//! Collects the texts of the entries that an edit removes or replaces.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    EntryId, MAX_TEXTS, OutlinedText, SourceText, SourceTexts, TrailingComment, count_blank_lines,
    hash,
};
use crate::edit::{
    comments,
    outline::{Entry, EntryChanges, Layout, Node},
    splicer::{SPACES, indent, line_start},
    tree::{self, FieldPath},
};

/// `old` is the value of `file`, and `new` is the value that it is about to get.
pub(in crate::edit) fn record(file: &OutlinedText, old: &Value, new: &Value) -> SourceTexts {
    let mut recorder = Recorder {
        file,
        path: FieldPath::new(),
        found: Vec::new(),
    };
    recorder.record_entries(None, old, Some(new));
    SourceTexts(recorder.found)
}

struct Recorder<'a> {
    file: &'a OutlinedText<'a>,
    /// The mapping or list whose entries are being recorded.
    path: FieldPath,
    found: Vec<SourceText>,
}

impl Recorder<'_> {
    /// `owner` is the field whose value is `old`, or `None` for the root.
    fn record_entries(&mut self, owner: Option<&Entry>, old: &Value, new: Option<&Value>) {
        let node = owner.map_or(self.file.root, |owner| &owner.node);
        if matches!(node.layout, Layout::Leaf | Layout::Opaque) {
            return;
        }
        if old.is_array() {
            for index in lost_items(node, old, new) {
                self.record_entry(owner, old, index, true);
            }
            return;
        }
        for (index, entry) in node.entries.iter().enumerate() {
            let new_value = new.and_then(|new| new.get(&entry.key));
            let Some(old_value) = old.get(&entry.key) else {
                continue;
            };
            if new_value == Some(old_value) {
                continue;
            }
            let is_recorded = !keeps_entries(old_value, new_value)
                && self.record_entry(owner, old, index, new_value.is_none());
            // Somebody may add to a list, and then only its items come back as they were.
            if !is_recorded || old_value.is_array() {
                self.path.push(entry.key.clone());
                self.record_entries(Some(entry), old_value, new_value);
                self.path.pop();
            }
        }
    }

    /// Returns whether the entry could be recorded as one text.
    fn record_entry(
        &mut self,
        owner: Option<&Entry>,
        parent: &Value,
        index: usize,
        was_removed: bool,
    ) -> bool {
        if self.found.len() >= MAX_TEXTS {
            return false;
        }
        let Some(source) = self.source_text(owner, parent, index, was_removed) else {
            return false;
        };
        self.found.push(source);
        true
    }

    fn source_text(
        &self,
        owner: Option<&Entry>,
        parent: &Value,
        index: usize,
        was_removed: bool,
    ) -> Option<SourceText> {
        let file = self.file;
        let node = owner.map_or(file.root, |owner| &owner.node);
        let entry = node.entries.get(index)?;
        let span = file.span_of(node, entry)?;
        let value = parent.get(index).or(parent.get(&entry.key))?;

        let previous = index.checked_sub(1);
        let first_line = file.first_line_after(previous.map(|index| &node.entries[index]), owner);
        let own_line = line_start(file.text, span.start);
        let above = file.text.get(first_line.unwrap_or(own_line)..own_line);
        let line_count = above.unwrap_or_default().lines().count();
        let had_blank_line = file.is_section(entry) && file.blank_line_above(span.start).is_some();

        let blank_lines = match entry.node.layout {
            Layout::Block if entry.has_key() => count_blank_lines(&file.text[span.clone()]),
            _ => 0,
        };
        let inner_comments = comments::within(&file.comments, &span);
        Some(SourceText {
            parent: self.path.clone(),
            id: EntryId::at(node, parent, index),
            value_hash: hash(value),
            text: file.text[span.clone()].replace("\r\n", "\n"),
            indent: indent(file.text, span.start).to_owned(),
            comment_hashes: inner_comments.iter().map(|at| file.hash_of(at)).collect(),
            blank_lines,
            trailing_comment: self.trailing_comment(span.end),
            previous: previous.map(|index| EntryId::at(node, parent, index)),
            lines_above: line_count.saturating_sub(usize::from(had_blank_line)),
            had_blank_line,
            was_removed,
        })
    }

    fn trailing_comment(&self, entry_end: usize) -> Option<TrailingComment> {
        let file = self.file;
        let comment = comments::within(&file.comments, &(entry_end..file.text.len())).first()?;
        let between = &file.text[entry_end..comment.start];
        let spaces = between.strip_prefix(',').unwrap_or(between);
        if !spaces.trim_matches(SPACES).is_empty() {
            return None;
        }
        Some(TrailingComment {
            spaces: spaces.to_owned(),
            hash: file.hash_of(comment),
        })
    }
}

/// The indexes of the items that the editor removes or changes.
fn lost_items(node: &Node, old: &Value, new: Option<&Value>) -> Vec<usize> {
    let Some(changes) = new.and_then(|new| EntryChanges::between(node, old, new)) else {
        return (0..node.entries.len()).collect();
    };
    let Some(changed) = changes.changed.first() else {
        return changes.removed;
    };
    let index = node
        .entries
        .iter()
        .position(|entry| entry.head == changed.entry.head);
    index.into_iter().collect()
}

/// Whether some of a mapping's fields or a list's items stay. Its text must not be recorded then,
/// since it may have credentials that the edit does not touch.
fn keeps_entries(old: &Value, new: Option<&Value>) -> bool {
    match (old, new) {
        (Value::Object(old), Some(Value::Object(new))) => {
            old.keys().any(|key| new.contains_key(key))
        }
        (Value::Array(old), Some(new)) => {
            let old: HashSet<&Value> = old.iter().collect();
            tree::items(new).any(|item| old.contains(item))
        }
        _ => false,
    }
}
