//! Running an agent until it exits or reaches a limit, and leaving none of its processes behind.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};

use crate::sys::{files, interrupt::InterruptGuard, processes};

/// Every descendant inherits this variable, which identifies it even after it detaches itself.
const MARKER_VARIABLE: &str = "CCS_SUPERVISED";
const MAX_OUTPUT_BYTES: u64 = 64 * 1024;
const POLL_INTERVAL: Duration = Duration::from_millis(15);
/// A process that a signal ended has no exit code, so it is reported with this one.
const ENDED_BY_SIGNAL: i32 = -1;

const ANSWER_WORDS: [&str; 2] = ["ok", "okay"];
/// With one of these, "ok" is part of an error, of "HTTP 200 OK" or of the prompt itself.
const NOT_ANSWER_WORDS: [&str; 5] = ["http", "error", "failed", "200", "reply"];
/// The level comes this early in a line such as `15:04:59 - httpx - INFO - …`.
const MAX_WORDS_TO_LOG_LEVEL: usize = 5;
const ERROR_WORDS: [&str; 4] = ["error", "fail", "invalid", "exceed"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    /// The process exited by itself, with this code.
    Exited(i32),
    /// ccs stopped the process.
    CutOff,
}

pub struct FinishedRun {
    pub ending: Ending,
    pub ended_at: Instant,
    /// The end of the output, without colours.
    pub stdout: String,
    pub stderr: String,
}

/// Runs `command` until it exits, or until `should_stop` returns true.
/// `should_stop` is given the time since the start.
pub fn supervise(
    mut command: Command,
    mut should_stop: impl FnMut(Duration) -> bool,
) -> Result<FinishedRun> {
    let interrupt = InterruptGuard::install();
    interrupt.check()?;

    // The output goes to files, because a pipe stays open as long as any descendant is alive.
    let stdout = tempfile::tempfile()?;
    let stderr = tempfile::tempfile()?;
    let run_id = files::unique_id();
    command
        .env(MARKER_VARIABLE, &run_id)
        .stdin(Stdio::null())
        .stdout(stdout.try_clone()?)
        .stderr(stderr.try_clone()?);
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);

    let started_at = Instant::now();
    let mut child = command
        .spawn()
        .with_context(|| format!("Cannot start {}", command.get_program().display()))?;
    let ending = loop {
        if let Some(status) = child.try_wait()? {
            break Ending::Exited(status.code().unwrap_or(ENDED_BY_SIGNAL));
        }
        if interrupt.check().is_err() || should_stop(started_at.elapsed()) {
            break Ending::CutOff;
        }
        thread::sleep(POLL_INTERVAL);
    };
    let ended_at = Instant::now();

    let running_child = match ending {
        // The id of a process that has exited may already belong to another process.
        Ending::Exited(_) => None,
        Ending::CutOff => Some(child.id()),
    };
    processes::end_tree(running_child, Some(&format!("{MARKER_VARIABLE}={run_id}")));
    child.wait()?;
    interrupt.check()?;

    Ok(FinishedRun {
        ending,
        ended_at,
        stdout: read_end(stdout)?,
        stderr: read_end(stderr)?,
    })
}

fn read_end(mut file: File) -> Result<String> {
    let start = file.metadata()?.len().saturating_sub(MAX_OUTPUT_BYTES);
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(console::strip_ansi_codes(&text).into())
}

impl FinishedRun {
    /// Whether the agent answered the test prompt. Some agents print an error as their answer.
    pub fn said_ok(&self) -> bool {
        self.stdout.lines().any(is_answer)
    }

    /// The line that a user would take as the agent's result.
    pub fn last_message(&self) -> Option<String> {
        if let Some(answer) = lines_from_end(&self.stdout).find(|line| !is_log(line)) {
            return Some(answer.into());
        }
        let is_error = |line: &&str| mentions_error(line) && !is_log(line);
        if let Some(error) = lines_from_end(&self.stderr).find(is_error) {
            return Some(error.into());
        }
        lines_from_end(&self.stderr).next().map(String::from)
    }
}

/// The lines that have a letter or a digit, the last one first.
fn lines_from_end(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .rev()
        .map(str::trim)
        .filter(|line| line.contains(char::is_alphanumeric))
}

fn is_answer(line: &str) -> bool {
    let lower_case = line.to_lowercase();
    let words: Vec<&str> = lower_case.split(|c: char| !c.is_alphanumeric()).collect();
    let has_any = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
    has_any(&ANSWER_WORDS) && !has_any(&NOT_ANSWER_WORDS) && !is_log(line)
}

fn mentions_error(line: &str) -> bool {
    let lower_case = line.to_lowercase();
    ERROR_WORDS.iter().any(|word| lower_case.contains(word))
}

/// Whether the line is part of a stack trace, has a low log level after a time, or starts with a
/// tag such as `[agent/embedded]`.
fn is_log(line: &str) -> bool {
    let mut first_words = line.split_whitespace().take(MAX_WORDS_TO_LOG_LEVEL);
    if line.starts_with("at ") || first_words.any(|word| matches!(word, "DEBUG" | "INFO")) {
        return true;
    }
    let Some(rest) = line.strip_prefix('[') else {
        return false;
    };
    rest.split_once("] ")
        .is_some_and(|(tag, _)| tag == tag.to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finished(stdout: &str, stderr: &str) -> FinishedRun {
        FinishedRun {
            ending: Ending::Exited(0),
            ended_at: Instant::now(),
            stdout: stdout.into(),
            stderr: stderr.into(),
        }
    }

    #[test]
    fn ok_counts_only_as_an_answer() {
        assert!(finished("Starting\nOK.\n", "").said_ok());
        for output in ["HTTP 200 OK", "> reply ok", "[plugins] ok", "token"] {
            assert!(!finished(output, "ok").said_ok(), "{output}");
        }
    }

    #[test]
    fn the_last_message_skips_logs_and_empty_lines() {
        let run = finished("first\nlast\n[agent/embedded] done\n---\n", "Error: x");
        assert_eq!(run.last_message().unwrap(), "last");
    }

    #[test]
    fn without_an_answer_the_last_message_is_the_error() {
        let run = finished("", "Invalid key\n  at fail (main.js)\nBye\n");
        assert_eq!(run.last_message().unwrap(), "Invalid key");
        assert_eq!(finished("", "Hi\nBye\n").last_message().unwrap(), "Bye");
    }
}
