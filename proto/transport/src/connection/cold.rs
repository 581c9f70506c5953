//! What a connection needs only after a loss, a doubt about the MTU, or some kinds of traffic.
//!
//! It lies in a table of its own, and an idle connection neither reads nor writes it.

use super::mtu::MtuDiscovery;
use crate::counters::LossCounters;
use crate::features::{IfAdaptive, IfBatching, IfHolding, IfPacing};
use crate::receive::{Groups, Hold, Marks};
use crate::send::Redundancy;

/// All zeros for a free slot.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct Cold {
    pub(super) losses: LossCounters,
    pub(super) parts: ColdParts,
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct ColdParts {
    pub(super) mtu: IfAdaptive<MtuDiscovery>,
    pub(super) redundancy: IfPacing<Redundancy>,
    pub(super) groups: Groups,
    pub(super) hold: IfHolding<Hold>,
    pub(super) marks: IfBatching<Marks>,
}

impl Cold {
    pub(crate) fn losses(&self) -> &LossCounters {
        &self.losses
    }
}
