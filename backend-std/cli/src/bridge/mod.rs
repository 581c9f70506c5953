//! `senet bridge`: joins a serial line to UDP.

mod line;
mod ports;

use std::io::{ErrorKind, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use senet_embedded::serial::{Decoder, Encoder, Port};
use senet_std::wire::MAX_MTU;

use crate::address::Address;
use crate::failure::Usage;
use crate::interrupt::Interrupt;
use crate::output::{Format, Record};
use line::Line;
use ports::Ports;

/// Datagrams that may wait for the line: a small host's window, and its acks. UDP is so much faster
/// that a longer queue would only fill with repeats.
const QUEUE: usize = 16;

/// What one thread does, until it fails.
type Work = Box<dyn FnOnce(&Bridge) -> Result<()> + Send>;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    line: line::Args,
    /// Where clients reach the chip; port 0 picks one [default: 127.0.0.1:7777, or none with --to]
    #[arg(long, value_name = "ADDR")]
    bind: Option<Address>,
    /// The server that the chip reaches when it dials
    #[arg(long, value_name = "ADDR", value_parser = Address::remote)]
    to: Option<Address>,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> Result<()> {
    let server = args.to.as_ref().map(Address::resolve_one).transpose()?;
    let bridge = Arc::new(Bridge::bind(args.bind, server)?);
    let Line { reader, writer } = args.line.open()?;

    let (ended, outcome) = mpsc::channel();
    let interrupted = ended.clone();
    Interrupt::on_signal(move || drop(interrupted.send(Ok(()))))?;
    args.format.listening(bridge.socket.local_addr()?)?;

    // Serial ports cannot be polled on every system, so each wait has a thread.
    let spawn = |work: Work| {
        let (bridge, ended) = (Arc::clone(&bridge), ended.clone());
        thread::spawn(move || ended.send(work(&bridge)));
    };
    let (queue, queued) = mpsc::sync_channel(QUEUE);
    spawn(Box::new(move |bridge| bridge.read_udp(&queue)));
    spawn(Box::new(move |bridge| bridge.write_line(&queued, writer)));
    spawn(Box::new(move |bridge| bridge.read_line(reader)));

    let outcome = outcome.recv()?;
    bridge.counts.summarise(args.format)?;
    outcome
}

struct Bridge {
    socket: UdpSocket,
    ports: Mutex<Ports>,
    counts: Counts,
}

impl Bridge {
    fn bind(listen: Option<Address>, server: Option<SocketAddr>) -> Result<Self> {
        let ports = Ports::new(server, listen.is_some() || server.is_none());
        let listen = match listen {
            Some(listen) => listen,
            None => default_bind(server).to_string().parse().map_err(Usage)?,
        };
        let local = listen.resolve_one()?;
        ensure!(
            server.is_none_or(|server| server.is_ipv4() == local.is_ipv4()),
            Usage(
                "--bind and --to differ in IP version; give both as IPv4, or both as IPv6".into()
            )
        );
        Ok(Self {
            socket: UdpSocket::bind(local).map_err(|error| listen.bind_failure(&error))?,
            ports: Mutex::new(ports),
            counts: Counts::default(),
        })
    }

    fn read_udp(&self, queue: &SyncSender<Vec<u8>>) -> Result<()> {
        let mut datagram = vec![0; usize::from(u16::MAX)];
        let mut frame = [0; Encoder::buffer_len(MAX_MTU)];
        let mut encoder = Encoder::new(&mut frame);
        loop {
            let (len, from) = match self.socket.recv_from(&mut datagram) {
                Err(error) if is_passing(error.kind()) => continue,
                received => received.context("cannot receive UDP")?,
            };
            let port = self.ports().port_of(Instant::now(), from);
            match port.and_then(|port| encoder.encode(port, &datagram[..len])) {
                None => count(&self.counts.unroutable),
                Some(frame) if queue.try_send(frame.to_vec()).is_err() => {
                    count(&self.counts.overflowed)
                }
                Some(_) => {}
            }
        }
    }

    fn write_line(&self, queued: &Receiver<Vec<u8>>, mut line: impl Write) -> Result<()> {
        loop {
            let frame = queued.recv()?;
            // Flushing waits for the wire, which keeps the system's own queue from filling too.
            match line.write_all(&frame).and_then(|()| line.flush()) {
                Ok(()) => count(&self.counts.to_line),
                Err(error) if error.kind() == ErrorKind::TimedOut => count(&self.counts.overflowed),
                Err(error) => bail!("cannot write to the serial line: {error}; {RECONNECT}"),
            }
        }
    }

    fn read_line(&self, mut line: impl Read) -> Result<()> {
        let mut frame = [0; Decoder::buffer_len(MAX_MTU)];
        let mut decoder = Decoder::new(&mut frame);
        let mut bytes = [0; 1024];
        loop {
            let len = match line.read(&mut bytes) {
                Ok(0) => bail!("the serial line was closed; {RECONNECT}"),
                Ok(len) => len,
                Err(error)
                    if matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::Interrupted) =>
                {
                    continue;
                }
                Err(error) => bail!("cannot read the serial line: {error}; {RECONNECT}"),
            };
            for &byte in &bytes[..len] {
                match decoder.handle_byte(byte) {
                    Some(Ok((port, datagram))) => self.send_udp(port, datagram),
                    Some(Err(_)) => count(&self.counts.damaged),
                    None => {}
                }
            }
        }
    }

    fn send_udp(&self, port: Port, datagram: &[u8]) {
        let to = self.ports().address_of(port);
        match to.map(|to| self.socket.send_to(datagram, to)) {
            Some(Ok(_)) => count(&self.counts.from_line),
            _ => count(&self.counts.unroutable),
        }
    }

    fn ports(&self) -> MutexGuard<'_, Ports> {
        self.ports.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

const RECONNECT: &str = "check the device and its cable, then start the bridge again";

fn default_bind(server: Option<SocketAddr>) -> SocketAddr {
    match server.map(|server| server.ip()) {
        None => (Ipv4Addr::LOCALHOST, 7777).into(),
        Some(ip) if ip.is_loopback() => (ip, 0).into(),
        Some(IpAddr::V4(_)) => (Ipv4Addr::UNSPECIFIED, 0).into(),
        Some(IpAddr::V6(_)) => (Ipv6Addr::UNSPECIFIED, 0).into(),
    }
}

/// A signal, or Windows reporting that an earlier datagram found nobody.
fn is_passing(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::Interrupted | ErrorKind::ConnectionReset)
}

#[derive(Default)]
struct Counts {
    to_line: AtomicU64,
    from_line: AtomicU64,
    damaged: AtomicU64,
    overflowed: AtomicU64,
    unroutable: AtomicU64,
}

fn count(counter: &AtomicU64) {
    counter.fetch_add(1, Relaxed);
}

impl Counts {
    fn summarise(&self, format: Format) -> Result<()> {
        let [to_line, from_line, damaged, overflowed, unroutable] = [
            &self.to_line,
            &self.from_line,
            &self.damaged,
            &self.overflowed,
            &self.unroutable,
        ]
        .map(|counter| counter.load(Relaxed));
        let record = Record::event("summary")
            .with("to_line", to_line)
            .with("from_line", from_line)
            .with("damaged", damaged)
            .with("overflowed", overflowed)
            .with("unroutable", unroutable);
        format.print(
            &record,
            format_args!(
                "{to_line} datagrams to the line and {from_line} from it; \
                 dropped {damaged} damaged, {overflowed} overflowed, {unroutable} unroutable"
            ),
        )
    }
}
