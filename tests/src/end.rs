//! One program that runs on senet or on stock ENet, and writes down what it hears.

mod connection;
mod events;
mod sending;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::time::Duration;

use rusty_enet::PeerID;
use senet_proto::sim::{Node, Rng, Socket};
use senet_proto::wire::RangeCoder;
use senet_proto::{Config, ConnectOptions, Dialect, Host, Instant};

use self::connection::Id;
pub use self::connection::{Connection, Ending, Opening};
use crate::Close;
use crate::stock::{self, Stock};

/// Which ENet an end runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    /// senet, as configured.
    Senet,
    /// senet with its extensions off.
    Classic,
    /// `rusty_enet`.
    Stock,
}

#[derive(Debug)]
enum Engine {
    Senet(Box<Host<'static>>),
    Stock(Stock),
}

/// A game loop that runs only at random intervals.
#[derive(Debug)]
struct Frames {
    lengths: RangeInclusive<Duration>,
    rng: Rng,
    next: Instant,
}

/// A node that records its connections. They are numbered in the order that they appeared.
#[derive(Debug)]
pub struct End {
    engine: Engine,
    /// Every connection so far.
    pub connections: Vec<Connection>,
    /// Whether a senet end takes its events.
    pub reading: bool,
    /// Whether it takes some of them straight from their datagrams.
    pub direct: bool,
    /// Whether a senet end checks its invariants each time it runs.
    pub auditing: bool,
    /// How often it has run.
    pub runs: u64,
    numbers: HashMap<Id, usize>,
    frames: Option<Frames>,
    inbox: Vec<u8>,
}

impl End {
    /// An end with no connections. `compress` turns the range coder on.
    pub fn new(library: Library, mut config: Config, compress: bool, seed: u64) -> Self {
        config.extensions &= library == Library::Senet;
        if library == Library::Stock {
            return Self::with_engine(Engine::Stock(Stock::new(config, compress, seed)));
        }
        let mut host = Host::new(config, seed).expect("a valid config");
        if compress {
            host.set_compressor(RangeCoder::new());
        }
        Self::with_host(host)
    }

    /// An end on a given senet host.
    pub fn with_host(host: Host<'static>) -> Self {
        Self::with_engine(Engine::Senet(Box::new(host)))
    }

    fn with_engine(engine: Engine) -> Self {
        Self {
            engine,
            connections: Vec::new(),
            reading: true,
            direct: true,
            auditing: false,
            runs: 0,
            numbers: HashMap::new(),
            frames: None,
            inbox: Vec::new(),
        }
    }

    /// Makes it run once a frame, whatever arrives or falls due in between.
    pub fn set_frames(&mut self, lengths: RangeInclusive<Duration>, seed: u64) {
        self.frames = Some(Frames {
            lengths,
            rng: Rng::new(seed),
            next: Instant::ZERO,
        });
    }

    /// Whether it runs stock ENet.
    pub fn is_stock(&self) -> bool {
        matches!(self.engine, Engine::Stock(_))
    }

    /// Its senet host. Panics at a stock end.
    pub fn host(&self) -> &Host<'static> {
        let Engine::Senet(host) = &self.engine else {
            panic!("this end is stock")
        };
        host
    }

    /// Its senet host. Panics at a stock end.
    pub fn host_mut(&mut self) -> &mut Host<'static> {
        let Engine::Senet(host) = &mut self.engine else {
            panic!("this end is stock")
        };
        host
    }

    /// Its stock host. Panics at a senet end.
    pub fn stock_mut(&mut self) -> &mut rusty_enet::Host<stock::Mailbox> {
        let Engine::Stock(stock) = &mut self.engine else {
            panic!("this end is senet")
        };
        &mut stock.host
    }

    /// Sets [`Stock::lead`]. Panics at a senet end.
    pub fn set_lead(&mut self, lead: Duration) {
        let Engine::Stock(stock) = &mut self.engine else {
            panic!("this end is senet")
        };
        stock.lead = lead;
    }

    /// Starts to connect, and returns the connection's number if a slot was free.
    pub fn dial(&mut self, now: Instant, to: SocketAddr, data: u32) -> Option<usize> {
        self.dial_in(Dialect::Stock, now, to, data)
    }

    /// The same in a dialect, which stock ignores.
    pub fn dial_in(
        &mut self,
        dialect: Dialect,
        now: Instant,
        to: SocketAddr,
        data: u32,
    ) -> Option<usize> {
        let options = ConnectOptions::new().with_data(data).with_dialect(dialect);
        let id = match &mut self.engine {
            Engine::Senet(host) => Id::Senet(host.connect_with(now, to, options).ok()?),
            Engine::Stock(stock) => Id::Stock(stock.dial(to, data)?.0),
        };
        Some(self.add(id, Some(to), true))
    }

    /// Ends a connection or a dial, unless it is over already.
    pub fn close(&mut self, now: Instant, number: usize, how: Close, data: u32) {
        let connection = &mut self.connections[number];
        match (&mut self.engine, connection.id) {
            (Engine::Senet(host), Id::Senet(peer)) => {
                let closed = how.apply(host, peer, data);
                assert_eq!(
                    closed.is_ok(),
                    connection.ending.is_none(),
                    "an id lasts until its last event"
                );
            }
            (Engine::Stock(stock), Id::Stock(slot)) if connection.ending.is_none() => {
                let peer = stock.host.peer_mut(PeerID(slot));
                match how {
                    Close::Gracefully => peer.disconnect(data),
                    Close::Later => peer.disconnect_later(data),
                    Close::Now => peer.disconnect_now(data),
                }
                // Stock reports nothing when it forgets a peer on the spot.
                if peer.state() == rusty_enet::PeerState::Disconnected {
                    connection.record_ending(now, None, 0);
                }
            }
            _ => {}
        }
    }

    fn add(&mut self, id: Id, address: Option<SocketAddr>, dialled: bool) -> usize {
        let number = self.connections.len();
        let earlier = self.numbers.insert(id, number);
        assert!(
            earlier.is_none() || self.is_stock(),
            "{id:?} was given out twice"
        );
        self.connections.push(Connection::new(id, address, dialled));
        number
    }
}

impl Node for End {
    fn run(&mut self, socket: &mut Socket) {
        let now = socket.now();
        if let Some(Frames { lengths, rng, next }) = &mut self.frames {
            if now < *next {
                return;
            }
            *next = now + *lengths.start() + rng.duration(*lengths.end() - *lengths.start());
        }
        self.runs += 1;
        if self.is_stock() {
            self.send_backlogs();
        }
        match &mut self.engine {
            Engine::Stock(stock) => {
                stock.run(socket);
                for event in std::mem::take(&mut stock.events) {
                    self.record_stock(now, event);
                }
            }
            Engine::Senet(_) => {
                self.read_datagrams(socket);
                self.host_mut().handle_timeout(now);
                if self.reading {
                    self.take_senet_events(now);
                }
                self.write_streams();
                self.send_backlogs();
                socket.flush(self.host_mut());
                if self.auditing {
                    self.host()
                        .check_invariants()
                        .expect("the host's invariants hold");
                }
            }
        }
    }

    fn poll_timeout(&self) -> Option<Instant> {
        match (&self.frames, &self.engine) {
            (Some(frames), _) => Some(frames.next),
            (None, Engine::Senet(host)) => host.poll_timeout(),
            (None, Engine::Stock(stock)) => stock.poll_timeout(),
        }
    }
}
