//! Settings, and the ways into a match.

use alloc::boxed::Box;
use core::net::SocketAddr;
use core::time::Duration;

use super::{MAX_LOCAL_PLAYERS, MAX_PLAYERS};
use crate::replication::{self, Capacity, ClientConfig, SaveKey, ServerConfig};
use crate::room::{HandoverKey, OpenError, Room, RoomConfig};
use crate::rpc;
use senet_transport::{ConnectOptions, Host, Instant};

/// How a machine takes part.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "it is made once")]
pub enum Role {
    /// As a dedicated server.
    Serve,
    /// As a dedicated server that waits for a draining one's match. It needs a [`Handover`].
    Succeed,
    /// As a listen server. On a host that nobody can reach, that is an offline game.
    Host,
    /// As a player on the dedicated server, listen server or relay at this address.
    Join(SocketAddr, ConnectOptions),
}

impl Role {
    pub(super) fn local_players(&self, config: &GameConfig) -> u8 {
        match self {
            Self::Serve | Self::Succeed => 0,
            Self::Host | Self::Join(..) => config.local_players,
        }
    }

    pub(super) fn open<const MEMBERS: usize, const STATE: usize>(
        self,
        now: Instant,
        host: &mut Host<'_>,
        config: RoomConfig,
        seed: u64,
    ) -> Result<Box<Room<MEMBERS, STATE>>, OpenError> {
        let room = match self {
            Self::Serve => Room::serve(host, config, seed),
            Self::Succeed => Room::succeed(host, config, seed),
            Self::Host => Room::host(host, config, seed),
            Self::Join(server, options) => {
                Room::join_with(now, host, server, options, config, &[], seed)
            }
        };
        room.map(Box::new)
    }
}

/// The secret that a draining server shares with its successor, and with no player.
#[derive(Clone, Debug)]
pub struct Handover {
    pub(super) room: HandoverKey,
    pub(super) save: SaveKey,
}

impl Handover {
    /// The keys for `secret`, which should be at least 16 random bytes, and new for each successor.
    pub fn new(secret: &[u8]) -> Self {
        Self {
            room: HandoverKey::new(secret),
            save: SaveKey::new(secret),
        }
    }

    /// The part of it that rooms use.
    pub fn room_key(&self) -> HandoverKey {
        self.room
    }
}

/// The settings of a [`Game`](super::Game). It chooses every channel itself.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GameConfig {
    /// The room's name, the timeouts, and this machine's profile, of up to 31 bytes. Default: the
    /// room's own, but a lost player's seat is kept for 20 s.
    pub room: RoomConfig,
    /// The rates, and which objects a player is sent.
    pub server: ServerConfig,
    /// Batching, interpolation and smoothing.
    pub client: ClientConfig,
    /// The most objects and players, up to [`MAX_PLAYERS`]. Default: 1024 and 16.
    pub capacity: Capacity,
    /// The players on this machine, up to [`MAX_LOCAL_PLAYERS`]. Default: 1.
    pub local_players: u8,
    /// Whether each change to a view is a [`GameEvent::View`](super::GameEvent::View). Default: false.
    pub view_events: bool,
    /// How long a request waits for its reply. Default: 10 s.
    pub request_timeout: Duration,
    /// How long a dedicated server's match goes on without players. Default: for ever.
    pub idle_timeout: Option<Duration>,
    /// The secret with which another server may drain to this one. Default: none.
    pub handover: Option<Handover>,
}

impl GameConfig {
    /// The defaults.
    pub const fn new() -> Self {
        Self {
            room: RoomConfig::new().with_reconnect(Duration::from_secs(20)),
            server: ServerConfig::new(),
            client: ClientConfig::new(),
            capacity: Capacity::new(1024, 16),
            local_players: 1,
            view_events: false,
            request_timeout: Duration::from_secs(10),
            idle_timeout: None,
            handover: None,
        }
    }

    /// Sets [`room`](Self::room).
    #[must_use]
    pub fn with_room(self, room: RoomConfig) -> Self {
        Self { room, ..self }
    }

    /// Sets [`server`](Self::server).
    #[must_use]
    pub fn with_server(self, server: ServerConfig) -> Self {
        Self { server, ..self }
    }

    /// Sets [`capacity`](Self::capacity).
    #[must_use]
    pub fn with_capacity(self, capacity: Capacity) -> Self {
        Self { capacity, ..self }
    }

    /// Sets [`handover`](Self::handover).
    #[must_use]
    pub fn with_handover(self, handover: Handover) -> Self {
        let handover = Some(handover);
        Self { handover, ..self }
    }

    pub(super) fn check(&self) -> Result<(), OpenError> {
        let within = |setting, value, max| match value {
            1.. if value <= max => Ok(()),
            _ => Err(OpenError::OutOfRange {
                setting,
                min: 1,
                max,
            }),
        };
        within("clients", self.capacity.clients, MAX_PLAYERS)?;
        let most = MAX_LOCAL_PLAYERS.min(self.capacity.clients);
        within("local_players", self.local_players.into(), most)
    }
}

impl Default for GameConfig {
    fn default() -> Self {
        Self::new()
    }
}

/// Why a game could not be set up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// A setting is out of range, or the server could not be dialled.
    #[error(transparent)]
    Room(#[from] OpenError),
    /// A setting of state sync is out of range.
    #[error(transparent)]
    Replication(#[from] replication::ConfigError),
    /// The services do not fit together.
    #[error(transparent)]
    Calls(#[from] rpc::SetupError),
    /// The host has too few channels for the game's own four and those of its calls.
    #[error("the game needs a host with {0} channels")]
    Channels(u8),
    /// The host does not take a message as long as a piece of a saved world.
    #[error("the game needs a host whose `max_message` is {0} or more")]
    MaxMessage(usize),
    /// A setting of a rollback game is out of range.
    #[cfg(feature = "lockstep")]
    #[error(transparent)]
    Lockstep(#[from] crate::lockstep::ConfigError),
}
