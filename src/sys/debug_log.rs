//! The debug log, which says why ccs decided what it did. `CCS_LOG=debug` turns it on.
//!
//! Code writes to it with `log::debug!`. Every line is masked before it is shown.

use std::io::{self, Write};

use log::{LevelFilter, Log, Metadata, Record};

use super::mask;

pub const VARIABLE: &str = "CCS_LOG";

struct StderrLog;

/// Sends the log to standard error.
pub fn enable() {
    if log::set_logger(&StderrLog).is_ok() {
        log::set_max_level(LevelFilter::Debug);
    }
}

impl Log for StderrLog {
    /// Libraries are left out, because the HTTP and keyring libraries log what they send.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("ccs::")
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let module = record.target().trim_start_matches("ccs::");
        let message = mask::text(&record.args().to_string());
        let line = format!("debug: {module}: {message}\n");
        // If standard error is closed, nobody can be told.
        let _ = io::stderr().write_all(line.as_bytes());
    }

    fn flush(&self) {}
}
