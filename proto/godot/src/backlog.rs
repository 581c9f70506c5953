//! Packets that wait, in order, for room in a connection's queue.

use alloc::boxed::Box;
use alloc::collections::VecDeque;

use senet_transport::{SendError, Transport};

use crate::address::SendMode;

/// What a waiting packet counts for beyond its bytes, so that small ones are bounded too.
const OVERHEAD: usize = 64;

pub struct Queued<T> {
    pub mode: SendMode,
    pub bytes: Box<[u8]>,
    /// What the packet waits for besides room. Those behind it wait too.
    pub hold: Option<T>,
    cost: usize,
}

pub struct Backlog<T = ()> {
    packets: VecDeque<Queued<T>>,
    cost: usize,
}

impl<T> Default for Backlog<T> {
    fn default() -> Self {
        Self {
            packets: VecDeque::new(),
            cost: 0,
        }
    }
}

impl<T> Backlog<T> {
    pub fn is_empty(&self) -> bool {
        self.packets.is_empty()
    }

    pub fn front_mut(&mut self) -> Option<&mut Queued<T>> {
        self.packets.front_mut()
    }

    pub fn front(&self) -> Option<&Queued<T>> {
        self.packets.front()
    }

    /// Adds a packet, unless `limit` bytes are waiting. Without a limit, it does not count.
    pub fn push(
        &mut self,
        mode: SendMode,
        bytes: &[u8],
        hold: Option<T>,
        limit: Option<usize>,
    ) -> Result<(), SendError> {
        if limit.is_some_and(|limit| self.cost >= limit) {
            return Err(SendError::Full);
        }
        let cost = limit.map_or(0, |_| bytes.len() + OVERHEAD);
        self.cost += cost;
        self.packets.push_back(Queued {
            mode,
            bytes: bytes.into(),
            hold,
            cost,
        });
        Ok(())
    }

    /// Moves the latest packet ahead of the others.
    pub fn promote_last(&mut self) {
        self.packets.rotate_right(usize::from(!self.is_empty()));
    }

    pub fn pop(&mut self) -> Option<Queued<T>> {
        self.packets
            .pop_front()
            .inspect(|packet| self.cost -= packet.cost)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&mut Queued<T>) -> bool) {
        self.packets.retain_mut(|packet| {
            let is_kept = keep(packet);
            self.cost -= if is_kept { 0 } else { packet.cost };
            is_kept
        });
    }

    /// Sends a packet now or, if it is reliable and finds no room, later.
    pub fn send<H: Transport>(
        &mut self,
        host: &mut H,
        link: H::Peer,
        mode: SendMode,
        bytes: &[u8],
        limit: Option<usize>,
    ) -> Result<(), SendError> {
        let sent = match self.is_empty() {
            true => mode.send(host, link, bytes),
            false => Err(SendError::Full),
        };
        match sent {
            Err(SendError::Full) if mode.delivery.is_reliable() => {
                self.push(mode, bytes, None, limit)
            }
            sent => sent,
        }
    }

    /// Sends as much as it can. What the connection will never take is dropped, and reported.
    pub fn flush<H: Transport>(&mut self, host: &mut H, link: H::Peer) -> Result<(), SendError> {
        let mut outcome = Ok(());
        while let Some(packet) = self.front().filter(|packet| packet.hold.is_none()) {
            match packet.mode.send(host, link, &packet.bytes) {
                Err(SendError::Full) => break,
                sent => outcome = outcome.and(sent),
            }
            self.pop();
        }
        outcome
    }
}
