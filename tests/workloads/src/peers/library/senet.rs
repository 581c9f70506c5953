//! senet: the core over a port, and the blocking host over its own sockets.

use std::net::{Ipv4Addr, SocketAddr};
use std::rc::Rc;
use std::time::Duration;

use senet_proto::secure::{Encryption, SharedKey};
use senet_proto::{Config, Delivery, Event, Host, Instant, PeerId};

use super::{
    CHANNELS, Endpoint, KEEP_ALIVE, Library, MTU, Reader, Setup, address_of, connection_at,
};
use crate::peers::port::{Buffer, Port};

pub const LIBRARY: Library = Library {
    name: "senet",
    has_unreliable: true,
    open,
};

const LARGEST_MESSAGE: usize = 1 << 20;
/// As much as the socket backends hand over in one call.
const OUTBOX: usize = 65_507;

fn config(setup: &Setup) -> Config {
    let config = Config::new()
        .with_mtu(MTU)
        .with_keep_alive(KEEP_ALIVE)
        .with_channels(CHANNELS);
    (setup.configure)(config.with_peers(setup.connections))
}

fn equip(host: &mut Host<'static>, setup: &Setup, random: u8) {
    if setup.encrypted {
        let encryption =
            Encryption::new([random; 32]).with_shared_key(SharedKey::from_bytes([1; 32]));
        host.set_encryption(encryption).expect("the host is new");
    }
    if let Some(fec) = setup.fec {
        host.set_fec(fec).expect("the settings are valid");
    }
}

/// What the program knows of its connections.
struct Peers {
    ids: Vec<Option<PeerId>>,
    connected: usize,
}

impl Peers {
    fn new(setup: &Setup) -> Self {
        Self {
            ids: vec![None; setup.connections],
            connected: 0,
        }
    }

    #[inline(always)]
    fn handle(&mut self, event: Event<'_>, reader: &mut Reader) {
        match event {
            Event::Message {
                channel, payload, ..
            } => reader.read(channel, payload),
            Event::Connected { peer, address, .. } => {
                self.ids[connection_at(address)] = Some(peer);
                self.connected += 1;
            }
            Event::Disconnected { .. } => self.connected = self.connected.saturating_sub(1),
            _ => {}
        }
    }
}

struct Core {
    host: Host<'static>,
    port: Rc<Port>,
    peers: Peers,
    datagram: Buffer,
    inbox: Vec<u8>,
    outbox: Vec<u8>,
}

fn open(port: Rc<Port>, setup: &Setup) -> Box<dyn Endpoint> {
    let mut host = Host::new(config(setup), setup.seed).expect("the settings are valid");
    equip(&mut host, setup, setup.seed as u8);
    Box::new(Core {
        host,
        port,
        peers: Peers::new(setup),
        datagram: [0; _],
        inbox: vec![0; LARGEST_MESSAGE],
        outbox: vec![0; OUTBOX],
    })
}

impl Endpoint for Core {
    fn dial(&mut self, now: Instant, connection: usize) {
        self.host
            .connect(now, address_of(connection), 0)
            .expect("a slot is free");
    }

    fn connections(&self) -> usize {
        self.peers.connected
    }

    fn send(&mut self, connection: usize, channel: u8, delivery: Delivery, payload: &[u8]) -> bool {
        self.peers.ids[connection]
            .is_some_and(|peer| self.host.send(peer, channel, delivery, payload).is_ok())
    }

    fn service(&mut self, now: Instant, reader: &mut Reader) {
        while let Some((connection, len)) = self.port.receive(&mut self.datagram) {
            let datagram = &self.datagram[..len];
            self.host
                .handle_datagram_with(now, address_of(connection), datagram, |event| {
                    self.peers.handle(event, reader);
                    true
                });
        }
        self.host.handle_timeout(now);
        while let Some(event) = self
            .host
            .poll_event(&mut self.inbox)
            .expect("the inbox fits")
        {
            self.peers.handle(event, reader);
        }
        while let Some(transmit) = self.host.poll_transmit(now, &mut self.outbox) {
            let connection = connection_at(transmit.route.remote);
            transmit
                .datagrams()
                .for_each(|datagram| self.port.send(connection, datagram));
        }
    }

    fn broadcast(&mut self, payload: &[u8]) {
        self.host.broadcast(0, Delivery::Reliable, payload);
    }

    fn resent_bytes(&self) -> Option<u64> {
        let stats = self.host.stats();
        Some(stats.resent_bytes + stats.repeated_bytes)
    }
}

struct Blocking {
    host: senet_std::Host,
    remote: SocketAddr,
    peers: Peers,
    inbox: Vec<u8>,
}

pub fn blocking_pair(setup: &Setup) -> [Box<dyn Endpoint>; 2] {
    let [a, b] = [0, 1].map(|side| {
        let mut host = senet_std::Host::bind((Ipv4Addr::LOCALHOST, 0), config(setup))
            .expect("loopback sockets open");
        equip(&mut host, setup, side);
        host
    });
    let (a_address, b_address) = (a.local_addr(), b.local_addr());
    [(a, b_address), (b, a_address)].map(|(host, remote)| {
        Box::new(Blocking {
            host,
            remote,
            peers: Peers::new(setup),
            inbox: vec![0; LARGEST_MESSAGE],
        }) as _
    })
}

impl Endpoint for Blocking {
    fn dial(&mut self, _: Instant, _: usize) {
        self.host.connect(self.remote, 0).expect("a slot is free");
    }

    fn connections(&self) -> usize {
        self.peers.connected
    }

    fn send(&mut self, connection: usize, channel: u8, delivery: Delivery, payload: &[u8]) -> bool {
        self.peers.ids[connection]
            .is_some_and(|peer| self.host.send(peer, channel, delivery, payload).is_ok())
    }

    fn service(&mut self, _: Instant, reader: &mut Reader) {
        while let Some(event) = self
            .host
            .service(&mut self.inbox, Duration::ZERO)
            .expect("loopback works")
        {
            self.peers.handle(event, reader);
        }
    }
}
