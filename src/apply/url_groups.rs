//! Keeping each credential beside the URL that it was made for.
//!
//! A revert goes field by field, and keeps the user's edits. That could pair an edited URL with an
//! earlier credential, or an earlier URL with a new credential. The URL and its credentials are
//! then all reverted, and the edit is replaced.

use serde_json::Value;

use super::{file_rules::FileRules, revert::Reverted};
use crate::{
    agents::{FilePlan, UrlGroup, hook_origin},
    edit::{
        diff::Delta,
        tree::{self, FieldPath},
    },
    sys::urls,
};

/// `reverted` is the result of taking `delta` out of `current`.
pub(super) fn keep_together(
    reverted: &mut Reverted,
    current: &Value,
    delta: &Delta,
    rules: &FileRules,
) {
    for group in rules.url_groups(current) {
        let group = with_each_header(group, current, &delta.before);
        let revert = GroupRevert {
            group: &group,
            current,
            delta,
        };
        if revert.is_changed_by_delta() && revert.mixes_versions(reverted, rules) {
            log::debug!("reverting {} with its credentials", tree::name(&group.url));
            revert.revert_all(reverted);
        }
    }
}

/// A table of headers is reverted header by header, so each of them counts as a credential.
fn with_each_header(group: UrlGroup, current: &Value, before: &Value) -> UrlGroup {
    let mut other_credentials = Vec::new();
    for field in &group.other_credentials {
        let values = [current, before].map(|config| tree::get(config, field));
        let headers: Vec<_> = values
            .into_iter()
            .flatten()
            .flat_map(tree::fields)
            .collect();
        if headers.is_empty() {
            other_credentials.push(field.clone());
        }
        for (name, _) in headers {
            other_credentials.push([field.as_slice(), std::slice::from_ref(name)].concat());
        }
    }
    UrlGroup {
        other_credentials,
        ..group
    }
}

/// Removes each URL whose key could not be restored, if the agent would send its login there.
pub(super) fn remove_urls_without_key(
    values: &mut Value,
    lost: &[FieldPath],
    rules: &FileRules,
) -> Vec<FieldPath> {
    let mut removed = Vec::new();
    for group in rules.url_groups(values) {
        let lost_key = group.keys.iter().any(|key| lost.contains(key));
        // A URL of an agent that has no vendor never had a login of its own to lose.
        let leaves_vendor = group.default_url.is_some()
            && destination(&group, tree::get(values, &group.url)) != destination(&group, None);
        if lost_key && leaves_vendor && would_get_login(&group, values, rules) {
            tree::put(values, &group.url, None);
            removed.push(group.url);
        }
    }
    removed
}

/// Adds the URLs that the plan set to the value that they already had. A delta leaves those out,
/// but a revert must know which URL the credentials belong to.
pub(super) fn record_unchanged_urls(
    delta: &mut Delta,
    values: &Value,
    plan: &FilePlan,
    rules: &FileRules,
) {
    for group in rules.url_groups(values) {
        if plan.decides(&group.url) {
            record_unchanged_url(delta, &group, values);
        }
    }
}

/// The same for the delta of one change. `written` has what ccs wrote in all changes.
pub(super) fn copy_unchanged_urls(delta: &mut Delta, written: &Value, rules: &FileRules) {
    for group in rules.url_groups(written) {
        record_unchanged_url(delta, &group, written);
    }
}

fn record_unchanged_url(delta: &mut Delta, group: &UrlGroup, values: &Value) {
    let changes_credential = credentials(group).any(|field| is_in(delta, field));
    if let Some(url) = tree::get(values, &group.url)
        && changes_credential
        && !is_in(delta, &group.url)
    {
        tree::put(&mut delta.before, &group.url, Some(url.clone()));
        tree::put(&mut delta.after, &group.url, Some(url.clone()));
    }
}

struct GroupRevert<'a> {
    group: &'a UrlGroup,
    current: &'a Value,
    delta: &'a Delta,
}

impl GroupRevert<'_> {
    fn is_changed_by_delta(&self) -> bool {
        let mut fields = credentials(self.group).chain([&self.group.url]);
        fields.any(|field| is_in(self.delta, field))
    }

    fn mixes_versions(&self, reverted: &Reverted, rules: &FileRules) -> bool {
        let group = self.group;
        let result = destination(group, tree::get(&reverted.values, &group.url));
        if result != destination(group, self.earlier_url().as_ref()) {
            return self.restores_credential(&reverted.values)
                || would_get_login(group, &reverted.values, rules);
        }
        let is_moved = result != destination(group, tree::get(self.current, &group.url));
        is_moved && !self.added_credentials(reverted).is_empty()
    }

    fn revert_all(&self, reverted: &mut Reverted) {
        let mut originals = vec![(self.group.url.clone(), self.earlier_url())];
        for field in self.added_credentials(reverted) {
            let original = tree::get(&self.delta.before, &field).cloned();
            originals.push((field, original));
        }
        for (field, original) in originals {
            if tree::get(&reverted.values, &field) != original.as_ref() {
                tree::put(&mut reverted.values, &field, original);
                reverted.remove_created_parents(&field, self.delta);
                reverted.mark_replaced(field);
            }
        }
    }

    fn earlier_url(&self) -> Option<Value> {
        let url = &self.group.url;
        if is_in(self.delta, url) {
            return tree::get(&self.delta.before, url).cloned();
        }
        // Earlier versions of ccs did not record a URL that they left as it was.
        let hook = tree::get(&self.delta.after, self.group.hook.as_ref()?)?;
        hook_origin(hook).map(Into::into)
    }

    fn restores_credential(&self, values: &Value) -> bool {
        credentials(self.group).any(|field| {
            let value = tree::get(values, field);
            is_credential(value) && value != tree::get(self.current, field)
        })
    }

    /// The credentials that somebody has put there since the change, and that the revert keeps.
    fn added_credentials(&self, reverted: &Reverted) -> Vec<FieldPath> {
        let mut added = Vec::new();
        for field in credentials(self.group) {
            let value = tree::get(self.current, field);
            let is_kept = value == tree::get(&reverted.values, field);
            let is_original = value == tree::get(&self.delta.before, field);
            let was_cleared = self.group.keys.contains(field) || is_in(self.delta, field);
            if is_credential(value) && is_kept && was_cleared && !is_original {
                added.push(field.clone());
            }
        }
        added
    }
}

fn would_get_login(group: &UrlGroup, values: &Value, rules: &FileRules) -> bool {
    let has_key = group.keys.iter().any(|key| is_set(tree::get(values, key)));
    let has_url = is_set(tree::get(values, &group.url));
    group.gets_login && has_url && !has_key && rules.has_login()
}

fn credentials(group: &UrlGroup) -> impl Iterator<Item = &FieldPath> {
    group.keys.iter().chain(&group.other_credentials)
}

fn is_in(delta: &Delta, field: &[String]) -> bool {
    tree::get(&delta.before, field).is_some() || tree::get(&delta.after, field).is_some()
}

fn is_set(value: Option<&Value>) -> bool {
    value.is_some_and(|value| !value.is_null() && value != "")
}

/// A key hook does not count, because it gives its key only to its own origin.
fn is_credential(value: Option<&Value>) -> bool {
    is_set(value) && value.and_then(hook_origin).is_none()
}

/// The origin of a URL, or the text of a field that names a provider.
fn destination(group: &UrlGroup, url: Option<&Value>) -> Option<String> {
    let text = url.and_then(Value::as_str).filter(|text| !text.is_empty());
    let text = text.or(group.default_url)?;
    Some(urls::origin(text).unwrap_or_else(|| text.into()))
}
