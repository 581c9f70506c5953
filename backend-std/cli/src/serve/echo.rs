//! `serve --echo`.

use anyhow::Result;
use senet_std::{DisconnectReason, Event, Host, SendError, Waiting};

use super::Mode;

/// Returns each message. A reliable one stays with the host, and holds its sender back, until
/// there is room to return it.
pub struct Echo;

impl Mode for Echo {
    fn is_ready_for(&mut self, host: &mut Host, message: Waiting) -> bool {
        let Waiting {
            peer,
            channel,
            delivery,
            len,
            ..
        } = message;
        !delivery.is_reliable()
            || host.check_send(peer, channel, delivery, len) != Err(SendError::Full)
    }

    fn handle_event(&mut self, host: &mut Host, event: Event<'_>) -> Result<()> {
        match event {
            Event::Message {
                peer,
                channel,
                delivery,
                payload,
                ..
            } => {
                // Otherwise it is unreliable and may be lost, or its sender has left.
                if let Err(SendError::TooLarge { .. }) = host.send(peer, channel, delivery, payload)
                {
                    host.disconnect_because(peer, DisconnectReason::MessageTooLarge, 0)?;
                }
            }
            Event::Writable { peer, .. } => host.resume(peer)?,
            _ => {}
        }
        Ok(())
    }
}
