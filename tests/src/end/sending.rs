//! Sends now, or as room appears.

use rusty_enet::PeerID;
use senet_proto::{MessageId, SendError, SendOptions};

use super::connection::Id;
use super::{End, Engine};
use crate::{Message, stock};

/// How much of a stream is offered at a time. No fragment is this long.
const SLICE: usize = 777;

impl End {
    /// Sends at once. Stock ignores `options`, and gives no id.
    pub fn send(
        &mut self,
        number: usize,
        message: &Message,
        options: SendOptions,
    ) -> Result<Option<MessageId>, SendError> {
        let connection = &mut self.connections[number];
        let Message {
            channel,
            delivery,
            ref payload,
        } = *message;
        match (&mut self.engine, connection.id) {
            (Engine::Senet(host), Id::Senet(peer)) => {
                // `send` has a path of its own for bursts of small messages.
                let sent = if options == SendOptions::new() {
                    host.send(peer, channel, delivery, payload)
                } else {
                    host.send_with(peer, channel, delivery, payload, options)
                };
                connection.awaits_room |= sent == Err(SendError::Full);
                sent.map(Some)
            }
            (Engine::Stock(stock), Id::Stock(slot)) if connection.ending.is_none() => {
                let sent = stock
                    .host
                    .peer_mut(PeerID(slot))
                    .send(channel, &stock::packet(delivery, payload));
                sent.map(|()| None).map_err(|_| SendError::NotConnected)
            }
            _ => Err(SendError::NoSuchPeer),
        }
    }

    /// Begins to send `message` as a stream, unless that is refused or another is still open.
    pub fn stream(&mut self, number: usize, message: &Message) -> Option<MessageId> {
        if self.connections[number].unwritten.is_some() {
            return None;
        }
        let peer = self.connections[number].peer();
        let id = self
            .host_mut()
            .begin_stream(peer, message.channel, message.payload.len())
            .ok()?;
        self.connections[number].unwritten =
            Some(message.clone()).filter(|rest| !rest.payload.is_empty());
        Some(id)
    }

    pub(super) fn write_streams(&mut self) {
        let Engine::Senet(host) = &mut self.engine else {
            return;
        };
        for connection in &mut self.connections {
            while let (peer, Some(rest)) = (connection.peer(), &mut connection.unwritten) {
                match host.write_stream(
                    peer,
                    rest.channel,
                    &rest.payload[..rest.payload.len().min(SLICE)],
                ) {
                    Ok(taken) => drop(rest.payload.drain(..taken)),
                    Err(SendError::Full) => break,
                    Err(SendError::NotConnected | SendError::NoSuchPeer) => rest.payload.clear(),
                    Err(error) => panic!("a stream was refused: {error}"),
                }
                connection.unwritten.take_if(|rest| rest.payload.is_empty());
            }
        }
    }

    /// After "full" this waits for `Writable`, so a missing one stalls the test.
    pub(super) fn send_backlogs(&mut self) {
        for number in 0..self.connections.len() {
            while let connection = &mut self.connections[number]
                && connection.is_open()
                && !connection.awaits_room
                && let Some(message) = connection.backlog.pop_front()
            {
                match self.send(number, &message, SendOptions::new()) {
                    Ok(_) | Err(SendError::NotConnected) => {}
                    Err(SendError::Full) => self.connections[number].backlog.push_front(message),
                    Err(error) => panic!("{message:?} was refused: {error}"),
                }
            }
        }
    }
}
