//! Datagrams that are not ENet's, kept for the program.

use std::collections::VecDeque;

use senet_proto::{Route, wire};

/// A datagram that is not ENet's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Datagram {
    route: Route,
    bytes: heapless::Vec<u8, { Self::MAX_LEN }>,
}

impl Datagram {
    /// The longest datagram that a socket accepts, ENet's or not: ENet's largest MTU.
    pub const MAX_LEN: usize = wire::MAX_MTU;

    /// Where it came from, and where an answer should go.
    pub fn route(&self) -> Route {
        self.route
    }

    /// Its contents.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

pub(super) struct ForeignQueue {
    datagrams: VecDeque<Datagram>,
    limit: usize,
}

impl ForeignQueue {
    pub fn new(limit: usize) -> Self {
        Self {
            datagrams: VecDeque::with_capacity(limit),
            limit,
        }
    }

    /// Returns whether there was room.
    pub fn push(&mut self, route: Route, bytes: &[u8]) -> bool {
        self.datagrams.len() < self.limit
            && heapless::Vec::from_slice(bytes)
                .map(|bytes| self.datagrams.push_back(Datagram { route, bytes }))
                .is_ok()
    }

    pub fn pop(&mut self) -> Option<Datagram> {
        self.datagrams.pop_front()
    }

    pub fn is_empty(&self) -> bool {
        self.datagrams.is_empty()
    }
}
