//! Runs the timers, and has each connection in turn write its datagrams.

use super::Engine;
use crate::address::PackedRoute;
use crate::clock::Deadline;
use crate::connection::{Draft, Holds, Peer, State};
use crate::engine::uplink::Uplink;
use crate::features::{BATCHING, EXTENSIONS, FAST_PATHS, SCALE};
use crate::hint::unusual;
use crate::time::Instant;
use crate::wakeups::Due;
use crate::wire::Header;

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
        self.agenda.on_timer(clock.now);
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

    // Out of line, which saves 25 instructions when there is nothing to send.
    #[inline(never)]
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
        if !self.slots.get(slot).wants_to_send() {
            self.reschedule_output(slot);
            return Some((segment, segment));
        }
        let len = self.extend_batch(slot, buffer, segment, true);
        self.reschedule(slot);
        Some((len, segment))
    }

    /// The common case of writing a datagram: no layer is on, and it is a [`Draft`].
    // Out of line, and with all that it calls inlined, it keeps the peer's parts in registers.
    #[inline(never)]
    fn write_plain(&mut self, slot: u16, buffer: &mut [u8]) -> Option<usize> {
        let peer = &mut self.slots.sending_peer(slot, &mut self.resources);
        let Some((header, commands)) = buffer
            .split_first_chunk_mut()
            .filter(|_| self.layers.leave_bare(peer))
        else {
            return unusual(None);
        };
        *header = peer.identity().framing.bare_header(peer.cx.clock.millis);
        match Draft::write(peer, commands) {
            Some(draft) if draft.lacks_acks(peer) => self.add_acks(slot, commands, draft),
            Some(draft) => finish_plain(peer, draft),
            None => unusual(None),
        }
    }

    // Out of line, so that the registers of `write_plain` hold nothing for it.
    #[inline(never)]
    fn add_acks(&mut self, slot: u16, commands: &mut [u8], mut draft: Draft) -> Option<usize> {
        let peer = &mut self.slots.receiving_peer(slot, &mut self.resources);
        draft.add_acks(peer, commands);
        finish_plain(peer, draft)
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
        while self.slots.get(slot).wants_to_send()
            && let Some(next) = buffer.get_mut(len..len + segment)
            && let Some(written) = self.write_next(slot, next, may_send_data)
        {
            len += written;
            if written < segment {
                break;
            }
        }
        len
    }

    /// Writes a further datagram of a batch, and returns its length.
    fn write_next(&mut self, slot: u16, buffer: &mut [u8], may_send_data: bool) -> Option<usize> {
        let plain = (BATCHING && may_send_data).then(|| self.write_plain(slot, buffer));
        plain.flatten().or_else(|| {
            let peer = &mut self.slots.peer(slot, &mut self.resources);
            Some(self.layers.write(peer, buffer, may_send_data)?.len)
        })
    }
}

// Saves 50 instructions a datagram.
#[inline(always)]
fn finish_plain(peer: &mut Peer<'_, '_>, draft: Draft) -> Option<usize> {
    let len = Header::MAX_LEN + draft.finish(peer)?;
    peer.cx.counters.sent(len);
    Some(len)
}
