//! Splices change a text, and a patch undoes them.
//!
//! A patch is a recipe for the old text. It copies what the new text still has, and stores only
//! what the edit removed. So it is small, and it contains nothing from the rest of the file.
//!
//! ```text
//! old text   a=one;b=2
//! splice     2..5 becomes "1"
//! new text   a=1;b=2
//! patch      Copy(0, 2)  Text("one")  Copy(3, 7)
//!            "a="        "one"        ";b=2"
//! ```

use std::{mem, ops::Range};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::error::UnsupportedLayout;

/// Most edits add fewer bytes than this, so the edited text is allocated only once.
const SPARE_CAPACITY: usize = 2048;

/// A range of bytes in a text, and the text that replaces it.
pub(super) type Splice = (Range<usize>, String);

/// One part of the old text. The numbers are the start and the end of a range of bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Piece {
    /// Bytes that the new text still has, at this range.
    Copy(usize, usize),
    /// Text that the edit removed.
    Text(String),
    /// Removed text that contains a credential. It is a range of the key store entry with this id.
    #[serde(rename = "sealed")]
    Stashed(String, usize, usize),
}

impl Piece {
    fn len(&self) -> usize {
        match self {
            Self::Copy(start, end) | Self::Stashed(_, start, end) => end - start,
            Self::Text(text) => text.len(),
        }
    }

    /// A part of this piece, counted from the piece's own start.
    fn slice(&self, part: Range<usize>) -> Self {
        match self {
            Self::Copy(start, _) => Self::Copy(start + part.start, start + part.end),
            Self::Text(text) => Self::Text(text[part].to_owned()),
            Self::Stashed(id, start, _) => {
                Self::Stashed(id.clone(), start + part.start, start + part.end)
            }
        }
    }
}

/// The pieces that rebuild an old text from a new one, in order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Patch(pub Vec<Piece>);

impl Patch {
    /// One patch that undoes two edits: the one that `self` undoes, and the one after it.
    ///
    /// `self` copies from the middle text, which no longer exists. But `later` is a recipe for
    /// that text, so each copy is replaced with the pieces of `later` that cover the same bytes.
    ///
    /// ```text
    /// first text    a=one;b=2
    /// middle text   a=1;b=2     self     Copy(0, 2)  Text("one")  Copy(3, 7)
    /// last text     a=1;b=two   later    Copy(0, 6)  Text("2")
    ///                           result   Copy(0, 2)  Text("one")  Copy(3, 6)  Text("2")
    /// ```
    pub fn then(&self, later: &Self) -> Self {
        let later_ranges = later.ranges();
        let mut combined = Self::default();
        for piece in &self.0 {
            let &Piece::Copy(start, end) = piece else {
                combined.push(piece.clone());
                continue;
            };
            let first = later_ranges.partition_point(|range| range.end <= start);
            for (source, range) in later.0[first..].iter().zip(&later_ranges[first..]) {
                if range.start >= end {
                    break;
                }
                let part_start = start.max(range.start) - range.start;
                let part_end = end.min(range.end) - range.start;
                combined.push(source.slice(part_start..part_end));
            }
        }
        combined
    }

    /// Rebuilds the old text from `newer`. The patch in the result leads back to `newer`.
    ///
    /// `read_stashed` gives the text of a key store entry by its id.
    pub fn apply(
        &self,
        newer: &str,
        mut read_stashed: impl FnMut(&str) -> Result<String>,
    ) -> Result<EditedText> {
        // Each gap between two copies is replaced with the removed text that belongs there.
        let mut splices = Vec::new();
        let mut gap_start = 0;
        let mut removed = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Copy(start, end) => {
                    splices.push((gap_start..*start, mem::take(&mut removed)));
                    gap_start = *end;
                }
                Piece::Text(text) => removed.push_str(text),
                Piece::Stashed(id, start, end) => {
                    let stashed = read_stashed(id)?;
                    let part = stashed.get(*start..*end);
                    removed.push_str(part.context("An entry in the key store is damaged.")?);
                }
            }
        }
        splices.push((gap_start..newer.len(), removed));
        EditedText::spliced(newer, splices)
    }

    /// Where each piece is in the text that this patch rebuilds.
    fn ranges(&self) -> Vec<Range<usize>> {
        let mut ranges = Vec::with_capacity(self.0.len());
        let mut start = 0;
        for piece in &self.0 {
            let end = start + piece.len();
            ranges.push(start..end);
            start = end;
        }
        ranges
    }

    /// Adds a piece unless it is empty. A copy that continues the last copy extends it.
    fn push(&mut self, piece: Piece) {
        if piece.len() == 0 {
            return;
        }
        if let Piece::Copy(start, end) = piece
            && let Some(Piece::Copy(_, last_end)) = self.0.last_mut()
            && *last_end == start
        {
            *last_end = end;
            return;
        }
        self.0.push(piece);
    }
}

/// A text after an edit, with the patch that undoes the edit.
#[derive(Clone)]
pub struct EditedText {
    pub text: String,
    pub to_old: Patch,
}

impl EditedText {
    /// Applies splices to `old`. They may come in any order, but they must not overlap.
    /// Insertions at the same offset appear in the order given.
    pub fn spliced(old: &str, mut splices: Vec<Splice>) -> Result<Self> {
        splices.sort_by_key(|(range, _)| (range.start, range.end));
        // An empty splice at the end makes the loop copy the rest of the text.
        splices.push((old.len()..old.len(), String::new()));

        let mut text = String::with_capacity(old.len() + SPARE_CAPACITY);
        let mut patch = Patch::default();
        let mut position = 0;
        for (range, replacement) in splices {
            let Some(kept) = old.get(position..range.start) else {
                bail!(UnsupportedLayout);
            };
            let Some(removed) = old.get(range.clone()) else {
                bail!(UnsupportedLayout);
            };
            patch.push(Piece::Copy(text.len(), text.len() + kept.len()));
            patch.push(Piece::Text(removed.to_owned()));
            text.push_str(kept);
            text.push_str(&replacement);
            position = range.end;
        }
        Ok(Self {
            text,
            to_old: patch,
        })
    }

    /// Edits the text further. The patch still leads back to the first text.
    pub fn then(self, splices: Vec<Splice>) -> Result<Self> {
        if splices.is_empty() {
            return Ok(self);
        }
        let next = Self::spliced(&self.text, splices)?;
        Ok(Self {
            text: next.text,
            to_old: self.to_old.then(&next.to_old),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn text(text: &str) -> Piece {
        Piece::Text(text.to_owned())
    }

    fn stashed(start: usize, end: usize) -> Piece {
        Piece::Stashed("id".to_owned(), start, end)
    }

    fn first_edit() -> EditedText {
        EditedText::spliced("a=one;b=2", vec![(2..5, "1".into())]).unwrap()
    }

    #[test]
    fn a_patch_stores_only_the_removed_text() {
        let edited = first_edit();
        assert_eq!(edited.text, "a=1;b=2");
        assert_eq!(
            edited.to_old.0,
            [Piece::Copy(0, 2), text("one"), Piece::Copy(3, 7)]
        );
    }

    #[test]
    fn two_edits_give_one_patch() {
        let edited = first_edit().then(vec![(6..7, "two".into())]).unwrap();
        assert_eq!(edited.text, "a=1;b=two");
        assert_eq!(
            edited.to_old.0,
            [Piece::Copy(0, 2), text("one"), Piece::Copy(3, 6), text("2")]
        );
    }

    #[test]
    fn text_that_was_added_and_removed_again_is_not_stored() {
        let added = EditedText::spliced("ab", vec![(1..1, "secret".into())]).unwrap();
        let removed = added.then(vec![(1..7, String::new())]).unwrap();
        assert_eq!(removed.to_old.0, [Piece::Copy(0, 2)]);
    }

    #[test]
    fn combining_patches_can_take_part_of_a_stashed_text() {
        let earlier = Patch(vec![Piece::Copy(1, 5)]);
        let later = Patch(vec![Piece::Copy(0, 2), stashed(10, 20)]);
        assert_eq!(earlier.then(&later).0, [Piece::Copy(1, 2), stashed(10, 13)]);
    }

    #[test]
    fn an_undo_can_be_undone() {
        let edited = first_edit();
        let undone = edited
            .to_old
            .apply(&edited.text, |_| unreachable!())
            .unwrap();
        assert_eq!(undone.text, "a=one;b=2");
        let redone = undone
            .to_old
            .apply(&undone.text, |_| unreachable!())
            .unwrap();
        assert_eq!(redone.text, "a=1;b=2");
    }

    #[test]
    fn stashed_text_comes_from_the_key_store() {
        let patch = Patch(vec![Piece::Copy(0, 4), stashed(0, 6)]);
        let restored = patch.apply("key=new", |_| Ok("secret".into()));
        assert_eq!(restored.unwrap().text, "key=secret");
    }

    #[test]
    fn a_stashed_text_that_is_too_short_is_an_error() {
        let patch = Patch(vec![stashed(0, 6)]);
        assert!(patch.apply("", |_| Ok("sec".into())).is_err());
    }

    #[test]
    fn insertions_at_one_offset_keep_their_order() {
        let splices = vec![(1..1, "x".into()), (0..1, "A".into()), (1..1, "y".into())];
        assert_eq!(EditedText::spliced("ab", splices).unwrap().text, "Axyb");
    }

    #[test]
    fn overlapping_splices_are_refused() {
        let splices = vec![(0..2, String::new()), (1..3, String::new())];
        assert!(EditedText::spliced("abc", splices).is_err());
    }

    #[test]
    fn the_stored_form_is_stable() {
        let patch = Patch(vec![Piece::Copy(0, 2), text("x"), stashed(0, 6)]);
        assert_eq!(
            serde_json::to_value(patch).unwrap(),
            json!([{"copy": [0, 2]}, {"text": "x"}, {"sealed": ["id", 0, 6]}])
        );
    }
}
