//! Godot's high-level multiplayer, as a server or as a client, for Godot 3 and Godot 4.
//!
//! A [`Session`] stands where Godot's `MultiplayerAPI` does. The program gives it a host's events,
//! and tells it which nodes exist and what their [`Script`]s declare. In return it keeps the list of
//! peers, relays between them, and turns packets into [`Event`]s. Values are [`Variant`]s.
//!
//! ```
//! # mod senet_proto { pub use {senet_godot as godot, senet_transport::*}; }
//! use senet_proto::godot::{Config, Event, Rpc, Script, Session, Target, Version};
//! use senet_proto::{Host, Instant};
//!
//! // The script of /root/Game has `@rpc("any_peer") func hello(name)` and `@rpc func welcome(name)`.
//! static GAME: &Script = &Script::new([Rpc::any_peer("hello"), Rpc::authority("welcome")]);
//!
//! let mut host: Host = Host::new(senet_proto::Config::new().with_channels(255), 1)?;
//! let mut session = Session::server(Config::new(Version::V4));
//! let game = session.add_node("Game", GAME)?;
//!
//! # let (now, mut inbox) = (Instant::ZERO, [0; 1024]);
//! while let Some(event) = host.poll_event(&mut inbox)? {
//!     if let Some(Event::Call { from, method: "hello", arguments, .. }) =
//!         session.handle_event(now, &mut host, event)
//!         && let Ok((name,)) = arguments.to::<(&str,)>()
//!     {
//!         session.call(&mut host, Target::Peer(from), game, "welcome", &[name.into()])?;
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Everything but `Value` and Godot 4's spawners and synchronizers works without an allocator: see
//! [`Fixed`].

#![no_std]
#![forbid(unsafe_code)]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(test)]
extern crate std;

mod address;
#[cfg(feature = "alloc")]
mod backlog;
mod bytes;
mod packet;
#[cfg(feature = "alloc")]
mod relay;
#[cfg(feature = "alloc")]
mod replication;
mod script;
mod session;
mod storage;
mod variant;

pub use address::{Id, Target, Transfer};
pub use bytes::{DecodeError, EncodeError};
pub use packet::WrongVersion;
#[cfg(feature = "alloc")]
pub use relay::{Relay, RelayEvent, RelayRefusal};
#[cfg(feature = "alloc")]
pub use replication::{
    Change, Node, Owner, Property, ReplicationError, Scene, SceneSource, Source, Spawner,
    Synchronizer,
};
pub use script::{Rpc, Script};
pub use session::{
    Admission, CallError, Called, Config, Event, Mismatch, NodeError, NodeId, PathLabel, Refusal,
    Rejection, SendError, Session,
};
#[cfg(feature = "alloc")]
pub use storage::Heap;
pub use storage::{Fixed, Storage};
#[cfg(feature = "alloc")]
pub use variant::Value;
pub use variant::{
    ConvertError, ElementType, FromArguments, FromVariant, List, NodePath, Type, Variant,
};

/// The generation of Godot at the other end. Nothing on the wire tells them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Version {
    /// Godot 3.
    V3,
    /// Godot 4.3 and later.
    V4,
}
