//! What the tests, the fuzz targets and the benchmarks share.

use std::time::Duration;

use senet_proto::{Delivery, Host, NoSuchPeer, PeerId};

pub mod crowd;
pub mod datagram;
mod end;
mod guides;
pub mod libenet;
pub mod links;
mod message;
mod model;
mod pair;
mod puppet;
pub mod rig;
pub mod rooms;
pub mod stock;
pub mod world;

pub use end::{Connection, End, Ending, Library, Opening};
pub use message::{Message, assert_same_messages, payload};
pub use pair::{CONNECT_DATA, Cast, Pair, Setup, Side};
pub use puppet::Puppet;

/// The bytes in a kibibyte.
pub const KIB: usize = 1024;
/// The bytes in a mebibyte.
pub const MIB: usize = 1024 * KIB;

/// Every delivery.
pub const DELIVERIES: [Delivery; 4] = [
    Delivery::Reliable,
    Delivery::ReliableUnordered,
    Delivery::Unreliable,
    Delivery::Unsequenced,
];

/// The ways to end a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Close {
    /// Drop what is queued, and wait for the other end's answer.
    Gracefully,
    /// The same, once everything queued is acknowledged.
    Later,
    /// Send one datagram and forget the peer. Stock reports no event.
    Now,
}

impl Close {
    /// All three.
    pub const ALL: [Self; 3] = [Self::Gracefully, Self::Later, Self::Now];

    /// Closes `peer` in this way.
    pub fn apply(self, host: &mut Host<'_>, peer: PeerId, data: u32) -> Result<(), NoSuchPeer> {
        match self {
            Self::Gracefully => host.disconnect(peer, data),
            Self::Later => host.disconnect_later(peer, data),
            Self::Now => host.disconnect_now(peer, data),
        }
    }
}

/// That many milliseconds.
pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// That many seconds.
pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}
