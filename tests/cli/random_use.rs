//! Random commands between outside edits, checked against a model of what belongs to the user.
//!
//! `model` knows the user's values and comments, and has the checks. `commands` and `outside_edits`
//! are the steps. A failure prints its seed, and the fewest of its steps that still fail.
//!
//! ```sh
//! CCS_TEST_SEEDS=100..400 cargo test --test cli random_use
//! ```

mod commands;
mod configs;
mod model;
mod outside_edits;

use std::{env, ops::Range};

use anyhow::Result;
use fastrand::Rng;

use self::{
    commands::{add_first_providers, run_any_command, turn_everything_off, undo},
    model::Model,
    outside_edits::{edit_every_file, edit_one_file},
};

const DEFAULT_SEEDS: Range<u64> = 0..4;
const STEPS: usize = 40;

type Action = fn(&mut Model, &mut Rng) -> Result<()>;

/// Each step has a seed of its own, so that it can run without the steps before it.
#[derive(Clone, Copy)]
struct Step {
    action: Action,
    seed: u64,
}

struct Failure {
    error: anyhow::Error,
    log: Vec<String>,
}

#[test]
fn random_commands_and_outside_edits_lose_nothing_and_leak_no_key() {
    let mut failed_seeds = Vec::new();
    for seed in seeds() {
        let steps = random_steps(seed);
        let Err(failure) = run(seed, &steps) else {
            continue;
        };
        // Shortening takes many runs, so only the first failure gets it.
        let Failure { error, log } = if failed_seeds.is_empty() {
            shorten(seed, steps, failure)
        } else {
            failure
        };
        println!("Seed {seed}:\n  {}\n{error:#}\n", log.join("\n  "));
        failed_seeds.push(seed);
    }
    assert!(failed_seeds.is_empty(), "failed seeds: {failed_seeds:?}");
}

fn seeds() -> Range<u64> {
    let Ok(text) = env::var("CCS_TEST_SEEDS") else {
        return DEFAULT_SEEDS;
    };
    let number = |text: &str| text.parse::<u64>().expect("a seed such as 7, or 0..100");
    match text.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}

fn random_steps(seed: u64) -> Vec<Step> {
    let mut rng = Rng::with_seed(seed);
    let mut steps = Vec::new();
    while steps.len() < STEPS {
        let actions: &[Action] = match rng.u8(..20) {
            // This is the hardest case for `undo`, and chance alone would rarely give it.
            0 => &[turn_everything_off, edit_every_file, undo],
            1..=4 => &[edit_every_file],
            5..=8 => &[edit_one_file],
            _ => &[run_any_command],
        };
        for &action in actions {
            let seed = rng.u64(..);
            steps.push(Step { action, seed });
        }
    }
    steps.push(Step {
        action: turn_everything_off,
        seed,
    });
    steps
}

fn run(seed: u64, steps: &[Step]) -> Result<(), Failure> {
    let mut model = Model::new(&mut Rng::with_seed(seed));
    run_steps(&mut model, steps).map_err(|error| Failure {
        error,
        log: model.log,
    })
}

fn run_steps(model: &mut Model, steps: &[Step]) -> Result<()> {
    add_first_providers(model)?;
    for step in steps {
        (step.action)(model, &mut Rng::with_seed(step.seed))?;
        model.check_files()?;
    }
    Ok(())
}

/// Leaves out each step that the failure does not need.
fn shorten(seed: u64, mut steps: Vec<Step>, mut failure: Failure) -> Failure {
    for index in (0..steps.len()).rev() {
        let mut fewer = steps.clone();
        fewer.remove(index);
        if let Err(shorter) = run(seed, &fewer) {
            steps = fewer;
            failure = shorter;
        }
    }
    failure
}
