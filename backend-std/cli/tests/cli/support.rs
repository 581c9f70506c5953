//! Runs the binary. Every wait has a long limit, and every process ends with its test.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, UdpSocket};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};
use serde_json::Value;

/// Long, so that a loaded machine fails no test.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// The binary with these arguments, which are split at spaces, and with pipes all round.
pub fn command(args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_senet"));
    command.args(args.split_whitespace());
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

/// Runs the binary to its end.
pub fn run(args: &str, stdin: &[u8]) -> Outcome {
    Senet::start(args).feed(stdin).finish()
}

/// A running `senet`.
pub struct Senet {
    child: Child,
    lines: Receiver<Vec<u8>>,
    stderr: Option<JoinHandle<String>>,
}

impl Senet {
    pub fn start(args: &str) -> Self {
        Self::spawn(&mut command(args))
    }

    /// Starts `serve` or `proxy` on a free port, and returns where it listens.
    pub fn listening(args: &str) -> (Self, SocketAddr) {
        let bind = if args.contains("--bind") {
            ""
        } else {
            "--bind 127.0.0.1:0"
        };
        let senet = Self::start(&format!("{args} --json {bind}"));
        let address = senet.event("listening")["address"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap();
        (senet, address)
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        if let Some(stdout) = child.stdout.take() {
            thread::spawn(move || {
                let mut stdout = BufReader::new(stdout);
                let mut line = Vec::new();
                while stdout.read_until(b'\n', &mut line).unwrap() > 0
                    && sender.send(line.split_off(0)).is_ok()
                {}
            });
        }
        let stderr = child.stderr.take().map(|mut stderr| {
            thread::spawn(move || {
                let mut text = String::new();
                stderr.read_to_string(&mut text).unwrap();
                text
            })
        });
        Self {
            child,
            lines,
            stderr,
        }
    }

    /// Gives it all of its input.
    pub fn feed(mut self, input: &[u8]) -> Self {
        let (mut stdin, input) = (self.child.stdin.take().unwrap(), input.to_vec());
        // It may end before it has read everything.
        thread::spawn(move || drop(stdin.write_all(&input)));
        self
    }

    /// The next line of text.
    #[track_caller]
    pub fn line(&self) -> String {
        let line = self.lines.recv_timeout(PATIENCE).expect("another line");
        String::from_utf8(line).unwrap().trim_end().into()
    }

    /// The next line, which must be this JSON event.
    #[track_caller]
    pub fn event(&self, name: &str) -> Value {
        let event: Value = serde_json::from_str(&self.line()).unwrap();
        assert_eq!(event["event"], name, "{event}");
        event
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn stop(self, signal: Signal) -> Outcome {
        self.signal(signal);
        self.finish()
    }

    /// Waits for its end. The outcome holds the lines that were not taken yet.
    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        let deadline = Instant::now() + PATIENCE;
        let mut stdout = Vec::new();
        loop {
            match self
                .lines
                .recv_timeout(deadline.saturating_duration_since(Instant::now()))
            {
                Ok(line) => stdout.extend(line),
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => panic!("senet did not end"),
            }
        }
        while self.child.try_wait().unwrap().is_none() {
            assert!(Instant::now() < deadline, "senet did not end");
            thread::sleep(Duration::from_millis(2));
        }
        Outcome {
            code: self.child.wait().unwrap().code(),
            stdout,
            stderr: self
                .stderr
                .take()
                .map(|thread| thread.join().unwrap())
                .unwrap_or_default(),
        }
    }
}

impl Drop for Senet {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub struct Outcome {
    code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn success(self) -> Self {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self
    }

    /// It exited with 1 and one line: a cause that holds `words`, and a fix.
    #[track_caller]
    pub fn failure(self, words: &str) -> Self {
        let stderr = &self.stderr;
        assert_eq!(
            (self.code, stderr.lines().count()),
            (Some(1), 1),
            "{stderr}"
        );
        assert!(stderr.contains(words) && stderr.contains("; "), "{stderr}");
        self
    }

    #[track_caller]
    pub fn wrong_usage(self, words: &str) {
        assert_eq!(self.code, Some(2), "{}", self.stderr);
        assert!(self.stderr.contains(words), "{}", self.stderr);
        assert_eq!(self.text(), "");
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.stdout).unwrap()
    }

    /// Every line, as JSON.
    pub fn objects(&self) -> Vec<Value> {
        self.text()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

/// A loopback socket, and its address.
pub fn socket() -> (UdpSocket, SocketAddr) {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

/// A stdout that nobody reads any more.
pub fn closed_pipe() -> Stdio {
    std::io::pipe().unwrap().1.into()
}
