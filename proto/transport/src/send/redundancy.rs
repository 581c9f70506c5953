//! Repeats recent commands while the link loses datagrams, so that a loss costs a frame and not a
//! round trip. Any ENet receiver takes the copies, and delivers each message once.

use super::emit::write_reliable;
use super::flight::Flight;
use super::record::Commands;
use crate::clock::{MILLISECOND, SECOND, Stamp};
use crate::context::Context;
use crate::path::Meter;
use crate::wakeups::Timer;
use crate::wire::Writer;

/// Copies closer together than this would be lost together.
const SHORTEST_GAP: u32 = 5 * MILLISECOND;
/// How long copies wait for new data to ride with.
const LONGEST_GAP: u32 = 20 * MILLISECOND;
/// How much of the budget can be saved up.
const BURST: u32 = 100 * MILLISECOND;

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct Redundancy {
    budget: Meter,
    last: Stamp,
}

impl Redundancy {
    /// Writes the latest commands that have had fewer than `copies`, in up to half a datagram.
    #[cold]
    pub(super) fn repeat(
        &mut self,
        flight: &Flight,
        cx: &mut Context<'_, '_>,
        copies: u16,
        writer: &mut Writer<'_>,
    ) {
        if cx.clock.age(self.last) < SHORTEST_GAP || self.budget.until(cx.clock).is_some() {
            return;
        }
        self.last = cx.clock.stamp();
        let (pool, before) = (&mut cx.arena.pool, writer.position());

        let mut room = (writer.room() as u32).min(cx.params.room() / 2);
        let (mut next, mut earlier) = (None, flight.last_sent());
        while let Some(record) = earlier.map(|block| &pool[block])
            && let commands = record.tail::<Commands>()
            && u16::from(commands.copies) < copies
            && commands.weight() <= room
            && commands.further_datagrams() == 0
            && cx.clock.age(commands.time) > 0
        {
            room -= commands.weight();
            (next, earlier) = (earlier, record.node.previous.some());
        }
        while let Some(block) = next
            && write_reliable(pool, block, writer).is_ok()
        {
            let commands: &mut Commands = pool[block].tail_mut();
            commands.copies += 1;
            cx.losses.repeated(commands.payload_len);
            next = pool[block].node.next.some();
        }
        let bytes = (writer.position() - before) as u32;
        self.budget.spend(
            cx.clock,
            bytes * SECOND / cx.settings.config.redundancy,
            BURST,
        );
    }

    /// Sets the timer after a datagram with reliable commands has been filled.
    pub(super) fn rearm(&self, flight: &Flight, cx: &mut Context<'_, '_>, copies: u16) {
        let latest = flight
            .last_sent()
            .map(|block| cx.arena.pool[block].tail::<Commands>());
        match latest.is_some_and(|commands| u16::from(commands.copies) < copies) {
            true => cx.start(Timer::Redundancy, LONGEST_GAP),
            false => cx.wakeups.stop(Timer::Redundancy),
        }
    }
}
