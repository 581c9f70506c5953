//! One peer's outgoing memory: what it may queue, and giving it back.

use super::broadcast::SharedPayload;
use super::record::{Outgoing, flag};
use crate::context::{Context, Shared, Terms};
use crate::progress::Progress;
use crate::store::Block;
use crate::store::SCALE;

/// A message pays for this many of its fragments' records when it is queued, so that it can be
/// sent however full the pool gets. More are taken while there is room.
pub(crate) const PREPAID_FRAGMENTS: u32 = 64;

/// Where a message's blocks come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Ordinary,
    Reserve,
}

/// The state of a channel that asks for room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Asking {
    Idle,
    Backlogged,
    DryStream,
}

/// The blocks that a message needs.
#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(crate) struct Need {
    pub(super) blocks: u32,
    /// How many of them are for fragments.
    pub(super) prepaid: u8,
    pub(super) channel: u8,
}

impl Need {
    #[inline]
    pub(super) fn new(
        payload_blocks: u32,
        terms: &Terms,
        channel: u8,
        reliable: bool,
        len: u32,
    ) -> Self {
        let mut prepaid = 0;
        if len > terms.max_unfragmented() {
            // An unreliable message needs one only if it has to go reliably.
            let most = if reliable { PREPAID_FRAGMENTS } else { 1 };
            prepaid = ((len - 1) / terms.fragment_len()).min(most);
        }
        Self {
            blocks: payload_blocks + prepaid,
            prepaid: prepaid as u8,
            channel,
        }
    }
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct Account {
    /// Blocks charged in the ledger.
    pub(crate) used: u32,
    /// Blocks of broadcasts that this peer keeps alive. They count against its cap alone.
    pub(super) pinned: u32,
    /// What is unsent or unacked.
    pub(crate) bytes: u64,
    pub(crate) messages: u32,
    /// Streams that are part sent and have nothing in the pool. The receiver may refuse all else
    /// until they end, so room for the next piece of each is kept from everything else.
    pub(super) dry_streams: u8,
    pub(crate) progress: Progress,
}

impl Account {
    /// The most that the peer can add under its cap. A channel with a backlog leaves an eighth, so
    /// that a download does not lock out the channels beside it.
    #[inline]
    pub(super) fn allowance(&self, shared: &Shared<'_>, backlog: bool) -> u32 {
        let cap = shared.outgoing.quota().cap;
        (cap - if backlog { cap / 8 } else { 0 }).saturating_sub(self.used + self.pinned)
    }

    #[inline]
    pub(super) fn has_dry_stream(&self) -> bool {
        cfg!(feature = "streaming") && self.dry_streams > 0
    }

    /// The blocks that are kept for dry streams, but for `except` of them.
    #[inline]
    pub(super) fn kept(&self, cx: &Context<'_, '_>, except: u8) -> u32 {
        match self.has_dry_stream() {
            true => u32::from(self.dry_streams.saturating_sub(except)) * piece_blocks(cx),
            false => 0,
        }
    }

    /// Where `blocks` for a channel in `state` can come from.
    #[inline]
    pub(super) fn source(
        &self,
        cx: &mut Context<'_, '_>,
        blocks: u32,
        state: Asking,
    ) -> Option<Source> {
        let (ledger, resumes) = (&cx.shared.outgoing, state == Asking::DryStream);
        let room = self
            .allowance(cx.shared, state == Asking::Backlogged)
            .min(ledger.available(self.used));
        // One stream can count on the reserve, unless this peer's own message has it.
        let quota = ledger.quota();
        let reserve_serves = quota.reserve > 0 && ledger.holder() != Some(cx.slot);
        if blocks + self.kept(cx, u8::from(resumes) + u8::from(reserve_serves)) <= room {
            return Some(Source::Ordinary);
        }
        let only_way = resumes || self.messages == 0 || blocks > quota.cap - quota.cap / 8;
        (SCALE
            && only_way
            && blocks <= quota.reserve
            && self.kept(cx, resumes.into()) <= room
            && cx.shared.outgoing.ask_for_reserve(cx.slot))
        .then_some(Source::Reserve)
    }

    /// Pays for the record `block`, which is about to be queued.
    #[inline]
    pub(super) fn pay(
        &mut self,
        cx: &mut Context<'_, '_>,
        block: Block,
        need: Need,
        source: Source,
    ) {
        let record: &mut Outgoing = cx.shared.pool.record_mut(block);
        record.spare = need.prepaid;
        match source {
            Source::Ordinary => {
                record.charge = need.blocks;
                cx.shared.outgoing.charge(&mut self.used, need.blocks);
            }
            Source::Reserve => {
                record.node.flags |= flag::RESERVE;
                cx.shared.outgoing.take_reserve(cx.slot);
            }
        }
        if SCALE && record.is(flag::RESERVE) {
            self.progress.watch(&cx.shared.clock, need.channel);
        }
        self.bytes += u64::from(record.len);
        self.messages += 1;
    }

    /// Pays for `len` more bytes in the ordinary record `block`, if there is room.
    pub(super) fn enlarge(
        &mut self,
        shared: &mut Shared<'_>,
        block: Block,
        len: u32,
    ) -> Option<()> {
        let room = self
            .allowance(shared, true)
            .min(shared.outgoing.available(self.used));
        let record: &mut Outgoing = shared.pool.record_mut(block);
        let blocks = Some(shared.budget.geometry.blocks_for(record.len + len) - record.charge)
            .filter(|&blocks| blocks <= room && !self.has_dry_stream())?;
        record.charge += blocks;
        shared.outgoing.charge(&mut self.used, blocks);
        Some(())
    }

    /// A block for a fragment of `message`, if one can be had.
    #[inline]
    pub(super) fn borrow_block(
        &mut self,
        shared: &mut Shared<'_>,
        message: Block,
    ) -> Option<Block> {
        let record: &mut Outgoing = shared.pool.record_mut(message);
        if record.spare > 0 {
            record.spare -= 1;
        } else if shared.outgoing.available(self.used) > 0 && !self.has_dry_stream() {
            shared.outgoing.charge(&mut self.used, 1);
            record.charge += 1;
        } else {
            return None;
        }
        Some(shared.pool.allocate())
    }

    /// Frees a record that is on no list, and whatever it alone kept.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn release(&mut self, shared: &mut Shared<'_>, block: Block) {
        let record: &Outgoing = shared.pool.record(block);
        // A lone peer has no reserve, and nobody to share with.
        let possible = if SCALE {
            u16::MAX
        } else {
            !(flag::SHARED | flag::RESERVE)
        };
        let (flags, link, charge) = (record.node.flags & possible, record.link, record.charge);
        let (len, messages) = (record.queued_len(), record.messages());
        if flags & flag::BORROWED != 0 {
            return self.return_block(shared, block, link);
        }
        shared.pool.release(
            block,
            if flags & flag::SHARED == 0 {
                link
            } else {
                block
            },
        );
        shared.outgoing.refund(&mut self.used, charge);
        shared.room_freed = true;
        self.bytes -= u64::from(len);
        self.messages -= messages;
        if flags & flag::SHARED != 0 {
            self.pinned -= SharedPayload::pinned_blocks(&shared.pool, link);
            SharedPayload::release(shared, link);
        } else if flags & flag::RESERVE != 0 {
            shared.outgoing.release_reserve();
        }
        if flags & flag::RESERVE != 0 {
            self.progress.finish();
        }
    }

    fn return_block(&mut self, shared: &mut Shared<'_>, block: Block, message: Block) {
        shared.pool.release(block, block);
        let record: &mut Outgoing = shared.pool.record_mut(message);
        match record.spare.checked_add(1) {
            Some(spare) => record.spare = spare,
            None => {
                record.charge -= 1;
                shared.outgoing.refund(&mut self.used, 1);
                shared.room_freed = true;
            }
        }
    }
}

/// The most that one piece of a stream takes.
#[inline]
pub(super) fn piece_blocks(cx: &Context<'_, '_>) -> u32 {
    cx.shared.pool.blocks_for(cx.terms.fragment_len())
}
