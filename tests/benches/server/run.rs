//! One round: starts the two processes, tells them when to count, and checks what they report.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use serde_json::Value;

use crate::Outcome;
use crate::roles::{CLIENTS, TICK};

const WARM_UP: Duration = Duration::from_millis(700);
/// For the last messages to arrive.
const DRAIN: Duration = Duration::from_millis(200);

/// The share of the inputs, and of the snapshots, that must arrive.
const LEAST_DELIVERED: f64 = 0.999;

/// The server's, for each second.
#[derive(Clone, Copy)]
pub struct Figures {
    /// In milliseconds.
    pub cpu: f64,
    pub delivered: f64,
    /// The share of its ticks that the slower process got through.
    pub pace: f64,
    pub system_calls: Option<f64>,
    pub datagrams: Option<f64>,
}

/// `None` if the round does not count.
pub fn round(row: &str, library: &str, length: Duration) -> Outcome<Option<Figures>> {
    let mut server = Process::start(&[row, "--library", library, "--as-server"])?;
    let address = server.line()?;
    let mut clients = Process::start(&[row, "--library", library, "--as-clients-of", &address])?;
    clients.line()?;
    for phase in [WARM_UP, length] {
        thread::sleep(phase);
        server.advance()?;
        clients.advance()?;
    }
    thread::sleep(DRAIN);
    // The clients end first, or they would see the server leave.
    let (clients, server) = (clients.finish()?, server.finish()?);

    let number = |report: &Value, name| report[name].as_f64().ok_or("a report is incomplete");
    let (snapshots, inputs) = (number(&server, "sent")?, number(&clients, "sent")?);
    let delivered = f64::min(
        number(&server, "received")? / inputs,
        number(&clients, "received")? / snapshots,
    );
    let pace = snapshots.min(inputs) / (length.div_duration_f64(TICK) * CLIENTS as f64);
    if delivered < LEAST_DELIVERED {
        eprintln!("{row}: a round of {library} delivered only {delivered:.4}");
        return Ok(None);
    }
    let seconds = snapshots / CLIENTS as f64 * TICK.as_secs_f64();
    let rate = |name| number(&server, name).map(|total| total / seconds);
    Ok(Some(Figures {
        cpu: rate("cpu_ms")?,
        delivered,
        pace,
        system_calls: rate("system_calls").ok(),
        datagrams: rate("datagrams").ok(),
    }))
}

struct Process {
    child: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Process {
    fn start(arguments: &[&str]) -> Outcome<Self> {
        let mut command = Command::new(env::current_exe()?);
        let mut child = command
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let output = BufReader::new(child.stdout.take().ok_or("no pipe")?).lines();
        Ok(Self { child, output })
    }

    fn line(&mut self) -> Outcome<String> {
        Ok(self.output.next().ok_or("a process ended early")??)
    }

    /// Ends it, and returns its report.
    fn finish(mut self) -> Outcome<Value> {
        self.advance()?;
        Ok(self.line()?.parse()?)
    }

    /// Moves it to its next phase.
    fn advance(&mut self) -> Outcome<()> {
        Ok(writeln!(self.child.stdin.as_ref().ok_or("no pipe")?)?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It has usually ended by itself.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
