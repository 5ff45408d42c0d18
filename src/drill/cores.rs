//! Limiting how many agents start at the same time.
//!
//! A starting agent keeps a core busy for seconds, but one that waits to retry needs none.
//! So a trial reserves a core only while its agent is busy.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use crate::sys::parallel;

pub(super) struct CorePool {
    free: Mutex<usize>,
    released: Condvar,
}

/// The core is free again when this is dropped.
pub(super) struct ReservedCore<'a>(&'a CorePool);

impl CorePool {
    /// One core is left for the agents that are being timed.
    pub fn new() -> Self {
        let free = parallel::cores().saturating_sub(1).max(1);
        Self {
            free: Mutex::new(free),
            released: Condvar::new(),
        }
    }

    /// Waits until a core is free.
    pub fn reserve(&self) -> ReservedCore<'_> {
        let mut free = self.lock();
        while *free == 0 {
            free = self
                .released
                .wait(free)
                .unwrap_or_else(PoisonError::into_inner);
        }
        *free -= 1;
        ReservedCore(self)
    }

    fn lock(&self) -> MutexGuard<'_, usize> {
        self.free.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for ReservedCore<'_> {
    fn drop(&mut self) {
        *self.0.lock() += 1;
        self.0.released.notify_one();
    }
}
