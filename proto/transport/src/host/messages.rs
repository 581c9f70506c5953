//! Sending and receiving messages, with backpressure both ways.

use core::time::Duration;

use super::Host;
use crate::Transport;
use crate::connection::{Connection, State};
use crate::{
    Address, Delivery, Event, InboxTooSmall, MessageId, NoSuchPeer, PeerId, SendError, SendOptions,
    Waiting,
};

impl<A: Address> Host<'_, A> {
    /// Queues the whole message, or refuses it and says why.
    #[inline]
    pub fn send(
        &mut self,
        peer: PeerId,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<MessageId, SendError> {
        self.engine.send_plain(peer, channel, delivery, payload)
    }

    /// As [`send`](Self::send), with further choices.
    #[inline]
    pub fn send_with(
        &mut self,
        peer: PeerId,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
        options: SendOptions,
    ) -> Result<MessageId, SendError> {
        self.engine
            .send(peer, channel, delivery, &[payload], options)
    }

    /// As [`send`](Self::send), for one message that is `parts` joined.
    pub fn send_parts(
        &mut self,
        peer: PeerId,
        channel: u8,
        delivery: Delivery,
        parts: &[&[u8]],
    ) -> Result<MessageId, SendError> {
        self.engine
            .send(peer, channel, delivery, parts, SendOptions::new())
    }

    /// What [`send`](Self::send) would say to a message of `len` bytes. After
    /// [`Full`](SendError::Full), `Writable` follows here too.
    pub fn check_send(
        &mut self,
        peer: PeerId,
        channel: u8,
        delivery: Delivery,
        len: usize,
    ) -> Result<(), SendError> {
        self.engine.check_send(peer, channel, delivery, len)
    }

    /// Queues a message, stored once, for every open connection that [`send`](Self::send) would
    /// take it for, and returns how many those are. A peer with a full queue misses it, reliable or
    /// not: [`broadcast_with`](Self::broadcast_with) names such peers.
    pub fn broadcast(&mut self, channel: u8, delivery: Delivery, payload: &[u8]) -> usize {
        self.broadcast_with(channel, delivery, payload, None, |_, _| {})
    }

    /// As [`broadcast`](Self::broadcast), but leaves out `except`, and calls `refused` for each peer
    /// that did not take the message.
    pub fn broadcast_with(
        &mut self,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
        except: Option<PeerId>,
        mut refused: impl FnMut(PeerId, SendError),
    ) -> usize {
        self.engine
            .broadcast(channel, delivery, payload, except, &mut refused)
    }

    /// Starts a reliable message of `total` bytes that is given bit by bit, with
    /// [`write_stream`](Self::write_stream), and so can be longer than the pool. The peer needs to
    /// know nothing of this. `Delivered` follows when it has all of it.
    ///
    /// Until the last byte is written the channel takes no other message.
    #[cfg(feature = "streaming")]
    pub fn begin_stream(
        &mut self,
        peer: PeerId,
        channel: u8,
        total: usize,
    ) -> Result<MessageId, SendError> {
        self.engine.with_sender(peer, |peer| {
            peer.sender
                .begin_stream(peer.outbound, &mut peer.cx, channel, total)
        })
    }

    /// Adds to the channel's stream as much of `bytes` as there is room for, and returns how much
    /// that was. When room was what cut it short, `Writable` follows.
    #[cfg(feature = "streaming")]
    pub fn write_stream(
        &mut self,
        peer: PeerId,
        channel: u8,
        bytes: &[u8],
    ) -> Result<usize, SendError> {
        self.engine.with_sender(peer, |peer| {
            peer.sender
                .write_stream(peer.outbound, &mut peer.cx, channel, bytes)
        })
    }

    /// Lets a channel's messages go before those of channels with a lower priority. All start at 0,
    /// and equal ones take turns.
    pub fn set_priority(
        &mut self,
        peer: PeerId,
        channel: u8,
        priority: u8,
    ) -> Result<(), SendError> {
        self.engine.with_sender(peer, |peer| {
            let channels = peer.cx.terms.channels;
            (channel < channels)
                .then(|| peer.sender.set_priority(peer.outbound, channel, priority))
                .ok_or(SendError::NoSuchChannel { channels })
        })
    }

    /// Keeps a peer's messages out of [`poll_event`](Self::poll_event). They gather up to its cap,
    /// and then the peer is held back. A stock peer stands that for only some seconds.
    ///
    /// The connection's end lifts a pause, so that its last events are not missed. Pausing again
    /// holds the remaining messages, and `Disconnected` behind them.
    pub fn pause(&mut self, peer: PeerId) -> Result<(), NoSuchPeer> {
        self.set_paused(peer, true)
    }

    /// Undoes [`pause`](Self::pause).
    pub fn resume(&mut self, peer: PeerId) -> Result<(), NoSuchPeer> {
        self.set_paused(peer, false)
    }

    fn set_paused(&mut self, peer: PeerId, paused: bool) -> Result<(), NoSuchPeer> {
        let slot = self.engine.slot_of(peer)?;
        self.engine.connections[peer.index()].receiver.paused = paused;
        self.engine.announce(slot);
        Ok(())
    }

    /// What [`poll_event`](Self::poll_event) would give next, if that is a message or piece.
    ///
    /// An echo server looks here, asks [`check_send`](Self::check_send), and pauses the sender
    /// until `Writable`. So it never holds a message that it has no room for.
    pub fn peek_next(&mut self) -> Option<Waiting> {
        self.engine.next_message()
    }

    /// One peer's next message or piece, whether or not it is paused.
    pub fn peek(&self, peer: PeerId) -> Option<Waiting> {
        self.engine.peek(self.engine.slot_of(peer).ok()?)
    }

    /// Takes one peer's next message or piece, whether or not it is paused.
    pub fn receive<'b>(
        &mut self,
        peer: PeerId,
        inbox: &'b mut [u8],
    ) -> Result<Option<Event<'b, A>>, InboxTooSmall> {
        let Ok(slot) = self.engine.slot_of(peer) else {
            return Ok(None);
        };
        let event = self.engine.take_message(slot, inbox)?;
        self.engine.announce(slot);
        Ok(event.map(|event| event.map(A::unpack, |payload| payload)))
    }

    fn open_connection(&self, peer: PeerId) -> Option<&Connection> {
        let connection = &self.engine.connections[usize::from(self.engine.slot_of(peer).ok()?)];
        (connection.session.state == State::Open).then_some(connection)
    }
}

impl<A: Address> Transport for Host<'_, A> {
    type Peer = PeerId;

    fn send(
        &mut self,
        peer: PeerId,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<(), SendError> {
        Host::send(self, peer, channel, delivery, payload).map(drop)
    }

    fn max_unfragmented(&self, peer: PeerId) -> Option<usize> {
        Some(self.open_connection(peer)?.terms.max_unfragmented() as usize)
    }

    fn round_trip(&self, peer: PeerId) -> Option<Duration> {
        Some(Duration::from_micros(
            self.open_connection(peer)?.path.rtt().smoothed().into(),
        ))
    }

    fn close_peer(&mut self, peer: PeerId) {
        // A peer that is gone already has its event on the way.
        self.disconnect(peer, 0).ok();
    }

    fn close_peer_later(&mut self, peer: PeerId) {
        self.disconnect_later(peer, 0).ok();
    }
}
