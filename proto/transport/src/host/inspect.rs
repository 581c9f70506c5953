//! Looking at a host and its connections.

use core::net::SocketAddr;
use core::time::Duration;

use super::Host;
use crate::address::{Address, Route};
use crate::connection::{Connection, State};
use crate::error::{InvariantError, NoSuchPeer};
use crate::id::PeerId;
use crate::params::Extensions;
use crate::wire::{Dialect, Throttle};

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
    /// The longest datagram: the agreed one, or less while the path does not carry that.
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
    /// The throttle's settings, which either end can change.
    pub throttle_settings: Throttle,
    /// The number that the client chose for the connection.
    pub connect_id: u32,
    /// The peer's number for it on the wire, or [`NO_SLOT`](crate::wire::NO_SLOT) during a dial.
    pub remote_slot: u16,
    loss_per_mille: u16,
}

impl<A> PeerInfo<A> {
    /// The share of the last few hundred reliable sendings and pings that was lost, from 0 to 1.
    /// Toward a stock peer a lost ack counts too.
    pub fn loss(&self) -> f32 {
        f32::from(self.loss_per_mille) / 1000.0
    }
}

/// How much of a host's pool is in use, in bytes of whole blocks. Room that is reserved for a
/// long message counts from the start.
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
    pub(super) fn connection(&self, peer: PeerId) -> Result<&Connection, NoSuchPeer> {
        let slots = self.engine.slots();
        slots.slot_of(peer).map(|slot| slots.get(slot))
    }

    /// The connections that take messages.
    pub fn peers(&self) -> impl Iterator<Item = PeerId> {
        let slots = self.engine.slots();
        slots
            .occupied()
            .filter(|(_, connection)| connection.state() == State::Open)
            .map(|(slot, _)| slots.id(slot))
    }

    /// Every connection and dial whose `Disconnected` event has not been taken, in any state.
    pub fn connections(&self) -> impl Iterator<Item = PeerId> {
        let slots = self.engine.slots();
        slots.occupied().map(|(slot, _)| slots.id(slot))
    }

    /// Whether every connection and dial has ended, and nothing is left to send.
    pub fn is_idle(&self) -> bool {
        self.engine.slots().live() == 0 && !self.engine.has_datagrams()
    }

    /// One connection, from its dial until its `Disconnected` event has been taken.
    pub fn peer(&self, peer: PeerId) -> Option<PeerInfo<A>> {
        let connection = self.connection(peer).ok()?;
        let (identity, params, path) = (
            connection.identity(),
            connection.params(),
            connection.path(),
        );
        let (queued_bytes, queued_messages) = connection.sender().queue.depth();
        let duration = |micros: u32| Duration::from_micros(micros.into());
        Some(PeerInfo {
            route: identity.route.unpack(),
            state: match connection.state() {
                State::Dialling | State::Admitting => PeerState::Connecting,
                State::Open => PeerState::Connected,
                State::Draining | State::Closing => PeerState::Closing,
                State::Closed | State::Free => PeerState::Closed,
            },
            dialect: identity.framing.dialect,
            extended: params.has(Extensions::all()),
            channels: params.channels,
            mtu: params.mtu().into(),
            max_message: self.config().max_message.min(params.max_reliable as usize),
            max_unreliable: params.max_unreliable as usize,
            max_unfragmented: params.max_unfragmented(false) as usize,
            round_trip: duration(path.rtt().smoothed()),
            latest_round_trip: duration(path.rtt().latest()),
            jitter: duration(path.rtt().deviation()),
            queued_bytes: queued_bytes.try_into().unwrap_or(usize::MAX),
            queued_messages: queued_messages as usize,
            waiting_bytes: connection.receiver().ready_bytes() as usize,
            window: path.window().min(path.peer_window()) as usize,
            throttle: path.throttle_value(),
            remote_incoming_bandwidth: path.bandwidth().incoming,
            remote_outgoing_bandwidth: path.bandwidth().outgoing,
            throttle_settings: path.throttle(),
            connect_id: identity.framing.connect_id,
            remote_slot: identity.framing.remote_slot,
            loss_per_mille: path.loss_per_mille(),
        })
    }

    /// How much of the pool is in use. This visits every connection.
    pub fn memory(&self) -> MemoryUse {
        let (arena, budget) = (
            &self.engine.resources.arena,
            &self.engine.resources.settings.budget,
        );
        let bytes = |ledger: &crate::memory::Ledger<'_>, used: fn(&Connection) -> u32| {
            let shares: u32 = self
                .engine
                .slots()
                .occupied()
                .map(|(_, connection)| used(connection).min(ledger.quota().share))
                .sum();
            let (common, reserved) = ledger.usage();
            ((shares + common + reserved) as usize) << budget.geometry.shift()
        };
        MemoryUse {
            incoming: bytes(&arena.incoming, |connection| {
                connection.receiver().blocks_used()
            }),
            outgoing: bytes(&arena.outgoing, |connection| {
                connection.sender().queue.blocks_used()
            }),
            capacity: budget.bytes as usize,
        }
    }

    /// Walks every record, and checks that the pool, the accounts and the queues agree. It is slow,
    /// and meant for fuzzers and soak tests.
    pub fn check_invariants(&self) -> Result<(), InvariantError> {
        self.engine.audit()
    }
}

#[cfg(feature = "stats")]
impl<A: Address> Host<'_, A> {
    /// One connection's counters.
    pub fn peer_stats(&self, peer: PeerId) -> Option<crate::Stats> {
        let slots = self.engine.slots();
        let slot = slots.slot_of(peer).ok()?;
        Some(slots.get(slot).counters().with(slots.losses(slot)))
    }

    /// The counters of all connections, past and present, and of what belonged to none. This visits
    /// every connection.
    pub fn stats(&self) -> crate::Stats {
        self.engine.stats()
    }
}
