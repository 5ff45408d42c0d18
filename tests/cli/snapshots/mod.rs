//! Snapshots of what ccs writes and prints.
//!
//! Each test records a [`Transcript`], which is compared with two files:
//!
//! - `data/NAME.snap` has exit codes, standard output and files. Scripts and agents rely on these.
//! - `messages/NAME.snap` has what is written for people. Rewording a message changes only this file.
//!
//! To accept a change, run `INSTA_UPDATE=always cargo test --test cli snapshots` and read the diff.
#![cfg(target_os = "linux")]

mod agents;
mod commands;
mod stored_data;
mod transcript;
