//! Rooms: members with stable ids, one order of joins and leaves, and messages between them.
//!
//! A game holds one [`Room`] beside its [`Host`](senet_transport::Host), and its code is the same on each
//! topology:
//!
//! | topology | the server runs | the players run |
//! |---|---|---|
//! | dedicated server | [`Room::serve`] | [`Room::join`] |
//! | listen server | | [`Room::host`] once, and [`Room::join`] |
//! | relay | a [`Relay`] | [`Room::join`] |
//! | mesh | a [`Relay`] | [`Room::join`] with [`RoomConfig::mesh`] |
//!
//! A [`Router`] serves many rooms on one host. A [`Lobby`] lists a server's rooms,
//! and [`discovery`] finds games on the local network.
//! `docs/rooms.md` is the guide, and `docs/rooms-wire.md` has the format.

// Every room has one *hub*, which orders its changes and forwards its messages. A `Relay` holds
// many hubs, and a `Room` holds one while it is the server. Each member folds the hub's entries
// into a `View`, and keeps its direct links to other members in a `Mesh`.

mod config;
pub mod discovery;
mod error;
mod event;
mod event_queue;
mod hub;
mod id;
mod io;
mod keys;
mod label;
mod lobby;
mod member;
mod mesh;
mod message;
mod params;
mod relay;
mod router;
mod secret;
mod state;
mod view;

pub use config::{JoinMode, RoomConfig};
pub use error::{DrainError, NotAuthority, OpenError, ShareError, TooLong};
pub use event::{EndReason, LeaveReason, Refusal, RoomEvent};
pub use id::{JoinRequest, MemberId, Target};
pub use label::{Label, LabelError, Profile};
pub use lobby::{Listing, Lobby, LobbyEvent};
pub use member::{Room, RoomTransport};
pub use relay::{PeerSlot, Relay, RelayConfig, RelayEvent, RoomSlot};
pub use router::{RoomRequest, Route, RouteSlot, Router};
pub use secret::HandoverKey;

/// The most bytes of data that a join carries.
pub const MAX_JOIN_DATA: usize = 256;

/// The connect data with which a room dials, `ROOM` in ASCII. A host's filter can tell by it.
pub const CONNECT_DATA: u32 = u32::from_be_bytes(*b"ROOM");
