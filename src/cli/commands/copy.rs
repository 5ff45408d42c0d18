//! `ccs copy`

use anyhow::Result;

use super::add;
use crate::{
    apply::{self, operations},
    cli::{
        args::{FromToArgs, Options},
        error::usage_error,
        report,
    },
    store::check_name,
    sys::Host,
};

pub fn run(host: &Host, options: Options, FromToArgs { from, to }: FromToArgs) -> Result<()> {
    check_name(&to).map_err(usage_error)?;
    let applied = operations::copy(&apply::open_store(host)?, &from, &to)?;
    report::applied(options, &applied, &add::summary(&applied.store, &to)?)
}
