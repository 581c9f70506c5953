//! Who may take how many blocks, in one direction.

use crate::features::SCALE;
use crate::store::Queue;

/// A peer may hold this many times as much of the common blocks as is left of them, so some are
/// always left for a newcomer (Choudhury and Hahne's dynamic threshold, 1998).
const THRESHOLD: u32 = 4;
/// Reservations leave this fraction of the common blocks, so their holders cannot make a message wait
/// that needs none.
const UNRESERVED_DIVISOR: u32 = 8;

/// How one direction's blocks are shared out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Quota {
    /// What each peer can always have.
    pub(crate) share: u32,
    /// What a peer may have at most, one reservation aside.
    pub(crate) cap: u32,
    /// What all draw on beyond their shares.
    pub(crate) common: u32,
    /// What is kept for reservations, which draw on the common blocks beyond that. It fits a largest
    /// message, or is zero for a lone peer, who competes with nobody.
    pub(crate) reserve: u32,
}

/// Each peer keeps its own count of blocks, `used`, and brings it to every call.
pub(crate) struct Ledger<'m> {
    quota: Quota,
    common_used: u32,
    reserved: u32,
    /// The slots that wait for a reservation, in the order of asking.
    waiting: Queue<'m>,
}

impl<'m> Ledger<'m> {
    pub(crate) fn new(quota: Quota, waiting: Queue<'m>) -> Self {
        Self {
            quota,
            common_used: 0,
            reserved: 0,
            waiting,
        }
    }

    pub(crate) fn quota(&self) -> &Quota {
        &self.quota
    }

    /// A lone peer has neither a share nor a reserve, which is known early for the smallest build.
    fn share(&self) -> u32 {
        if SCALE { self.quota.share } else { 0 }
    }

    fn kept_for_reservations(&self) -> u32 {
        if SCALE { self.quota.reserve } else { 0 }
    }

    /// The common blocks in use, and those that are reserved.
    pub(crate) fn usage(&self) -> (u32, u32) {
        (self.common_used, self.reserved)
    }

    /// The part of `used` that comes from the common blocks.
    pub(crate) fn beyond_share(&self, used: u32) -> u32 {
        used.saturating_sub(self.share())
    }

    pub(crate) fn common_room(&self) -> u32 {
        self.quota.common
            - self.common_used
            - self.reserved.saturating_sub(self.kept_for_reservations())
    }

    /// How many more blocks there are for a peer, whatever its cap.
    pub(crate) fn available(&self, used: u32) -> u32 {
        let free = self.common_room();
        let common = match self.kept_for_reservations() {
            0 => free,
            _ => free.min((THRESHOLD * free).saturating_sub(self.beyond_share(used))),
        };
        self.share().saturating_sub(used) + common
    }

    /// How many more blocks a peer may have.
    pub(crate) fn room(&self, used: u32) -> u32 {
        self.available(used)
            .min(self.quota.cap.saturating_sub(used))
    }

    /// `blocks` must be [`available`](Self::available).
    pub(crate) fn charge(&mut self, used: &mut u32, blocks: u32) {
        *used += blocks;
        if !SCALE {
            self.common_used += blocks;
        } else if *used > self.share() {
            self.common_used += self.beyond_share(*used).min(blocks);
        }
    }

    pub(crate) fn refund(&mut self, used: &mut u32, blocks: u32) {
        if !SCALE {
            self.common_used -= blocks;
        } else if *used > self.share() {
            self.common_used -= self.beyond_share(*used).min(blocks);
        }
        *used -= blocks;
    }

    /// Charges blocks that belong to no one peer.
    pub(crate) fn charge_common(&mut self, blocks: u32) {
        self.common_used += blocks;
    }

    pub(crate) fn refund_common(&mut self, blocks: u32) {
        self.common_used -= blocks;
    }

    /// Whether `blocks` are free to be reserved, whoever is first in line for them.
    pub(crate) fn can_reserve(&self, blocks: u32) -> bool {
        let left_to_others = match self.kept_for_reservations() {
            0 => self.common_used,
            _ => self.common_used.max(self.quota.common / UNRESERVED_DIVISOR),
        };
        blocks <= self.kept_for_reservations() + self.quota.common - left_to_others - self.reserved
    }

    pub(crate) fn reserve(&mut self, blocks: u32) {
        self.reserved += blocks;
    }

    pub(crate) fn unreserve(&mut self, blocks: u32) {
        self.reserved -= blocks;
    }

    /// The slot that has waited longest for a reservation. It may no longer want one.
    pub(crate) fn first_waiter(&self) -> Option<u16> {
        self.waiting.front().filter(|_| SCALE)
    }

    pub(crate) fn add_waiter(&mut self, slot: u16) {
        self.waiting.push(slot);
    }

    pub(crate) fn remove_first_waiter(&mut self) {
        self.waiting.pop();
    }
}

#[cfg(all(test, feature = "scale"))]
mod tests {
    use super::*;
    use crate::storage::Table;

    #[test]
    fn greedy_peers_end_up_with_equal_parts_and_leave_some() {
        let mut links = [0; 1];
        let quota = Quota {
            share: 10,
            cap: 2000,
            common: 1300,
            reserve: 50,
        };
        let mut ledger = Ledger::new(quota, Queue::new(Table::Lent(&mut links[..])));
        let mut used = [1000, 0, 0].map(|blocks| {
            let mut used = 0;
            ledger.charge(&mut used, blocks);
            used
        });
        for _ in 0..1000 {
            for used in &mut used {
                ledger.refund(used, 1.min(*used));
                let blocks = ledger.room(*used).min(2);
                ledger.charge(used, blocks);
            }
        }
        assert!(
            used.iter().all(|used| (400..420).contains(used)),
            "{used:?}"
        );
        assert!(ledger.room(0) > 100 && ledger.can_reserve(150));
    }
}
