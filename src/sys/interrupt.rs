//! Delaying Ctrl-C while there is something to clean up.

use std::sync::{
    Once,
    atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
};

use anyhow::{Result, ensure};

/// The exit code of a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

static GUARDS: AtomicUsize = AtomicUsize::new(0);
static WAS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// While a guard exists, Ctrl-C and SIGTERM do not end the process. They make
/// [`InterruptGuard::check`] fail instead.
pub struct InterruptGuard(());

impl InterruptGuard {
    pub fn install() -> Self {
        static HANDLER: Once = Once::new();
        GUARDS.fetch_add(1, SeqCst);
        HANDLER.call_once(|| {
            if let Err(error) = ctrlc::set_handler(on_interrupt) {
                log::debug!("Ctrl-C will end ccs at once: {error}");
            }
        });
        Self(())
    }

    pub fn check(&self) -> Result<()> {
        ensure!(
            !WAS_INTERRUPTED.load(SeqCst),
            "The command was interrupted."
        );
        Ok(())
    }
}

impl Drop for InterruptGuard {
    fn drop(&mut self) {
        GUARDS.fetch_sub(1, SeqCst);
    }
}

fn on_interrupt() {
    if GUARDS.load(SeqCst) == 0 {
        std::process::exit(INTERRUPTED);
    }
    WAS_INTERRUPTED.store(true, SeqCst);
}
