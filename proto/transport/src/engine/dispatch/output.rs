//! Runs the timers, and has each connection in turn write its datagrams.

use super::Engine;
use crate::address::PackedRoute;
use crate::clock::Deadline;
use crate::connection::{Holds, State};
use crate::engine::uplink::Uplink;
use crate::features::{BATCHING, EXTENSIONS, FAST_PATHS, SCALE};
use crate::time::Instant;
use crate::wakeups::Due;

/// What one system call takes with segmentation offload.
const MOST_SEGMENTS: usize = 64;
const MOST_BYTES: usize = 65_000;

/// Datagrams at the front of the caller's buffer.
pub(crate) struct Batch<'a> {
    pub(crate) route: &'a PackedRoute,
    pub(crate) len: usize,
    pub(crate) segment_size: usize,
}

impl Engine<'_> {
    pub(crate) fn handle_timeout(&mut self, now: Instant) {
        self.advance(now);
        self.agenda.age_news();
        while let Some((due, slot)) = self.agenda.first_timer()
            && due <= self.resources.clock.now
        {
            self.on_timer(slot);
        }
    }

    #[inline(never)]
    fn on_timer(&mut self, slot: u16) {
        let clock = &self.resources.clock;
        // The deadline may have moved later since it was entered.
        if FAST_PATHS
            && !clock.just_resumed()
            && let deadline = self.slots.get(slot).deadline()
            && deadline.is_set()
            && !deadline.is_due(clock.now)
        {
            return self.agenda.postpone(slot, deadline.time());
        }
        self.with_peer(slot, |peer, _| peer.on_timer());
    }

    pub(crate) fn has_datagrams(&self) -> bool {
        self.agenda.has_senders()
            || !self.outbox.is_empty()
            || self.listener.handshakes.owes_answers()
    }

    pub(crate) fn poll_timeout(&self) -> Option<Instant> {
        let clock = &self.resources.clock;
        if self.agenda.has_news() || self.has_datagrams() {
            return Some(clock.given());
        }
        let timer = self
            .agenda
            .first_timer()
            .map_or(Deadline::NEVER, |(due, _)| Deadline::at(due));
        let deadline = timer.or_sooner(
            self.uplink
                .get()
                .map_or(Deadline::NEVER, |uplink| uplink.deadline(clock)),
        );
        deadline.is_set().then(|| clock.export(deadline.time()))
    }

    pub(crate) fn next_timer(&self) -> Option<Instant> {
        let (due, _) = self.agenda.first_timer()?;
        Some(self.resources.clock.export(due))
    }

    /// `buffer` holds at least the MTU.
    pub(crate) fn poll_transmit(&mut self, now: Instant, buffer: &mut [u8]) -> Option<Batch<'_>> {
        self.advance(now);
        (self.has_datagrams() || self.uplink.get().is_some_and(Uplink::has_waiters))
            .then(|| self.transmit(buffer))?
    }

    fn transmit(&mut self, buffer: &mut [u8]) -> Option<Batch<'_>> {
        // A connection's last datagram goes before the first of its slot's next.
        while self.outbox.is_empty()
            && let Some((slot, may_send_data)) = self.next_sender()
        {
            if let Some((len, segment_size)) = self.write_batch(slot, buffer, may_send_data) {
                return Some(Batch {
                    route: &self.slots.get(slot).identity().route,
                    len,
                    segment_size,
                });
            }
        }
        // Handshakes go last, so that a flood of them delays no connection.
        let (route, len) = match self.outbox.pop(buffer) {
            Some(datagram) => datagram,
            None => self
                .listener
                .handshakes
                .write_answer(&self.resources, &mut self.layers.compression, buffer)
                .inspect(|&(_, len)| self.counters.sent(len))?,
        };
        Some(Batch {
            route,
            len,
            segment_size: len,
        })
    }

    /// The next slot to serve, and whether the host's bandwidth limit lets it send messages.
    fn next_sender(&mut self) -> Option<(u16, bool)> {
        let is_limited = |uplink: &&mut Uplink<'_>| {
            self.resources.settings.config.outgoing_bandwidth != 0 || uplink.has_waiters()
        };
        let Some(uplink) = self.uplink.get_mut().filter(is_limited) else {
            return self.agenda.next_sender().map(|slot| (slot, true));
        };
        let has_bandwidth = uplink.has_bandwidth(&self.resources.clock);
        if has_bandwidth && let Some(slot) = uplink.next_waiter() {
            self.slots.peer(slot, &mut self.resources).mark_sendable();
            return Some((slot, true));
        }
        self.agenda.next_sender().map(|slot| (slot, has_bandwidth))
    }

    /// Returns the length of all the datagrams, and of each.
    fn write_batch(
        &mut self,
        slot: u16,
        buffer: &mut [u8],
        may_send_data: bool,
    ) -> Option<(usize, usize)> {
        let is_unlimited = may_send_data && self.resources.settings.config.outgoing_bandwidth == 0;
        let Some(segment) = (BATCHING && is_unlimited)
            .then(|| self.write_plain(slot, buffer))
            .flatten()
        else {
            return self.write_any_batch(slot, buffer, may_send_data);
        };
        let len = match self.slots.get(slot).wants_to_send() {
            true => self.extend_batch(slot, buffer, segment, true),
            false => segment,
        };
        self.reschedule(slot);
        Some((len, segment))
    }

    // Out of line, and with all that it calls inlined, it keeps the peer's parts in registers.
    #[inline(never)]
    fn write_plain(&mut self, slot: u16, buffer: &mut [u8]) -> Option<usize> {
        self.layers
            .write_plain(&mut self.slots.peer(slot, &mut self.resources), buffer)
    }

    fn write_any_batch(
        &mut self,
        slot: u16,
        buffer: &mut [u8],
        may_send_data: bool,
    ) -> Option<(usize, usize)> {
        if !self.slots.get(slot).wants_to_send() {
            // The common case may have found that the data must wait.
            if BATCHING {
                self.reschedule(slot);
            }
            return None;
        }
        let (layers, peer) = (
            &mut self.layers,
            &mut self.slots.peer(slot, &mut self.resources),
        );
        let (mut len, mut segment) = (0, 0);
        // A last datagram goes by the outbox, which is empty now, since it may free its slot.
        if peer.state() == State::Closed {
            self.reschedule(slot);
            return None;
        } else if EXTENSIONS && peer.cx.wakeups.take(Due::QUERY) {
            len = peer
                .query(layers.remote_id(peer), &mut self.rng)
                .emit(buffer)?;
            segment = len;
            peer.cx.counters.sent(len);
        } else if let Some(first) = layers.write(peer, buffer, may_send_data) {
            (len, segment) = (first.len, first.len);
            let limit = peer.cx.settings.config.bandwidth().outgoing;
            if let Some(uplink) = self.uplink.get_mut().filter(|_| first.holds == Holds::Data) {
                uplink.spend(peer.cx.clock, len, limit);
            }
            if SCALE && limit == 0 && peer.cx.wakeups.is_due(Due::all()) {
                len = self.extend_batch(slot, buffer, segment, may_send_data);
            }
        }
        if let Some(uplink) = self.uplink.get_mut().filter(|_| !may_send_data)
            && self.slots.peer(slot, &mut self.resources).defer_data()
        {
            uplink.add_waiter(slot);
        }
        self.reschedule(slot);
        (len > 0).then_some((len, segment))
    }

    /// Adds datagrams behind a first of `segment` bytes, and returns the length of all. Only the last may
    /// be shorter.
    fn extend_batch(
        &mut self,
        slot: u16,
        buffer: &mut [u8],
        segment: usize,
        may_send_data: bool,
    ) -> usize {
        // After a short datagram the next might be cut shorter than it need be.
        if segment <= usize::from(self.slots.get(slot).params().mtu()) * 3 / 4
            || buffer.len() < 2 * self.resources.settings.config.mtu
            || self.layers.compression.is_on()
        {
            return segment;
        }
        let most = buffer.len().min(MOST_BYTES).min(MOST_SEGMENTS * segment);
        let (buffer, mut len) = (&mut buffer[..most], segment);
        while BATCHING
            && may_send_data
            && let Some(next) = buffer.get_mut(len..len + segment)
            && let Some(written) = self.write_plain(slot, next)
        {
            len += written;
            if written < segment {
                return len;
            }
        }
        let peer = &mut self.slots.peer(slot, &mut self.resources);
        while peer.cx.wakeups.is_due(Due::all())
            && let Some(next) = buffer.get_mut(len..len + segment)
            && let Some(written) = self.layers.write(peer, next, may_send_data)
        {
            len += written.len;
            if written.len < segment {
                break;
            }
        }
        len
    }
}
