//! One command's median time and peak memory.

use std::{
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use crate::support::{Machine, run};

const BUDGET: Duration = Duration::from_millis(1500);
const FEWEST_RUNS: usize = 5;
const MOST_RUNS: usize = 500;

#[derive(Clone, Copy)]
pub struct Cost {
    pub ms: f64,
    pub mib: f64,
}

impl std::fmt::Display for Cost {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let decimals = if self.ms < 10.0 { 2 } else { 0 };
        write!(f, "{:.decimals$} ms, {:.1} MiB", self.ms, self.mib)
    }
}

/// Runs `lines` in turn, so that each can undo the one before, and measures the first `timed` of them.
pub fn measure(machine: &Machine, lines: &[&str], timed: usize) -> Cost {
    // This pass also warms up the caches.
    let mut peak_kib: f64 = 0.0;
    for (index, line) in lines.iter().enumerate() {
        let kib = peak_memory_kib(machine, line);
        if index < timed {
            peak_kib = peak_kib.max(kib);
        }
    }

    let started = Instant::now();
    let mut times = Vec::new();
    while times.len() < FEWEST_RUNS || (started.elapsed() < BUDGET && times.len() < MOST_RUNS) {
        for (index, line) in lines.iter().enumerate() {
            let time = wall_time(machine, line);
            if index < timed {
                times.push(time);
            }
        }
    }
    times.sort();
    let median = times[times.len() / 2];
    Cost {
        ms: median.as_secs_f64() * 1e3,
        mib: peak_kib / 1024.0,
    }
}

/// The first word is a program in the machine's `bin`, or an absolute path.
fn command(machine: &Machine, line: &str) -> Command {
    let words = shlex::split(line).unwrap();
    let mut command = machine.command(machine.bin.join(&words[0]));
    command.args(&words[1..]);
    command
}

fn wall_time(machine: &Machine, line: &str) -> Duration {
    let input = std::fs::File::open(machine.bin.join("input")).unwrap();
    let mut command = command(machine, line);
    command
        .stdin(input)
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let started = Instant::now();
    assert!(command.status().unwrap().success(), "{command:?}");
    started.elapsed()
}

/// A child's peak includes its parent's memory at the fork, so the small `time` program is the parent.
fn peak_memory_kib(machine: &Machine, line: &str) -> f64 {
    let ran = run(
        &mut command(machine, &format!("/usr/bin/time -f %M {line}")),
        "key",
    )
    .ok();
    ran.err.lines().last().unwrap().parse().unwrap()
}
