//! The echo server, whatever carries its datagrams.

use senet_embedded::{Address, Config, Delivery, Event, Host, PeerId, SendError};

use crate::info;

/// The longest datagram.
pub const MTU: usize = 576;

/// The longest message.
pub const MAX_MESSAGE: usize = 1024;

/// The host's settings. Its peers, channels and pool come from [`Memory`].
pub const CONFIG: Config = Config::new().with_mtu(MTU).with_max_message(MAX_MESSAGE);

/// One peer, two channels and the pool.
pub type Memory = senet_embedded::Memory<1, 2, 2816>;

/// Returns each message to its sender.
pub struct Echo {
    inbox: &'static mut [u8; MAX_MESSAGE],
    /// What is in the inbox and has yet to be sent.
    unsent: Option<(PeerId, u8, Delivery, usize)>,
}

impl Echo {
    /// An echo that keeps the message in hand in `inbox`.
    pub fn new(inbox: &'static mut [u8; MAX_MESSAGE]) -> Self {
        Self {
            inbox,
            unsent: None,
        }
    }

    /// Takes events until an echo finds no room. Taking no more then holds the sender back. With
    /// several peers, `Host::pause` would do that without keeping the others waiting.
    pub fn serve<A: Address>(&mut self, host: &mut Host<'_, A>) {
        loop {
            if let Some((peer, channel, delivery, len)) = self.unsent {
                // Any other error means that the sender has left.
                if let Err(SendError::Full) = host.send(peer, channel, delivery, &self.inbox[..len])
                {
                    return;
                }
                self.unsent = None;
            }
            match host.poll_event(self.inbox) {
                Ok(Some(Event::Message {
                    peer,
                    channel,
                    delivery,
                    payload,
                    ..
                })) => {
                    self.unsent = Some((peer, channel, delivery, payload.len()));
                }
                Ok(Some(Event::Connected { peer, data, .. })) => {
                    info!("peer {} connected with data {}", peer.index(), data);
                }
                Ok(Some(Event::Disconnected { peer, reason, .. })) => {
                    info!("peer {} disconnected: {}", peer.index(), reason);
                }
                Ok(Some(_)) => {}
                Ok(None) | Err(_) => return,
            }
        }
    }
}
