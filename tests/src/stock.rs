//! Stock ENet on virtual time: `rusty_enet`, which is the C library transpiled.

use std::cell::Cell;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use rusty_enet::{
    EventNoRef, HostSettings, MTU_MAX, Packet, PacketKind, PacketReceived, PeerID, RangeCoder,
};
use senet_proto::sim::{Node, Socket};
use senet_proto::{Config, Delivery, Instant};

/// Stock cannot name its next deadline, so it is serviced this often as well as on each arrival.
const TICK: Duration = Duration::from_millis(10);
/// Far longer than any test, and short enough for stock's 32-bit clock.
const NEVER_MS: u32 = 3_600_000;

/// The socket that a [`Stock`] host sees.
#[derive(Debug, Default)]
pub struct Mailbox {
    incoming: VecDeque<(SocketAddr, Vec<u8>)>,
    outgoing: Vec<(SocketAddr, Vec<u8>)>,
}

impl rusty_enet::Socket for Mailbox {
    type Address = SocketAddr;
    type Error = Infallible;

    fn send(&mut self, to: SocketAddr, bytes: &[u8]) -> Result<usize, Infallible> {
        self.outgoing.push((to, bytes.to_vec()));
        Ok(bytes.len())
    }

    fn receive(
        &mut self,
        buffer: &mut [u8; MTU_MAX],
    ) -> Result<Option<(SocketAddr, PacketReceived)>, Infallible> {
        Ok(self.incoming.pop_front().map(|(from, bytes)| {
            buffer[..bytes.len()].copy_from_slice(&bytes);
            (from, PacketReceived::Complete(bytes.len()))
        }))
    }
}

/// A stock host as a node of the simulated network.
#[derive(Debug)]
pub struct Stock {
    /// The host.
    pub host: rusty_enet::Host<Mailbox>,
    /// What it has reported, oldest first.
    pub events: Vec<EventNoRef>,
    /// How far its clock is ahead of the network's, by less than a tick.
    pub lead: Duration,
    clock: Rc<Cell<Instant>>,
    timeout_ms: u32,
}

impl Stock {
    /// A host with the slots, channels, MTU, checksum, bandwidths and timeout of `config`.
    ///
    /// The timeout replaces stock's rule of six transmissions, which loss alone can trip.
    pub fn new(config: Config, compress: bool, seed: u64) -> Self {
        let clock = Rc::new(Cell::new(Instant::ZERO));
        let time = Rc::clone(&clock);
        let limit = |bandwidth| (bandwidth != 0).then_some(bandwidth);
        let settings = HostSettings {
            peer_limit: config.peers,
            channel_limit: config.channels.into(),
            incoming_bandwidth_limit: limit(config.incoming_bandwidth),
            outgoing_bandwidth_limit: limit(config.outgoing_bandwidth),
            compressor: compress.then(|| Box::new(RangeCoder::new()) as _),
            checksum: config.checksum.then(|| Box::new(rusty_enet::crc32) as _),
            time: Box::new(move || time.get() - Instant::ZERO),
            seed: Some(seed as u32),
        };
        let mut host = rusty_enet::Host::new(Mailbox::default(), settings).expect("valid settings");
        host.set_mtu(config.mtu as u16).expect("a valid MTU");
        // A slot takes the host's MTU when it is reset.
        host.peers_mut().for_each(rusty_enet::Peer::reset);
        let timeout_ms = config
            .timeout
            .map_or(NEVER_MS, |timeout| timeout.as_millis() as u32);
        Self {
            host,
            events: Vec::new(),
            lead: Duration::ZERO,
            clock,
            timeout_ms,
        }
    }

    /// Starts to connect, if a slot is free.
    pub fn dial(&mut self, to: SocketAddr, data: u32) -> Option<PeerID> {
        let channels = self.host.channel_limit();
        let peer = self.host.connect(to, channels, data).ok()?;
        peer.set_timeout(0, self.timeout_ms, self.timeout_ms);
        Some(peer.id())
    }
}

impl Node for Stock {
    fn run(&mut self, socket: &mut Socket) {
        self.clock.set(socket.now() + self.lead);
        self.host
            .socket_mut()
            .incoming
            .extend(std::iter::from_fn(|| socket.receive()));
        loop {
            let Ok(event) = self.host.service();
            match event.map(rusty_enet::Event::no_ref) {
                Some(event) => {
                    if let EventNoRef::Connect { peer, .. } = event {
                        self.host
                            .peer_mut(peer)
                            .set_timeout(0, self.timeout_ms, self.timeout_ms);
                    }
                    self.events.push(event);
                }
                // It can report nothing while datagrams still wait.
                None if self.host.socket().incoming.is_empty() => break,
                None => {}
            }
        }
        for (to, bytes) in self.host.socket_mut().outgoing.drain(..) {
            socket.send(to, &bytes);
        }
    }

    fn poll_timeout(&self) -> Option<Instant> {
        Some(self.clock.get() + (TICK - self.lead))
    }
}

/// The stock packet that travels as senet's `delivery` would.
pub fn packet(delivery: Delivery, payload: &[u8]) -> Packet {
    let kind = if delivery.is_reliable() {
        PacketKind::Reliable
    } else {
        PacketKind::AlwaysUnreliable {
            sequenced: delivery == Delivery::Unreliable,
        }
    };
    Packet::new(payload, kind)
}

/// How a received stock packet travelled.
pub fn delivery(packet: &Packet) -> Delivery {
    // `Packet::kind` of rusty_enet 0.4 calls everything reliable, but its `Debug` has the flags.
    let described = format!("{packet:?}");
    let (_, flags) = described
        .split_once("flags: ")
        .expect("a packet shows its flags");
    match flags.as_bytes()[0] {
        b'1' => Delivery::Reliable,
        b'2' => Delivery::Unsequenced,
        _ => Delivery::Unreliable,
    }
}
