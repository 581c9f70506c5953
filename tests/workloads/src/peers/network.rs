//! Connections across a simulated link, serviced every millisecond of virtual time.

use std::rc::Rc;
use std::time::Duration;

use senet_proto::Instant;
use senet_proto::sim::{Conditions, Link, LinkStats};

use crate::peers::library::{Endpoint, Library, Path, Reader, Setup};
use crate::peers::port::{Buffer, Port};

/// The IP and UDP headers of one datagram.
const HEADERS: u64 = 28;
const TICK: Duration = Duration::from_millis(1);
/// Lets handshakes and their aftermath finish before anything is measured.
const SETTLING_TICKS: u32 = 2000;

pub struct End {
    pub endpoint: Box<dyn Endpoint>,
    pub reader: Reader,
    /// The link's side of the endpoint's port.
    tap: Rc<Port>,
}

pub struct Network {
    pub now: Instant,
    /// Each flow's client and server.
    pub flows: Vec<[End; 2]>,
    /// From the clients, and from the servers. A datagram's tag is its flow.
    links: [Link<usize>; 2],
    wire_bytes: u64,
    datagram: Buffer,
}

impl Network {
    /// Connects `flows` pairs of `libraries` without loss, and then lets `conditions` apply.
    pub fn connected(
        libraries: [Library; 2],
        setup: &Setup,
        conditions: Conditions,
        flows: usize,
    ) -> Self {
        let mut setup = Setup {
            path: Path::Simulated {
                rate: conditions
                    .rate
                    .or(conditions.policer.map(|policer| policer.rate)),
            },
            ..*setup
        };
        let links = [0, 1].map(|side| Link::new(conditions.with_loss(0.0), 2 * setup.seed + side));
        let mut end = |library: Library| {
            let [port, tap] = Port::in_memory();
            setup.seed += 1000;
            End {
                endpoint: (library.open)(port, &setup),
                reader: Reader::keeping(),
                tap,
            }
        };
        let flows = (0..flows).map(|_| libraries.map(&mut end)).collect();
        let mut network = Self {
            now: Instant::ZERO,
            flows,
            links,
            wire_bytes: 0,
            datagram: [0; _],
        };

        for [client, _] in &mut network.flows {
            client.endpoint.dial(network.now, 0);
        }
        (0..SETTLING_TICKS).for_each(|_| network.tick());
        assert!(network.is_up(), "{} did not connect", libraries[0].name);
        network
            .links
            .iter_mut()
            .for_each(|link| link.set_conditions(conditions));
        network.wire_bytes = 0;
        network
    }

    pub fn is_up(&self) -> bool {
        self.flows
            .iter()
            .flatten()
            .all(|end| end.endpoint.connections() == 1)
    }

    /// What was put on the link in both directions, headers included.
    pub fn wire_bytes(&self) -> u64 {
        self.wire_bytes
    }

    /// The counters of the link from the clients.
    pub fn forward_stats(&self) -> LinkStats {
        self.links[0].stats()
    }

    /// Advances the clock, and then services every end. What was sent since the last tick leaves,
    /// and what a reader has kept arrived, at the new `now`.
    pub fn tick(&mut self) {
        self.now += TICK;
        for (side, link) in self.links.iter_mut().enumerate() {
            while let Some(arrival) = link.poll_arrival(self.now) {
                self.flows[arrival.tag][1 - side]
                    .tap
                    .send(0, &arrival.bytes);
            }
        }
        // Flows take turns to go first, or a full queue would always drop the same one's datagrams.
        for turn in 0..self.flows.len() {
            let flow = (turn + self.now.as_millis() as usize) % self.flows.len();
            for (end, link) in self.flows[flow].iter_mut().zip(&mut self.links) {
                end.endpoint.service(self.now, &mut end.reader);
                while let Some((_, len)) = end.tap.receive(&mut self.datagram) {
                    link.send(self.now, flow, &self.datagram[..len]);
                    self.wire_bytes += len as u64 + HEADERS;
                }
            }
        }
    }

    /// When a message that is sent now will leave.
    pub fn next_tick(&self) -> Instant {
        self.now + TICK
    }
}
