//! Decides whose datagram goes next.

use super::Engine;
use crate::Instant;
use crate::address::PackedRoute;
use crate::clock::SECOND;
use crate::connection::Compression;
use crate::path::Meter;
use crate::store::SCALE;

/// What one system call takes with segmentation offload.
const MOST_SEGMENTS: usize = 64;
const MOST_BYTES: usize = 65_000;

/// Datagrams at the front of the outbox.
pub(crate) struct Batch<'a> {
    pub(crate) route: &'a PackedRoute,
    pub(crate) len: usize,
    pub(crate) segment_size: usize,
}

impl<'a> Batch<'a> {
    fn single(route: &'a PackedRoute, len: usize) -> Self {
        Self {
            route,
            len,
            segment_size: len,
        }
    }
}

impl Engine<'_> {
    /// `outbox` holds at least the MTU.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(crate) fn poll_transmit(
        &mut self,
        now: Instant,
        outbox: &mut [u8],
        compression: &mut Compression<'_>,
    ) -> Option<Batch<'_>> {
        self.advance(now);
        if let Some(slot) = self.parting.pop() {
            let parting = &self.partings[usize::from(slot)];
            let len = usize::from(parting.len);
            outbox
                .get_mut(..len)?
                .copy_from_slice(&parting.bytes[..len]);
            self.counters.sent(len);
            return Some(Batch::single(&parting.route, len));
        }
        while let Some((slot, may_send_data)) = self.next_sender() {
            let written = self.write_batch(slot, outbox, may_send_data, compression);
            self.settle(slot);
            if let Some((len, segment_size)) = written {
                return Some(Batch {
                    route: &self.connections[usize::from(slot)].session.route,
                    len,
                    segment_size,
                });
            }
        }
        self.wake_writers();
        // Connections go first, so that a flood of handshakes does not delay them.
        let (route, len) = self
            .handshakes
            .write_answer(&self.shared, compression, outbox)?;
        self.counters.sent(len);
        Some(Batch::single(route, len))
    }

    /// The next slot to serve, and whether the host's bandwidth limit lets it send messages.
    #[inline]
    fn next_sender(&mut self) -> Option<(u16, bool)> {
        if !cfg!(feature = "adaptive")
            || self.shared.config.outgoing_bandwidth == 0 && self.rationed.is_empty()
        {
            return self.sending.pop().map(|slot| (slot, true));
        }
        let has_bandwidth = self.uplink.wait(&self.shared.clock).is_none();
        if has_bandwidth && let Some(slot) = self.rationed.pop() {
            self.connections[usize::from(slot)].sender.stir();
            return Some((slot, true));
        }
        self.sending.pop().map(|slot| (slot, has_bandwidth))
    }

    /// Returns the length of all the datagrams, and of each.
    #[inline]
    fn write_batch(
        &mut self,
        slot: u16,
        outbox: &mut [u8],
        may_send_data: bool,
        compression: &mut Compression<'_>,
    ) -> Option<(usize, usize)> {
        let limit = self.shared.config.bandwidth().outgoing;
        let takes_several =
            SCALE && outbox.len() >= 2 * self.shared.config.mtu && !compression.is_on();
        let mut peer = self.peer(slot);
        let first = peer.write_datagram(outbox, may_send_data, compression);
        if !may_send_data && peer.sender.wants_to_send() {
            peer.sender.defer(peer.outbound, &mut peer.cx);
            self.rationed.push(slot);
            // A repair does not wait for bandwidth, but it is paid for.
            if let Some(repair) = first.filter(|first| cfg!(feature = "fec") && first.has_data) {
                let cost = (repair.len as u32 * SECOND).checked_div(limit).unwrap_or(0);
                self.uplink
                    .spend(&self.shared.clock, cost, Meter::BANDWIDTH_BURST);
            }
            return first.map(|first| (first.len, first.len));
        }
        let (first, mut len) = first.map(|first| (first, first.len))?;
        if let Some(cost) = (len as u32 * SECOND).checked_div(limit) {
            if first.has_data {
                self.uplink
                    .spend(&self.shared.clock, cost, Meter::BANDWIDTH_BURST);
            }
            return Some((len, len));
        }

        // After a short datagram the next might be cut shorter than it need be.
        let segment = first.len;
        if takes_several && segment > usize::from(peer.cx.terms.mtu) * 3 / 4 {
            let end = outbox.len().min(MOST_BYTES).min(MOST_SEGMENTS * segment);
            for room in outbox[segment..end].chunks_exact_mut(segment) {
                let written = peer
                    .wants_to_send()
                    .then(|| peer.write_datagram(room, true, compression))
                    .flatten();
                let written = written.map_or(0, |written| written.len);
                len += written;
                if written < segment {
                    break;
                }
            }
        }
        Some((len, segment))
    }
}
