//! Setting the fields that a provider can work without. A bad one is skipped, and the rest stay.

use std::path::Path;

use anyhow::{Result, ensure};

use super::Merger;
use crate::{
    import::{Candidate, SkipReason, candidate::field_of},
    profile::{Field, FieldKind, Provider},
    store::{TableField, check_provider},
    sys::mask,
};

/// A field that is imported only if the user accepts it.
pub struct RiskyField<'a> {
    /// Where it was found.
    pub source: &'a str,
    pub name: &'a str,
    pub value: &'a str,
}

/// Whether a field runs a command, reads a variable, or adds to what the agent sends or runs.
pub(super) fn is_risky(name: &str) -> bool {
    matches!(
        field_of(name),
        Some(Field::KeyCommand | Field::KeyEnv | Field::Env | Field::Headers)
    )
}

pub(super) fn is_key_source(name: &str) -> bool {
    field_of(name).is_some_and(|field| field.kind() == FieldKind::KeySource)
}

impl Merger<'_> {
    /// Sets a field, or lists it as skipped and leaves `provider` as it was.
    pub(super) fn set_or_skip(
        &mut self,
        candidate: &Candidate,
        provider: &mut Provider,
        field: &TableField,
    ) {
        match self.with_field(candidate, provider, field) {
            Ok(changed) => *provider = changed,
            Err(error) => {
                let reason = format!("`{}`: {}", mask::text(&field.name), error.root_cause());
                self.skip(candidate, SkipReason::Rejected(reason));
            }
        }
    }

    /// A copy of `provider` with the field set.
    fn with_field(
        &self,
        candidate: &Candidate,
        provider: &Provider,
        field: &TableField,
    ) -> Result<Provider> {
        let mut changed = provider.clone();
        self.adapt_field(candidate, field).set_on(&mut changed)?;
        check_provider(&changed)?;
        // The user is asked last, so that the question never shows an invalid value or a key.
        if is_risky(&field.name) {
            let risky = RiskyField {
                source: &candidate.label,
                name: &field.name,
                value: &field.text,
            };
            ensure!(
                (self.accept)(&risky)?,
                "ccs imports this only if you accept it at a prompt."
            );
        }
        Ok(changed)
    }

    /// A source's field in the form that ccs saves.
    fn adapt_field(&self, candidate: &Candidate, field: &TableField) -> TableField {
        let mut field = field.clone();
        // A provider has only one key, so a profile cannot say where it comes from.
        if is_key_source(&field.name) {
            field.agent = None;
        }
        // A relative path would mean another folder in ccs's own config.
        if field_of(&field.name) == Some(Field::SessionDir) {
            let folder = self
                .host
                .absolute_from(&candidate.folder, Path::new(&field.text));
            field.text = folder.to_string_lossy().into_owned();
        }
        field
    }
}
