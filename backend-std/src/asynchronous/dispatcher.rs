//! Turning the core's one stream of events into wake-ups for each connection.
//!
//! A message is never moved here. Its peer is paused, which lets the core go on to other peers'
//! events, and the connection takes it straight from the core.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use event_listener::Event as Signal;
use senet_proto::{Event, PeerId};

use super::Disconnected;
use super::shared::{EVERYONE, SocketState};
use crate::proto;

/// What a connection's handles know of it, which outlives its slot in the core.
pub(super) struct ConnectionState {
    pub peer: PeerId,
    /// The remote address and the connect data.
    pub opened: OnceLock<(SocketAddr, u32)>,
    pub closed: OnceLock<Disconnected>,
    pub readable: Signal,
    pub writable: Signal,
}

impl ConnectionState {
    fn wake(&self) {
        self.readable.notify(EVERYONE);
        self.writable.notify(EVERYONE);
    }
}

pub(super) struct Dispatcher {
    /// By slot. An entry leaves at its connection's last event, before the slot is used again.
    slots: Box<[Option<Slot>]>,
    /// Connections not yet accepted; `None` once nobody can accept them.
    backlog: Option<VecDeque<Arc<ConnectionState>>>,
}

struct Slot {
    connection: Arc<ConnectionState>,
    has_reader: bool,
}

impl Dispatcher {
    pub fn new(peers: usize) -> Self {
        Self {
            slots: (0..peers).map(|_| None).collect(),
            backlog: Some(VecDeque::new()),
        }
    }

    pub fn add(&mut self, peer: PeerId) -> Arc<ConnectionState> {
        let connection = Arc::new(ConnectionState {
            peer,
            opened: OnceLock::new(),
            closed: OnceLock::new(),
            readable: Signal::new(),
            writable: Signal::new(),
        });
        self.slots[peer.index()] = Some(Slot {
            connection: Arc::clone(&connection),
            has_reader: true,
        });
        connection
    }

    pub fn accept(&mut self) -> Option<Arc<ConnectionState>> {
        self.backlog.as_mut()?.pop_front()
    }

    pub fn stop_accepting(&mut self, core: &mut proto::Host<'_>) {
        core.set_accepting(false);
        for connection in self.backlog.take().into_iter().flatten() {
            self.close(core, connection.peer, 0);
        }
    }

    /// Closes a connection once its queue has drained, and discards what it receives, so that the
    /// other end is not held back for a reader that will never come.
    pub fn close(&mut self, core: &mut proto::Host<'_>, peer: PeerId, data: u32) {
        if let Some(slot) = self.slot(peer).filter(|slot| slot.has_reader) {
            slot.has_reader = false;
            slot.connection.wake();
            let _ = core.resume(peer);
            let _ = core.disconnect_later(peer, data);
        }
    }

    /// Handles all of the core's events. Returns whether there is a new connection to accept.
    pub fn dispatch(&mut self, core: &mut proto::Host<'_>, socket: &SocketState) -> bool {
        let mut arrived = false;
        while core.has_event() {
            if let Some(waiting) = core.peek_next() {
                match self.slot(waiting.peer).filter(|slot| slot.has_reader) {
                    Some(slot) => {
                        // Writers too: the connection may have ended behind this message.
                        slot.connection.wake();
                        let _ = core.pause(waiting.peer);
                    }
                    None => _ = core.poll_event(&mut vec![0; waiting.len]),
                }
                continue;
            }
            let event = core.poll_event(&mut []);
            match event.map(|event| event.map(|event| socket.explain(event))) {
                Ok(Some(Event::Connected {
                    peer,
                    address,
                    data,
                    ..
                })) => {
                    arrived |= self.handle_connected(core, peer, address, data);
                }
                Ok(Some(Event::Disconnected {
                    peer, reason, data, ..
                })) => {
                    if let Some(Slot { connection, .. }) = self.slots[peer.index()].take() {
                        connection
                            .closed
                            .get_or_init(|| Disconnected { reason, data });
                        connection.wake();
                    }
                }
                Ok(Some(Event::Writable { peer, .. })) => {
                    if let Some(slot) = self.slot(peer) {
                        slot.connection.writable.notify(EVERYONE);
                    }
                }
                Ok(Some(_)) => {}
                Ok(None) | Err(_) => break,
            }
        }
        arrived
    }

    /// Returns whether the connection joined the backlog.
    fn handle_connected(
        &mut self,
        core: &mut proto::Host<'_>,
        peer: PeerId,
        address: SocketAddr,
        data: u32,
    ) -> bool {
        let dialled = self.slot(peer).map(|slot| Arc::clone(&slot.connection));
        let connection = dialled.clone().unwrap_or_else(|| self.add(peer));
        connection.opened.get_or_init(|| (address, data));
        connection.wake();
        if dialled.is_some() {
            return false;
        }
        let Some(backlog) = &mut self.backlog else {
            self.close(core, peer, 0);
            return false;
        };
        // Only connections that ended with nothing to read have given up their slots, so only they
        // can make the backlog longer than the slots. The oldest of them gives way.
        if backlog.len() >= 2 * self.slots.len()
            && let Some(ended) = backlog
                .iter()
                .position(|connection| connection.closed.get().is_some())
        {
            backlog.remove(ended);
        }
        backlog.push_back(connection);
        true
    }

    fn slot(&mut self, peer: PeerId) -> Option<&mut Slot> {
        self.slots[peer.index()]
            .as_mut()
            .filter(|slot| slot.connection.peer == peer)
    }
}
