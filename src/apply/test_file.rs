//! A JSON config in memory, on which tests run plans and follow restore patches.

use std::{collections::BTreeMap, path::Path, sync::LazyLock};

use serde_json::Value;

use super::{
    backward,
    file_edit::{FileUpdate, UserEdits},
    file_rules::FileRules,
    forward,
    leftovers::Remaining,
    stash::StashedSecrets,
    undo_patch::UndoPatch,
};
use crate::{
    agents::{ConfigRules, FilePlan},
    edit::Format,
    keys::KeyRef,
    sys::Host,
};

const RULES: ConfigRules = ConfigRules {
    shorthands: &[],
    own_tables: &["providers.ccs-*", "secrets.ccs-*"],
};

pub fn rules() -> FileRules<'static> {
    FileRules::without_agent(RULES, Format::Json)
}

/// Nothing is saved in its key store, so its home is never read.
static HOST: LazyLock<Host> = LazyLock::new(|| Host::empty(Path::new("unused")));
static NO_SAVED_SECRETS: BTreeMap<String, KeyRef> = BTreeMap::new();

pub fn empty_stash() -> StashedSecrets<'static> {
    StashedSecrets::new(&HOST, &NO_SAVED_SECRETS)
}

/// A plan that sets `values`, and removes the fields in `removed`.
pub fn plan(values: Value, removed: &[&str]) -> FilePlan {
    let mut plan = FilePlan::new("config.json", Format::Json);
    plan.set("", values);
    for field in removed {
        plan.remove(field);
    }
    plan
}

pub struct TestFile {
    pub text: Option<String>,
    pub restore_patch: Option<UndoPatch>,
    pub stash: StashedSecrets<'static>,
}

impl TestFile {
    pub fn new(text: Option<&str>) -> Self {
        Self {
            text: text.map(Into::into),
            restore_patch: None,
            stash: empty_stash(),
        }
    }

    pub fn apply(&mut self, plan: &FilePlan) -> UserEdits {
        let text = self.text.as_deref();
        let patch = self.restore_patch.as_ref();
        let update = forward::apply_plan(text, patch, plan, &rules(), &mut self.stash).unwrap();
        self.write(update)
    }

    /// The update that `off` would make.
    pub fn restoring(&self) -> FileUpdate {
        let patch = self.restore_patch.as_ref().unwrap();
        backward::apply_undo_patch(
            self.text.as_deref(),
            patch,
            Remaining::Nothing,
            &rules(),
            &self.stash,
        )
        .unwrap()
    }

    pub fn restore(&mut self) -> UserEdits {
        self.write(self.restoring())
    }

    pub fn write(&mut self, update: FileUpdate) -> UserEdits {
        self.text = update.edit.new_text().map(Into::into);
        self.restore_patch = update.restore_patch;
        update.user_edits
    }

    pub fn edit_by_hand(&mut self, from: &str, to: &str) {
        assert!(self.text().contains(from), "{}", self.text());
        self.text = Some(self.text().replace(from, to));
    }

    pub fn text(&self) -> &str {
        self.text.as_deref().unwrap()
    }

    pub fn values(&self) -> Value {
        serde_json::from_str(self.text()).unwrap()
    }
}
