//! What netcode needs from whatever carries it.

use core::fmt::Debug;
use core::time::Duration;

use crate::{Delivery, SendError};

/// Something that sends messages to peers: a host on any backend, or a room.
///
/// Netcode modules send through this, so the same code runs on sockets and in the simulator.
pub trait Transport {
    /// How it names a peer.
    type Peer: Copy + Eq + Debug;

    /// Queues the whole message, or refuses it and says why.
    fn send(
        &mut self,
        peer: Self::Peer,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<(), SendError>;

    /// The longest payload that travels to `peer` in one datagram, if it is connected.
    fn max_unfragmented(&self, peer: Self::Peer) -> Option<usize>;

    /// The smoothed round trip to `peer`, if it is connected.
    fn round_trip(&self, peer: Self::Peer) -> Option<Duration>;
}
