//! A host: C ENet's service loop, around senet's state machine.
//!
//! Free callbacks and the intercept may call any function of the library. So they run only from
//! this file, while nothing is borrowed.

mod engine;
pub mod fields;
mod outgoing;
mod peers;
mod slot;
mod socket;
mod table;
mod tuning;

use std::cell::{Cell, RefCell};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, RandomState};
use std::ops::Range;
use std::time::Duration;
use std::{io, iter, ptr};

pub use peers::Peers;
use senet_transport::Instant;

use self::engine::Core;
use self::socket::Socket;
use self::table::Table;
use crate::abi::{ENetEvent, ENetHost, ENetOutgoingCommand, ENetPeer, event};
use crate::ffi::{self, Inbox, Verdict};
use crate::{clock, environment};

/// One service reads no more than this before it sends and gives out events.
const MOST_DATAGRAMS: usize = 256;

#[repr(C)]
pub struct Host {
    /// First, so that a pointer to it is a pointer to the whole.
    pub fields: ENetHost,
    pub blank_command: ENetOutgoingCommand,
    peers: Vec<ENetPeer>,
    markers: Vec<fields::Markers>,
    table: RefCell<Table>,
    socket: RefCell<Socket>,
    is_releasing: Cell<bool>,
}

impl Host {
    pub fn new(peers: usize) -> Self {
        environment::start_log();
        Self {
            fields: ENetHost::default(),
            blank_command: ENetOutgoingCommand::default(),
            peers: iter::repeat_with(Default::default).take(peers).collect(),
            markers: iter::repeat_with(Default::default).take(peers).collect(),
            table: RefCell::new(Table::new(peers)),
            socket: RefCell::new(Socket::new()),
            is_releasing: Cell::new(false),
        }
    }

    /// Gives the public fields their first values, once the host lies at `address` for good.
    pub fn set_up(&self, address: *const ENetHost) {
        fields::set_up(&self.fields, &self.peers, address);
        self.fields.random_seed.set(random_seed() as u32);
    }

    pub fn index_of(&self, peer: &ENetPeer) -> Option<usize> {
        let offset = ptr::from_ref(peer)
            .addr()
            .checked_sub(self.peers.as_ptr().addr())?;
        Some(offset / size_of::<ENetPeer>()).filter(|&index| index < self.peers.len())
    }

    /// Runs `call`, and then lets go of the packets that it has finished with.
    pub fn with_peers<T>(&self, call: impl FnOnce(&mut Peers<'_>) -> T) -> T {
        let outcome = call(&mut Peers::new(
            &self.fields,
            &self.peers,
            &self.markers,
            &mut self.table.borrow_mut(),
        ));
        // Calls from a free callback leave the rest to this loop, which keeps their order.
        if !self.is_releasing.replace(true) {
            iter::from_fn(|| self.table.borrow_mut().take_released()).for_each(drop);
            self.is_releasing.set(false);
        }
        outcome
    }

    /// Runs one of the disconnects, which says whether it has a last datagram to send.
    pub fn close(&self, disconnect: impl FnOnce(&mut Peers<'_>) -> bool) {
        if self.with_peers(disconnect) {
            self.flush();
        }
    }

    pub fn check_events(&self, event: &ENetEvent) -> bool {
        event.r#type.set(event::NONE);
        event.peer.set(ptr::null());
        event.packet.set(ptr::null_mut());
        self.with_peers(|peers| peers.dispatch(event))
    }

    pub fn flush(&self) {
        let now = clock::now();
        let prepared = self.with_peers(|peers| peers.prepare(now));
        if let Err(error) = prepared.and_then(|()| self.transmit(now)) {
            log::warn!("enet_host_flush failed: {error}");
        }
    }

    /// Call before the queues of `closing` are dropped: a program takes what it has flushed as sent.
    pub fn complete_flush(&self, closing: Range<usize>) {
        let send = |core: &mut Core| {
            let socket = &mut self.socket.borrow_mut();
            socket.send(&self.fields, core, clock::now())
        };
        if let Err(error) = self.with_peers(|peers| peers.transmit_unpaced(closing, send)) {
            log::warn!("flushed packets could not be sent before a close: {error}");
        }
    }

    pub fn peer_count(&self) -> usize {
        self.peers.len()
    }

    /// Says whether it has filled in `event`.
    pub fn service(&self, event: Option<&ENetEvent>, timeout: Duration) -> io::Result<bool> {
        let has_event = || event.is_some_and(|event| self.check_events(event));
        if has_event() {
            return Ok(true);
        }
        let mut now = clock::now();
        let deadline = now + timeout;
        loop {
            self.with_peers(|peers| peers.prepare(now))?;
            // Reading first lets acks stop retransmissions, and ours ride with what is queued.
            let intercepted = self.receive(now, event);
            now = clock::now();
            let sent = self.transmit(now);
            if intercepted? {
                return Ok(true);
            }
            sent?;
            if has_event() {
                return Ok(true);
            }
            if now >= deadline {
                return Ok(false);
            }
            let due = self.with_peers(|peers| peers.due()).unwrap_or(deadline);
            let is_readable =
                ffi::wait_readable(self.fields.socket.get(), due.min(deadline) - now)?;
            now = clock::now();
            if !is_readable && now >= deadline && due > deadline {
                return Ok(false);
            }
        }
    }

    /// Says whether the intercept has filled in `event`.
    ///
    /// Nothing that was read waits here between calls, since programs sleep on the socket itself.
    fn receive(&self, now: Instant, event: Option<&ENetEvent>) -> io::Result<bool> {
        if self.fields.intercept.get().is_some() {
            return self.receive_intercepted(now, event);
        }
        for _ in 0..MOST_DATAGRAMS / Inbox::CAPACITY {
            let count = self.with_peers(|peers| {
                let mut socket = self.socket.borrow_mut();
                socket.receive(&self.fields, Inbox::CAPACITY, |from, datagram| {
                    peers.handle_datagram(now, from, datagram);
                })
            })?;
            if count < Inbox::CAPACITY {
                break;
            }
        }
        Ok(false)
    }

    /// Reads one datagram at a time, since the intercept can end the service at any of them.
    fn receive_intercepted(&self, now: Instant, event: Option<&ENetEvent>) -> io::Result<bool> {
        let mut datagram = Vec::new();
        for _ in 0..MOST_DATAGRAMS {
            let mut is_whole = false;
            let note = |_, _: &[u8]| is_whole = true;
            if self.socket.borrow_mut().receive(&self.fields, 1, note)? == 0 {
                break;
            }
            match is_whole.then(|| ffi::intercept(&self.fields, event, &mut datagram)) {
                Some(Verdict::Passed(from)) => self.with_peers(|peers| {
                    peers.follow_settings();
                    peers.handle_datagram(now, from, &datagram);
                }),
                Some(Verdict::Failed) => return Err(io::Error::other("the intercept gave -1")),
                Some(Verdict::Taken) if event.is_some_and(|it| it.r#type.get() != event::NONE) => {
                    return Ok(true);
                }
                Some(Verdict::Taken) | None => {}
            }
        }
        Ok(false)
    }

    fn transmit(&self, now: Instant) -> io::Result<()> {
        self.with_peers(|peers| {
            peers.transmit(now, |core| {
                self.socket.borrow_mut().send(&self.fields, core, now)
            })
        })
    }
}

/// Zero and anything too large mean the most.
pub fn channel_limit(limit: usize) -> u8 {
    u8::try_from(limit)
        .ok()
        .filter(|&limit| limit > 0)
        .unwrap_or(u8::MAX)
}

/// Unpredictable, unlike C ENet's.
pub fn random_seed() -> u64 {
    RandomState::new().hash_one(0)
}

/// The next of the numbers that follow from the host's `randomSeed`.
pub fn random(host: &ENetHost) -> u32 {
    host.random_seed.update(|seed| seed.wrapping_add(1));
    BuildHasherDefault::<DefaultHasher>::new().hash_one(host.random_seed.get()) as u32
}
