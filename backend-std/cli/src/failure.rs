//! How the command ends: 0 on success, 1 on a failure, 2 on wrong usage.
//!
//! An error's text gives its cause, then a semicolon and the likely fix.

use std::process::ExitCode;

use crate::output;

/// Flags that are each valid, but do not work together.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

/// Whoever read our results has had enough. It unwinds like an error, and is none.
#[derive(Debug, thiserror::Error)]
#[error("the output was closed")]
pub struct OutputClosed;

/// Prints what went wrong, if anything, in one line.
pub fn report(outcome: anyhow::Result<()>) -> ExitCode {
    match outcome {
        Err(error) if !error.is::<OutputClosed>() => {
            output::note(format_args!("error: {error:#}"));
            ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
        }
        _ => ExitCode::SUCCESS,
    }
}
