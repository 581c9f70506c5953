//! The part of a host's peers that the program cannot see, and the ways to find one.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::mem;
use std::net::Ipv4Addr;

use senet_transport::{Instant, PeerId};

use super::engine::{Core, Engine};
use super::outgoing::Released;
use super::slot::Slot;
use crate::ffi::Reference;

/// Peers that wait their turn, each at most once.
pub struct Queue {
    order: VecDeque<usize>,
    is_queued: Vec<bool>,
}

impl Queue {
    pub fn new(peers: usize) -> Self {
        Self {
            order: VecDeque::new(),
            is_queued: vec![false; peers],
        }
    }

    pub fn push(&mut self, index: usize) {
        if !mem::replace(&mut self.is_queued[index], true) {
            self.order.push_back(index);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.order.is_empty()
    }

    pub fn pop(&mut self) -> Option<usize> {
        self.order
            .pop_front()
            .inspect(|&index| self.is_queued[index] = false)
    }
}

pub struct Table {
    /// Built by the first service or flush, since programs set fields after `enet_host_create`.
    pub engine: Option<Engine>,
    pub slots: Vec<Slot>,
    pub free: BTreeSet<usize>,
    /// The peer of each of senet's slots.
    pub by_connection: Vec<Option<usize>>,
    pub machines: HashMap<Ipv4Addr, usize>,
    pub dialling: Queue,
    pub sending: Queue,
    pub eventful: Queue,
    pub released: Released,
    pub inbox: Vec<u8>,
    pub next_refresh: Instant,
}

impl Table {
    pub fn new(peers: usize) -> Self {
        Self {
            engine: None,
            slots: (0..peers).map(|_| Slot::default()).collect(),
            free: (0..peers).collect(),
            by_connection: Vec::new(),
            machines: HashMap::new(),
            dialling: Queue::new(peers),
            sending: Queue::new(peers),
            eventful: Queue::new(peers),
            released: Released::new(),
            inbox: Vec::new(),
            next_refresh: Instant::ZERO,
        }
    }

    pub fn take_released(&mut self) -> Option<Reference> {
        self.released.pop_front()
    }

    pub fn core(&mut self) -> Option<&mut Core> {
        Some(&mut self.engine.as_mut()?.core)
    }

    pub fn connection(&mut self, index: usize) -> Option<(&mut Core, PeerId)> {
        let id = self.slots[index].connection?;
        Some((self.core()?, id))
    }

    pub fn attach(&mut self, index: usize, id: PeerId) {
        if self.by_connection.len() <= id.index() {
            self.by_connection.resize(id.index() + 1, None);
        }
        (self.by_connection[id.index()], self.slots[index].connection) = (Some(index), Some(id));
    }

    pub fn detach(&mut self, index: usize) {
        if let Some(id) = self.slots[index].connection.take() {
            self.by_connection[id.index()] = None;
        }
    }
}
