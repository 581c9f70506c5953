//! The sums that an invariant check gathers from every connection.

use crate::error::InvariantError;

/// Parts of blocks are counted in these, since a broadcast's holders each answer for a part.
const WHOLE: u64 = 1 << 24;

/// The blocks that peers have beyond their shares, in one direction.
#[derive(Default)]
pub(crate) struct Usage {
    common: u64,
    reserved: u64,
}

impl Usage {
    pub(crate) fn add(&mut self, common: u32, reserved: u32) {
        self.common += u64::from(common) * WHOLE;
        self.reserved += u64::from(reserved) * WHOLE;
    }

    /// The common blocks and the reserved ones.
    pub(crate) fn total(&self) -> (u32, u32) {
        (
            self.common.div_ceil(WHOLE) as u32,
            self.reserved.div_ceil(WHOLE) as u32,
        )
    }
}

#[derive(Default)]
pub(crate) struct Audit {
    held: u64,
    pub(crate) incoming: Usage,
    pub(crate) outgoing: Usage,
}

impl Audit {
    pub(crate) fn hold(&mut self, blocks: u32) {
        self.held += u64::from(blocks) * WHOLE;
    }

    /// One of `holders` answers for its part of a broadcast's `blocks`.
    pub(crate) fn hold_part(&mut self, blocks: u32, holders: u32, is_reserved: bool) {
        let part = u64::from(blocks) * WHOLE / u64::from(holders.max(1));
        self.held += part;
        *if is_reserved {
            &mut self.outgoing.reserved
        } else {
            &mut self.outgoing.common
        } += part;
    }

    /// The blocks that records lead to.
    pub(crate) fn held(&self) -> u64 {
        self.held.div_ceil(WHOLE)
    }
}

pub(crate) fn ensure(holds: bool, invariant: &'static str) -> Result<(), InvariantError> {
    if holds {
        Ok(())
    } else {
        Err(InvariantError(invariant))
    }
}
