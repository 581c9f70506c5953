//! The way between a listen server and the player on the same machine.

use core::fmt::Debug;
use core::time::Duration;

use super::message_queue::MessageQueue;
use super::wire::MAX_MESSAGE;
use crate::room::MemberId;
use senet_transport::internal::Storage;
use senet_transport::{ChannelClash, Claim, Delivery, Input, Instant, SendError, Transport};

const DELIVERIES: [Delivery; 4] = [
    Delivery::Reliable,
    Delivery::ReliableUnordered,
    Delivery::Unreliable,
    Delivery::Unsequenced,
];

/// Carries messages one way between two ends in one program, which both go by the name `me`.
///
/// With one for each way, the host's own player is a [`Client`](super::Client) like any other, whose
/// server is `me`.
#[derive(Debug)]
pub struct Loopback<'m, P = MemberId> {
    me: P,
    queue: MessageQueue<'m>,
}

impl<'m, P: Copy + Eq> Loopback<'m, P> {
    /// One that allocates room for `bytes` now. Each message takes 12 more than its length.
    #[cfg(feature = "alloc")]
    pub fn new(me: P, bytes: usize) -> Self {
        Self {
            me,
            queue: MessageQueue::new(Storage::owned(bytes, || 0)),
        }
    }

    /// Like `new`, in bytes that the caller lends.
    pub fn with_memory(me: P, memory: &'m mut [u8]) -> Self {
        Self {
            me,
            queue: MessageQueue::new(Storage::Lent(memory)),
        }
    }

    /// A transport that keeps here what is sent to `me`, and gives the rest to `transport`.
    pub fn on<'a, T: ?Sized>(
        &'a mut self,
        transport: &'a mut T,
    ) -> LoopbackTransport<'a, 'm, P, T> {
        LoopbackTransport {
            loopback: self,
            transport,
        }
    }

    /// The next message, for the other end's `handle`.
    pub fn poll(&mut self, now: Instant) -> Option<Input<'_, P>> {
        let ([channel, delivery, ..], payload) = self.queue.take_oldest()?;
        Some(Input::Message {
            peer: self.me,
            channel,
            delivery: DELIVERIES[usize::from(delivery)],
            payload,
            arrived: now,
        })
    }
}

/// A [`Loopback`] and another transport, borrowed together by [`Loopback::on`].
#[derive(Debug)]
pub struct LoopbackTransport<'a, 'm, P, T: ?Sized> {
    loopback: &'a mut Loopback<'m, P>,
    transport: &'a mut T,
}

impl<P: Copy + Eq + Debug, T: Transport<Peer = P> + ?Sized> Transport
    for LoopbackTransport<'_, '_, P, T>
{
    type Peer = P;

    fn send(
        &mut self,
        peer: P,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<(), SendError> {
        let Loopback { me, queue } = self.loopback;
        if peer != *me {
            return self.transport.send(peer, channel, delivery, payload);
        }
        let limit = queue.max_len();
        if payload.len() > limit {
            return Err(SendError::TooLarge { limit });
        }
        // Any other kind is kept as it is here: reliably.
        let delivery = DELIVERIES
            .iter()
            .position(|&known| known == delivery)
            .unwrap_or(0);
        let tag = [channel, delivery as u8, 0, 0, 0, 0, 0, 0];
        queue
            .push(tag, payload)
            .then_some(())
            .ok_or(SendError::Full)
    }

    fn max_unfragmented(&self, peer: P) -> Option<usize> {
        match peer == self.loopback.me {
            true => Some(self.loopback.queue.max_len().min(MAX_MESSAGE)),
            false => self.transport.max_unfragmented(peer),
        }
    }

    fn round_trip(&self, peer: P) -> Option<Duration> {
        match peer == self.loopback.me {
            true => Some(Duration::ZERO),
            false => self.transport.round_trip(peer),
        }
    }

    fn claim(&mut self, claim: Claim) -> Result<(), ChannelClash> {
        self.transport.claim(claim)
    }

    fn close_peer(&mut self, peer: P) {
        if peer != self.loopback.me {
            self.transport.close_peer(peer);
        }
    }
}
