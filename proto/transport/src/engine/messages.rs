//! Queues the program's messages with the right peers.

use super::Engine;
use crate::connection::{Connection, Peer, State};
use crate::context::Context;
use crate::send::{Message, SharedPayload};
use crate::{Delivery, MessageId, PeerId, SendError, SendOptions};

impl<'m> Engine<'m> {
    /// Runs `queue` on an open connection, and sees to what must follow from its outcome.
    #[inline]
    pub(crate) fn with_sender<T>(
        &mut self,
        id: PeerId,
        queue: impl FnOnce(&mut Peer<'_, 'm>) -> Result<T, SendError>,
    ) -> Result<T, SendError> {
        let slot = self.slot_of(id)?;
        let mut peer = self.peer(slot);
        if peer.session.state != State::Open {
            return Err(SendError::NotConnected);
        }
        let outcome = queue(&mut peer);
        let is_waiting = peer.sender.is_waiting_for_room();
        if peer.sender.wants_to_send() {
            self.sending.push(slot);
        }
        if is_waiting {
            self.waiting.push(slot);
        }
        outcome
    }

    /// Queues a message without options.
    #[inline]
    pub(crate) fn send_plain(
        &mut self,
        id: PeerId,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<MessageId, SendError> {
        match cfg!(feature = "batching")
            .then(|| self.follow(id, channel, delivery, payload))
            .flatten()
        {
            Some(message) => Ok(message),
            None => self.send(id, channel, delivery, &[payload], SendOptions::new()),
        }
    }

    /// The bundle that it joins is already in every queue where it belongs.
    #[inline]
    fn follow(
        &mut self,
        id: PeerId,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Option<MessageId> {
        let Connection {
            history,
            terms,
            session,
            sender,
            counters,
            ..
        } = self.connections.get_mut(id.index())?;
        if history.generation != id.generation
            || session.state != State::Open
            || channel >= terms.channels
        {
            return None;
        }
        let outbound = self.outbound.get_mut(
            id.index() * usize::from(self.shared.config.channels) + usize::from(channel),
        )?;
        sender.follow(
            outbound,
            &mut Context {
                shared: &mut self.shared,
                terms,
                counters,
                slot: id.slot,
            },
            channel,
            delivery,
            payload,
        )
    }

    pub(crate) fn send(
        &mut self,
        id: PeerId,
        channel: u8,
        delivery: Delivery,
        parts: &[&[u8]],
        options: SendOptions,
    ) -> Result<MessageId, SendError> {
        let len = parts
            .iter()
            .fold(0, |len: usize, part| len.saturating_add(part.len()));
        self.with_sender(id, |peer| {
            let message = describe(peer, channel, delivery, len, options)?;
            peer.sender
                .send(peer.outbound, &mut peer.cx, &message, parts)
        })
    }

    pub(crate) fn check_send(
        &mut self,
        id: PeerId,
        channel: u8,
        delivery: Delivery,
        len: usize,
    ) -> Result<(), SendError> {
        self.with_sender(id, |peer| {
            let message = describe(peer, channel, delivery, len, SendOptions::new())?;
            peer.sender.check(peer.outbound, &mut peer.cx, &message)
        })
    }

    pub(crate) fn broadcast(
        &mut self,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
        except: Option<PeerId>,
        refused: &mut dyn FnMut(PeerId, SendError),
    ) -> usize {
        let stored = SharedPayload::store(&mut self.shared, payload);
        let mut queued = 0;
        for slot in 0..self.slots_used {
            let connection = &self.connections[usize::from(slot)];
            let id = connection.id(slot);
            if connection.session.state != State::Open || Some(id) == except {
                continue;
            }
            let outcome = self.with_sender(id, |peer| {
                let message = describe(peer, channel, delivery, payload.len(), SendOptions::new())?;
                if stored.is_some_and(|stored| {
                    peer.sender
                        .share(peer.outbound, &mut peer.cx, &message, stored)
                }) {
                    return Ok(());
                }
                peer.sender
                    .send(peer.outbound, &mut peer.cx, &message, &[payload])
                    .map(drop)
            });
            match outcome {
                Ok(()) => queued += 1,
                Err(error) => refused(id, error),
            }
        }
        if let Some(stored) = stored {
            SharedPayload::release(&mut self.shared, stored);
        }
        queued
    }
}

#[inline]
fn describe(
    peer: &Peer<'_, '_>,
    channel: u8,
    delivery: Delivery,
    len: usize,
    options: SendOptions,
) -> Result<Message, SendError> {
    Message::new(
        peer.outbound,
        &peer.cx,
        channel,
        delivery,
        len,
        Message::limit(&peer.cx, delivery),
        options,
    )
}
