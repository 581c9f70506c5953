//! A public server for Godot 4 games in which one player is the host, peer 1, and dials out too.

mod frame;

use alloc::collections::BTreeMap;
use alloc::string::{String, ToString};
use core::fmt;

use senet_transport::{Event, PeerId, SendError, Transport};

use crate::address::SendMode;
use crate::backlog::Backlog;
use crate::{Config, Id, Version, WrongVersion};

/// The longest name of a room, in bytes.
const MAX_ROOM_NAME: usize = 256;
/// The most clients of a room that have left and still have packets waiting for its host.
const MAX_DEPARTED: usize = 16;
/// What may wait for one client, or from one client for its host.
const MAX_BACKLOG: Option<usize> = Some(Config::new(Version::V4).max_backlog);

/// Carries the packets of Godot 4 games between their hosts and their clients.
///
/// A host's game uses the peer in [`Relay::SCRIPT`] in place of `ENetMultiplayerPeer`, and opens a
/// room by name. It stays the server in every way: the relay reads none of the game. Clients use the
/// same script, or a plain `create_client` for the room whose name is empty.
#[derive(Default)]
pub struct Relay {
    links: BTreeMap<PeerId, Link>,
    rooms: BTreeMap<String, Room>,
}

/// Something that happened on a [`Relay`]. A peer chose the room's name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RelayEvent {
    /// A host has opened this room.
    Opened(String),
    /// This room's host is gone, and its clients are being disconnected.
    Closed(String),
    /// A connection is being closed.
    Refused(PeerId, RelayRefusal),
}

/// Why a [`Relay`] closes a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RelayRefusal {
    /// It is neither a Godot client nor this release's script.
    #[error("not a Godot client, nor this relay's version of relay_peer.gd")]
    Protocol,
    /// The room's name is longer than 256 bytes.
    #[error("the room's name is too long")]
    NameTooLong,
    /// Another host has the room.
    #[error("the room has a host already")]
    RoomTaken,
    /// No host has opened the room.
    #[error("the room has no host")]
    NoHost,
    /// Another client of the room has the id.
    #[error("the id is taken")]
    IdTaken,
    /// 16 MiB wait for it or from it, or the room's host is that far behind.
    #[error("one end does not keep up")]
    Backlog,
    /// It is another version of Godot.
    #[error(transparent)]
    Version(#[from] WrongVersion),
}

#[derive(Clone)]
enum Role {
    /// A script that has not said hello.
    Unknown,
    Host(String),
    Client(String, Id),
}

struct Link {
    role: Role,
    is_script: bool,
    has_sent: bool,
    /// It is disconnected once `backlog` is empty.
    is_closing: bool,
    backlog: Backlog,
}

struct Room {
    host: PeerId,
    clients: BTreeMap<Id, Client>,
}

struct Client {
    /// Nothing once it has left.
    link: Option<PeerId>,
    is_accepted: bool,
    /// Each has its own, so that one who floods the host costs only itself the connection.
    to_host: Backlog,
}

type Outcome = Result<Option<RelayEvent>, RelayRefusal>;

impl Relay {
    /// The GDScript that a game needs, to be saved as `relay_peer.gd`.
    pub const SCRIPT: &'static str = include_str!("relay_peer.gd");

    /// A relay without rooms. Its host should have 255 channels.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes an event of the host. Give it every one.
    pub fn handle_event<A>(
        &mut self,
        host: &mut impl Transport<Peer = PeerId>,
        event: Event<'_, A>,
    ) -> Option<RelayEvent> {
        let link = event.peer();
        let outcome = match event {
            Event::Connected {
                data,
                dialled: false,
                ..
            } => self.handle_connected(host, link, data),
            Event::Disconnected { .. } => Ok(self.handle_disconnected(host, link)),
            Event::Message {
                channel,
                delivery,
                payload,
                ..
            } => self.handle_message(host, link, SendMode { channel, delivery }, payload),
            Event::Writable { .. } => {
                self.flush(host, link);
                Ok(None)
            }
            _ => Ok(None),
        };
        outcome.unwrap_or_else(|reason| {
            if self.links.get(&link).is_some_and(|link| link.is_script) {
                self.tell(
                    host,
                    link,
                    frame::REFUSED,
                    Id::SERVER,
                    reason.to_string().as_bytes(),
                );
            }
            self.close_later(host, link);
            Some(RelayEvent::Refused(link, reason))
        })
    }

    fn handle_connected(
        &mut self,
        host: &mut impl Transport<Peer = PeerId>,
        link: PeerId,
        data: u32,
    ) -> Outcome {
        let is_script = data == frame::CONNECT_DATA;
        let state = Link {
            role: Role::Unknown,
            is_script,
            has_sent: false,
            is_closing: false,
            backlog: Backlog::default(),
        };
        self.links.insert(link, state);
        if is_script {
            return Ok(None);
        }
        self.enter(host, link, "", Id::new(data).ok_or(RelayRefusal::Protocol)?)
    }

    /// Makes `link` the peer `id` of a room.
    fn enter(
        &mut self,
        host: &mut impl Transport<Peer = PeerId>,
        link: PeerId,
        name: &str,
        id: Id,
    ) -> Outcome {
        let (role, event) = match self.rooms.get_mut(name) {
            _ if name.len() > MAX_ROOM_NAME => return Err(RelayRefusal::NameTooLong),
            Some(_) if id == Id::SERVER => return Err(RelayRefusal::RoomTaken),
            None if id == Id::SERVER => {
                self.rooms.insert(
                    name.into(),
                    Room {
                        host: link,
                        clients: BTreeMap::new(),
                    },
                );
                self.tell(host, link, frame::WELCOME, id, &[]);
                (
                    Role::Host(name.into()),
                    Some(RelayEvent::Opened(name.into())),
                )
            }
            None => return Err(RelayRefusal::NoHost),
            Some(room) if room.clients.contains_key(&id) => return Err(RelayRefusal::IdTaken),
            Some(room) if room.departed() >= MAX_DEPARTED => return Err(RelayRefusal::Backlog),
            Some(room) => {
                room.clients.insert(
                    id,
                    Client {
                        link: Some(link),
                        is_accepted: false,
                        to_host: Backlog::default(),
                    },
                );
                let room_host = room.host;
                self.tell(host, room_host, frame::JOINED, id, &[]);
                (Role::Client(name.into(), id), None)
            }
        };
        self.links.entry(link).and_modify(|state| state.role = role);
        Ok(event)
    }

    fn handle_message(
        &mut self,
        host: &mut impl Transport<Peer = PeerId>,
        link: PeerId,
        mode: SendMode,
        bytes: &[u8],
    ) -> Outcome {
        let Some(state) = self.links.get_mut(&link).filter(|state| !state.is_closing) else {
            return Ok(None);
        };
        let (role, is_first) = (
            state.role.clone(),
            !core::mem::replace(&mut state.has_sent, true),
        );
        if let (Role::Client(room, id), false) = (&role, state.is_script) {
            let first = WrongVersion::of_first_packet(Version::V4, *id, mode.channel, bytes)
                .filter(|_| is_first);
            if let Some(wrong) = first.or(WrongVersion::of_message(bytes)) {
                return Err(wrong.into());
            }
            return self.send_to_host(host, room, *id, mode, bytes);
        }
        match (
            role,
            frame::parse(bytes).map_err(|_| RelayRefusal::Protocol)?,
        ) {
            (Role::Unknown, (frame::HELLO, id, [frame::VERSION, name @ ..])) => self.enter(
                host,
                link,
                str::from_utf8(name).map_err(|_| RelayRefusal::Protocol)?,
                id,
            ),
            (Role::Client(room, id), (frame::DATA.., _, packet)) => {
                self.send_to_host(host, &room, id, mode, packet)
            }
            (Role::Host(room), (kind @ frame::LEFT.., id, body)) => {
                Ok(self.handle_from_host(host, &room, kind, id, mode, body))
            }
            _ => Err(RelayRefusal::Protocol),
        }
    }

    fn send_to_host(
        &mut self,
        host: &mut impl Transport<Peer = PeerId>,
        room: &str,
        id: Id,
        mode: SendMode,
        packet: &[u8],
    ) -> Outcome {
        let Some(room) = self.rooms.get_mut(room) else {
            return Ok(None);
        };
        let Some(client) = room.clients.get_mut(&id) else {
            return Ok(None);
        };
        let data = frame::emit(frame::data_kind(mode.delivery), id, packet);
        let sent = match client.is_accepted {
            true => client
                .to_host
                .send(host, room.host, mode, &data, MAX_BACKLOG),
            false => client.to_host.push(mode, &data, None, MAX_BACKLOG),
        };
        if is_overflow(mode, sent) {
            Err(RelayRefusal::Backlog)
        } else {
            Ok(None)
        }
    }

    fn handle_from_host(
        &mut self,
        host: &mut impl Transport<Peer = PeerId>,
        room: &str,
        kind: u8,
        id: Id,
        mode: SendMode,
        body: &[u8],
    ) -> Option<RelayEvent> {
        let room = self.rooms.get_mut(room)?;
        let client = room.clients.get_mut(&id)?;
        let link = client.link?;
        let is_script = self.links.get(&link)?.is_script;
        match kind {
            frame::LEFT => self.close_later(host, link),
            frame::ACCEPT => {
                client.is_accepted = true;
                room.flush(host);
                if is_script {
                    self.tell(host, link, frame::WELCOME, id, &[]);
                }
            }
            _ if is_script => {
                return self.send(host, link, mode, &frame::emit(kind, Id::SERVER, body));
            }
            _ => return self.send(host, link, mode, body),
        }
        None
    }

    fn handle_disconnected(
        &mut self,
        host: &mut impl Transport<Peer = PeerId>,
        link: PeerId,
    ) -> Option<RelayEvent> {
        match self.links.remove(&link)?.role {
            Role::Unknown => None,
            Role::Host(name) => {
                for client in self
                    .rooms
                    .remove(&name)?
                    .clients
                    .into_values()
                    .filter_map(|client| client.link)
                {
                    // Another host may open a room of this name while they are closing.
                    self.links
                        .entry(client)
                        .and_modify(|state| state.role = Role::Unknown);
                    self.close_later(host, client);
                }
                Some(RelayEvent::Closed(name))
            }
            Role::Client(name, id) => {
                let room = self.rooms.get_mut(&name)?;
                let client = room.clients.get_mut(&id)?;
                let left = frame::emit(frame::LEFT, id, &[]);
                if client.is_accepted {
                    client.link = None;
                    client
                        .to_host
                        .push(SendMode::SYSTEM, &left, None, None)
                        .ok()?;
                    room.flush(host);
                    return None;
                }
                // This must follow its `JOINED`, which may still be waiting.
                let room_host = room.host;
                room.clients.remove(&id);
                self.send(host, room_host, SendMode::SYSTEM, &left)
            }
        }
    }

    fn tell(
        &mut self,
        host: &mut impl Transport<Peer = PeerId>,
        link: PeerId,
        kind: u8,
        peer: Id,
        body: &[u8],
    ) {
        self.send(host, link, SendMode::SYSTEM, &frame::emit(kind, peer, body));
    }

    /// A connection that has no room even to wait is closed.
    fn send(
        &mut self,
        host: &mut impl Transport<Peer = PeerId>,
        link: PeerId,
        mode: SendMode,
        bytes: &[u8],
    ) -> Option<RelayEvent> {
        let state = self
            .links
            .get_mut(&link)
            .filter(|state| !state.is_closing)?;
        is_overflow(
            mode,
            state.backlog.send(host, link, mode, bytes, MAX_BACKLOG),
        )
        .then(|| {
            (state.is_closing, state.backlog) = (true, Backlog::default());
            host.close_peer(link);
            RelayEvent::Refused(link, RelayRefusal::Backlog)
        })
    }

    fn close_later(&mut self, host: &mut impl Transport<Peer = PeerId>, link: PeerId) {
        if let Some(state) = self.links.get_mut(&link).filter(|state| !state.is_closing) {
            state.is_closing = true;
            self.flush(host, link);
        }
    }

    fn flush(&mut self, host: &mut impl Transport<Peer = PeerId>, link: PeerId) {
        let Some(state) = self.links.get_mut(&link) else {
            return;
        };
        // As in Godot, a packet on a channel that its receiver lacks is lost.
        let _ = state.backlog.flush(host, link);
        match &state.role {
            _ if state.is_closing && state.backlog.is_empty() => host.close_peer_later(link),
            Role::Host(name) => self
                .rooms
                .get_mut(name)
                .into_iter()
                .for_each(|room| room.flush(host)),
            _ => {}
        }
    }
}

impl Room {
    fn departed(&self) -> usize {
        self.clients
            .values()
            .filter(|client| client.link.is_none())
            .count()
    }

    /// Sends the host what waits for it, and forgets the clients that it has heard the last of.
    fn flush(&mut self, host: &mut impl Transport<Peer = PeerId>) {
        self.clients.retain(|_, client| {
            if client.is_accepted {
                let _ = client.to_host.flush(host, self.host);
            }
            client.link.is_some() || !client.to_host.is_empty()
        });
    }
}

fn is_overflow(mode: SendMode, sent: Result<(), SendError>) -> bool {
    sent == Err(SendError::Full) && mode.delivery.is_reliable()
}

impl fmt::Debug for Relay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Relay")
            .field("rooms", &self.rooms.len())
            .field("connections", &self.links.len())
            .finish()
    }
}
