//! Providers and their settings, as plain data. Nothing here reads or writes.
//!
//! A [`Provider`] is a gateway with one key. It has default [`Settings`], and a profile for each
//! agent that uses it. A profile can have settings of its own, which override the defaults.
//!
//! The table in `fields.rs` defines every setting, and `parse.rs` checks their values.
//! An [`Endpoint`] turns the settings into the URLs of one protocol.
//!
//! Agents appear here only by id. `agents::Profile` joins a provider with a real agent.

mod endpoint;
mod fields;
mod parse;
mod provider;
mod settings;
mod storage;

pub use self::{
    endpoint::{Endpoint, ModelRequest, UrlStyle},
    fields::{Field, FieldKind, Settings},
    parse::check_url,
    provider::Provider,
    settings::{KeySource, MIN_SAFE_TIMEOUT, Role, Setting, without_context_suffix},
};
