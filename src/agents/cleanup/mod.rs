//! Recognising what ccs wrote into a config, without a record of it.
//!
//! Each agent implements [`CleanUp`] for its own fields. `marks.rs` recognises what looks the same
//! in every agent, such as a key hook, and `plugins.rs` finds ccs's plugins. `remove.rs` has the
//! removals that the agents share.

mod marks;
mod plugins;
mod remove;

use std::path::PathBuf;

use serde_json::Value;

pub(super) use self::remove::{remove_field, remove_items, remove_model_references};
pub use self::{
    marks::{has_own_mark, hook_origin, mentions_pin_hook, own_marks},
    remove::remove_and_prune,
};
use super::{Agent, AgentHome};
use crate::{
    edit::{
        Format,
        tree::{self, FieldPath},
    },
    sys::Host,
};

pub trait CleanUp: Sync {
    /// The files that a profile may write, apart from the main config and plugin folders.
    fn other_files(&self, _home: &AgentHome) -> Vec<(PathBuf, Format)> {
        Vec::new()
    }

    /// The folder in the agent's home that has a folder for each plugin.
    fn plugins_folder(&self) -> Option<&'static str> {
        None
    }

    /// Removes what only ccs can have written, apart from its own tables and its pin hook.
    fn remove_own_fields(&self, _config: &mut Value) {}

    /// If the config uses a profile from ccs, removes the ordinary fields that select it, such as
    /// the model. Users write those too, so this is only for a file of which ccs has no record.
    fn remove_selection(&self, _config: &mut Value) {}

    /// Removes the main config's records of a pin hook that is in another file. The hook may come
    /// from another machine, so this is for a config of which ccs has no record.
    fn remove_pin_hook_records(&self, _home: &AgentHome, _config: &mut Value) {}

    /// Removes what the agent cannot use because one of ccs's providers is not there.
    /// `exists` says whether a provider's id is defined, or is about to be.
    fn remove_references(&self, _config: &mut Value, _exists: &dyn Fn(&str) -> bool) {}

    /// The places in `config` where a URL and its credentials are separate fields. A URL in one of
    /// ccs's own tables or rows needs no group, because those stay or go as a whole.
    fn url_groups(&self, _config: &Value) -> Vec<UrlGroup> {
        Vec::new()
    }

    /// Whether the agent may have a credential from outside its config, such as a login, which it
    /// would send to a group's URL if the group has no key.
    fn has_login(&self, _host: &Host, _home: &AgentHome) -> bool {
        true
    }
}

/// A field that says where requests go, and the credentials that the agent sends there.
#[derive(Default)]
pub struct UrlGroup {
    pub url: FieldPath,
    /// The fields that the agent prefers to its login. Each plan that sets the URL clears them.
    pub keys: Vec<FieldPath>,
    /// The other fields that may have a credential, such as headers.
    pub other_credentials: Vec<FieldPath>,
    /// Where requests go if the field is absent.
    pub default_url: Option<&'static str>,
    /// The field with the key hook, if the URL is always at the origin that the hook names.
    pub hook: Option<FieldPath>,
    /// The agent sends its login to this URL if there is no key.
    pub gets_login: bool,
}

impl Agent {
    /// Removes what only ccs can have written from a config, except the tables in `kept_tables`.
    pub fn remove_own_fields(&self, config: &mut Value, kept_tables: &[FieldPath]) {
        let mut tables = self.rules.own_tables_in(config);
        tables.retain(|table| !kept_tables.contains(table));
        // Tables with the same name belong together, and only one of them may have a mark.
        let is_marked =
            |table: &Value| has_own_mark(table) || mentions_pin_hook(&table.to_string(), self.id);
        let mut marked_names = Vec::new();
        for table in &tables {
            if tree::get(config, table).is_some_and(is_marked) {
                marked_names.push(table.last());
            }
        }
        for table in &tables {
            if marked_names.contains(&table.last()) {
                remove_and_prune(config, table);
            }
        }
        self.cleanup.remove_own_fields(config);
    }

    pub fn remove_pin_hooks(&self, config: &mut Value) {
        remove::remove_pin_hooks(config, self.id);
    }

    /// Removes the references to providers of ccs's that neither `config` nor `planned` defines.
    pub fn remove_dangling_references(&self, config: &mut Value, planned: &Value) {
        let mut tables = self.rules.own_tables_in(config);
        tables.extend(self.rules.own_tables_in(planned));
        let exists = |id: &str| tables.iter().any(|table| table.ends_with(&[id.into()]));
        self.cleanup.remove_references(config, &exists);
    }
}
