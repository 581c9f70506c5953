//! The sums that an invariant check gathers from every connection.

use super::InvariantError;

/// Parts of blocks are counted in these, since a broadcast's holders each answer for a part.
const WHOLE: u64 = 1 << 24;

#[derive(Default)]
pub(crate) struct Audit {
    held: u64,
    shared_common: u64,
    pub(crate) incoming_reserve_used: bool,
    pub(crate) outgoing_reserve_used: bool,
}

impl Audit {
    pub(crate) fn hold(&mut self, blocks: u32) {
        self.held += u64::from(blocks) * WHOLE;
    }

    /// One of `holders` answers for its part of `blocks`.
    pub(crate) fn hold_part(&mut self, blocks: u32, holders: u32, in_common: bool) {
        let part = u64::from(blocks) * WHOLE / u64::from(holders.max(1));
        self.held += part;
        self.shared_common += if in_common { part } else { 0 };
    }

    /// The blocks that records lead to.
    pub(crate) fn held(&self) -> u64 {
        self.held.div_ceil(WHOLE)
    }

    /// The common blocks that broadcasts take.
    pub(crate) fn shared_common(&self) -> u64 {
        self.shared_common.div_ceil(WHOLE)
    }
}

pub(crate) fn ensure(holds: bool, invariant: &'static str) -> Result<(), InvariantError> {
    if holds {
        Ok(())
    } else {
        Err(InvariantError(invariant))
    }
}
