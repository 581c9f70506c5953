//! What a node sees of the network.

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::net::SocketAddr;

use crate::{Host, Instant};

/// Room for a batch of datagrams, as a backend with segmentation offload would give.
const OUTBOX: usize = 8 * 1024;

/// A node's UDP socket and clock. Datagrams wait in it, without limit, until they are taken.
#[derive(Debug)]
pub struct Socket {
    pub(super) now: Instant,
    pub(super) address: SocketAddr,
    pub(super) incoming: VecDeque<(SocketAddr, Vec<u8>)>,
    pub(super) outgoing: Vec<(SocketAddr, Vec<u8>)>,
}

impl Socket {
    pub(super) fn new(now: Instant, address: SocketAddr) -> Self {
        Self {
            now,
            address,
            incoming: VecDeque::new(),
            outgoing: Vec::new(),
        }
    }

    /// The network's time.
    pub fn now(&self) -> Instant {
        self.now
    }

    /// The address that it is bound to.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Takes the oldest waiting datagram, with its source.
    pub fn receive(&mut self) -> Option<(SocketAddr, Vec<u8>)> {
        self.incoming.pop_front()
    }

    /// Sends a datagram.
    pub fn send(&mut self, to: SocketAddr, bytes: &[u8]) {
        self.outgoing.push((to, bytes.to_vec()));
    }

    /// Hands `host` every waiting datagram, and then the time.
    pub fn feed(&mut self, host: &mut Host<'_>) {
        while let Some((from, bytes)) = self.receive() {
            host.handle_datagram(self.now, from, &bytes);
        }
        host.handle_timeout(self.now);
    }

    /// Sends all that `host` has to send.
    pub fn flush(&mut self, host: &mut Host<'_>) {
        let mut outbox = [0; OUTBOX];
        while let Some(transmit) = host.poll_transmit(self.now, &mut outbox) {
            for datagram in transmit.datagrams() {
                self.send(transmit.route.remote, datagram);
            }
        }
    }
}
