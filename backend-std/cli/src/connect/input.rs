//! The messages to send: the lines of stdin, or one file.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, SyncSender, TryRecvError};
use std::{mem, thread};

use anyhow::{Result, ensure};
use senet_std::Waker;

use crate::output;
use crate::units::show_size;

const READ_BUFFER: usize = 64 << 10;
const LONGEST_LINE_END: usize = 2;

/// Messages that were ready together, or why no more will come.
type Batch = Result<Vec<Vec<u8>>>;

pub enum Source {
    Lines,
    Whole {
        name: String,
        reader: Box<dyn Read + Send>,
    },
}

impl Source {
    pub fn open(file: Option<&Path>) -> Result<Self> {
        let (name, reader): (_, Box<dyn Read + Send>) = match file {
            None => return Ok(Self::Lines),
            Some(path) if path.as_os_str() == "-" => ("stdin".into(), Box::new(io::stdin())),
            Some(path) => {
                let name = path.display().to_string();
                let file = File::open(path).map_err(|error| output::read_failure(&error, &name))?;
                (name, Box::new(file))
            }
        };
        Ok(Self::Whole { name, reader })
    }
}

/// What the input has to offer just now.
pub enum Next<'a> {
    Message(&'a [u8]),
    NotYet,
    End,
}

/// Reads a little ahead of the sending, on a thread of its own.
pub struct Input {
    batches: Receiver<Batch>,
    ready: VecDeque<Vec<u8>>,
}

impl Input {
    /// `limit` is the longest message that the connection takes.
    pub fn spawn(source: Source, limit: usize, waker: Waker) -> Self {
        let (sender, batches) = mpsc::sync_channel(1);
        thread::spawn(move || {
            let reader = Reader {
                limit,
                sender,
                waker: waker.clone(),
            };
            match source {
                Source::Lines => reader.lines(BufReader::with_capacity(READ_BUFFER, io::stdin())),
                Source::Whole { name, reader: file } => reader.whole(file, &name),
            }
            waker.wake();
        });
        Self {
            batches,
            ready: VecDeque::new(),
        }
    }

    /// The next message, which stays next until [`advance`](Self::advance).
    pub fn peek(&mut self) -> Result<Next<'_>> {
        while self.ready.is_empty() {
            match self.batches.try_recv() {
                Ok(batch) => self.ready = batch?.into(),
                Err(TryRecvError::Empty) => return Ok(Next::NotYet),
                Err(TryRecvError::Disconnected) => return Ok(Next::End),
            }
        }
        Ok(Next::Message(&self.ready[0]))
    }

    pub fn advance(&mut self) {
        self.ready.pop_front();
    }
}

struct Reader {
    limit: usize,
    sender: SyncSender<Batch>,
    waker: Waker,
}

impl Reader {
    fn whole(self, file: impl Read, name: &str) {
        let mut message = Vec::new();
        let batch = match file.take(self.limit as u64 + 1).read_to_end(&mut message) {
            Ok(_) => self.check_length(&message, name).map(|()| vec![message]),
            Err(error) => Err(output::read_failure(&error, name)),
        };
        self.hand_over(batch);
    }

    fn lines(self, mut stdin: BufReader<impl Read>) {
        let mut batch = Vec::new();
        for number in 1_u64.. {
            // Before a read that may block, what is ready goes out.
            if !stdin.buffer().contains(&b'\n') && !self.hand_over(Ok(mem::take(&mut batch))) {
                return;
            }
            match self.line(&mut stdin, number) {
                Ok(Some(line)) => batch.push(line),
                Ok(None) => return,
                Err(error) => {
                    self.hand_over(Ok(batch));
                    self.hand_over(Err(error));
                    return;
                }
            }
        }
    }

    fn line(&self, stdin: impl BufRead, number: u64) -> Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        let read = stdin
            .take((self.limit + LONGEST_LINE_END) as u64)
            .read_until(b'\n', &mut line);
        if read.map_err(|error| output::read_failure(&error, "stdin"))? == 0 {
            return Ok(None);
        }
        if line.pop_if(|last| *last == b'\n').is_some() {
            line.pop_if(|last| *last == b'\r');
        }
        self.check_length(&line, format_args!("line {number}"))?;
        Ok(Some(line))
    }

    fn check_length(&self, message: &[u8], name: impl std::fmt::Display) -> Result<()> {
        let limit = self.limit;
        ensure!(
            message.len() <= limit,
            "{name} is too large: this connection's limit for such a message is {limit} bytes ({}); split it, or raise --max-message on both ends",
            show_size(limit),
        );
        Ok(())
    }

    /// Returns whether anyone still listens.
    fn hand_over(&self, batch: Batch) -> bool {
        let listening = self.sender.send(batch).is_ok();
        self.waker.wake();
        listening
    }
}
