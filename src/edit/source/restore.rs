//! Puts recorded texts in place of entries that an edit wrote in the default style.

use std::ops::Range;

use serde_json::Value;

use super::{EntryId, OutlinedText, SourceText, SourceTexts, count_blank_lines};
use crate::edit::{
    Document, EditedText, Format, comments, flow,
    outline::{Entry, Layout, Node},
    patch::Splice,
    splicer::Splicer,
    style::{FieldSyntax, Style},
    tree,
};

/// Each text is checked by parsing the whole file. This limits the time for a very large one.
const MAX_PARSED_BYTES: usize = 64 * 1024 * 1024;

/// `edited` is a file that had the value `old`, and now has `target`. It still has `target` after
/// this. `replaced` is what that edit itself removed, such as a list item that it moved.
pub(in crate::edit) fn restore(
    format: Format,
    mut edited: EditedText,
    old: &Value,
    target: &Value,
    recorded: &SourceTexts,
    replaced: &SourceTexts,
) -> EditedText {
    let restored = recorded.needed_for(old, target);
    let moved = replaced
        .0
        .iter()
        .filter(|text| text.has_same_value_in(target));
    let sources = restored.0.iter().chain(moved);
    for source in sources.take(MAX_PARSED_BYTES / edited.text.len().max(1)) {
        let results = attempts(format, &edited.text, source, old)
            .into_iter()
            .filter_map(|splices| edited.clone().then(splices).ok());
        let has_target = |result: &EditedText| Document::has_value(format, &result.text, target);
        match results.into_iter().find(has_target) {
            Some(result) => edited = result,
            None => log::debug!(
                "the earlier text of an entry in `{}` does not fit the file any more",
                tree::name(&source.parent)
            ),
        }
    }
    edited
}

/// The ways to restore one entry, the best first.
fn attempts(format: Format, text: &str, source: &SourceText, old: &Value) -> Vec<Vec<Splice>> {
    let Ok(document) = Document::parse(format, text) else {
        return Vec::new();
    };
    let Some(file) = document.outlined_text() else {
        return Vec::new();
    };
    let Some(entry) = WrittenEntry::find(&file, &document.value, source, old) else {
        return Vec::new();
    };
    let mut attempts = Vec::new();
    if source.was_removed || source.value_in(old).is_none() {
        attempts.extend(entry.moved());
    }
    attempts.push(entry.replaced());
    attempts
}

/// The entry that the edit wrote for a recorded value.
struct WrittenEntry<'a> {
    file: &'a OutlinedText<'a>,
    source: &'a SourceText,
    /// The field whose value the entry is in, or `None` for the root.
    owner: Option<&'a Entry>,
    parent: &'a Node,
    /// The value of `parent` before the edit.
    old_parent: Option<&'a Value>,
    /// The id of each entry of `parent`.
    ids: Vec<EntryId>,
    index: usize,
    span: Range<usize>,
}

/// What is written for an entry.
struct RestoredText {
    /// Comments that the user has added inside the entry since, as whole lines.
    lines_above: String,
    entry: String,
    /// It starts with its spaces, and is empty if there is none.
    trailing_comment: String,
}

impl<'a> WrittenEntry<'a> {
    fn find(
        file: &'a OutlinedText<'a>,
        values: &Value,
        source: &'a SourceText,
        old: &'a Value,
    ) -> Option<Self> {
        let mut owner = None;
        let mut parent = file.root;
        for key in &source.parent {
            let entry = parent.entries.iter().rfind(|entry| entry.key == *key)?;
            owner = Some(entry);
            parent = &entry.node;
        }
        let parent_value = tree::get(values, &source.parent)?;
        let ids: Vec<EntryId> = (0..parent.entries.len())
            .map(|index| EntryId::at(parent, parent_value, index))
            .collect();
        let index = ids.iter().rposition(|id| *id == source.id)?;
        Some(Self {
            file,
            source,
            owner,
            parent,
            old_parent: tree::get(old, &source.parent),
            ids,
            index,
            span: file.span_of(parent, &parent.entries[index])?,
        })
    }

    fn splicer(&self) -> Splicer<'a> {
        Splicer::new(self.file.text, Style::new(FieldSyntax::QuotedKey))
    }

    /// Replaces the entry where it is.
    fn replaced(&self) -> Vec<Splice> {
        let mut splicer = self.splicer();
        let has_comma = self.file.text[self.span.end..].starts_with(',');
        let end = self.span.end + usize::from(has_comma);
        let has_room_for_comment = splicer.ends_line(end);
        let restored = self.restored_text(&mut splicer, self.span.start, has_room_for_comment);
        splicer.insert(splicer.line_start(self.span.start), &restored.lines_above);
        splicer.replace(self.span.clone(), &restored.entry);
        splicer.insert(end, &restored.trailing_comment);
        let below = self.gap_lines(&splicer, splicer.next_line(end));
        self.remove_blank_lines(&mut splicer, &below);
        splicer.finish()
    }

    /// Removes the entry, and writes it after the one that it used to follow.
    fn moved(&self) -> Option<Vec<Splice>> {
        let previous = match &self.source.previous {
            Some(previous) => Some(self.ids.iter().rposition(|id| id == previous)?),
            None => None,
        };
        let new_index = previous.map_or(0, |index| index + 1);
        let previous_entry = previous.map(|index| &self.parent.entries[index]);
        let first_line = self.file.first_line_after(previous_entry, self.owner)?;

        let mut splicer = self.splicer();
        if self.parent.layout != Layout::Flow {
            self.remove_lines(&mut splicer)?;
            self.insert_lines(&mut splicer, first_line, "");
            return Some(splicer.finish());
        }
        // With another entry after it, the entry is sure to need a comma.
        if new_index >= self.index {
            return None;
        }
        flow::remove_entry(&mut splicer, self.parent, self.index);
        let next_start = self.parent.entries[new_index].head.start;
        if splicer.starts_line(next_start) {
            self.insert_lines(&mut splicer, first_line, ",");
        } else {
            let restored = self.restored_text(&mut splicer, next_start, false);
            let before_second = &self.file.text[..self.parent.entries[1].head.start];
            let space = if before_second.ends_with(',') {
                ""
            } else {
                " "
            };
            splicer.insert(splicer.line_start(next_start), &restored.lines_above);
            splicer.insert(next_start, &format!("{},{space}", restored.entry));
        }
        Some(splicer.finish())
    }

    /// `None` if the entry shares a line with a dash or a comment.
    fn remove_lines(&self, splicer: &mut Splicer) -> Option<()> {
        if !splicer.starts_line(self.span.start) || !splicer.ends_line(self.span.end) {
            return None;
        }
        splicer.remove(self.lines_of(self.index)?);
        Some(())
    }

    /// The whole lines of an entry of the parent. A TOML section has the blank line above it too.
    fn lines_of(&self, index: usize) -> Option<Range<usize>> {
        let splicer = self.splicer();
        let entry = &self.parent.entries[index];
        let span = self.file.span_of(self.parent, entry)?;
        let mut start = splicer.line_start(span.start);
        if self.file.is_section(entry)
            && let Some(blank_line) = self.file.blank_line_above(start)
        {
            start = blank_line.start;
        }
        Some(start..splicer.next_line(span.end))
    }

    fn insert_lines(&self, splicer: &mut Splicer, first_line: usize, comma: &str) {
        let gap = self.gap_lines(splicer, first_line);
        let (above, below) = gap.split_at(self.source.lines_above.min(gap.len()));
        let offset = above.last().map_or(first_line, |line| line.end);
        self.remove_blank_lines(splicer, below);

        let RestoredText {
            lines_above,
            entry,
            trailing_comment,
        } = self.restored_text(splicer, offset, true);
        let blank_line = if self.source.had_blank_line { "\n" } else { "" };
        let indent = splicer.indent(self.span.start);
        let lines = format!("{blank_line}{lines_above}{indent}{entry}{comma}{trailing_comment}\n");
        splicer.insert(offset, &lines);
    }

    /// Removes the blank lines that the entry left behind, since its text has them again.
    fn remove_blank_lines(&self, splicer: &mut Splicer, lines_below: &[Range<usize>]) {
        let text = self.file.text;
        let inside = count_blank_lines(&text[self.span.clone()]);
        let count = self.source.blank_lines.saturating_sub(inside);
        let blank_lines = lines_below
            .iter()
            .filter(|&line| text[line.clone()].trim().is_empty());
        for line in blank_lines.take(count) {
            splicer.remove(line.clone());
        }
    }

    /// The comment lines and blank lines from `offset` on. The entries that the edit added may be
    /// among them, since those are not all in place yet.
    fn gap_lines(&self, splicer: &Splicer, mut offset: usize) -> Vec<Range<usize>> {
        let added: Vec<Range<usize>> = (0..self.ids.len())
            .filter(|&index| self.is_added(index))
            .filter_map(|index| self.lines_of(index))
            .collect();
        let mut lines = Vec::new();
        while offset < self.file.text.len() {
            if let Some(entry) = added.iter().find(|entry| entry.contains(&offset)) {
                offset = entry.end;
                continue;
            }
            let line = offset..splicer.next_line(offset);
            let content = splicer.after_spaces(offset);
            let is_comment = self.file.comments.iter().any(|at| at.contains(&content));
            if !is_comment && !splicer.ends_line(content) && !self.is_document_start(&line) {
                break;
            }
            offset = line.end;
            lines.push(line);
        }
        lines
    }

    fn is_document_start(&self, line: &Range<usize>) -> bool {
        self.file.format == Format::Yaml && self.file.text[line.clone()].starts_with("---")
    }

    fn is_added(&self, index: usize) -> bool {
        let is_new_key = match &self.ids[index] {
            EntryId::Key(key) => self.old_parent.and_then(|old| old.get(key)).is_none(),
            EntryId::Item(_) => false,
        };
        index == self.index || is_new_key
    }

    /// Also removes the comments that the entry left behind, since its text has them again.
    fn restored_text(
        &self,
        splicer: &mut Splicer,
        destination: usize,
        has_room_for_comment: bool,
    ) -> RestoredText {
        let file = self.file;
        let mut inner = comments::within(&file.comments, &self.span).to_vec();
        let mut outer = self.comments_on_own_lines(splicer, destination);
        let mut take = |hash: &str| {
            if let Some(index) = inner.iter().position(|at| file.hash_of(at) == hash) {
                return Some(inner.remove(index));
            }
            let comment = outer.remove(outer.iter().position(|at| file.hash_of(at) == hash)?);
            splicer.remove(splicer.line_start(comment.start)..splicer.next_line(comment.end));
            Some(comment)
        };

        for hash in &self.source.comment_hashes {
            take(hash);
        }
        let mut trailing_comment = String::new();
        if has_room_for_comment
            && let Some(recorded) = &self.source.trailing_comment
            && let Some(comment) = take(&recorded.hash)
        {
            trailing_comment = format!("{}{}", recorded.spaces, &file.text[comment]);
        }

        let indent = splicer.indent(self.span.start);
        let mut lines_above = String::new();
        for comment in inner {
            lines_above.push_str(&format!("{indent}{}\n", &file.text[comment]));
        }
        let old_line_start = format!("\n{}", self.source.indent);
        let entry = self
            .source
            .text
            .replace(&old_line_start, &format!("\n{indent}"));
        RestoredText {
            lines_above: lines_above.replace("\r\n", "\n"),
            entry,
            trailing_comment: trailing_comment.replace("\r\n", "\n"),
        }
    }

    /// The comments outside the entry that are alone on their lines, the nearest first.
    fn comments_on_own_lines(&self, splicer: &Splicer, offset: usize) -> Vec<Range<usize>> {
        let mut found = self.file.comments.clone();
        found.retain(|comment| {
            let is_alone = splicer.starts_line(comment.start) && splicer.ends_line(comment.end);
            is_alone && !self.span.contains(&comment.start)
        });
        found.sort_by_key(|comment| comment.start.abs_diff(offset));
        found
    }
}
