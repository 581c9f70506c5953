//! Room for the acks that are owed. It is apart from the pool, so that a full pool can ack.

use crate::storage::Table;
use crate::wire::Sequence;

/// What lent memory has for each slot. Peers borrow from one another.
pub(crate) const RUNS_PER_PEER: usize = 16;
const MOST_FOR_ONE: usize = 1024;

/// Consecutive commands of one channel. Links are one more than an index, or zero.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct AckRun {
    pub(crate) next: u16,
    pub(crate) last: Sequence,
    pub(crate) sent_time: u16,
    pub(crate) channel: u8,
    /// Zero stands for everything up to the channel's position.
    pub(crate) count: u8,
}

pub(crate) struct AckRuns<'m> {
    runs: Table<'m, AckRun>,
    free: u16,
    high_water: u16,
}

impl<'m> AckRuns<'m> {
    pub(crate) fn new(runs: Table<'m, AckRun>) -> Self {
        Self {
            runs,
            free: 0,
            high_water: 0,
        }
    }

    /// The most that one connection may have.
    pub(crate) fn cap(&self) -> usize {
        (self.runs.len() / 4).clamp(RUNS_PER_PEER, MOST_FOR_ONE)
    }

    pub(crate) fn get(&mut self, link: u16) -> Option<&mut AckRun> {
        self.runs.get_mut(usize::from(link).wrapping_sub(1))
    }

    /// Stores `run`, and returns the link to it.
    pub(crate) fn allocate(&mut self, run: AckRun) -> Option<u16> {
        let link = match self.free {
            0 => self.high_water.checked_add(1)?,
            free => free,
        };
        self.free = core::mem::replace(self.get(link)?, run).next;
        self.high_water = self.high_water.max(link);
        Some(link)
    }

    pub(crate) fn release(&mut self, link: u16) -> Option<AckRun> {
        let next = self.free;
        let stored = self.get(link)?;
        let run = core::mem::replace(stored, AckRun { next, ..*stored });
        self.free = link;
        Some(run)
    }
}
