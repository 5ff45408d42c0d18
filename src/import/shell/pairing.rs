//! Deciding which key belongs to which URL.
//!
//! A key and a URL belong together only if one block sets both, and no other reading is likely.

use super::{
    evaluate::{Assignment, Evaluation, Resolved, TOP_SCOPE},
    family::Family,
};

/// A URL with its key. Either may be missing.
pub(super) struct Pair<'a> {
    pub url: Option<&'a Assignment>,
    /// An SDK may have two variables for the key.
    pub keys: Vec<&'a Assignment>,
}

/// One URL, or the key variables that are set next to one another.
#[derive(Clone)]
struct Item<'a> {
    is_url: bool,
    assignments: Vec<&'a Assignment>,
}

impl Item<'_> {
    fn is_active(&self) -> bool {
        self.assignments[0].value != Resolved::Inactive
    }

    fn paragraph(&self) -> usize {
        self.assignments[0].paragraph
    }
}

impl<'a> Pair<'a> {
    fn new(items: &[&Item<'a>]) -> Self {
        let mut url = None;
        let mut keys = Vec::new();
        for item in items.iter().filter(|item| item.is_active()) {
            if item.is_url {
                url = Some(item.assignments[0]);
            } else {
                keys.clone_from(&item.assignments);
            }
        }
        Self { url, keys }
    }

    pub fn assignments(&self) -> impl Iterator<Item = &'a Assignment> {
        self.url.into_iter().chain(self.keys.iter().copied())
    }

    /// The assignment that comes first in the text.
    pub fn start(&self) -> &'a Assignment {
        let first = self.assignments().min_by_key(|each| each.line);
        first.expect("a pair has a URL or a key")
    }

    /// Whether the URL is still set at the end of the script.
    pub fn is_current(&self, evaluation: &Evaluation) -> bool {
        let Some(url) = self.url else { return false };
        let last = evaluation.assignments.iter().rfind(|each| {
            each.scope == TOP_SCOPE && each.name == url.name && each.value != Resolved::Inactive
        });
        last.is_some_and(|last| std::ptr::eq(last, url))
    }
}

/// Every URL and key of the family that the script sets, in the order of the text.
pub(super) fn find_pairs(evaluation: &Evaluation, family: Family) -> Vec<Pair<'_>> {
    let mut assignments: Vec<&Assignment> = evaluation.assignments.iter().collect();
    assignments.retain(|each| family.contains(&each.name));
    assignments.sort_by_key(|each| each.scope);
    let mut pairs = Vec::new();
    for section in assignments.chunk_by(|a, b| a.scope == b.scope && a.section == b.section) {
        for items in split_at_unset(section, family) {
            pairs.extend(pair_items(&items));
        }
    }
    pairs.retain(|pair| pair.assignments().next().is_some());
    pairs.sort_by_key(|pair| pair.start().line);
    pairs
}

/// What comes after the removal of a URL or a key does not belong to what came before it.
fn split_at_unset<'a>(assignments: &[&'a Assignment], family: Family) -> Vec<Vec<Item<'a>>> {
    let mut groups = Vec::new();
    let mut items: Vec<Item> = Vec::new();
    for &assignment in assignments {
        let is_url = family.is_url(&assignment.name);
        let is_empty_key = !is_url && assignment.value == Resolved::Text(String::new());
        if assignment.value == Resolved::Unset || is_empty_key {
            let mut active = items.iter().filter(|item| item.is_active());
            if active.any(|item| has_variable(item, &assignment.name)) {
                groups.push(std::mem::take(&mut items));
            }
            continue;
        }
        match items.last_mut() {
            Some(last) if !is_url && is_same_key(last, assignment) => {
                last.assignments.push(assignment);
            }
            _ => items.push(Item {
                is_url,
                assignments: vec![assignment],
            }),
        }
    }
    groups.push(items);
    groups
}

fn has_variable(item: &Item, name: &str) -> bool {
    item.assignments.iter().any(|each| each.name == name)
}

fn is_same_key(item: &Item, assignment: &Assignment) -> bool {
    !item.is_url
        && item.paragraph() == assignment.paragraph
        && item.is_active() == (assignment.value != Resolved::Inactive)
        && !has_variable(item, &assignment.name)
}

fn pair_items<'a>(items: &[Item<'a>]) -> Vec<Pair<'a>> {
    // If there is only one URL and one key, the blank lines between them do not matter.
    let active: Vec<&Item> = items.iter().filter(|item| item.is_active()).collect();
    if let [first, second] = active[..]
        && first.is_url != second.is_url
        && first.paragraph() != second.paragraph()
    {
        let mut inactive = items.iter().filter(|item| !item.is_active());
        let is_beside_its_kind = |item: &Item| {
            let same_kind = if item.is_url == first.is_url {
                first
            } else {
                second
            };
            item.paragraph() == same_kind.paragraph()
        };
        if inactive.all(is_beside_its_kind) {
            return vec![Pair::new(&active)];
        }
    }
    let paragraphs = items.chunk_by(|a, b| a.paragraph() == b.paragraph());
    paragraphs.flat_map(pair_paragraph).collect()
}

fn pair_paragraph<'a>(items: &[Item<'a>]) -> Vec<Pair<'a>> {
    let all: Vec<&Item> = items.iter().collect();
    let mut active = all.clone();
    active.retain(|item| item.is_active());
    // A URL in a comment still shows which key is its own, so the comments are tried first.
    for candidates in [&all, &active] {
        if alternates(candidates) {
            return candidates.chunks(2).map(Pair::new).collect();
        }
    }
    // As in the shell, a later value replaces an earlier one. That is safe if there is one URL,
    // or if all the URLs come before all the keys.
    let url_count = all.iter().filter(|item| item.is_url).count();
    let last_url = active.iter().rposition(|item| item.is_url);
    let last_key = active.iter().rposition(|item| !item.is_url);
    let mut pairs = Vec::new();
    if (url_count == 1 || all.is_sorted_by_key(|item| !item.is_url))
        && let Some(url) = last_url
        && let Some(key) = last_key
    {
        let later = active.remove(url.max(key));
        let earlier = active.remove(url.min(key));
        pairs.push(Pair::new(&[earlier, later]));
    }
    pairs.extend(active.chunks(1).map(Pair::new));
    pairs
}

/// Whether the items are URL, key, URL, key and so on, or the same with the keys first.
fn alternates(items: &[&Item]) -> bool {
    items.len().is_multiple_of(2) && items.windows(2).all(|two| two[0].is_url != two[1].is_url)
}

/// Whether a key without a URL may be for one of the URLs in the script.
pub(super) fn may_have_url(
    key: &Assignment,
    pairs: &[Pair],
    evaluation: &Evaluation,
    family: Family,
) -> bool {
    let is_url = |each: &&Assignment| family.is_url(&each.name);
    let urls: Vec<&Assignment> = evaluation.assignments.iter().filter(is_url).collect();
    let before = urls
        .iter()
        .rfind(|url| url.scope == key.scope && url.line <= key.line);
    if before.is_some_and(|url| url.value == Resolved::Unset) {
        return false;
    }
    let is_near = |url: &&Assignment| {
        url.value == Resolved::Inactive || evaluation.is_within(key.scope, url.scope)
    };
    urls.iter().any(is_near) || pairs.iter().any(|pair| pair.keys.is_empty())
}

/// The script's other assignments that apply to the pair at `index`, in the order of the text.
pub(super) fn settings_of<'a>(
    index: usize,
    pairs: &[Pair],
    evaluation: &'a Evaluation,
    family: Family,
) -> Vec<&'a Assignment> {
    let scope = pairs[index].start().scope;
    let mut settings = Vec::new();
    for assignment in &evaluation.assignments {
        if !family.contains(&assignment.name)
            && assignment.value != Resolved::Inactive
            && evaluation.is_within(scope, assignment.scope)
            && owner_of(assignment, pairs).is_none_or(|owner| owner == index)
        {
            settings.push(assignment);
        }
    }
    // An inner block overrides an outer one, wherever it is in the text.
    settings.sort_by_key(|assignment| assignment.scope);
    settings
}

/// The gateway that a setting was written for. One that comes before them all is shared.
fn owner_of(setting: &Assignment, pairs: &[Pair]) -> Option<usize> {
    let mut owner = None;
    for (index, pair) in pairs.iter().enumerate() {
        let start = pair.start();
        if start.scope != setting.scope || pair.url.is_none() {
            continue;
        }
        let has_owner_nearby =
            owner.is_some_and(|owner: usize| pairs[owner].start().paragraph == setting.paragraph);
        let is_nearby = start.paragraph == setting.paragraph;
        if start.line <= setting.line || (is_nearby && !has_owner_nearby) {
            owner = Some(index);
        }
    }
    owner
}
