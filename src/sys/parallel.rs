//! Doing slow work on several threads.

use std::{
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

/// Calls `work` for each item on at most `max_threads` threads. The results keep the items' order.
pub fn map<T: Sync, R: Send + Sync>(
    items: &[T],
    max_threads: usize,
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let results: Vec<OnceLock<R>> = items.iter().map(|_| OnceLock::new()).collect();
    let next_index = AtomicUsize::new(0);
    let worker = || {
        loop {
            let index = next_index.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { break };
            results[index].get_or_init(|| work(item));
        }
    };
    thread::scope(|scope| {
        // This thread is one of the workers.
        for _ in 1..max_threads.min(items.len()) {
            scope.spawn(worker);
        }
        worker();
    });
    results
        .into_iter()
        .filter_map(OnceLock::into_inner)
        .collect()
}

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}
