//! Who may take how many blocks, in one direction.

use super::SCALE;

/// How one direction's blocks are shared out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Quota {
    /// What each peer can always have.
    pub(crate) share: u32,
    /// What a peer may have at most, the reserve aside.
    pub(crate) cap: u32,
    /// What all draw on beyond their shares.
    pub(crate) common: u32,
    /// Room for one largest message. Zero when a lone peer's share is all there is.
    pub(crate) reserve: u32,
}

impl Quota {
    /// A lone peer competes with nobody, so a chip's reserve need not lie idle.
    #[inline]
    pub(crate) const fn alone(blocks: u32) -> Self {
        Self {
            share: blocks,
            cap: blocks,
            common: 0,
            reserve: 0,
        }
    }
}

/// Each peer keeps its own count of blocks, `used`, and brings it to every call.
pub(crate) struct Ledger {
    quota: Quota,
    common_used: u32,
    /// The slot that took the reserve.
    holder: Option<u16>,
    /// The last other slot that has wanted the reserve since.
    contender: Option<u16>,
}

impl Ledger {
    pub(crate) fn new(quota: Quota) -> Self {
        Self {
            quota,
            common_used: 0,
            holder: None,
            contender: None,
        }
    }

    #[inline]
    pub(crate) fn quota(&self) -> Quota {
        match SCALE {
            true => self.quota,
            false => Quota::alone(self.quota.cap),
        }
    }

    pub(crate) fn common_used(&self) -> u32 {
        self.common_used
    }

    /// The common blocks in use, and the reserve if it is held.
    pub(crate) fn used_beyond_shares(&self) -> u32 {
        self.common_used + self.holder.map_or(0, |_| self.quota.reserve)
    }

    /// The part of `used` that comes from the common blocks.
    #[inline]
    pub(crate) fn beyond_share(&self, used: u32) -> u32 {
        if SCALE {
            used.saturating_sub(self.quota.share)
        } else {
            0
        }
    }

    #[inline]
    pub(crate) fn common_room(&self) -> u32 {
        if SCALE {
            self.quota.common - self.common_used
        } else {
            0
        }
    }

    /// How many more blocks exist for a peer, whatever its cap.
    #[inline]
    pub(crate) fn available(&self, used: u32) -> u32 {
        self.quota().share.saturating_sub(used) + self.common_room()
    }

    /// How many more blocks a peer may have.
    #[inline]
    pub(crate) fn room(&self, used: u32) -> u32 {
        self.available(used)
            .min(self.quota.cap.saturating_sub(used))
    }

    /// `blocks` must be [`available`](Self::available).
    #[inline]
    pub(crate) fn charge(&mut self, used: &mut u32, blocks: u32) {
        *used += blocks;
        self.common_used += self.beyond_share(*used).min(blocks);
    }

    #[inline]
    pub(crate) fn refund(&mut self, used: &mut u32, blocks: u32) {
        self.common_used -= self.beyond_share(*used).min(blocks);
        *used -= blocks;
    }

    /// Charges blocks that belong to no one peer.
    pub(crate) fn charge_common(&mut self, blocks: u32) {
        self.common_used += blocks;
    }

    pub(crate) fn refund_common(&mut self, blocks: u32) {
        self.common_used -= blocks;
    }

    pub(crate) fn holder(&self) -> Option<u16> {
        self.holder
    }

    pub(crate) fn is_contended(&self) -> bool {
        SCALE && self.contender.is_some()
    }

    /// Whether the reserve is free. If another slot has it, that slot now has to keep advancing.
    pub(crate) fn ask_for_reserve(&mut self, slot: u16) -> bool {
        if SCALE && self.holder.is_some_and(|holder| holder != slot) {
            self.contender = Some(slot);
        }
        self.holder.is_none()
    }

    /// `slot` wants the reserve no more. Any other that does will ask again.
    pub(crate) fn withdraw(&mut self, slot: u16) {
        self.contender.take_if(|contender| *contender == slot);
    }

    pub(crate) fn take_reserve(&mut self, slot: u16) {
        self.holder = Some(slot);
    }

    pub(crate) fn release_reserve(&mut self) {
        (self.holder, self.contender) = (None, None);
    }
}
