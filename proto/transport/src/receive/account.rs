//! One peer's incoming memory.

mod loan;

use self::loan::Loan;
pub(super) use self::loan::can_borrow;
use super::record::{Flags, Stored};
use crate::audit::{Audit, ensure};
use crate::clock::SECOND;
use crate::context::Context;
use crate::error::InvariantError;
use crate::features::{FAST_PATHS, IfHolding};
use crate::memory::{Arena, Reservation};
use crate::settings::Settings;
use crate::store::Block;
use crate::wakeups::{Due, Timer};

/// The most of a peer's room, in bytes, that stuck data leaves to messages that come whole.
const HEADROOM: u32 = 16 << 10;
/// A stock sender may wait this long before it tries again.
const GRANT_LIFETIME: u32 = 6 * SECOND;

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Account {
    /// Blocks charged in the ledger.
    used: u32,
    /// Those of them and of the loan that the program could not free by reading: data before its turn,
    /// and reliable messages that are not whole.
    stuck: u32,
    reservation: Reservation,
    loan: IfHolding<Loan>,
}

impl Account {
    pub(super) fn used(&self) -> u32 {
        self.used
    }

    pub(super) fn reservation(&self) -> &Reservation {
        &self.reservation
    }

    pub(super) fn room(&self, cx: &Context<'_, '_>) -> u32 {
        cx.arena.incoming.room(self.used)
    }

    pub(super) fn stuck_room(&self, cx: &Context<'_, '_>) -> u32 {
        let budget = &cx.settings.budget;
        let headroom = (budget.incoming.share / 4).min(HEADROOM >> budget.geometry.shift());
        self.room(cx)
            .saturating_sub(headroom)
            .min(budget.stuck_limit.saturating_sub(self.stuck))
    }

    pub(super) fn claim(&mut self, cx: &mut Context<'_, '_>, blocks: u32) -> bool {
        let fits = FAST_PATHS && self.used + blocks <= cx.arena.incoming.quota().share
            || blocks <= self.room(cx);
        if fits {
            cx.arena.incoming.charge(&mut self.used, blocks);
        }
        fits
    }

    pub(super) fn claim_stuck(&mut self, cx: &mut Context<'_, '_>, blocks: u32) -> bool {
        let fits = blocks <= self.stuck_room(cx);
        if fits {
            cx.arena.incoming.charge(&mut self.used, blocks);
            self.stuck += blocks;
        }
        fits
    }

    /// Counts `blocks` that are charged already as stuck, if that leaves half of the room for such.
    pub(super) fn stick(&mut self, cx: &Context<'_, '_>, blocks: u32) -> bool {
        let fits = self.stuck + blocks <= cx.settings.budget.stuck_limit / 2;
        self.stuck += if fits { blocks } else { 0 };
        fits
    }

    /// Reserves `blocks` for a message that has `stuck` blocks so far, or joins the line for them.
    pub(super) fn reserve(
        &mut self,
        cx: &mut Context<'_, '_>,
        channel: u8,
        mut blocks: u32,
        stuck: u32,
    ) -> bool {
        let ledger = &mut cx.arena.incoming;
        if !self.reservation.ask(ledger, cx.slot, channel, blocks) {
            return false;
        }
        if self.reservation.is_lending() {
            blocks = blocks.max(self.reservation.blocks());
        } else {
            self.loan = bytemuck::zeroed();
        }
        self.reservation.begin(ledger, cx.clock, channel, blocks);
        self.refund(ledger, stuck);
        self.stuck -= stuck;
        if self.reservation.is_timed() {
            cx.keep_running(Timer::Reservation, Reservation::CHECK_INTERVAL);
        }
        true
    }

    /// A command on `channel` has found room without the reservation that it may have asked for.
    pub(super) fn forgo_reservation(&mut self, cx: &mut Context<'_, '_>, channel: u8) {
        self.reservation.cancel_for(&mut cx.arena.incoming, channel);
    }

    /// See [`Reservation::grant`]. The sender hears of it by its credit.
    pub(super) fn grant(&mut self, cx: &mut Context<'_, '_>) -> bool {
        let is_served = self.reservation.grant(&mut cx.arena.incoming, cx.clock);
        if self.reservation.is_timed() {
            cx.keep_running(Timer::Reservation, Reservation::CHECK_INTERVAL);
            cx.wakeups.raise(Due::ACK);
        }
        is_served
    }

    pub(super) fn note_progress(&mut self, cx: &Context<'_, '_>, channel: u8, bytes: u32) {
        self.reservation.advance(cx.clock, channel, bytes);
    }

    /// Returns whether the peer holds up others. While the program `has_unread` data, a loan may be
    /// waiting for that instead.
    pub(super) fn on_timer(&mut self, cx: &mut Context<'_, '_>, has_unread: bool) -> bool {
        if has_unread && self.lent() > 0 {
            self.reservation.excuse(cx.clock);
        }
        let has_stalled =
            self.reservation
                .on_timer(&mut cx.arena.incoming, cx.clock, GRANT_LIFETIME);
        if self.reservation.is_timed() || self.lent() > 0 {
            cx.keep_running(Timer::Reservation, Reservation::CHECK_INTERVAL);
        }
        has_stalled
    }

    pub(super) fn abandon(&mut self, cx: &mut Context<'_, '_>) {
        self.reservation.cancel(&mut cx.arena.incoming);
    }

    /// The program can now free `block`, or it is about to be freed.
    pub(super) fn unstick(&mut self, arena: &Arena<'_>, block: Block) {
        let stored: &Stored = arena.pool[block].head();
        match stored.is_reserved() {
            true => self.reservation.complete(),
            false => self.stuck -= arena.pool.blocks_for(stored.len),
        }
    }

    /// Frees a record that is on no list and is not stuck.
    pub(super) fn release(&mut self, arena: &mut Arena<'_>, block: Block) {
        let stored: Stored = *arena.pool[block].head();
        arena.pool.release(block, stored.end);
        match stored.is_reserved() {
            true if self.lent() > 0 => self.keep_lending(arena.pool.blocks_for(stored.len)),
            true => self.reservation.release(&mut arena.incoming),
            false => self.refund(&mut arena.incoming, arena.pool.blocks_for(stored.len)),
        }
    }

    pub(super) fn release_stuck(&mut self, arena: &mut Arena<'_>, block: Block) {
        self.unstick(arena, block);
        self.release(arena, block);
    }

    /// Appends the record `part` to the record `whole`, which never takes more blocks than it frees.
    /// Both or neither are `stuck`.
    pub(super) fn absorb(&mut self, arena: &mut Arena<'_>, whole: Block, part: Block, stuck: bool) {
        let pool = &mut arena.pool;
        let (stored, len): (Stored, _) = (*pool[whole].head(), pool[part].head::<Stored>().len);
        let gained = match stored.flags.contains(Flags::RESERVED) {
            true => 0,
            false => pool.blocks_for(stored.len + len) - pool.blocks_for(stored.len),
        };
        let freed = pool.blocks_for(len) - gained;
        self.refund(&mut arena.incoming, freed);
        self.stuck -= if stuck { freed } else { 0 };
        let end = pool.absorb(stored.end, part, len as usize);
        let stored: &mut Stored = pool[whole].head_mut();
        (stored.end, stored.len) = (end, stored.len + len);
    }

    /// `records` are all of this peer's, each with whether it is stuck.
    pub(super) fn audit(
        &self,
        records: impl Iterator<Item = (Block, bool)>,
        arena: &Arena<'_>,
        settings: &Settings,
        audit: &mut Audit,
    ) -> Result<(), InvariantError> {
        let (mut used, mut stuck, mut reserved) = (0, 0, 0);
        for (block, is_stuck) in records {
            let stored: &Stored = arena.pool[block].head();
            let blocks = arena.pool.blocks_for(stored.len);
            audit.hold(blocks);
            if stored.is_reserved() {
                ensure(
                    blocks + self.lent() <= self.reservation.blocks(),
                    "a message fits its reservation",
                )?;
                reserved += 1;
            } else {
                (used, stuck) = (used + blocks, stuck + if is_stuck { blocks } else { 0 });
            }
        }
        audit.incoming.add(
            arena.incoming.beyond_share(self.used),
            self.reservation.blocks(),
        );
        ensure(
            reserved == u32::from(self.reservation.is_in_use()),
            "one message at a time lies in a reservation",
        )?;
        ensure(
            (used, stuck) == (self.used + self.lent(), self.stuck),
            "a peer is charged for its incoming records",
        )?;
        ensure(
            self.lent() <= self.reservation.blocks()
                && (self.lent() > 0 || !self.reservation.is_lending()),
            "a loan lies in a reservation, which ends with it",
        )?;
        ensure(
            self.used <= arena.incoming.quota().cap,
            "a peer stays within its cap",
        )?;
        // Only a loan can take it further, and then the next command has the reserve.
        ensure(
            stuck <= settings.budget.stuck_limit || arena.incoming.quota().reserve > 0,
            "stuck data leaves room for the next command",
        )
    }
}
