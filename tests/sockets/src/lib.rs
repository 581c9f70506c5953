//! An echo server in a thread, and a client for it.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "only tests use it"
)]

#[cfg(target_os = "linux")]
pub mod namespace;
#[cfg(target_os = "linux")]
mod reclaim;

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use senet_std::{
    Config, Delivery, DisconnectReason, Event, Host, PeerId, Socket, SocketOptions, Waker, proto,
};

#[cfg(target_os = "linux")]
pub use reclaim::reclaim;

/// How long a test waits for what should take milliseconds, so that it holds on a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(30);

pub const LOOPBACK: &str = "127.0.0.1:0";

pub fn loopback_host() -> Host {
    Host::bind(LOOPBACK, Config::new()).unwrap()
}

pub fn host_on(socket: Socket) -> Host {
    let core = proto::Host::new(Config::new(), senet_std::random_seed().unwrap()).unwrap();
    Host::from_parts(core, socket).unwrap()
}

pub fn host_with(options: SocketOptions) -> Host {
    host_on(Socket::bind(LOOPBACK, options).unwrap())
}

/// Bytes that differ from one fragment to the next.
pub fn pattern(len: usize) -> Vec<u8> {
    (0..len).map(|index| (index % 251) as u8).collect()
}

/// Repeats `step` until it gives something.
#[track_caller]
pub fn eventually<T>(mut step: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(result) = step() {
            return result;
        }
        assert!(started.elapsed() < PATIENCE, "it never happened");
    }
}

/// Connects two hosts that one thread services. Returns each one's id for the other.
pub fn join(client: &mut Host, server: &mut Host) -> (PeerId, PeerId) {
    let to_server = client.connect(server.local_addr(), 0).unwrap();
    let to_client = eventually(|| {
        client.service(&mut [], Duration::ZERO).unwrap();
        server
            .service(&mut [], Duration::from_millis(1))
            .unwrap()
            .map(|event| event.peer())
    });
    eventually(|| {
        client.service(&mut [], Duration::ZERO).unwrap();
        server.service(&mut [], Duration::ZERO).unwrap();
        client.peers().next()
    });
    (to_server, to_client)
}

pub struct EchoServer {
    pub address: SocketAddr,
    pub thread: JoinHandle<Served>,
    stop: Arc<AtomicBool>,
    waker: Waker,
}

/// What an echo server saw.
pub struct Served {
    pub host: Host,
    pub clients: Vec<SocketAddr>,
    pub ends: Vec<DisconnectReason>,
}

impl EchoServer {
    pub fn start(host: Host) -> Self {
        let (address, waker) = (host.local_addr(), host.waker());
        let stop = Arc::new(AtomicBool::new(false));
        let stopped = Arc::clone(&stop);
        let thread = thread::spawn(move || {
            let mut inbox = host.inbox();
            let mut served = Served {
                host,
                clients: Vec::new(),
                ends: Vec::new(),
            };
            while !stopped.load(Ordering::Acquire) {
                match served.host.service(&mut inbox, Duration::MAX).unwrap() {
                    Some(Event::Connected { address, .. }) => served.clients.push(address),
                    Some(Event::Disconnected { reason, .. }) => served.ends.push(reason),
                    Some(Event::Message {
                        peer,
                        channel,
                        delivery,
                        payload,
                        ..
                    }) => {
                        served
                            .host
                            .send_blocking(peer, channel, delivery, payload)
                            .unwrap();
                    }
                    _ => {}
                }
            }
            served
        });
        Self {
            address,
            thread,
            stop,
            waker,
        }
    }

    pub fn stop(self) -> Served {
        self.stop.store(true, Ordering::Release);
        self.waker.wake();
        self.thread.join().unwrap()
    }
}

pub struct Client {
    pub host: Host,
    pub server: PeerId,
    /// The address that answered.
    pub address: SocketAddr,
    pub inbox: Box<[u8]>,
}

impl Client {
    #[track_caller]
    pub fn connect(mut host: Host, address: impl ToSocketAddrs) -> Self {
        let server = host.connect(address, 0).unwrap();
        let address = match host.service(&mut [], PATIENCE).unwrap() {
            Some(Event::Connected { peer, address, .. }) if peer == server => address,
            other => panic!("expected a connection, got {other:?}"),
        };
        Self {
            inbox: host.inbox(),
            host,
            server,
            address,
        }
    }

    pub fn send(&mut self, payload: &[u8]) {
        self.host
            .send(self.server, 0, Delivery::Reliable, payload)
            .unwrap();
    }

    #[track_caller]
    pub fn expect(&mut self, expected: &[u8]) {
        match self.host.service(&mut self.inbox, PATIENCE).unwrap() {
            Some(Event::Message { payload, .. }) => {
                assert!(payload == expected, "the echo differs")
            }
            other => panic!("expected a message, got {other:?}"),
        }
    }

    #[track_caller]
    pub fn echo(&mut self, payload: &[u8]) {
        self.send(payload);
        self.expect(payload);
    }
}
