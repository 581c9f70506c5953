//! Results on stdout, diagnostics on stderr.

mod event;
mod record;
mod text;

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::{Result, anyhow};

use crate::failure::OutputClosed;
pub use record::Record;
pub use text::{Escaped, hex, preview, write_line};

/// Prints one line of results at once.
pub fn print(line: impl Display) -> Result<()> {
    let mut stdout = io::stdout().lock();
    stdout
        .write_all(format!("{line}\n").as_bytes())
        .and_then(|()| stdout.flush())
        .map_err(|error| write_failure(&error, "stdout"))
}

/// Prints a diagnostic as one line, whatever names and peers' words it quotes.
pub fn note(message: impl Display) {
    let line = format!("{}\n", Escaped(message.to_string().as_bytes()));
    // With stderr gone there is nowhere left to complain.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Explains a failure to write results to `place`. A closed pipe ends the command quietly.
pub fn write_failure(error: &io::Error, place: impl Display) -> anyhow::Error {
    let fix = match error.kind() {
        io::ErrorKind::BrokenPipe => return OutputClosed.into(),
        io::ErrorKind::StorageFull => "free some space, or write elsewhere",
        _ => "check that its folder exists and that you may write there",
    };
    anyhow!("cannot write to {place}: {error}; {fix}")
}

/// Explains a failure to read `place`.
pub fn read_failure(error: &io::Error, place: impl Display) -> anyhow::Error {
    anyhow!("cannot read {place}: {error}; check that it is a file that you may read")
}

/// Whether results are for people or for scripts.
#[derive(Clone, Copy, clap::Args)]
pub struct Format {
    /// Print one JSON object a line
    #[arg(long)]
    pub json: bool,
}

impl Format {
    /// Prints one result in the chosen form.
    pub fn print(self, record: &Record, text: impl Display) -> Result<()> {
        if self.json {
            print(record)
        } else {
            print(text)
        }
    }

    /// Says where a server can be reached. Scripts wait for this line.
    pub fn listening(self, address: std::net::SocketAddr) -> Result<()> {
        let record = Record::event("listening").with("address", address.to_string());
        self.print(&record, format_args!("listening on {address}"))
    }
}
