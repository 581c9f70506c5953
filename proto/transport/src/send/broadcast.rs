//! A payload that is stored once for many peers.

use super::account::{Need, Source};
use super::record::flag;
use super::{Message, Outbound, Sender};
use crate::context::{Context, Shared};
use crate::store::{Block, Node, Pool, Record};
use crate::wire::NO_SLOT;

/// The record of a broadcast's payload. Each peer has a record of its own that points here.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct SharedPayload {
    node: Node,
    last: Block,
    /// The common blocks that it takes. Zero if it lies in the reserve.
    blocks: u32,
    references: u32,
    unused: [u32; 8],
}

impl Record for SharedPayload {}

impl SharedPayload {
    /// Stores `payload` with one reference, if sharing it saves anything and there is room.
    pub(crate) fn store(shared: &mut Shared<'_>, payload: &[u8]) -> Option<Block> {
        let quota = shared.outgoing.quota();
        if payload.len() > shared.config.max_message || quota.reserve == 0 {
            return None;
        }
        let mut blocks = shared.pool.blocks_for(payload.len() as u32);
        let oversize = blocks > quota.cap / 2;
        if blocks == 1 {
            return None;
        } else if oversize && shared.outgoing.ask_for_reserve(NO_SLOT) {
            shared.outgoing.take_reserve(NO_SLOT);
            blocks = 0;
        } else if blocks <= shared.outgoing.common_room() {
            shared.outgoing.charge_common(blocks);
        } else {
            return None;
        }
        let block = shared.pool.allocate();
        let end = shared.pool.append(shared.pool.payload(block), payload);
        let last = shared.pool.block_at(end);
        *shared.pool.record_mut(block) = Self {
            last,
            blocks,
            references: 1,
            ..bytemuck::zeroed()
        };
        Some(block)
    }

    /// What the payload at `block` counts against the cap of each peer that keeps it.
    pub(super) fn pinned_blocks(pool: &Pool<'_>, block: Block) -> u32 {
        pool.record::<Self>(block).blocks
    }

    pub(super) fn references(pool: &Pool<'_>, block: Block) -> u32 {
        pool.record::<Self>(block).references
    }

    /// Drops one reference.
    pub(crate) fn release(shared: &mut Shared<'_>, block: Block) {
        let record: &mut Self = shared.pool.record_mut(block);
        record.references -= 1;
        let Self {
            references: 0,
            last,
            blocks,
            ..
        } = *record
        else {
            return;
        };
        shared.pool.release(block, last);
        shared.room_freed = true;
        match blocks {
            0 => shared.outgoing.release_reserve(),
            _ => shared.outgoing.refund_common(blocks),
        }
    }
}

impl Sender {
    /// Queues a reference to `payload` if the peer has room for one.
    pub(crate) fn share(
        &mut self,
        channels: &mut [Outbound],
        cx: &mut Context<'_, '_>,
        message: &Message,
        payload: Block,
    ) -> bool {
        let pinned = SharedPayload::pinned_blocks(&cx.shared.pool, payload);
        let mut need = Need::new(
            1,
            cx.terms,
            message.channel,
            message.delivery.is_reliable(),
            message.len,
        );
        let backlog = channels[usize::from(message.channel)].has_backlog();
        let room = self
            .account
            .allowance(cx.shared, backlog)
            .saturating_sub(pinned);
        let room = room
            .min(cx.shared.outgoing.available(self.account.used))
            .saturating_sub(self.account.kept(cx, 0));
        // One prepaid fragment is enough to make progress.
        if need.blocks > room && need.prepaid > 1 {
            (need.blocks, need.prepaid) = (2, 1);
        }
        if need.blocks > room {
            return false;
        }
        cx.shared
            .pool
            .record_mut::<SharedPayload>(payload)
            .references += 1;
        self.account.pinned += pinned;
        let block = cx.shared.pool.allocate();
        self.describe(cx, block, message, cx.shared.pool.payload(payload), payload);
        cx.shared.pool.node_mut(block).flags |=
            flag::SHARED | if pinned == 0 { flag::RESERVE } else { 0 };
        self.account.pay(cx, block, need, Source::Ordinary);
        self.enqueue(channels, cx, block, message);
        true
    }
}
