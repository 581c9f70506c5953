//! Asking a server which rooms it has.

use super::io::{AnyHost, Io};
use super::message::{CloseCode, Message, Reply, Request, VERSION};
use super::params::Channels;
use super::{CONNECT_DATA, Label, OpenError, RoomConfig};
use crate::codec::{Decode, Encode};
use senet_transport::{Address, ConnectOptions, DisconnectReason, Event, Host, Instant, PeerId};

/// The most rooms in one list.
pub(super) const MAX_LISTINGS: usize = 256;

/// A room as seen from outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Listing {
    /// What to [join](RoomConfig::name) it by.
    pub name: Label,
    /// How many members it has, a dedicated server among them.
    pub members: u32,
    /// How many it may have.
    pub capacity: u32,
}

impl Listing {
    /// A listing of the game's own making, for a [`Beacon`](super::discovery::Beacon).
    pub const fn new(name: Label, members: u32, capacity: u32) -> Self {
        Self {
            name,
            members,
            capacity,
        }
    }
}

/// What a [`Lobby`] makes of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum LobbyEvent<'a, A> {
    /// One of the server's rooms.
    Found(Listing),
    /// The list is whole.
    Done,
    /// The list could not be had. A server that does not speak of rooms is a protocol violation.
    Failed(DisconnectReason),
    /// The event is none of the lobby's.
    Transport(Event<'a, A>),
}

/// Fetches a server's listed rooms of one game, 256 at most, over a connection of its own.
#[derive(Debug)]
pub struct Lobby {
    peer: PeerId,
    game: u32,
    channels: Channels,
    found: usize,
    give_up: Option<Instant>,
}

impl Lobby {
    /// Dials `server`, to ask for the rooms that a member with `config` could join.
    pub fn open<A: Address>(
        now: Instant,
        host: &mut Host<'_, A>,
        server: A,
        config: &RoomConfig,
    ) -> Result<Self, OpenError> {
        Self::open_with(now, host, server, ConnectOptions::new(), config)
    }

    /// Like [`open`](Self::open), with a server key, a token or other `options` for the dial.
    pub fn open_with<A: Address>(
        now: Instant,
        host: &mut Host<'_, A>,
        server: A,
        options: ConnectOptions,
        config: &RoomConfig,
    ) -> Result<Self, OpenError> {
        let peer = host.connect_with(now, server, options.with_data(CONNECT_DATA))?;
        host.set_peer_timeout(peer, config.timeout);
        let channels = Channels::only(config.channels.map_or(0, |(first, _)| first));
        Ok(Self {
            peer,
            game: config.game,
            channels,
            found: 0,
            give_up: Some(now + config.join_timeout),
        })
    }

    /// Takes any event of the host. `Done` or `Failed` comes once, and last.
    pub fn handle_event<'a, A: Address>(
        &mut self,
        now: Instant,
        host: &mut Host<'_, A>,
        event: Event<'a, A>,
    ) -> Option<LobbyEvent<'a, A>> {
        match event {
            _ if event.peer() != self.peer => return Some(LobbyEvent::Transport(event)),
            Event::Connected { .. } => {
                let list = Message::Request(Request::List {
                    version: VERSION,
                    game: self.game,
                });
                Io::new(now, host, self.channels).send(self.peer, list, &[]);
            }
            Event::Message { payload, .. } => match Message::parse(payload) {
                Ok((Message::Reply(Reply::Listing(listing)), _)) if self.found < MAX_LISTINGS => {
                    self.found += 1;
                    return Some(LobbyEvent::Found(listing));
                }
                _ => host.abort(self.peer, CloseCode::Malformed),
            },
            Event::Disconnected { reason, data, .. } => {
                self.give_up = None;
                return Some(match (reason, CloseCode::from_data(data)) {
                    (DisconnectReason::Remote, CloseCode::Done) => LobbyEvent::Done,
                    (_, CloseCode::Malformed) => {
                        LobbyEvent::Failed(DisconnectReason::ProtocolViolation)
                    }
                    (_, CloseCode::TooSlow) => LobbyEvent::Failed(DisconnectReason::Timeout),
                    _ => LobbyEvent::Failed(reason),
                });
            }
            _ => {}
        }
        None
    }

    /// When to call [`handle_timeout`](Self::handle_timeout).
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.give_up
    }

    /// Gives up on a server that has not finished within the config's `join_timeout`.
    pub fn handle_timeout<A: Address>(&mut self, now: Instant, host: &mut Host<'_, A>) {
        if self.give_up.take_if(|give_up| *give_up <= now).is_some() {
            host.abort(self.peer, CloseCode::TooSlow);
        }
    }
}
