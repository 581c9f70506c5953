//! Hands the program its events, taking the peers in turn.

use super::Engine;
use crate::connection::Connection;
use crate::context::Context;
use crate::{Event, InboxTooSmall, PackedAddress, Waiting};

pub(crate) type PackedEvent<'b> = Event<'b, PackedAddress>;

impl Engine<'_> {
    /// Queues a slot for the program's attention if it has an event.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(crate) fn announce(&mut self, slot: u16) {
        if self.connections[usize::from(slot)].has_event() && !self.eventful.contains(slot) {
            self.eventful.push(slot);
            self.news = true;
        }
    }

    /// Gives `Writable` to those for whom there is room again, longest waiting first.
    #[inline]
    pub(super) fn wake_writers(&mut self) {
        if core::mem::take(&mut self.shared.room_freed) && !self.waiting.is_empty() {
            self.look_for_room();
        }
    }

    #[cold]
    fn look_for_room(&mut self) {
        for _ in 0..self.waiting.len() {
            let Some(slot) = self.waiting.pop() else {
                return;
            };
            let mut peer = self.peer(slot);
            if peer.sender.found_room(peer.outbound, &mut peer.cx) {
                peer.session.owes_writable = true;
                self.announce(slot);
            } else if peer.sender.is_waiting_for_room() {
                self.waiting.push(slot);
            }
        }
    }

    /// The slot whose event is next.
    #[inline]
    pub(crate) fn next_eventful(&mut self) -> Option<u16> {
        self.wake_writers();
        self.news = false;
        loop {
            let slot = self.eventful.front()?;
            if self.connections[usize::from(slot)].has_event() {
                return Some(slot);
            }
            self.eventful.pop();
        }
    }

    pub(crate) fn next_message(&mut self) -> Option<Waiting> {
        let slot = self.next_eventful()?;
        self.peek(slot)
            .filter(|_| !self.connections[usize::from(slot)].has_notice())
    }

    pub(crate) fn peek(&self, slot: u16) -> Option<Waiting> {
        let connection = &self.connections[usize::from(slot)];
        connection
            .receiver
            .peek(&self.shared.pool, connection.id(slot))
    }

    #[inline]
    pub(crate) fn poll_event<'b>(
        &mut self,
        inbox: &'b mut [u8],
    ) -> Result<Option<PackedEvent<'b>>, InboxTooSmall> {
        if let Some(slot) = self.eventful.front()
            && self.connections[usize::from(slot)].is_amid_bundle()
        {
            self.news = false;
            let event = self.take_message(slot, inbox)?;
            self.eventful.rotate();
            return Ok(event);
        }
        self.poll_any_event(inbox)
    }

    #[inline]
    fn poll_any_event<'b>(
        &mut self,
        inbox: &'b mut [u8],
    ) -> Result<Option<PackedEvent<'b>>, InboxTooSmall> {
        let Some(slot) = self.next_eventful() else {
            return Ok(None);
        };
        let connection = &self.connections[usize::from(slot)];
        let event = match connection.has_notice() || !connection.receiver.has_ready() {
            true => Some(self.take_notice(slot)),
            false => self.take_message(slot, inbox)?,
        };
        self.eventful.rotate();
        Ok(event)
    }

    #[inline(always)]
    pub(crate) fn take_message<'b>(
        &mut self,
        slot: u16,
        inbox: &'b mut [u8],
    ) -> Result<Option<PackedEvent<'b>>, InboxTooSmall> {
        let connection = &mut self.connections[usize::from(slot)];
        let id = connection.id(slot);
        let Connection {
            terms,
            receiver,
            counters,
            ..
        } = connection;
        let event = receiver.take(
            &mut Context {
                shared: &mut self.shared,
                terms,
                counters,
                slot,
            },
            id,
            inbox,
        );
        if receiver.acks.due {
            self.sending.push(slot);
        }
        event
    }

    /// The next event of a slot that has one, when that is no message.
    #[inline(never)]
    fn take_notice(&mut self, slot: u16) -> PackedEvent<'static> {
        let id = self.connections[usize::from(slot)].id(slot);
        let mut peer = self.peer(slot);
        let (address, dialled) = (peer.session.route.remote, peer.session.dialled);
        if core::mem::take(&mut peer.session.owes_connected) {
            let data = if dialled {
                0
            } else {
                peer.session.connect_data
            };
            return Event::Connected {
                peer: id,
                address,
                data,
                dialled,
            };
        }
        if let Some(message) = peer.sender.take_receipt(&mut peer.cx) {
            return Event::Delivered { peer: id, message };
        }
        if core::mem::take(&mut peer.session.owes_writable) {
            return Event::Writable { peer: id };
        }
        let (reason, data) = (peer.session.reason, peer.session.disconnect_data);
        self.vacate(slot);
        Event::Disconnected {
            peer: id,
            address,
            reason,
            data,
        }
    }
}
