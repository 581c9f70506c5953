//! The libraries under test, behind one interface.

#[cfg(feature = "c-enet")]
mod c_enet;
#[cfg(feature = "c-enet")]
mod kcp;
#[cfg(feature = "c-enet")]
mod renet;
mod rusty_enet;
mod senet;

use std::hint::black_box;
use std::net::{Ipv4Addr, SocketAddr};
use std::rc::Rc;
use std::time::Duration;

use senet_proto::{Config, Delivery, Fec, Instant};

use crate::peers::port::Port;

const MTU: usize = 1392;
const KEEP_ALIVE: Duration = Duration::from_millis(500);
const CHANNELS: u8 = 2;
/// How long a patient stock peer waits for an ack, in milliseconds.
const PATIENCE: u32 = 3_600_000;

/// A transport library.
#[derive(Clone, Copy)]
pub struct Library {
    pub name: &'static str,
    pub has_unreliable: bool,
    pub open: fn(Rc<Port>, &Setup) -> Box<dyn Endpoint>,
}

pub const SENET: Library = senet::LIBRARY;

/// The ENet that stands for unmodified programs.
#[cfg(feature = "c-enet")]
pub const STOCK: Library = c_enet::LIBRARY;
#[cfg(not(feature = "c-enet"))]
pub const STOCK: Library = rusty_enet::LIBRARY;

/// Every library in this build.
pub const ALL: &[Library] = &[
    SENET,
    #[cfg(feature = "c-enet")]
    c_enet::LIBRARY,
    rusty_enet::LIBRARY,
    #[cfg(feature = "c-enet")]
    renet::LIBRARY,
    #[cfg(feature = "c-enet")]
    kcp::LIBRARY,
];

/// What lies between two ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Path {
    Memory,
    Loopback,
    /// A simulated link, with its bottleneck in bits per second.
    Simulated {
        rate: Option<u64>,
    },
}

/// What an end is told when it is made.
#[derive(Clone, Copy)]
pub struct Setup {
    pub path: Path,
    pub connections: usize,
    pub seed: u64,
    /// Keeps a stock ENet from timing out, where it is not the one being measured.
    pub patient: bool,
    /// How a row departs from senet's defaults.
    pub configure: fn(Config) -> Config,
    pub encrypted: bool,
    pub fec: Option<Fec>,
}

impl Setup {
    pub const fn new(path: Path) -> Self {
        Self {
            path,
            connections: 1,
            seed: 0,
            patient: false,
            configure: |config| config,
            encrypted: false,
            fec: None,
        }
    }
}

/// One end of [`Setup::connections`] connections.
pub trait Endpoint {
    fn dial(&mut self, now: Instant, connection: usize);

    /// How many connections are up.
    fn connections(&self) -> usize;

    /// Copies `payload` into the library, unless that has no room.
    fn send(&mut self, connection: usize, channel: u8, delivery: Delivery, payload: &[u8]) -> bool;

    /// Reads every waiting datagram, hands over the messages, and sends what is due.
    fn service(&mut self, now: Instant, reader: &mut Reader);

    /// Sends `count` messages on the first connection and channel, and returns how many were taken.
    fn send_batch(&mut self, delivery: Delivery, payload: &[u8], count: usize) -> usize {
        (0..count)
            .take_while(|_| self.send(0, 0, delivery, black_box(payload)))
            .count()
    }

    /// Sends a reliable message on every connection.
    fn broadcast(&mut self, payload: &[u8]) {
        for connection in 0..self.connections() {
            self.send(connection, 0, Delivery::Reliable, payload);
        }
    }

    /// The payload bytes that were sent more than once, if the library counts them.
    fn resent_bytes(&self) -> Option<u64> {
        None
    }
}

/// The program that receives messages.
#[derive(Default)]
pub struct Reader {
    pub bytes: usize,
    /// Each message and its channel, where they are to be checked.
    kept: Option<Vec<(u8, Vec<u8>)>>,
}

impl Reader {
    pub fn keeping() -> Self {
        Self {
            bytes: 0,
            kept: Some(Vec::new()),
        }
    }

    pub fn take_kept(&mut self) -> impl Iterator<Item = (u8, Vec<u8>)> {
        self.kept.iter_mut().flat_map(|kept| kept.drain(..))
    }

    #[inline]
    fn read(&mut self, channel: u8, payload: &[u8]) {
        self.bytes += payload.len();
        black_box((payload.first().copied(), payload.last().copied()));
        if let Some(kept) = &mut self.kept {
            kept.push((channel, payload.to_vec()));
        }
    }
}

/// A client and a server of `library`, joined in memory or over loopback but not yet connected.
pub fn pair(library: Library, setup: &Setup) -> [Box<dyn Endpoint>; 2] {
    let ports = match setup.path {
        Path::Loopback if library.name == SENET.name => return senet::blocking_pair(setup),
        Path::Loopback => Port::on_loopback().expect("loopback sockets open"),
        _ => Port::in_memory(),
    };
    let mut setup = *setup;
    ports.map(|port| {
        setup.seed += 1;
        (library.open)(port, &setup)
    })
}

/// The address by which libraries that want one know a connection. No socket is given it.
fn address_of(connection: usize) -> SocketAddr {
    let first = Ipv4Addr::LOCALHOST.to_bits();
    (Ipv4Addr::from_bits(first + connection as u32), 7777).into()
}

fn connection_at(address: SocketAddr) -> usize {
    let SocketAddr::V4(address) = address else {
        unreachable!("connections have IPv4 addresses")
    };
    (address.ip().to_bits() - Ipv4Addr::LOCALHOST.to_bits()) as usize
}
