//! A payload that is stored once for many peers.

use bytemuck::{Pod, Zeroable};

use crate::memory::Arena;
use crate::settings::Settings;
use crate::store::{Block, Cell, Cursor, Head, Kind, Pool, Tail};

/// The head of a broadcast's payload. Each peer has a `MESSAGE` record that points here.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct SharedPayload {
    end: Cursor,
    blocks: u32,
    references: u32,
    /// 1 if its blocks are reserved, and 0 if they are common.
    reserved: u32,
    unused: u32,
}

impl Head for SharedPayload {
    const KINDS: Kind = Kind::SHARED;
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
struct NoTail([u32; 6]);

impl Tail for NoTail {
    const KINDS: Kind = Kind::SHARED;
}

impl SharedPayload {
    /// Stores `payload` with one reference, if sharing it saves anything and there is room.
    pub(crate) fn store(
        arena: &mut Arena<'_>,
        settings: &Settings,
        payload: &[u8],
    ) -> Option<Block> {
        let (ledger, pool) = (&mut arena.outgoing, &mut arena.pool);
        if payload.len() > settings.config.max_message || settings.config.peers == 1 {
            return None;
        }
        // A peer's reference and its command take a block each.
        let blocks = Some(pool.blocks_for(payload.len() as u32)).filter(|&blocks| blocks > 2)?;
        let is_reserved = blocks > ledger.quota().cap / 2 || blocks > ledger.common_room();
        match is_reserved {
            true if ledger.can_reserve(blocks) && ledger.first_waiter().is_none() => {
                ledger.reserve(blocks)
            }
            true => return None,
            false => ledger.charge_common(blocks),
        }
        let block = pool.allocate();
        let end = pool.append(Cursor::payload_of(block), payload);
        let head = Self {
            end,
            blocks,
            references: 1,
            reserved: is_reserved.into(),
            unused: 0,
        };
        pool[block] = Cell::new(Kind::SHARED, bytemuck::zeroed(), head, NoTail::zeroed());
        Some(block)
    }

    pub(super) fn blocks(&self) -> u32 {
        self.blocks
    }

    pub(super) fn references(&self) -> u32 {
        self.references
    }

    /// Whether each peer that keeps it must give it its own reservation. Otherwise it counts
    /// against their caps.
    pub(super) fn is_reserved(&self) -> bool {
        self.reserved != 0
    }

    /// What it counts against the cap of each peer that keeps it.
    pub(super) fn pinned_blocks(&self) -> u32 {
        if self.is_reserved() { 0 } else { self.blocks }
    }

    pub(super) fn retain(pool: &mut Pool<'_>, block: Block) {
        pool[block].head_mut::<Self>().references += 1;
    }

    /// Drops one reference.
    pub(crate) fn release(arena: &mut Arena<'_>, block: Block) {
        let head: &mut Self = arena.pool[block].head_mut();
        head.references -= 1;
        let head = *head;
        if head.references > 0 {
            return;
        }
        arena.pool.release(block, head.end);
        match head.is_reserved() {
            true => arena.outgoing.unreserve(head.blocks),
            false => arena.outgoing.refund_common(head.blocks),
        }
    }
}
