//! Sending and receiving messages, with backpressure both ways.

use core::time::Duration;

use super::Host;
use crate::address::Address;
use crate::claims::{ChannelClash, Claim};
use crate::connection::{Connection, Peer, State};
use crate::error::{InboxTooSmall, NoSuchPeer, SendError};
use crate::event::{Event, Waiting};
use crate::id::{MessageId, PeerId};
use crate::options::{Delivery, SendOptions};
use crate::send::Request;
use crate::transport::Transport;

impl<'m, A: Address> Host<'m, A> {
    /// Queues the whole message, or refuses it and says why.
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
        self.with_peer(peer, |peer| {
            let (queue, channels, cx) = peer.queue()?;
            queue.check(
                channels,
                cx,
                &Request::new(channels, cx, channel, delivery, len, SendOptions::new())?,
            )
        })
    }

    fn with_peer<T>(
        &mut self,
        peer: PeerId,
        act: impl FnOnce(&mut Peer<'_, 'm>) -> Result<T, SendError>,
    ) -> Result<T, SendError> {
        let slot = self.engine.slots().slot_of(peer)?;
        self.engine.with_peer(slot, |peer, _| act(peer))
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
        self.with_peer(peer, |peer| peer.begin_stream(channel, total))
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
        self.with_peer(peer, |peer| peer.write_stream(channel, bytes))
    }

    /// Lets a channel's messages go before those of channels with a lower priority. All start at 0,
    /// and equal ones go in the order of sending or, once they have had to wait, in turns.
    pub fn set_priority(
        &mut self,
        peer: PeerId,
        channel: u8,
        priority: u8,
    ) -> Result<(), SendError> {
        self.with_peer(peer, |peer| {
            peer.queue()
                .and_then(|(queue, channels, _)| queue.set_priority(channels, channel, priority))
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

    /// Holds back one channel of a peer while the others go on, as while flash is erased.
    ///
    /// What has arrived on it waits, and nothing more is taken in, so it needs no room: the peer
    /// repeats its reliable messages, and its unreliable ones are dropped. A stock peer stands that
    /// for only some seconds. The connection's end lifts the pause.
    #[cfg(feature = "streaming")]
    pub fn pause_channel(&mut self, peer: PeerId, channel: u8) -> Result<(), SendError> {
        self.with_peer(peer, |peer| peer.set_channel_paused(channel, true))
    }

    /// Undoes [`pause_channel`](Self::pause_channel).
    #[cfg(feature = "streaming")]
    pub fn resume_channel(&mut self, peer: PeerId, channel: u8) -> Result<(), SendError> {
        self.with_peer(peer, |peer| peer.set_channel_paused(channel, false))
    }

    fn set_paused(&mut self, peer: PeerId, paused: bool) -> Result<(), NoSuchPeer> {
        self.change(peer, |peer| peer.set_paused(paused))
    }

    /// What [`poll_event`](Self::poll_event) would give next, if that is a message or piece.
    ///
    /// An echo server looks here, asks [`check_send`](Self::check_send), and pauses the sender
    /// until `Writable`. So it never holds a message that it has no room for.
    pub fn peek_next(&mut self) -> Option<Waiting> {
        let slot = self
            .engine
            .next_eventful()
            .filter(|&slot| !self.engine.slots().get(slot).has_notice())?;
        self.peek(self.engine.slots().id(slot))
    }

    /// One peer's next message or piece, whether or not it is paused.
    pub fn peek(&self, peer: PeerId) -> Option<Waiting> {
        self.connection(peer)
            .ok()?
            .receiver()
            .peek(&self.engine.resources.arena.pool, peer)
    }

    /// Takes one peer's next message or piece, whether or not it is paused.
    pub fn receive<'b>(
        &mut self,
        peer: PeerId,
        inbox: &'b mut [u8],
    ) -> Result<Option<Event<'b, A>>, InboxTooSmall> {
        self.engine
            .slots()
            .slot_of(peer)
            .map_or(Ok(None), |slot| self.engine.take_message(slot, inbox))
    }

    fn open_connection(&self, peer: PeerId) -> Option<&Connection> {
        self.connection(peer)
            .ok()
            .filter(|connection| connection.state() == State::Open)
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
        Some(self.open_connection(peer)?.params().max_unfragmented(false) as usize)
    }

    fn round_trip(&self, peer: PeerId) -> Option<Duration> {
        Some(Duration::from_micros(
            self.open_connection(peer)?.path().rtt().smoothed().into(),
        ))
    }

    fn claim(&mut self, claim: Claim) -> Result<(), ChannelClash> {
        (self.claims.get_mut()).map_or(Ok(()), |claims| claims.add(claim))
    }

    fn close_peer(&mut self, peer: PeerId) {
        // A peer that is gone already has its event on the way.
        self.disconnect(peer, 0).ok();
    }

    fn close_peer_later(&mut self, peer: PeerId) {
        self.disconnect_after_ping(peer).ok();
    }
}
