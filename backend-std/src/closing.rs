//! Ending all of a host's connections, in the same way for every kind of host.

use senet_proto::{Instant, PeerId};

use crate::{Progress, Socket, proto};

/// The most that ENet's header can name.
const MAX_PEERS: usize = senet_proto::wire::NO_SLOT as usize;

/// Stops accepting, and closes each connection once its queue has drained.
pub(crate) fn begin(core: &mut proto::Host<'_>) {
    core.set_accepting(false);
    for peer in connections(core) {
        let _ = core.disconnect_later(peer, 0);
    }
}

/// Sends what can leave at once, then one DISCONNECT to each peer.
pub(crate) fn abort(core: &mut proto::Host<'_>, socket: &mut Socket, now: Instant) {
    while socket.transmit(now, core) == Progress::More {}
    for peer in connections(core) {
        let _ = core.disconnect_now(peer, 0);
    }
    while socket.transmit(now, core) == Progress::More {}
}

fn connections(core: &proto::Host<'_>) -> heapless::Vec<PeerId, MAX_PEERS> {
    core.connections().collect()
}
