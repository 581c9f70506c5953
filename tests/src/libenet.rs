//! The system's libenet as a child process on loopback. Needs `cc` and Debian's `libenet-dev`.
//!
//! Anything unexpected panics, a missing compiler or library included.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::OnceLock;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{env, fs, thread};

pub use crate::Close;

/// Long, so that a loaded machine fails no test.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// How the libenet host is set up.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Its slots.
    pub peers: usize,
    /// The most channels that it grants, and what it asks for.
    pub channels: u8,
    /// Its MTU.
    pub mtu: usize,
    /// Whether datagrams carry a CRC-32.
    pub checksum: bool,
    /// Whether the range coder is on. libenet then crashes if it sends an empty message.
    pub compress: bool,
    /// Whether it returns every message, as well as reporting it.
    pub echo: bool,
    /// Whether its timeouts are raised to two minutes, so that loss alone never ends a connection.
    pub patient: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            peers: 8,
            channels: 8,
            mtu: 1400,
            checksum: false,
            compress: false,
            echo: false,
            patient: true,
        }
    }
}

/// A packet's delivery, with the values of libenet's flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Sequenced, and reliable if it needs fragments.
    Unreliable = 0,
    /// Acknowledged and ordered.
    Reliable = 1,
    /// In any order.
    Unsequenced = 2,
    /// Sequenced, and unreliable even in fragments.
    UnreliableFragment = 8,
}

/// What libenet reported. `peer` is its slot, which is 0 for the first connection.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "these mirror ENetEvent")]
pub enum Event {
    Connected {
        peer: usize,
        data: u32,
    },
    Disconnected {
        peer: usize,
        data: u32,
    },
    Message {
        peer: usize,
        channel: u8,
        kind: Kind,
        payload: Vec<u8>,
    },
}

/// A running libenet host, which services itself until it is dropped.
#[derive(Debug)]
pub struct Peer {
    child: Child,
    commands: ChildStdin,
    events: Receiver<Event>,
    address: SocketAddr,
    channels: u8,
}

impl Peer {
    /// Starts a host on a free loopback port.
    pub fn start(options: Options) -> Self {
        let switches = [
            options.checksum,
            options.compress,
            options.echo,
            options.patient,
        ];
        let mut child = Command::new(program())
            .args([options.peers, options.channels.into(), options.mtu].map(|n| n.to_string()))
            .args(switches.map(|on| u8::from(on).to_string()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("the libenet peer starts");
        let commands = child.stdin.take().expect("stdin is piped");
        let mut output = BufReader::new(child.stdout.take().expect("stdout is piped"));
        let (_, port) = read_line(&mut output).expect("the libenet peer names its port");

        let (sender, events) = mpsc::channel();
        thread::spawn(move || {
            std::iter::from_fn(|| read_event(&mut output))
                .try_for_each(|event| sender.send(event).ok())
        });
        Self {
            child,
            commands,
            events,
            address: (Ipv4Addr::LOCALHOST, port[0] as u16).into(),
            channels: options.channels,
        }
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Starts to dial `port` on 127.0.0.1.
    pub fn dial(&mut self, port: u16, data: u32) {
        self.command(format!("connect {port} {} {data}", self.channels), &[]);
    }

    /// Dials `port` on 127.0.0.1, waits for the connection and returns its slot.
    pub fn connect(&mut self, port: u16, data: u32) -> usize {
        self.dial(port, data);
        match self.next_event() {
            Event::Connected { peer, .. } => peer,
            other => panic!("libenet did not connect: {other:?}"),
        }
    }

    /// Queues a message.
    pub fn send(&mut self, peer: usize, channel: u8, kind: Kind, payload: &[u8]) {
        self.command(
            format!("send {peer} {channel} {} {}", kind as u8, payload.len()),
            payload,
        );
    }

    /// Ends a connection.
    pub fn disconnect(&mut self, peer: usize, how: Close, data: u32) {
        let verb = match how {
            Close::Gracefully => "disconnect",
            Close::Later => "disconnect_later",
            Close::Now => "disconnect_now",
        };
        self.command(format!("{verb} {peer} {data}"), &[]);
    }

    /// The next event, if one comes within `timeout`.
    pub fn poll_event(&mut self, timeout: Duration) -> Option<Event> {
        match self.events.recv_timeout(timeout) {
            Ok(event) => Some(event),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => panic!("libenet ended: {:?}", self.child.wait()),
        }
    }

    /// The next event, which must come within [`PATIENCE`].
    pub fn next_event(&mut self) -> Event {
        self.poll_event(PATIENCE).expect("libenet reports an event")
    }

    /// The channel and payload of the next event, which must be a message.
    pub fn next_message(&mut self) -> (u8, Vec<u8>) {
        match self.next_event() {
            Event::Message {
                channel, payload, ..
            } => (channel, payload),
            other => panic!("libenet expected a message: {other:?}"),
        }
    }

    fn command(&mut self, line: String, payload: &[u8]) {
        let bytes = [line.as_bytes(), b"\n", payload].concat();
        self.commands
            .write_all(&bytes)
            .expect("libenet takes a command");
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // It may have ended already, which the test has then seen.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn read_line(output: &mut BufReader<ChildStdout>) -> Option<(String, Vec<usize>)> {
    let line = output.lines().next()?.ok()?;
    let mut words = line.split(' ');
    let name = words.next()?.to_owned();
    Some((
        name,
        words.map(|word| word.parse().ok()).collect::<Option<_>>()?,
    ))
}

fn read_event(output: &mut BufReader<ChildStdout>) -> Option<Event> {
    let (name, numbers) = read_line(output)?;
    Some(match (name.as_str(), &*numbers) {
        ("connected", &[peer, data]) => Event::Connected {
            peer,
            data: data as u32,
        },
        ("disconnected", &[peer, data]) => Event::Disconnected {
            peer,
            data: data as u32,
        },
        ("message", &[peer, channel, flags, length]) => {
            let mut payload = vec![0; length];
            output.read_exact(&mut payload).ok()?;
            let kind = [Kind::Reliable, Kind::Unsequenced, Kind::UnreliableFragment]
                .into_iter()
                .find(|&kind| flags & kind as usize != 0)
                .unwrap_or(Kind::Unreliable);
            Event::Message {
                peer,
                channel: channel as u8,
                kind,
                payload,
            }
        }
        _ => panic!("libenet said {name} {numbers:?}"),
    })
}

/// Compiles the peer once a process, next to the test binary.
fn program() -> &'static Path {
    static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
    PROGRAM.get_or_init(|| {
        let program = env::current_exe()
            .expect("the test has a path")
            .with_file_name("libenet-peer");
        // Another test process may be running the old file.
        let fresh = program.with_extension(std::process::id().to_string());
        let built = Command::new("cc")
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/libenet/peer.c"))
            .args(["-Wall", "-Werror", "-lenet", "-o"])
            .arg(&fresh)
            .status();
        assert!(
            built.is_ok_and(|status| status.success()),
            "the libenet peer needs a C compiler and libenet-dev"
        );
        fs::rename(fresh, &program).expect("the target directory is writable");
        program
    })
}
