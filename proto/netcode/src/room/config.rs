//! A member's settings.

use core::net::SocketAddr;
use core::time::Duration;

use super::{HandoverKey, Label, Profile};
use crate::codec::{Decode, Encode};

/// What a relay does about the name in a join.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum JoinMode {
    /// Joins the room, or founds it if it is not there.
    JoinOrCreate,
    /// Joins the room only if it is there.
    Join,
    /// Founds the room only if it is not there.
    Create,
}

/// The settings of a [`Room`](super::Room). The founder's `capacity`, `channels`, `max_message`,
/// `listed`, `forwarding` and `reconnect` hold for the whole room.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RoomConfig {
    /// Tells one game, or version of it, from another. Only equal numbers meet. Default: 0.
    pub game: u32,
    /// The room's name on a relay and in listings. Default: empty.
    pub name: Label,
    /// Whether a relay may found the room for this member. Default: if it is not there.
    pub mode: JoinMode,
    /// What the others learn of this member. Default: empty.
    pub profile: Profile,
    /// The most members, the authority included. Default: as many as the room's storage holds.
    pub capacity: Option<usize>,
    /// The first channel that the room owns on every connection of its host, and how many. All are
    /// the game's to send on. Default: the host's first 8.
    pub channels: Option<(u8, u8)>,
    /// The most bytes in a message. The host's own limit may lower it. Default: 64 KiB.
    pub max_message: usize,
    /// Whether lobbies show the room. Default: true.
    pub listed: bool,
    /// Whether this member, as the authority, is asked about each join. Default: false, all get in.
    pub screening: bool,
    /// Whether this member may succeed the authority. Default: true.
    pub can_host: bool,
    /// Whether to try for a direct link to each member that also wants one, which shows it this
    /// host's address. Default: false.
    pub mesh: bool,
    /// This host's address on its own network, for members behind the same NAT. Default: none.
    pub local_address: Option<SocketAddr>,
    /// Whether a dedicated server passes messages from one player to another, which its game then
    /// never sees. The other topologies always do. Default: false.
    pub forwarding: bool,
    /// How long the seat of a member that was lost is kept for it to [rejoin](super::Room::rejoin),
    /// up to 10 minutes. Default: zero.
    pub reconnect: Duration,
    /// How long a silent member or server is waited for. A listen server, whose game may be loading
    /// a level, is waited for twice as long. Use one value in a room. Default: 5 s.
    pub timeout: Duration,
    /// How long a join may take, the authority's answer included. Default: 20 s.
    pub join_timeout: Duration,
    /// The secret with which another server may drain to [this one](super::Room::succeed).
    /// Default: none.
    pub handover_key: Option<HandoverKey>,
}

impl RoomConfig {
    /// The defaults.
    pub const fn new() -> Self {
        Self {
            game: 0,
            name: Label::EMPTY,
            mode: JoinMode::JoinOrCreate,
            profile: Profile::EMPTY,
            capacity: None,
            channels: None,
            max_message: 64 << 10,
            listed: true,
            screening: false,
            can_host: true,
            mesh: false,
            local_address: None,
            forwarding: false,
            reconnect: Duration::ZERO,
            timeout: Duration::from_secs(5),
            join_timeout: Duration::from_secs(20),
            handover_key: None,
        }
    }

    /// Sets [`game`](Self::game).
    pub const fn with_game(mut self, game: u32) -> Self {
        self.game = game;
        self
    }

    /// Sets [`name`](Self::name).
    pub const fn with_name(mut self, name: Label) -> Self {
        self.name = name;
        self
    }

    /// Sets [`mode`](Self::mode).
    pub const fn with_mode(mut self, mode: JoinMode) -> Self {
        self.mode = mode;
        self
    }

    /// Sets [`profile`](Self::profile).
    pub const fn with_profile(mut self, profile: Profile) -> Self {
        self.profile = profile;
        self
    }

    /// Sets [`capacity`](Self::capacity).
    pub const fn with_capacity(mut self, capacity: usize) -> Self {
        self.capacity = Some(capacity);
        self
    }

    /// Sets [`channels`](Self::channels).
    pub const fn with_channels(mut self, first: u8, count: u8) -> Self {
        self.channels = Some((first, count));
        self
    }

    /// Sets [`max_message`](Self::max_message).
    pub const fn with_max_message(mut self, max_message: usize) -> Self {
        self.max_message = max_message;
        self
    }

    /// Sets [`listed`](Self::listed).
    pub const fn with_listed(mut self, listed: bool) -> Self {
        self.listed = listed;
        self
    }

    /// Sets [`screening`](Self::screening).
    pub const fn with_screening(mut self, screening: bool) -> Self {
        self.screening = screening;
        self
    }

    /// Sets [`can_host`](Self::can_host).
    pub const fn with_can_host(mut self, can_host: bool) -> Self {
        self.can_host = can_host;
        self
    }

    /// Sets [`mesh`](Self::mesh).
    pub const fn with_mesh(mut self, mesh: bool) -> Self {
        self.mesh = mesh;
        self
    }

    /// Sets [`local_address`](Self::local_address).
    pub const fn with_local_address(mut self, local_address: SocketAddr) -> Self {
        self.local_address = Some(local_address);
        self
    }

    /// Sets [`forwarding`](Self::forwarding).
    pub const fn with_forwarding(mut self, forwarding: bool) -> Self {
        self.forwarding = forwarding;
        self
    }

    /// Sets [`reconnect`](Self::reconnect).
    pub const fn with_reconnect(mut self, reconnect: Duration) -> Self {
        self.reconnect = reconnect;
        self
    }

    /// Sets [`timeout`](Self::timeout).
    pub const fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Sets [`join_timeout`](Self::join_timeout).
    pub const fn with_join_timeout(mut self, join_timeout: Duration) -> Self {
        self.join_timeout = join_timeout;
        self
    }

    /// Sets [`handover_key`](Self::handover_key).
    pub const fn with_handover_key(mut self, handover_key: HandoverKey) -> Self {
        self.handover_key = Some(handover_key);
        self
    }
}

impl Default for RoomConfig {
    fn default() -> Self {
        Self::new()
    }
}
