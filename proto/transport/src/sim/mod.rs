//! A seeded bad network on virtual time.
//!
//! A [`Link`] carries datagrams one way under given [`Conditions`]. A [`Network`] joins many nodes
//! by such links and runs each exactly when it is due: hosts with a [`Program`] on them, or any
//! other [`Node`]. Nothing here reads a clock, so the same seed and calls give the same result.

mod bottleneck;
mod codel;
mod conditions;
mod cubic;
mod link;
mod nat;
mod network;
mod node;
mod paths;
mod programs;
mod rng;
mod socket;

pub use conditions::{Conditions, Policer};
pub use cubic::{CubicReceiver, CubicSender};
pub use link::{Arrival, Fate, Link, LinkStats};
pub use nat::{Nat, NatKind};
pub use network::Network;
pub use node::{HostNode, Node, NodeId, Program};
pub use paths::{Envelope, SharedLinkId, Translator};
pub use programs::{Echo, Record, Recorder};
pub use rng::Rng;
pub use socket::Socket;
