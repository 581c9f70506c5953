//! One peer's incoming memory. `docs/architecture.md` argues why these rules cannot deadlock.

use super::record::{Incoming, flag};
use crate::clock::SECOND;
use crate::context::{Context, Shared};
use crate::progress::Progress;
use crate::store::Block;
use crate::store::SCALE;

/// A peer loses its place in the line for the reserve when it stops asking for this long.
const TURN_PATIENCE: u32 = 2 * SECOND;

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct Account {
    /// Blocks charged in the ledger.
    pub(crate) used: u32,
    /// Those of them that the program could not free by reading: data before its turn, and
    /// reliable messages that are not whole.
    pub(super) stuck: u32,
    pub(crate) progress: Progress,
}

impl Account {
    #[inline]
    pub(super) fn room(&self, shared: &Shared<'_>) -> u32 {
        shared.incoming.room(self.used)
    }

    #[inline]
    pub(super) fn stuck_room(&self, shared: &Shared<'_>) -> u32 {
        self.room(shared)
            .min(shared.budget.stuck_limit.saturating_sub(self.stuck))
    }

    #[inline]
    pub(super) fn claim(&mut self, shared: &mut Shared<'_>, blocks: u32) -> bool {
        let fits = blocks <= self.room(shared);
        if fits {
            shared.incoming.charge(&mut self.used, blocks);
        }
        fits
    }

    pub(super) fn claim_stuck(&mut self, shared: &mut Shared<'_>, blocks: u32) -> bool {
        let fits = blocks <= self.stuck_room(shared) && self.claim(shared, blocks);
        self.stuck += if fits { blocks } else { 0 };
        fits
    }

    /// More for the message that holds the reserve. A lone peer's reserve is part of its share, so
    /// it may have to wait for the program to read.
    pub(super) fn claim_reserved(&mut self, shared: &mut Shared<'_>, blocks: u32) -> bool {
        has_separate_reserve(shared) || self.claim(shared, blocks)
    }

    /// Moves a message with `stuck` blocks so far into the reserve, if it is this peer's turn.
    pub(super) fn take_reserve(&mut self, cx: &mut Context<'_, '_>, stuck: u32) -> bool {
        let now = cx.shared.clock.now;
        let is_next = !SCALE
            || cx.shared.next_turn.is_none_or(|(slot, asked)| {
                slot == cx.slot || now.micros_since(asked) > TURN_PATIENCE
            });
        let is_free = cx.shared.incoming.ask_for_reserve(cx.slot);
        if SCALE && is_next && cx.shared.incoming.holder() != Some(cx.slot) {
            cx.shared.next_turn = (!is_free).then_some((cx.slot, now));
        }
        if !(is_next && is_free) {
            return false;
        }
        cx.shared.incoming.take_reserve(cx.slot);
        self.stuck -= stuck;
        if has_separate_reserve(cx.shared) {
            cx.shared.incoming.refund(&mut self.used, stuck);
        }
        true
    }

    /// The program can now free `block`, or it is about to be freed.
    #[inline]
    pub(super) fn unstick(&mut self, shared: &Shared<'_>, block: Block) {
        let record: &Incoming = shared.pool.record(block);
        if record.is(flag::RESERVE) {
            self.progress.finish();
        } else {
            self.stuck -= shared.pool.blocks_for(record.len);
        }
    }

    /// Frees a record that is on no list and is not stuck.
    #[inline]
    pub(super) fn release(&mut self, shared: &mut Shared<'_>, block: Block) {
        let record: &Incoming = shared.pool.record(block);
        let (last, blocks) = (
            shared.pool.block_at(record.end),
            shared.pool.blocks_for(record.len),
        );
        let in_reserve = record.is(flag::RESERVE);
        shared.pool.release(block, last);
        if in_reserve {
            shared.incoming.release_reserve();
        }
        if !(in_reserve && has_separate_reserve(shared)) {
            shared.incoming.refund(&mut self.used, blocks);
        }
    }

    pub(super) fn release_stuck(&mut self, shared: &mut Shared<'_>, block: Block) {
        self.unstick(shared, block);
        self.release(shared, block);
    }

    /// Appends the record `fragment` to the record `message`, which never takes more blocks than
    /// it frees. Returns how many `message` has gained that are charged to this peer.
    pub(super) fn absorb(
        &mut self,
        shared: &mut Shared<'_>,
        message: Block,
        fragment: Block,
    ) -> u32 {
        let (pool, separate) = (&shared.pool, has_separate_reserve(shared));
        let (whole, part): (Incoming, Incoming) = (*pool.record(message), *pool.record(fragment));
        let mut gained = pool.blocks_for(whole.len + part.len) - pool.blocks_for(whole.len);
        if whole.is(flag::RESERVE) && separate {
            gained = 0;
        }
        shared
            .incoming
            .refund(&mut self.used, pool.blocks_for(part.len) - gained);
        let end = shared.pool.absorb(whole.end, fragment, part.len as usize);
        let record: &mut Incoming = shared.pool.record_mut(message);
        (record.end, record.len) = (end, whole.len + part.len);
        gained
    }
}

pub(super) fn has_separate_reserve(shared: &Shared<'_>) -> bool {
    shared.incoming.quota().reserve != 0
}
