//! The server's CPU time for a 60 Hz tick with many peers.

use std::time::Duration;

use cpu_time::ThreadTime;
use senet_proto::{Delivery, Instant};

use super::Timed;
use crate::peers::library::{self, Endpoint, Library, Reader, Setup};

const TICK: Duration = Duration::from_micros(16_667);
/// Clients join over one keep-alive interval, so that their pings spread over the ticks.
const JOINING_TICKS: usize = 30;
const INPUT: [u8; 32] = [1; _];
const UPDATE: [u8; 100] = [2; _];

#[derive(Clone, Copy)]
pub enum Load {
    /// This many peers each send a reliable input and get an unreliable update.
    Active(usize),
    /// Every peer gets one reliable update.
    Broadcast,
}

pub struct Crowd {
    load: Load,
    peers: usize,
    /// All the clients' connections. Their time is not counted.
    clients: Box<dyn Endpoint>,
    server: Box<dyn Endpoint>,
    reader: Reader,
    now: Instant,
    sent_bytes: usize,
}

impl Crowd {
    pub fn new(library: Library, setup: &Setup, load: Load) -> Self {
        let [clients, server] = library::pair(library, setup);
        let peers = setup.connections;
        let mut crowd = Self {
            load,
            peers,
            clients,
            server,
            reader: Reader::default(),
            now: Instant::ZERO,
            sent_bytes: 0,
        };
        let mut waiting = 0..peers;
        for _ in 0..5 * JOINING_TICKS {
            for connection in waiting.by_ref().take(peers.div_ceil(JOINING_TICKS)) {
                crowd.clients.dial(crowd.now, connection);
            }
            crowd.now += TICK;
            crowd.clients.service(crowd.now, &mut crowd.reader);
            crowd.server.service(crowd.now, &mut crowd.reader);
        }
        assert_eq!(
            crowd.server.connections(),
            peers,
            "{} did not connect",
            library.name
        );
        crowd
    }

    fn tick(&mut self) -> Duration {
        self.now += TICK;
        let active = match self.load {
            Load::Active(count) => (0..self.peers).step_by(self.peers / count),
            Load::Broadcast => (0..0).step_by(1),
        };

        let started = ThreadTime::now();
        for peer in active.clone() {
            self.server.send(peer, 1, Delivery::Unreliable, &UPDATE);
        }
        if let Load::Broadcast = self.load {
            self.server.broadcast(&UPDATE);
            self.sent_bytes += self.peers * UPDATE.len();
        }
        self.server.service(self.now, &mut self.reader);
        let spent = started.elapsed();

        for peer in active {
            self.clients.send(peer, 0, Delivery::Reliable, &INPUT);
            self.sent_bytes += INPUT.len() + UPDATE.len();
        }
        self.clients.service(self.now, &mut self.reader);
        spent
    }
}

impl Timed for Crowd {
    fn round(&mut self, iterations: usize) -> f64 {
        let spent: Duration = (0..iterations).map(|_| self.tick()).sum();
        assert_eq!(self.server.connections(), self.peers, "peers were dropped");
        spent.as_secs_f64() / iterations as f64
    }

    fn delivered(&self) -> f64 {
        self.reader.bytes as f64 / self.sent_bytes as f64
    }
}
