//! The echo server, whatever carries its datagrams.

use senet_embedded::{Address, Config, Event, Host, SendError};

use crate::info;

/// The longest datagram.
pub const MTU: usize = 576;

/// The longest message.
pub const MAX_MESSAGE: usize = 1024;

/// The host's settings. Its peers, channels and pool come from [`Memory`].
pub const CONFIG: Config = Config::new().with_mtu(MTU).with_max_message(MAX_MESSAGE);

/// One peer, two channels and the pool.
pub type Memory = senet_embedded::Memory<1, 2, 3072>;

/// Returns each waiting message to its sender, for as long as there is room to.
pub fn serve<A: Address>(host: &mut Host<'_, A>, inbox: &mut [u8; MAX_MESSAGE]) {
    while !must_wait(host) {
        match host.poll_event(inbox) {
            Ok(Some(Event::Message {
                peer,
                channel,
                delivery,
                payload,
                ..
            })) => {
                // Only a message that was unreliable, or whose sender has left, can be refused.
                let _ = host.send(peer, channel, delivery, payload);
            }
            Ok(Some(Event::Connected { peer, data, .. })) => {
                info!("peer {} connected with data {}", peer.index(), data);
            }
            Ok(Some(Event::Disconnected { peer, reason, .. })) => {
                info!("peer {} disconnected: {}", peer.index(), reason);
            }
            Ok(Some(_)) => {}
            Ok(None) | Err(_) => break,
        }
    }
}

/// A reliable message stays in the host until its echo fits, which holds the sender back. With more
/// peers than one, `Host::pause` would do that without keeping the others waiting.
fn must_wait<A: Address>(host: &mut Host<'_, A>) -> bool {
    host.next_message().is_some_and(|next| {
        next.delivery.is_reliable()
            && matches!(
                host.check_send(next.peer, next.channel, next.delivery, next.len),
                Err(SendError::Full)
            )
    })
}
