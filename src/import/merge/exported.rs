//! Importing a provider from `ccs export`. It is always added whole, and never joined to another.

use serde_json::Value;

use super::{Merger, optional_fields::is_risky};
use crate::{
    agents,
    import::{
        Candidate, ImportedProvider, SkipReason, candidate::field_of, export::KEY_FIELD, names,
    },
    keys::Secret,
    profile::{Field, Provider},
    store::{TableField, fields_in_table, provider_to_table},
};

impl Merger<'_> {
    /// Returns the index of the new provider.
    pub(super) fn add_exported(
        &mut self,
        candidate: &Candidate,
        name: &str,
        table: &Value,
    ) -> Result<usize, SkipReason> {
        let mut provider = Provider::new(&names::slug(name));
        for agent in agents::all() {
            if table[agent.id].is_object() {
                provider.add_profile(agent.id);
            }
        }
        for field in required_fields(table) {
            field.set_on(&mut provider)?;
        }
        self.check_new_provider(&mut provider)?;
        let key = self.read_key(candidate, table[KEY_FIELD].as_str())?;

        for index in self.providers.at_same_origin(&provider) {
            let existing = &self.providers[index];
            if is_duplicate(existing, &provider, key.as_ref()) {
                return Err(SkipReason::AlreadyImported {
                    provider: existing.provider.name.clone(),
                });
            }
        }
        for field in fields_in_table(table) {
            if is_optional(&field) {
                self.set_or_skip(candidate, &mut provider, &field);
            }
        }
        Ok(self.providers.add_new(provider, key))
    }
}

/// Whether the user may refuse a field, or its value may be different on this machine.
fn is_optional(field: &TableField) -> bool {
    is_risky(&field.name) || field_of(&field.name) == Some(Field::SessionDir)
}

/// The fields that are imported exactly as they are.
fn required_fields(table: &Value) -> Vec<TableField> {
    let mut fields = fields_in_table(table);
    fields.retain(|field| {
        // Only the user's own `--allow-http` can allow an unencrypted URL.
        let allows_http = field_of(&field.name) == Some(Field::AllowHttp);
        field.name != KEY_FIELD && !allows_http && !is_optional(field)
    });
    fields
}

/// Whether `existing` is what an earlier import of `new` would have left. Its name may have got a
/// number, its optional fields may have been refused, and its key may have been set afterwards.
fn is_duplicate(existing: &ImportedProvider, new: &Provider, key: Option<&Secret>) -> bool {
    let old = &existing.provider;
    let has_other_key = key.is_some() && existing.key.as_ref() != key;
    names::is_variant_of(&old.name, &new.name)
        && !has_other_key
        && agents::of_provider(old).eq(agents::of_provider(new))
        && required_fields(&provider_to_table(old)) == required_fields(&provider_to_table(new))
}
