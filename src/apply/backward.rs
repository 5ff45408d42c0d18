//! Taking one file back to an earlier version, for `off` and `undo`.

use anyhow::Result;
use serde_json::Value;

use super::{
    file_edit::{FileEdit, FileUpdate, ParsedFile, UserEdits},
    stash::StashedSecrets,
    undo_patch::UndoPatch,
};
use crate::{
    agents::ConfigRules,
    edit::{
        diff,
        tree::{self, FieldPath},
    },
    sys::urls,
};

/// Follows `patch` from `text`, which is the file now. The earlier bytes come back exactly if
/// nobody else has changed the file. Otherwise it is reverted field by field.
///
/// The result has no restore patch.
pub(super) fn apply_undo_patch(
    text: Option<&str>,
    patch: &UndoPatch,
    rules: ConfigRules,
    stash: &StashedSecrets,
) -> Result<FileUpdate> {
    let current = text.unwrap_or_default();
    let (mut edit, user_edits) = if let Some(exact) = patch.exact_patch_for(current) {
        let earlier = exact.apply(current, |id| stash.fetch(id))?;
        let edit = FileEdit::between(patch.format, text, earlier)?;
        (edit, UserEdits::default())
    } else if text.is_some() {
        log::debug!("the file changed since ccs wrote it, so it is reverted field by field");
        revert_field_by_field(current, patch, rules, stash)?
    } else {
        log::debug!("the file was deleted since ccs wrote it, so it stays deleted");
        let edit = FileEdit::replace_text(patch.format, None, "")?.then_delete()?;
        (edit, UserEdits::default())
    };

    let is_empty = matches!(edit.new.text.trim(), "" | "{}");
    if is_empty && !patch.existed {
        edit = edit.then_delete()?;
    }
    Ok(FileUpdate {
        edit,
        user_edits,
        restore_patch: None,
    })
}

fn revert_field_by_field(
    text: &str,
    patch: &UndoPatch,
    rules: ConfigRules,
    stash: &StashedSecrets,
) -> Result<(FileEdit, UserEdits)> {
    let mut patch = patch.clone();
    stash.unstash_values(&mut patch.delta.before)?;
    stash.unstash_values(&mut patch.delta.after)?;

    let file = ParsedFile::parse(patch.format, Some(text))?;
    let mut values = file.values().clone();
    // A URL that the user edited must still be reverted if it leads to the gateway.
    let replaced = treat_gateway_urls_as_ours(&mut values, &patch, rules);
    let reverted = patch.revert_fields(&values, None, rules);
    // A large config should not be in memory three times.
    drop(values);

    let edit = file.edit_to(&reverted.values)?;
    let kept = reverted.edited_fields;
    Ok((edit, UserEdits { kept, replaced }))
}

/// Finds the URLs that the user edited but that still have our gateway's origin. They get the
/// value that ccs wrote again, so that reverting removes them. Returns their paths.
///
/// If such a URL stayed while the key hook is removed, the agent would send its own login to the
/// gateway. A URL in one of ccs's own tables can stay, because the whole table then stays.
fn treat_gateway_urls_as_ours(
    config: &mut Value,
    patch: &UndoPatch,
    rules: ConfigRules,
) -> Vec<FieldPath> {
    let mut reset = Vec::new();
    for written in diff::differences(&patch.delta.before, &patch.delta.after) {
        let current = tree::get(config, &written.path);
        let is_edited = current != written.new && current != written.old;
        if is_edited
            && have_same_origin(current, written.new)
            && !patch.is_in_own_table(&written.path, rules)
        {
            tree::put(config, &written.path, written.new.cloned());
            reset.push(written.path);
        }
    }
    reset
}

fn have_same_origin(a: Option<&Value>, b: Option<&Value>) -> bool {
    let origin = |value: Option<&Value>| urls::origin(value?.as_str()?);
    origin(a).is_some() && origin(a) == origin(b)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::apply::test_file::{TestFile, plan};

    const ORIGINAL: &str =
        "{\r\n\t\"token\" : \"sk-\\u0039f3c1d7e5b2a4c6d8e0f\",\r\n\t\"model\":\"mine\"\r\n}";

    fn switched_file() -> TestFile {
        let mut file = TestFile::new(Some(ORIGINAL));
        let values = json!({ "model": "a-1", "url": "https://a.example/v1" });
        file.apply(&plan(values, &["token"]));
        file
    }

    fn file_with_own_tables() -> TestFile {
        let mut file = TestFile::new(Some("{}"));
        let values = json!({
            "model": "a-1",
            "providers": { "ccs-a": { "url": "https://a.example/v1", "key": "secret" } },
            "secrets": { "ccs-a": { "command": "hook" } },
        });
        file.apply(&plan(values, &[]));
        file
    }

    #[test]
    fn the_original_bytes_come_back_after_several_switches() {
        let mut file = switched_file();
        file.apply(&plan(json!({ "model": "b", "x": [1] }), &["token"]));
        file.restore();
        assert_eq!(file.text(), ORIGINAL);
    }

    #[test]
    fn after_an_outside_edit_only_our_values_are_reverted() {
        let mut file = switched_file();
        file.edit_by_hand("\"a-1\"", "\"edited\", \"theme\": \"dark\"");
        let edits = file.restore();
        assert_eq!(
            file.values(),
            json!({ "model": "edited", "theme": "dark", "token": "sk-9f3c1d7e5b2a4c6d8e0f" })
        );
        assert_eq!(edits.kept, [["model"]]);
    }

    #[test]
    fn an_edited_url_of_our_gateway_is_removed() {
        let mut file = switched_file();
        file.edit_by_hand("/v1", "/v2");
        let edits = file.restore();
        assert_eq!(file.values().get("url"), None);
        assert_eq!(edits.replaced, [["url"]]);
    }

    #[test]
    fn a_url_of_another_gateway_is_kept() {
        let mut file = switched_file();
        file.edit_by_hand("a.example", "other.example");
        file.restore();
        assert_eq!(file.values()["url"], "https://other.example/v1");
    }

    #[test]
    fn an_edited_own_table_stays_whole_with_the_tables_of_the_same_name() {
        let mut file = file_with_own_tables();
        file.edit_by_hand("/v1", "/v2");
        let edits = file.restore();
        let expected = json!({
            "providers": { "ccs-a": { "url": "https://a.example/v2", "key": "secret" } },
            "secrets": { "ccs-a": { "command": "hook" } },
        });
        assert_eq!(file.values(), expected);
        assert_eq!(
            edits.kept,
            [vec!["providers", "ccs-a", "url"], vec!["secrets", "ccs-a"]]
        );
    }

    #[test]
    fn own_tables_are_removed_if_the_edit_is_elsewhere() {
        let mut file = file_with_own_tables();
        file.edit_by_hand("a-1", "edited");
        file.restore();
        assert_eq!(file.values(), json!({ "model": "edited" }));
    }

    #[test]
    fn a_file_that_ccs_created_is_deleted() {
        let mut file = TestFile::new(None);
        file.apply(&plan(json!({ "model": "a" }), &[]));
        file.edit_by_hand(":", " : ");
        file.restore();
        assert_eq!(file.text, None);
    }

    #[test]
    fn a_file_that_the_user_deleted_stays_deleted() {
        let mut file = switched_file();
        file.text = None;
        file.restore();
        assert_eq!(file.text, None);
    }
}
