//! Many served rooms on one host.

use core::time::Duration;

use super::io::{AnyHost, Io};
use super::lobby::MAX_LISTINGS;
use super::message::{CloseCode, Message, Reply, Request};
use super::params::Channels;
use super::{HandoverKey, Label, OpenError, Refusal, Room, RoomConfig};
use senet_transport::internal::{Listener, Storage};
use senet_transport::{Address, Event, Host, Identity, Instant, PeerId};

/// A router's storage for one connection.
#[derive(Clone, Copy, Debug, Default)]
pub struct RouteSlot(Slot);

impl RouteSlot {
    /// A slot with no connection in it.
    pub const EMPTY: Self = Self(Slot::Vacant);
}

#[derive(Clone, Copy, Debug, Default)]
enum Slot {
    #[default]
    Vacant,
    /// It has until then to name a room.
    Unassigned(PeerId, Instant),
    Assigned(Label),
}

/// Where an event belongs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Route {
    /// To the room of this name, if that is still open.
    Room(Label),
    /// It asks for a room. [`assign`](Router::assign) it and pass the event to that room, which may
    /// be opened for it, or [`refuse`](Router::refuse) it.
    Request(RoomRequest),
    /// It asks which rooms there are. Answer with [`list`](Router::list).
    List(RoomRequest),
    /// To no room.
    Nowhere,
}

/// A connection's first word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RoomRequest {
    /// The room that it names.
    pub name: Label,
    /// Who its token says that it is.
    pub identity: Option<Identity>,
    /// Whether a room may be opened for it with [`Room::serve`].
    pub may_create: bool,
    /// Whether a draining server vouches for it, so that its room is opened with [`Room::succeed`].
    pub handed_over: bool,
    peer: PeerId,
    channel: u8,
}

/// Sorts the events of one host among the [served](Room::serve) rooms on it, by their names.
///
/// Make it before the rooms: a host without one refuses a second.
#[derive(Debug)]
pub struct Router<'s> {
    game: u32,
    timeout: Duration,
    join_timeout: Duration,
    handover_key: Option<HandoverKey>,
    slots: Storage<'s, [RouteSlot]>,
    /// No later than the deadline of any connection.
    deadline: Option<Instant>,
}

impl<'s> Router<'s> {
    /// A router for rooms with the game, the timeouts and the handover key of `config`.
    #[cfg(feature = "alloc")]
    pub fn new<A: Address>(host: &mut Host<'_, A>, config: &RoomConfig) -> Self {
        let slots = Storage::owned(host.config().peers, RouteSlot::default);
        Self::over(host, config, slots)
    }

    /// Like `new`, with one of `slots` for each of the host's peers.
    pub fn with_memory<A: Address>(
        host: &mut Host<'_, A>,
        config: &RoomConfig,
        slots: &'s mut [RouteSlot],
    ) -> Result<Self, OpenError> {
        if slots.len() < host.config().peers {
            return Err(OpenError::OutOfRange {
                setting: "peers",
                min: 1,
                max: slots.len(),
            });
        }
        Ok(Self::over(
            host,
            config,
            Storage::lent(slots, RouteSlot::default),
        ))
    }

    fn over(host: &mut dyn AnyHost, config: &RoomConfig, slots: Storage<'s, [RouteSlot]>) -> Self {
        *host.listener() = Listener::Router;
        config.handover_key.inspect(|key| host.expect_handover(key));
        Self {
            game: config.game,
            timeout: config.timeout,
            join_timeout: config.join_timeout,
            handover_key: config.handover_key,
            slots,
            deadline: None,
        }
    }

    /// The index among `rooms` of the one that `event` belongs to. Joins for other names are
    /// refused, lobbies are answered, and a user who joins one room is removed from the others.
    pub fn find<A: Address, const MEMBERS: usize, const STATE: usize>(
        &mut self,
        now: Instant,
        host: &mut Host<'_, A>,
        rooms: &[Room<MEMBERS, STATE>],
        event: &Event<'_, A>,
    ) -> Option<usize> {
        let named = |name| rooms.iter().position(|room| room.name() == name);
        match self.route(now, host, event) {
            Route::Room(name) => return named(name),
            Route::Request(request) if named(request.name).is_some() => {
                self.assign(host, &request, rooms);
                return named(request.name);
            }
            Route::Request(request) => self.refuse(now, host, &request, Refusal::NoSuchRoom),
            Route::List(request) => self.list(now, host, &request, rooms),
            Route::Nowhere => {}
        }
        None
    }

    /// Says where an event of the host belongs, for a server that opens its rooms on demand.
    pub fn route<A: Address>(
        &mut self,
        now: Instant,
        host: &mut Host<'_, A>,
        event: &Event<'_, A>,
    ) -> Route {
        let peer = event.peer();
        let Some(RouteSlot(slot)) = self.slots.get_mut(peer.index()) else {
            return Route::Nowhere;
        };
        let known = *slot;
        match (event, known) {
            (Event::Connected { dialled: false, .. }, _) => {
                let deadline = now + self.join_timeout;
                *slot = Slot::Unassigned(peer, deadline);
                self.deadline.get_or_insert(deadline);
                host.set_peer_timeout(peer, self.timeout);
                return Route::Nowhere;
            }
            (Event::Disconnected { .. }, _) => *slot = Slot::Vacant,
            (
                &Event::Message {
                    channel, payload, ..
                },
                Slot::Unassigned(..),
            ) => {
                let io = &mut Io::new(now, host, Channels::only(channel));
                return self.read_request(io, peer, payload);
            }
            _ => {}
        }
        match known {
            Slot::Assigned(name) => Route::Room(name),
            _ => Route::Nowhere,
        }
    }

    fn read_request(&mut self, io: &mut Io<'_>, peer: PeerId, bytes: &[u8]) -> Route {
        let blank = RoomRequest {
            name: Label::EMPTY,
            identity: io.host.identity(peer),
            may_create: false,
            handed_over: false,
            peer,
            channel: io.channels.first,
        };
        let refusal = match Message::parse(bytes) {
            Ok((Message::Request(Request::Join { join, .. }), _))
                if join.offer.params.game == self.game =>
            {
                return Route::Request(RoomRequest {
                    name: join.offer.params.name,
                    may_create: join.mode != super::JoinMode::Join && io.may_join(peer),
                    ..blank
                });
            }
            Ok((Message::Request(Request::Arrive { arrival, .. }), state)) => {
                let params = arrival.voucher.manifest.params;
                let vouched = |key| arrival.is_vouched_for(&key, state);
                if params.game == self.game && self.handover_key.is_some_and(vouched) {
                    return Route::Request(RoomRequest {
                        name: params.name,
                        identity: arrival.info.identity,
                        handed_over: true,
                        ..blank
                    });
                }
                Refusal::NoSuchRoom
            }
            Ok((Message::Request(Request::List { game, .. }), _)) if game == self.game => {
                return Route::List(blank);
            }
            _ => Refusal::OtherGame,
        };
        self.slots[peer.index()] = RouteSlot::EMPTY;
        io.refuse(peer, refusal);
        Route::Nowhere
    }

    /// Routes the connection to the room that it named from now on. Its user, if it has one, is
    /// removed from every other of `rooms`.
    pub fn assign<'r, A: Address, const MEMBERS: usize, const STATE: usize>(
        &mut self,
        host: &mut Host<'_, A>,
        request: &RoomRequest,
        rooms: impl IntoIterator<Item = &'r Room<MEMBERS, STATE>>,
    ) {
        self.slots[request.peer.index()] = RouteSlot(Slot::Assigned(request.name));
        if let Some(identity) = request.identity {
            let others = rooms.into_iter().filter(|room| room.name() != request.name);
            others.for_each(|room| room.log_out(host, identity.user()));
        }
    }

    /// Turns the connection away.
    pub fn refuse<A: Address>(
        &mut self,
        now: Instant,
        host: &mut Host<'_, A>,
        request: &RoomRequest,
        refusal: Refusal,
    ) {
        self.answer(now, host, request)
            .refuse(request.peer, refusal);
    }

    /// Sends the connection on to `successor`, as a draining room does.
    pub fn redirect<A: Address>(
        &mut self,
        now: Instant,
        host: &mut Host<'_, A>,
        request: &RoomRequest,
        successor: Option<(core::net::SocketAddr, HandoverKey)>,
    ) {
        let mut io = self.answer(now, host, request);
        let successor = successor.map(|(address, key)| io.successor(address, &key));
        io.redirect(request.peer, successor);
    }

    /// Tells a lobby of those `rooms` that are listed.
    pub fn list<'r, A: Address, const MEMBERS: usize, const STATE: usize>(
        &mut self,
        now: Instant,
        host: &mut Host<'_, A>,
        request: &RoomRequest,
        rooms: impl IntoIterator<Item = &'r Room<MEMBERS, STATE>>,
    ) {
        let mut io = self.answer(now, host, request);
        for listing in rooms
            .into_iter()
            .filter_map(Room::listing)
            .take(MAX_LISTINGS)
        {
            io.reply(request.peer, Reply::Listing(listing));
        }
        io.host.close(request.peer, CloseCode::Done);
    }

    fn answer<'h>(
        &mut self,
        now: Instant,
        host: &'h mut dyn AnyHost,
        request: &RoomRequest,
    ) -> Io<'h> {
        self.slots[request.peer.index()] = RouteSlot::EMPTY;
        Io::new(now, host, Channels::only(request.channel))
    }

    /// When to call [`handle_timeout`](Self::handle_timeout).
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.deadline
    }

    /// Closes the connections that have named no room within the `join_timeout`.
    pub fn handle_timeout<A: Address>(&mut self, now: Instant, host: &mut Host<'_, A>) {
        if self.deadline.take_if(|deadline| *deadline <= now).is_none() {
            return;
        }
        for RouteSlot(slot) in self.slots.iter_mut() {
            match *slot {
                Slot::Unassigned(peer, deadline) if deadline <= now => {
                    *slot = Slot::Vacant;
                    AnyHost::close(host, peer, CloseCode::Done);
                }
                Slot::Unassigned(_, deadline) => {
                    self.deadline = Some(self.deadline.map_or(deadline, |next| next.min(deadline)));
                }
                _ => {}
            }
        }
    }
}
