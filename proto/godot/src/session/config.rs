//! A session's settings.

use core::time::Duration;

use crate::Version;

/// A [`Session`](super::Session)'s settings. The limits also yield to a
/// [`Fixed`](crate::Fixed) storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Config {
    /// The game's version of Godot.
    pub version: Version,
    /// Godot's `server_relay`: whether clients insert_remote of each other and can reach each other.
    /// Default: on.
    pub relay: bool,
    /// How long a peer has for Godot 4's authentication step, which a game turns on by setting
    /// `auth_callback`. Godot allows 3 s; zero is no limit. Default: no such step. Ignored for Godot 3.
    pub authentication: Option<Duration>,
    /// Godot 4's mesh mode: each pair of peers has a connection, and nobody relays. See
    /// [`Session::add_mesh_peer`](super::Session::add_mesh_peer). Default: off.
    pub mesh: bool,
    /// The most other peers. Default: 4095.
    pub max_peers: usize,
    /// The most nodes, those that peers spawn included. Default: 65,536.
    pub max_nodes: usize,
    /// The most paths remembered for one peer. Past it, those of nodes that do not exist here are
    /// forgotten. Default: 4096.
    pub max_paths: usize,
    /// The longest packet sent, read or relayed. Default: 8 MiB.
    pub max_packet: usize,
    /// How many bytes may wait for a peer whose queue is full, before it is disconnected. What a
    /// newcomer is sent on joining does not count. Default: 16 MiB.
    pub max_backlog: usize,
}

impl Config {
    /// The defaults for this version.
    pub const fn new(version: Version) -> Self {
        Self {
            version,
            relay: true,
            authentication: None,
            mesh: false,
            max_peers: 4095,
            max_nodes: 1 << 16,
            max_paths: 4096,
            max_packet: 8 << 20,
            max_backlog: 16 << 20,
        }
    }

    /// Sets [`Self::relay`].
    pub const fn with_relay(self, relay: bool) -> Self {
        Self { relay, ..self }
    }

    /// Turns [`Self::authentication`] on.
    pub const fn with_authentication(self, timeout: Duration) -> Self {
        Self {
            authentication: Some(timeout),
            ..self
        }
    }

    /// Turns [`Self::mesh`] on.
    pub const fn with_mesh(self) -> Self {
        Self { mesh: true, ..self }
    }

    /// Sets [`Self::max_backlog`].
    pub const fn with_max_backlog(self, max_backlog: usize) -> Self {
        Self {
            max_backlog,
            ..self
        }
    }

    /// Sets [`Self::max_peers`].
    pub const fn with_max_peers(self, max_peers: usize) -> Self {
        Self { max_peers, ..self }
    }

    /// Sets [`Self::max_nodes`].
    pub const fn with_max_nodes(self, max_nodes: usize) -> Self {
        Self { max_nodes, ..self }
    }

    /// Sets [`Self::max_paths`].
    pub const fn with_max_paths(self, max_paths: usize) -> Self {
        Self { max_paths, ..self }
    }

    /// Sets [`Self::max_packet`].
    pub const fn with_max_packet(self, max_packet: usize) -> Self {
        Self { max_packet, ..self }
    }
}
