//! Where received messages go: stdout, a line each, or a file, raw.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::{iter, panic};

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use same_file::Handle;
use senet_std::{Event, Waker};

use super::Args;
use crate::failure::Usage;
use crate::files::{self, Pending};
use crate::output::{self, Format};

/// With this much unwritten, the server is held back.
const MAX_BACKLOG: usize = 1 << 20;
/// What an item costs beyond its bytes, so that empty ones count too.
const ITEM_OVERHEAD: usize = 64;

/// The place that `--output` names.
pub struct RawFile {
    name: String,
    /// `None` is stdout.
    file: Option<File>,
}

impl RawFile {
    /// An existing file stays as it is until the [`Pending`] is committed.
    pub fn open(path: &Path, args: &Args) -> Result<(Self, Option<Pending>)> {
        let name = path.display().to_string();
        let (file, pending) = if name == "-" {
            ensure!(
                !args.host.format.json,
                Usage("--json has stdout already; give --output a path".into())
            );
            (None, None)
        } else {
            ensure!(
                !is_input(path, args),
                Usage(format!(
                    "--output would overwrite the input, {name}; give another path"
                ))
            );
            Some(files::create(path)?).unzip()
        };
        ensure!(
            !file
                .as_ref()
                .map_or(io::stdout().is_terminal(), File::is_terminal),
            Usage(format!(
                "--output {name} is a terminal, which raw bytes could take over; give a file, or leave it out"
            ))
        );
        Ok((Self { name, file }, pending))
    }

    fn into_stream(self) -> Stream {
        match self.file {
            Some(file) => Stream::new(self.name, file),
            None => Stream::stdout(),
        }
    }
}

/// Whether `path` is, under any name, the regular file that `--file` or stdin reads.
fn is_input(path: &Path, args: &Args) -> bool {
    let input = match &args.file {
        // Opening a pipe again could wait for ever.
        Some(file) if file.as_os_str() != "-" && !file.is_file() => return false,
        Some(file) if file.as_os_str() != "-" => Handle::from_path(file),
        _ => Handle::stdin(),
    };
    path.is_file()
        && matches!((input, Handle::from_path(path)), (Ok(input), Ok(output)) if input == output)
}

struct Stream {
    name: String,
    writer: BufWriter<Box<dyn Write + Send>>,
}

impl Stream {
    fn new(name: String, writer: impl Write + Send + 'static) -> Self {
        Self {
            name,
            writer: BufWriter::new(Box::new(writer)),
        }
    }

    fn stdout() -> Self {
        Self::new("stdout".into(), io::stdout())
    }

    fn with(&mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        write(&mut self.writer).map_err(|error| output::write_failure(&error, &self.name))
    }
}

/// What one event adds to the output.
struct Item {
    payload: Option<Vec<u8>>,
    json: Option<String>,
}

impl Item {
    fn cost(&self) -> usize {
        ITEM_OVERHEAD
            + self.payload.as_ref().map_or(0, Vec::len)
            + self.json.as_ref().map_or(0, String::len)
    }
}

/// Writes on a thread of its own.
pub struct Sink {
    format: Format,
    wants_payloads: bool,
    items: Sender<Item>,
    backlog: Arc<AtomicUsize>,
    thread: JoinHandle<Result<()>>,
}

impl Sink {
    pub fn spawn(format: Format, raw: Option<RawFile>, bar: ProgressBar, waker: Waker) -> Self {
        let (items, queue) = mpsc::channel();
        let backlog = Arc::default();
        let wants_payloads = raw.is_some() || !format.json;
        let writer = Writer {
            raw: raw.map(RawFile::into_stream),
            stdout: Stream::stdout(),
            terminal: io::stdout().is_terminal(),
            backlog: Arc::clone(&backlog),
            bar,
            waker,
        };
        let thread = thread::spawn(move || writer.run(&queue));
        Self {
            format,
            wants_payloads,
            items,
            backlog,
            thread,
        }
    }

    pub fn handle_event(&self, event: Event<'_>) {
        let payload = match event {
            Event::Message { payload, .. } if self.wants_payloads => Some(payload.to_vec()),
            _ => None,
        };
        let json = self.format.json.then(|| self.format.event(event)).flatten();
        if payload.is_some() || json.is_some() {
            let item = Item { payload, json };
            self.backlog.fetch_add(item.cost(), Ordering::Relaxed);
            // If the writer has failed, `finish` says why.
            let _ = self.items.send(item);
        }
    }

    pub fn is_behind(&self) -> bool {
        self.backlog.load(Ordering::Relaxed) >= MAX_BACKLOG
    }

    pub fn has_failed(&self) -> bool {
        self.thread.is_finished()
    }

    /// Waits until everything is written.
    pub fn finish(self) -> Result<()> {
        drop(self.items);
        self.thread
            .join()
            .unwrap_or_else(|cause| panic::resume_unwind(cause))
    }
}

struct Writer {
    raw: Option<Stream>,
    stdout: Stream,
    terminal: bool,
    backlog: Arc<AtomicUsize>,
    bar: ProgressBar,
    waker: Waker,
}

impl Writer {
    fn run(mut self, queue: &Receiver<Item>) -> Result<()> {
        let bar = self.bar.clone();
        queue.iter().try_for_each(|first| {
            let ready = iter::once(first).chain(queue.try_iter());
            if self.terminal {
                // Bounded, because the sender cannot move the bar meanwhile.
                let ready: Vec<_> = ready.take(64).collect();
                bar.suspend(|| self.write(ready))
            } else {
                self.write(ready)
            }
        })
    }

    fn write(&mut self, items: impl IntoIterator<Item = Item>) -> Result<()> {
        for item in items {
            match (&item.payload, &mut self.raw) {
                (Some(payload), Some(raw)) => raw.with(|file| file.write_all(payload))?,
                (Some(payload), None) => self
                    .stdout
                    .with(|mut out| output::write_line(&mut out, payload, self.terminal))?,
                (None, _) => {}
            }
            if let Some(json) = &item.json {
                // A script that reads the event may look for its payload at once.
                self.flush_raw()?;
                self.stdout.with(|out| writeln!(out, "{json}"))?;
            }
            let before = self.backlog.fetch_sub(item.cost(), Ordering::Relaxed);
            if (before - item.cost()..before).contains(&(MAX_BACKLOG / 2)) {
                self.waker.wake();
            }
        }
        self.flush_raw()?;
        self.stdout.with(|out| out.flush())
    }

    fn flush_raw(&mut self) -> Result<()> {
        self.raw
            .as_mut()
            .map_or(Ok(()), |raw| raw.with(|file| file.flush()))
    }
}
