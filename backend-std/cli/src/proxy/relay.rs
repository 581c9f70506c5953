//! Real sockets on both sides of the simulator's link.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::mem;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use mio::net::UdpSocket;
use mio::{Events, Interest, Poll, Token, Waker};
use senet_std::Instant;
use senet_std::sim::{Conditions, Link, LinkStats, Rng};

use super::clients::{self, Clients};
use super::recording::Recording;
use crate::interrupt::Interrupt;
use crate::output;

const FRONT: Token = Token(usize::MAX - 1);
const WAKER: Token = Token(usize::MAX - 2);
/// Datagrams read from one socket before the others, and the link's far end, get their turn.
const BATCH: usize = 64;
const MAX_DATAGRAM: usize = 1 << 16;

/// Forwards between many clients and one server. A datagram's tag is its client.
pub struct Relay {
    poll: Poll,
    waker: Arc<Waker>,
    front: UdpSocket,
    address: SocketAddr,
    clients: Clients,
    to_server: Link<SocketAddr>,
    to_clients: Link<SocketAddr>,
    recording: Option<Recording>,
    started: std::time::Instant,
    warned: bool,
}

impl Relay {
    pub fn bind(
        address: SocketAddr,
        server: SocketAddr,
        conditions: Conditions,
        seed: u64,
    ) -> io::Result<Self> {
        let poll = Poll::new()?;
        let mut front = clients::bind(address)?;
        poll.registry()
            .register(&mut front, FRONT, Interest::READABLE)?;
        let mut seeds = Rng::new(seed);
        Ok(Self {
            waker: Arc::new(Waker::new(poll.registry(), WAKER)?),
            poll,
            address: front.local_addr()?,
            front,
            clients: Clients::new(server),
            to_server: Link::new(conditions, seeds.next_u64()),
            to_clients: Link::new(conditions, seeds.next_u64()),
            recording: None,
            started: std::time::Instant::now(),
            warned: false,
        })
    }

    pub(super) fn record(&mut self, recording: Recording) {
        self.recording = Some(recording);
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// A function that makes [`run`](Self::run) look at its interrupt.
    pub fn waker(&self) -> impl Fn() + Send + use<> {
        let waker = Arc::clone(&self.waker);
        move || drop(waker.wake())
    }

    /// The counters toward the server, and toward the clients.
    pub fn stats(&self) -> [LinkStats; 2] {
        [self.to_server.stats(), self.to_clients.stats()]
    }

    pub fn run(&mut self, interrupt: &Interrupt) -> Result<()> {
        let mut events = Events::with_capacity(256);
        let mut buffer = vec![0; MAX_DATAGRAM];
        let mut readable = BTreeSet::new();
        while !interrupt.is_requested() {
            let timeout = if readable.is_empty() {
                self.until_next_arrival()
            } else {
                Some(Duration::ZERO)
            };
            match self.poll.poll(&mut events, timeout) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                result => result.context("cannot wait for datagrams")?,
            }
            readable.extend(events.iter().map(|event| event.token()));
            readable.retain(|&token| (0..BATCH).all(|_| self.receive(token, &mut buffer)));
            self.forward()?;
        }
        Ok(())
    }

    fn now(&self) -> Instant {
        Instant::ZERO + self.started.elapsed()
    }

    fn until_next_arrival(&self) -> Option<Duration> {
        let arrivals = [
            self.to_server.poll_timeout(),
            self.to_clients.poll_timeout(),
        ];
        Some(arrivals.into_iter().flatten().min()? - self.now())
    }

    /// Moves one datagram from a socket onto the link. Returns whether more may be waiting.
    fn receive(&mut self, token: Token, buffer: &mut [u8]) -> bool {
        let now = self.now();
        let result = if token == FRONT {
            let received = self.front.recv_from(buffer);
            received.map(|(len, client)| self.to_server.send(now, client, &buffer[..len]))
        } else if let Some((client, socket)) = self.clients.get(token) {
            let received = socket.recv(buffer);
            received.map(|len| self.to_clients.send(now, client, &buffer[..len]))
        } else {
            return false;
        };
        match result {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return false,
            Err(error) if token != FRONT => self.warn(&error),
            // On the front socket an error is the echo of a client that has left.
            _ => {}
        }
        true
    }

    /// Sends on what has crossed. What a socket refuses is lost, as on any link.
    fn forward(&mut self) -> Result<()> {
        let (now, server) = (self.now(), self.clients.server());
        while let Some(arrival) = self.to_server.poll_arrival(now) {
            let socket = self.clients.socket_for(arrival.tag, self.poll.registry());
            // The first error may be an earlier datagram's, from before the server was up.
            let send = |socket: &UdpSocket| socket.send(&arrival.bytes);
            if let Err(error) = socket.and_then(|socket| send(socket).or_else(|_| send(socket))) {
                self.warn(&error);
            }
            if let Some(recording) = &mut self.recording {
                recording.add(arrival.tag, server, &arrival.bytes)?;
            }
        }
        while let Some(arrival) = self.to_clients.poll_arrival(now) {
            let _ = self.front.send_to(&arrival.bytes, arrival.tag);
            if let Some(recording) = &mut self.recording {
                recording.add(server, arrival.tag, &arrival.bytes)?;
            }
        }
        self.recording.as_mut().map_or(Ok(()), Recording::flush)
    }

    fn warn(&mut self, error: &io::Error) {
        if error.kind() != ErrorKind::WouldBlock && !mem::replace(&mut self.warned, true) {
            let server = self.clients.server();
            output::note(format_args!(
                "warning: cannot reach {server}: {error}; check --to, and that the server runs"
            ));
        }
    }
}
