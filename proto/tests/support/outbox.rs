//! A transport that only remembers, shared by the netcode's tests and fuzz targets.

use std::time::Duration;

use senet_proto::{Delivery, SendError, Transport};

#[derive(Clone, Debug, PartialEq)]
pub struct Sent {
    pub peer: u8,
    pub channel: u8,
    pub delivery: Delivery,
    pub payload: Vec<u8>,
}

#[derive(Debug, Default)]
pub struct Outbox {
    pub sent: Vec<Sent>,
    /// Peers whose queues have no room.
    pub full: Vec<u8>,
}

impl Transport for Outbox {
    type Peer = u8;

    fn send(
        &mut self,
        peer: u8,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<(), SendError> {
        if self.full.contains(&peer) {
            return Err(SendError::Full);
        }
        self.sent.push(Sent {
            peer,
            channel,
            delivery,
            payload: payload.into(),
        });
        Ok(())
    }

    fn max_unfragmented(&self, _: u8) -> Option<usize> {
        Some(1100)
    }

    fn round_trip(&self, _: u8) -> Option<Duration> {
        None
    }
}
