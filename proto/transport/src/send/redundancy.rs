//! Repeats recent commands while the link loses datagrams, so that a loss costs a frame and not a
//! round trip. Any ENet receiver takes the copies, and delivers each message once.

use super::flight::Flight;
use super::record::{Outgoing, flag};
use crate::Instant;
use crate::clock::{Alarm, MILLISECOND, SECOND};
use crate::context::Context;
use crate::path::Meter;
use crate::store::Block;
use crate::wire::Writer;

/// Copies closer together than this would be lost together.
const SHORTEST_GAP: u32 = 5 * MILLISECOND;
/// How long copies wait for new data to ride with.
const LONGEST_GAP: u32 = 20 * MILLISECOND;
/// How much of the budget can be saved up.
const BURST: u32 = 100 * MILLISECOND;

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Redundancy {
    not_before: Instant,
    /// When copies go out on their own.
    pub(super) alarm: Alarm,
    budget: Meter,
    pub(super) due: bool,
}

impl Redundancy {
    /// Writes the latest commands that have had fewer than `copies`, in up to half a datagram.
    pub(super) fn repeat(
        &mut self,
        flight: &Flight,
        cx: &mut Context<'_, '_>,
        copies: u16,
        writer: &mut Writer<'_>,
    ) {
        let clock = cx.shared.clock;
        if clock.now < self.not_before || self.budget.until(&clock).is_some() {
            return;
        }
        self.not_before = clock.now.after(SHORTEST_GAP);
        let (pool, before) = (&mut cx.shared.pool, writer.position());

        let mut room = writer.room().min(usize::from(cx.terms.room) / 2) as u32;
        let (mut next, mut earlier): (Option<Block>, _) = (None, flight.log.last());
        while let Some(record) = earlier.map(|block| pool.record::<Outgoing>(block))
            && record.copies() < copies
            && record.weight() <= room
            && clock.age(record.time) > 0
        {
            room -= record.weight();
            (next, earlier) = (earlier, record.node.previous.some());
        }
        while let Some(block) = next
            && pool
                .record::<Outgoing>(block)
                .emit(pool, cx.terms, writer)
                .is_ok()
        {
            let record: &mut Outgoing = pool.record_mut(block);
            record.node.flags += flag::ONE_COPY;
            cx.counters
                .update(|stats| stats.repeated_bytes += u64::from(record.payload_len()));
            next = record.node.next.some();
        }
        let bytes = (writer.position() - before) as u32;
        self.budget
            .spend(&clock, bytes * SECOND / cx.shared.config.redundancy, BURST);
    }

    /// Sets the alarm after a datagram with reliable commands has been filled.
    pub(super) fn rearm(&mut self, flight: &Flight, cx: &Context<'_, '_>, copies: u16) {
        let latest = flight
            .log
            .last()
            .map(|block| cx.shared.pool.record::<Outgoing>(block));
        let wanted = latest.is_some_and(|record| record.copies() < copies);
        self.alarm = if wanted {
            cx.shared.clock.alarm_in(LONGEST_GAP)
        } else {
            Alarm::NEVER
        };
    }
}
