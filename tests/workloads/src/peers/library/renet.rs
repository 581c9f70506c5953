//! renet, without renetcode: no handshake, keep-alive or encryption.

use std::rc::Rc;
use std::time::Duration;

use renet::{Bytes, ConnectionConfig, DefaultChannel, RenetClient};
use senet_proto::{Delivery, Instant};

use super::{Endpoint, Library, Path, Reader, Setup};
use crate::peers::port::{Buffer, Port};

pub const LIBRARY: Library = Library {
    name: "renet",
    has_unreliable: true,
    open,
};

/// renet's ids for our reliable channels 0 and 1, and for its unreliable one.
const RELIABLE: [u8; 2] = [2, 1];
const UNRELIABLE: u8 = 0;
/// renet's default budget for one flush.
const BUDGET: u64 = 60_000;
/// One of renet's fragments, with room for its headers and a small message.
const SLICE: u64 = 1300;

/// renet has no congestion control, and repeats its acks in every flush. So the program chooses how
/// often to flush, and how many bytes.
struct Pace {
    interval: Duration,
    budget: u64,
    /// Whether a new message is flushed without waiting for the interval.
    eager: bool,
}

impl Pace {
    fn on(path: Path) -> Self {
        let pace = |millis, budget, eager| Self {
            interval: Duration::from_millis(millis),
            budget,
            eager,
        };
        match path {
            Path::Memory => pace(0, u64::MAX, true),
            Path::Loopback => pace(0, BUDGET, true),
            Path::Simulated { rate: None } => pace(17, BUDGET, true),
            // Its defaults at 60 Hz, unless they would flood the link.
            Path::Simulated { rate: Some(rate) } if rate >= BUDGET * 8 * 63 => {
                pace(16, BUDGET, false)
            }
            Path::Simulated { rate: Some(rate) } => {
                pace((SLICE * 8000).div_ceil(rate), SLICE, false)
            }
        }
    }
}

struct Renet {
    connections: Vec<RenetClient>,
    port: Rc<Port>,
    datagram: Buffer,
    pace: Pace,
    serviced: Instant,
    next_flush: Instant,
}

fn open(port: Rc<Port>, setup: &Setup) -> Box<dyn Endpoint> {
    let pace = Pace::on(setup.path);
    // Both reliable channels are ordered. The earlier one, for small messages, is served first.
    let mut channels = DefaultChannel::config();
    channels[1].send_type = channels[2].send_type.clone();
    let connection = |_| {
        let mut connection = RenetClient::new(ConnectionConfig {
            available_bytes_per_tick: pace.budget,
            server_channels_config: channels.clone(),
            client_channels_config: channels.clone(),
        });
        connection.set_connected();
        connection
    };
    let connections = (0..setup.connections).map(connection).collect();
    Box::new(Renet {
        connections,
        port,
        datagram: [0; _],
        pace,
        serviced: Instant::ZERO,
        next_flush: Instant::ZERO,
    })
}

impl Endpoint for Renet {
    fn dial(&mut self, _: Instant, _: usize) {}

    fn connections(&self) -> usize {
        self.connections
            .iter()
            .filter(|connection| connection.is_connected())
            .count()
    }

    fn send(&mut self, connection: usize, channel: u8, delivery: Delivery, payload: &[u8]) -> bool {
        let id = if delivery.is_reliable() {
            RELIABLE[usize::from(channel)]
        } else {
            UNRELIABLE
        };
        let connection = &mut self.connections[connection];
        let fits = connection.can_send_message(id, payload.len());
        if fits {
            connection.send_message(id, Bytes::copy_from_slice(payload));
        }
        if self.pace.eager {
            self.next_flush = Instant::ZERO;
        }
        fits
    }

    fn service(&mut self, now: Instant, reader: &mut Reader) {
        while let Some((connection, len)) = self.port.receive(&mut self.datagram) {
            self.connections[connection].process_packet(&self.datagram[..len]);
        }
        let elapsed = now - std::mem::replace(&mut self.serviced, now);
        let flush = now >= self.next_flush;
        if flush {
            self.next_flush = now + self.pace.interval;
        }
        for (number, connection) in self.connections.iter_mut().enumerate() {
            connection.update(elapsed);
            for (channel, id) in [(0, RELIABLE[0]), (1, RELIABLE[1]), (0, UNRELIABLE)] {
                while let Some(message) = connection.receive_message(id) {
                    reader.read(channel, &message);
                }
            }
            if flush {
                connection
                    .get_packets_to_send()
                    .iter()
                    .for_each(|datagram| self.port.send(number, datagram));
            }
        }
    }

    fn broadcast(&mut self, payload: &[u8]) {
        let shared = Bytes::copy_from_slice(payload);
        for connection in &mut self.connections {
            connection.send_message(RELIABLE[0], shared.clone());
        }
    }
}
