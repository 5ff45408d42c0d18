//! The errors that decide ccs's exit code.

/// The command line itself is wrong, so ccs exits with 2.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct UsageError(anyhow::Error);

/// A check failed, and its report has already said why. ccs exits with 1 and adds no message.
#[derive(Debug, thiserror::Error)]
#[error("A check failed.")]
pub struct CheckFailed;

/// The command has printed its answer, and an agent expects this exit code with it.
#[derive(Debug, thiserror::Error)]
#[error("The exit code is {0}.")]
pub struct ExitWith(pub u8);

/// Marks an error as a mistake in the command line.
pub fn usage_error(error: anyhow::Error) -> anyhow::Error {
    UsageError(error).into()
}
