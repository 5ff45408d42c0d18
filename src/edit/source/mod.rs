//! Remembers how removed and replaced entries were written, so that they can come back as they
//! were, also after somebody else has edited the file.
//!
//! `record` collects the texts before an edit. After a later edit has written the same values in
//! the default style, `restore` puts the texts in their place.

mod record;
mod restore;

use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(super) use self::{record::record, restore::restore};
use super::{
    Format,
    outline::{Entry, Layout, Node},
    splicer::{after_spaces, line_start, next_line},
    tree::{self, FieldPath},
};
use crate::sys::text::digest;

/// No config that a person wrote loses more entries than this. The limit keeps the history small.
const MAX_TEXTS: usize = 256;

/// How the entries that some edits removed or replaced were written. The newest edit is first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceTexts(Vec<SourceText>);

/// One field or list item. Only `text` has content from the file. The rest is keys and hashes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct SourceText {
    /// The mapping or list that the entry is in.
    parent: FieldPath,
    id: EntryId,
    value_hash: String,
    /// From the start of the key or dash to the end of the value, with LF line endings.
    text: String,
    /// The white space at the start of its first line.
    indent: String,
    /// The hashes of the comments in `text`. An edit leaves them in the file.
    comment_hashes: Vec<String>,
    /// How many blank lines of `text` the edit leaves, as it removes a block line by line.
    blank_lines: usize,
    trailing_comment: Option<TrailingComment>,
    /// `None` for the first entry of its parent.
    previous: Option<EntryId>,
    /// How many comment lines and blank lines separate it from the previous entry.
    lines_above: usize,
    /// Whether the edit removed a blank line above it, as it does for a TOML section.
    had_blank_line: bool,
    /// Whether it lost its position. A replaced entry does not.
    was_removed: bool,
}

/// Tells an entry from the others in its parent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum EntryId {
    Key(String),
    /// The hash of a list item's value.
    Item(String),
}

/// The comment after an entry, on its last line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct TrailingComment {
    spaces: String,
    hash: String,
}

impl SourceTexts {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The texts, which may contain credentials. A caller may swap them for something else while
    /// they are stored. A text that does not give its entry's value is never used.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.0.iter_mut().map(|source| &mut source.text)
    }

    /// The texts of these edits and of a later one. An entry that both have keeps its older text.
    ///
    /// `wanted` has the fields that may be restored one day. The texts of others are dropped.
    pub fn then(&self, later: &Self, wanted: &Value) -> Self {
        let mut earlier = self.0.clone();
        let mut merged = Vec::new();
        for source in &later.0 {
            let known = earlier
                .iter_mut()
                .find(|known| known.parent == source.parent && known.id == source.id);
            match known {
                Some(known) => known.was_removed |= source.was_removed,
                None => merged.push(source.clone()),
            }
        }
        merged.append(&mut earlier);
        merged.retain(|source| source.is_in(wanted));
        // The oldest texts are the user's own, so they are the ones to keep.
        merged.drain(..merged.len().saturating_sub(MAX_TEXTS));
        Self(merged)
    }

    /// The texts of the entries that an edit from `old` to `target` writes again.
    /// An entry that the edit does not write is as the user wants it.
    pub fn needed_for(&self, old: &Value, target: &Value) -> Self {
        let mut needed = self.0.clone();
        needed.retain(|text| text.has_same_value_in(target) && !text.has_same_value_in(old));
        Self(needed)
    }

    /// Moves each list item that `target` has, and `current` lacks, to where it was recorded.
    pub fn restore_item_order(&self, current: &Value, target: &mut Value) {
        for source in &self.0 {
            if !matches!(source.id, EntryId::Item(_)) || source.value_in(current).is_some() {
                continue;
            }
            if let Some(Value::Array(items)) = tree::get(target, &source.parent) {
                let mut items = items.clone();
                source.move_item(&mut items);
                tree::put(target, &source.parent, Some(items.into()));
            }
        }
    }
}

impl SourceText {
    /// Whether `values` has this field, or the list of this item, with any value.
    fn is_in(&self, values: &Value) -> bool {
        match self.id {
            EntryId::Key(_) => self.value_in(values).is_some(),
            EntryId::Item(_) => tree::get(values, &self.parent).is_some(),
        }
    }

    fn value_in<'a>(&self, values: &'a Value) -> Option<&'a Value> {
        self.id.value_in(tree::get(values, &self.parent)?)
    }

    fn has_same_value_in(&self, values: &Value) -> bool {
        self.value_in(values)
            .is_some_and(|value| hash(value) == self.value_hash)
    }

    fn move_item(&self, items: &mut [Value]) {
        let index_of = |id: &EntryId| items.iter().position(|item| EntryId::of_item(item) == *id);
        let destination = match &self.previous {
            Some(previous) => index_of(previous).map(|index| index + 1),
            None => Some(0),
        };
        if let Some(destination) = destination
            && let Some(index) = index_of(&self.id)
            && destination < index
        {
            items[destination..=index].rotate_right(1);
        }
    }
}

impl EntryId {
    fn of_item(item: &Value) -> Self {
        Self::Item(hash(item))
    }

    /// The id of one entry of `node`, whose value is `parent`.
    fn at(node: &Node, parent: &Value, index: usize) -> Self {
        match parent.get(index) {
            Some(item) => Self::of_item(item),
            None => Self::Key(node.entries[index].key.clone()),
        }
    }

    fn value_in<'a>(&self, parent: &'a Value) -> Option<&'a Value> {
        match self {
            Self::Key(key) => parent.get(key),
            Self::Item(_) => tree::items(parent).find(|item| Self::of_item(item) == *self),
        }
    }
}

/// The order of a mapping's fields does not change its hash.
fn hash(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    digest(sorted.to_string())
}

/// A text with its outline and its comments.
pub(super) struct OutlinedText<'a> {
    pub format: Format,
    pub text: &'a str,
    pub root: &'a Node,
    pub comments: Vec<Range<usize>>,
}

impl OutlinedText<'_> {
    /// The text of an entry of `parent`. `None` for a TOML table that may be in several places.
    fn span_of(&self, parent: &Node, entry: &Entry) -> Option<Range<usize>> {
        if self.format != Format::Toml || parent.layout == Layout::Flow {
            return Some(entry.span());
        }
        let is_line = |entry: &Entry| matches!(entry.node.layout, Layout::Leaf | Layout::Flow);
        if is_line(entry) {
            // The head is only the last key of `a.b.c = 1`.
            let start = after_spaces(self.text, line_start(self.text, entry.head.start));
            return Some(start..entry.node.span.end);
        }
        if self.is_section(entry) && entry.node.entries.iter().all(is_line) {
            return Some(entry.node.span.start..end_of(entry));
        }
        None
    }

    fn is_section(&self, entry: &Entry) -> bool {
        self.format == Format::Toml && entry.node.layout == Layout::Block
    }

    /// The first line on which an entry of `owner` can start, if it follows `previous`. The root
    /// has no owner. `None` for the first entry of a TOML table that has only subtables.
    fn first_line_after(&self, previous: Option<&Entry>, owner: Option<&Entry>) -> Option<usize> {
        if let Some(previous) = previous {
            return Some(next_line(self.text, end_of(previous)));
        }
        let node = owner.map_or(self.root, |owner| &owner.node);
        match (node.layout, owner) {
            (Layout::Flow, _) => Some(next_line(self.text, node.span.start)),
            (Layout::Block, Some(owner)) => Some(next_line(self.text, owner.head.end)),
            (Layout::Block, None) => Some(0),
            (Layout::Dotted, _) => Some(line_start(self.text, node.entries.first()?.head.start)),
            _ => None,
        }
    }

    fn hash_of(&self, comment: &Range<usize>) -> String {
        digest(self.text[comment.clone()].trim_end())
    }

    /// The line above the one that `offset` is on, if it is blank.
    fn blank_line_above(&self, offset: usize) -> Option<Range<usize>> {
        let end = line_start(self.text, offset);
        let start = line_start(self.text, end.checked_sub(1)?);
        self.text[start..end]
            .trim()
            .is_empty()
            .then_some(start..end)
    }
}

fn count_blank_lines(text: &str) -> usize {
    text.lines().filter(|line| line.trim().is_empty()).count()
}

/// The end of an entry with all that is inside it. The span of a TOML table is only its header.
fn end_of(entry: &Entry) -> usize {
    let inner_end = entry.node.entries.iter().map(end_of).max();
    entry.node.span.end.max(inner_end.unwrap_or_default())
}

#[cfg(test)]
mod tests;
