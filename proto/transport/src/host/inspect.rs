//! Looking at a host and its connections.

use core::net::SocketAddr;
use core::time::Duration;

use super::Host;
use crate::connection::State;
use crate::wire::Dialect;
use crate::{Address, InvariantError, PeerId, Route};

/// How far a connection has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum PeerState {
    /// It is a dial that has had no answer.
    Connecting,
    /// It takes messages.
    Connected,
    /// This end has begun to close it.
    Closing,
    /// It has ended, and the program has not yet taken all its events.
    Closed,
}

/// A connection at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct PeerInfo<A = SocketAddr> {
    /// Its two ends.
    pub route: Route<A>,
    /// How far it has come.
    pub state: PeerState,
    /// The dialect that the peer speaks.
    pub dialect: Dialect,
    /// Whether the peer has agreed to any of senet's extensions.
    pub extended: bool,
    /// The number of channels.
    pub channels: u8,
    /// The longest datagram.
    pub mtu: usize,
    /// The longest reliable message that `send` takes.
    pub max_message: usize,
    /// The longest unreliable or unsequenced one.
    pub max_unreliable: usize,
    /// The longest message that travels in one datagram.
    pub max_unfragmented: usize,
    /// The smoothed round trip.
    pub round_trip: Duration,
    /// The newest sample of it.
    pub latest_round_trip: Duration,
    /// Its mean deviation.
    pub jitter: Duration,
    /// Payload that is unsent or unacked.
    pub queued_bytes: usize,
    /// Messages that are unsent or unacked.
    pub queued_messages: usize,
    /// Payload that has arrived and that the program has not taken.
    pub waiting_bytes: usize,
    /// The most reliable bytes that may be in flight now.
    pub window: usize,
    /// How many unreliable messages in 32 the throttle lets through.
    pub throttle: u8,
    /// The bytes a second that the peer wants at most, or zero.
    pub remote_incoming_bandwidth: u32,
    /// The bytes a second that the peer will send at most, or zero.
    pub remote_outgoing_bandwidth: u32,
    loss_per_mille: u16,
}

impl<A> PeerInfo<A> {
    /// The share of the last few hundred reliable sendings and pings that was lost, from 0 to 1.
    /// Toward a stock peer a lost ack counts too.
    pub fn loss(&self) -> f32 {
        f32::from(self.loss_per_mille) / 1000.0
    }
}

/// How much of a host's pool is in use, in bytes of whole blocks. A reserve counts whole while a
/// message lies in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct MemoryUse {
    /// For what has been received.
    pub incoming: usize,
    /// For what is being sent.
    pub outgoing: usize,
    /// The pool's size.
    pub capacity: usize,
}

impl<A: Address> Host<'_, A> {
    /// The connections that take messages.
    pub fn peers(&self) -> impl Iterator<Item = PeerId> {
        let open = self
            .engine
            .occupied()
            .filter(|(_, connection)| connection.session.state == State::Open);
        open.map(|(slot, connection)| connection.id(slot))
    }

    /// Every connection and dial whose `Disconnected` event has not been taken, in any state.
    pub fn connections(&self) -> impl Iterator<Item = PeerId> {
        self.engine
            .occupied()
            .map(|(slot, connection)| connection.id(slot))
    }

    /// Whether every connection and dial has ended, and nothing is left to send.
    pub fn is_idle(&self) -> bool {
        self.engine.shared.live == 0 && !self.engine.has_datagrams()
    }

    /// One connection, from its dial until its `Disconnected` event has been taken.
    pub fn peer(&self, peer: PeerId) -> Option<PeerInfo<A>> {
        let connection = &self.engine.connections[usize::from(self.engine.slot_of(peer).ok()?)];
        let (session, terms, path) = (&connection.session, &connection.terms, &connection.path);
        let duration = |micros: u32| Duration::from_micros(micros.into());
        Some(PeerInfo {
            route: session.route.unpack(),
            state: match session.state {
                State::Dialling => PeerState::Connecting,
                #[cfg(feature = "encryption")]
                State::Admitting => PeerState::Connecting,
                State::Open => PeerState::Connected,
                State::Draining | State::Closing => PeerState::Closing,
                State::Closed | State::Free => PeerState::Closed,
            },
            dialect: session.framing.dialect,
            extended: terms.is_extended(),
            channels: terms.channels,
            mtu: terms.mtu.into(),
            max_message: self.config().max_message.min(terms.max_reliable as usize),
            max_unreliable: terms.max_unreliable as usize,
            max_unfragmented: if terms.room == 0 {
                0
            } else {
                terms.max_unfragmented() as usize
            },
            round_trip: duration(path.rtt().smoothed()),
            latest_round_trip: duration(path.rtt().latest()),
            jitter: duration(path.rtt().deviation()),
            queued_bytes: connection
                .sender
                .account
                .bytes
                .try_into()
                .unwrap_or(usize::MAX),
            queued_messages: connection.sender.account.messages as usize,
            waiting_bytes: connection.receiver.ready_bytes as usize,
            window: path.window().min(path.peer_window()) as usize,
            throttle: path.throttle_value(),
            remote_incoming_bandwidth: path.bandwidth().incoming,
            remote_outgoing_bandwidth: path.bandwidth().outgoing,
            loss_per_mille: path.loss_per_mille(),
        })
    }

    /// One connection's counters.
    #[cfg(feature = "stats")]
    pub fn peer_stats(&self, peer: PeerId) -> Option<crate::Stats> {
        self.engine.connections[usize::from(self.engine.slot_of(peer).ok()?)]
            .counters
            .get()
            .copied()
    }

    /// The counters of all connections, past and present, and of what belonged to none. This visits
    /// every connection.
    #[cfg(feature = "stats")]
    pub fn stats(&self) -> crate::Stats {
        let mut total = crate::Stats::default();
        let present = self
            .engine
            .occupied()
            .map(|(_, connection)| &connection.counters);
        present
            .chain([&self.engine.counters])
            .filter_map(|counters| counters.get())
            .for_each(|stats| total.add(stats));
        total
    }

    /// How much of the pool is in use. This visits every connection.
    pub fn memory(&self) -> MemoryUse {
        let shared = &self.engine.shared;
        let (mut incoming, mut outgoing) = (
            shared.incoming.used_beyond_shares(),
            shared.outgoing.used_beyond_shares(),
        );
        for (_, connection) in self.engine.occupied() {
            incoming += connection
                .receiver
                .account
                .used
                .min(shared.incoming.quota().share);
            outgoing += connection
                .sender
                .account
                .used
                .min(shared.outgoing.quota().share);
        }
        let bytes = |blocks: u32| (blocks as usize) << shared.budget.geometry.shift;
        MemoryUse {
            incoming: bytes(incoming),
            outgoing: bytes(outgoing),
            capacity: shared.budget.bytes as usize,
        }
    }

    /// Walks every record, and checks that the pool, the accounts and the queues agree. It is slow,
    /// and meant for fuzzers and soak tests.
    pub fn check_invariants(&self) -> Result<(), InvariantError> {
        self.engine.audit()
    }
}
