//! Where the modules of a game send to. What is in it goes out through the session.

use alloc::collections::VecDeque;
use core::time::Duration;

use super::PlayerId;
use super::wire::Letter;
use senet_transport::{Delivery, SendError, Transport};

#[derive(Debug)]
pub(super) struct Outbox {
    pub letters: VecDeque<(PlayerId, Letter)>,
    pub max_unfragmented: usize,
    /// The local player whose outbox it is, or none for the authority's.
    sender: Option<u8>,
}

impl Outbox {
    /// What fits the smallest datagram that a host sends.
    const LEAST_UNFRAGMENTED: usize = 448;

    pub fn new(sender: Option<u8>) -> Self {
        Self {
            letters: VecDeque::new(),
            max_unfragmented: Self::LEAST_UNFRAGMENTED,
            sender,
        }
    }

    pub fn push(&mut self, to: PlayerId, channel: u8, delivery: Delivery, payload: &[u8]) {
        let index = self.sender.unwrap_or(to.index());
        self.letters
            .push_back((to, Letter::new(index, channel, delivery, payload)));
    }
}

impl Transport for Outbox {
    type Peer = PlayerId;

    fn send(
        &mut self,
        to: PlayerId,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<(), SendError> {
        self.push(to, channel, delivery, payload);
        Ok(())
    }

    fn max_unfragmented(&self, _: PlayerId) -> Option<usize> {
        Some(self.max_unfragmented)
    }

    fn round_trip(&self, _: PlayerId) -> Option<Duration> {
        None
    }
}
