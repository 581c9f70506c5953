//! A server for many rooms, which takes part in none.

mod admission;
mod config;
mod event;

use core::net::SocketAddr;

pub use config::RelayConfig;
pub use event::RelayEvent;

use super::hub::{Hub, Packet};
use super::io::{AnyHost, Io, earliest};
use super::keys::Destination;
use super::message::{CloseCode, Message, Request};
use super::params::{Channels, Limits};
use super::{HandoverKey, Listing, OpenError};
use senet_transport::internal::Storage;
use senet_transport::{Address, Config, Delivery, Event, Host, Instant, PeerId};

/// A relay's storage for one room of at most `MEMBERS` members and `STATE` bytes of shared state.
#[derive(Debug, Default)]
pub struct RoomSlot<const MEMBERS: usize = 16, const STATE: usize = 1024>(
    Option<Hub<MEMBERS, STATE>>,
);

impl<const MEMBERS: usize, const STATE: usize> RoomSlot<MEMBERS, STATE> {
    /// A slot with no room in it.
    pub const EMPTY: Self = Self(None);
}

/// A relay's storage for one connection.
#[derive(Clone, Copy, Debug, Default)]
pub struct PeerSlot {
    /// The connection, and when it must have a seat by, until that time.
    join_deadline: Option<(PeerId, Instant)>,
    room: Option<usize>,
}

impl PeerSlot {
    /// A slot with no connection in it.
    pub const EMPTY: Self = Self {
        join_deadline: None,
        room: None,
    };
}

/// Carries many rooms for players who cannot reach one another, and introduces the members of a
/// mesh. It runs no game: the first member of each room that can host is its authority.
///
/// A relay owns its host, and every connection of that host.
#[derive(Debug)]
pub struct Relay<'s, const MEMBERS: usize = 16, const STATE: usize = 1024> {
    config: RelayConfig,
    limits: Limits,
    rooms: Storage<'s, [RoomSlot<MEMBERS, STATE>]>,
    peers: Storage<'s, [PeerSlot]>,
    /// Set while draining, with the successor if there is one.
    draining: Option<Option<Destination>>,
    /// Whether the host has been given the handover key. It is only lent to later calls.
    expects_handover: bool,
    /// No later than any deadline of a room or a connection.
    deadline: Option<Instant>,
    log: heapless::Deque<RelayEvent, MEMBERS>,
}

impl<'s, const MEMBERS: usize, const STATE: usize> Relay<'s, MEMBERS, STATE> {
    /// A relay for up to `rooms` rooms at a time.
    #[cfg(feature = "alloc")]
    pub fn new<A: Address>(host: &Host<'_, A>, config: RelayConfig, rooms: usize) -> Self {
        let rooms = Storage::owned(rooms, RoomSlot::default);
        let peers = Storage::owned(host.config().peers, || PeerSlot::EMPTY);
        Self::over(host.config(), config, rooms, peers)
    }

    /// A relay with one of `rooms` for each room at a time, and one of `peers` for each of the
    /// host's.
    pub fn with_memory<A: Address>(
        host: &Host<'_, A>,
        config: RelayConfig,
        rooms: &'s mut [RoomSlot<MEMBERS, STATE>],
        peers: &'s mut [PeerSlot],
    ) -> Result<Self, OpenError> {
        if peers.len() < host.config().peers {
            return Err(OpenError::OutOfRange {
                setting: "peers",
                min: 1,
                max: peers.len(),
            });
        }
        let rooms = Storage::lent(rooms, RoomSlot::default);
        let peers = Storage::lent(peers, || PeerSlot::EMPTY);
        Ok(Self::over(host.config(), config, rooms, peers))
    }

    fn over(
        host: &Config,
        config: RelayConfig,
        rooms: Storage<'s, [RoomSlot<MEMBERS, STATE>]>,
        peers: Storage<'s, [PeerSlot]>,
    ) -> Self {
        const { assert!(MEMBERS >= 2, "a room has at least two seats") };
        let limits = Limits::new(MEMBERS, STATE, config.max_message, host);
        Self {
            config,
            limits,
            rooms,
            peers,
            draining: None,
            expects_handover: false,
            deadline: config.handover_key.map(|_| Instant::ZERO),
            log: heapless::Deque::new(),
        }
    }

    fn hubs(&self) -> impl Iterator<Item = &Hub<MEMBERS, STATE>> {
        self.rooms.iter().filter_map(|slot| slot.0.as_ref())
    }

    /// The rooms, unlisted ones too.
    pub fn rooms(&self) -> impl Iterator<Item = Listing> + '_ {
        self.hubs().map(Hub::listing)
    }

    /// Calls one room's hub, then frees the slot or notes the hub's next deadline.
    fn with_hub(
        &mut self,
        io: &mut Io<'_>,
        room: usize,
        call: impl FnOnce(&mut Hub<MEMBERS, STATE>, &mut Io<'_>),
    ) -> Option<RelayEvent> {
        let slot = &mut self.rooms[room].0;
        let hub = slot.as_mut()?;
        let before = hub.listing().members;
        let mut log = |event| _ = self.log.push_back(event);
        let io = &mut Io::new(io.now, io.host, hub.params().channels);
        io.log = Some(&mut log);
        call(hub, io);
        let after = hub.listing();
        if let Some((who, reason)) = hub.take_refusal() {
            log(RelayEvent::refused(after.name, who, reason));
        }
        if hub.is_over() {
            *slot = None;
        } else {
            self.deadline = earliest([self.deadline, hub.poll_timeout()]);
        }
        (after.members != before).then_some(RelayEvent::Occupancy(after))
    }

    /// The room in which `peer` has a seat or has asked for one.
    fn room_of(&self, peer: PeerId) -> Option<usize> {
        self.peers.get(peer.index())?.room.filter(|&room| {
            self.rooms[room]
                .0
                .as_ref()
                .is_some_and(|hub| hub.knows(peer))
        })
    }

    /// Takes any event of the host.
    pub fn handle_event<A: Address>(
        &mut self,
        now: Instant,
        host: &mut Host<'_, A>,
        event: Event<'_, A>,
    ) -> Option<RelayEvent> {
        match event {
            Event::Connected { peer, .. } => {
                let deadline = now + self.config.join_timeout;
                *self.peers.get_mut(peer.index())? = PeerSlot {
                    join_deadline: Some((peer, deadline)),
                    room: None,
                };
                self.deadline = earliest([self.deadline, Some(deadline)]);
                host.set_peer_timeout(peer, self.config.timeout);
                None
            }
            Event::Disconnected {
                peer, reason, data, ..
            } => {
                let io = &mut Io::new(now, host, Channels::only(0));
                self.with_hub(io, self.room_of(peer)?, |hub, io| {
                    hub.handle_disconnect(io, peer, reason, data)
                })
            }
            Event::Message {
                peer,
                channel,
                delivery,
                payload,
                ..
            } => {
                // Whoever is in no room yet is answered on the channel that it spoke on.
                self.handle_message(
                    &mut Io::new(now, host, Channels::only(channel)),
                    peer,
                    delivery,
                    payload,
                )
            }
            _ => None,
        }
    }

    fn handle_message(
        &mut self,
        io: &mut Io<'_>,
        peer: PeerId,
        delivery: Delivery,
        bytes: &[u8],
    ) -> Option<RelayEvent> {
        let channel = io.channels.first;
        let parsed = Message::parse(bytes);
        let Some(room) = self.room_of(peer) else {
            return match parsed {
                Ok((Message::Request(request), tail)) => {
                    self.handle_unseated(io, peer, request, tail)
                }
                // The last messages of a member whose room has just closed.
                Ok(_) => None,
                Err(_) => {
                    io.host.abort(peer, CloseCode::Malformed);
                    None
                }
            };
        };
        self.with_hub(io, room, |hub, io| {
            let Ok((message, payload)) = parsed else {
                return hub.drop_peer(io, peer, CloseCode::Malformed);
            };
            let head = &bytes[..bytes.len() - payload.len()];
            let packet = |from, to| Packet {
                from,
                to,
                channel,
                delivery,
                head,
                payload,
                is_signal: matches!(message, Message::Signal { .. }),
            };
            match message {
                Message::Game { from, to } => _ = hub.handle_packet(io, peer, &packet(from, to)),
                Message::Signal { from, to, .. } => {
                    _ = hub.handle_packet(io, peer, &packet(from, to.into()))
                }
                Message::Request(Request::Order(order)) => {
                    hub.handle_order(io, peer, order, payload)
                }
                Message::Request(Request::Departed) => hub.handle_departure(io, peer),
                _ => {}
            }
        })
    }

    /// Stops taking joins. The relay is done once [`rooms`](Self::rooms) is empty.
    ///
    /// With a `successor`, a relay at that address with that
    /// [`handover_key`](RelayConfig::handover_key), newcomers are sent there and every room moves
    /// there, losing no message. A room none of whose members reaches the successor within three
    /// timeouts stays; call this again to have it try again.
    pub fn drain<A: Address>(
        &mut self,
        now: Instant,
        host: &mut Host<'_, A>,
        successor: Option<(SocketAddr, HandoverKey)>,
    ) {
        let io = &mut Io::new(now, host, Channels::only(0));
        self.draining = Some(successor.map(|(address, key)| io.successor(address, &key)));
        for room in 0..self.rooms.len() {
            // A room that is on the move already finishes that move.
            self.with_hub(io, room, |hub, io| _ = hub.drain(io, successor));
        }
    }

    /// When to call [`poll_event`](Self::poll_event).
    pub fn poll_timeout(&self) -> Option<Instant> {
        (self.log.front()).map_or(self.deadline, |_| Some(Instant::ZERO))
    }

    /// Runs the timers that are due, and returns the next event. Call it until it returns `None`.
    pub fn poll_event<A: Address>(
        &mut self,
        now: Instant,
        host: &mut Host<'_, A>,
    ) -> Option<RelayEvent> {
        if let Some(event) = self.log.pop_front() {
            return Some(event);
        }
        self.deadline.filter(|&deadline| deadline <= now)?;
        if !core::mem::replace(&mut self.expects_handover, true) {
            self.config
                .handover_key
                .inspect(|key| host.expect_handover(key));
        }
        let io = &mut Io::new(now, host, Channels::only(0));
        for room in 0..self.rooms.len() {
            let due = self.rooms[room]
                .0
                .as_ref()
                .and_then(Hub::poll_timeout)
                .is_some_and(|deadline| deadline <= now);
            if due && let Some(event) = self.with_hub(io, room, Hub::handle_timeout) {
                return Some(event);
            }
        }
        for index in 0..self.peers.len() {
            let expired = self.peers[index]
                .join_deadline
                .take_if(|&mut (_, deadline)| deadline <= now);
            if let Some((peer, _)) = expired.filter(|&(peer, _)| self.room_of(peer).is_none()) {
                io.host.close(peer, CloseCode::Done);
            }
        }
        let join_deadlines = self
            .peers
            .iter()
            .map(|slot| slot.join_deadline.map(|(_, deadline)| deadline));
        self.deadline = earliest(self.hubs().map(Hub::poll_timeout).chain(join_deadlines));
        None
    }
}
