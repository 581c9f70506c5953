//! Exposes duplicates among unsequenced messages.

use crate::DropCause;
use crate::wire::Sequence;

const WORDS: usize = 32;
/// The oldest word may be the newest too.
const SPAN: u16 = (WORDS as u16 - 1) * 32;

/// Which of the last [`SPAN`] group numbers have been seen.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Groups {
    newest: Sequence,
    seen: [u32; WORDS],
}

impl Groups {
    pub(super) fn admit(&mut self, group: Sequence) -> Result<(), DropCause> {
        if group.is_after(self.newest) {
            // A word is cleared as its first number is passed.
            let entered = (group.since(self.newest) + self.newest.0 % 32) / 32;
            for back in 0..entered.min(WORDS as u16) {
                *self.bit(group.minus(32 * back)).0 = 0;
            }
            self.newest = group;
        } else if self.newest.since(group) >= SPAN {
            return Err(DropCause::Outdated);
        }
        let (word, bit) = self.bit(group);
        match core::mem::replace(word, *word | bit) & bit {
            0 => Ok(()),
            _ => Err(DropCause::Duplicate),
        }
    }

    fn bit(&mut self, group: Sequence) -> (&mut u32, u32) {
        (
            &mut self.seen[usize::from(group.0 / 32) % WORDS],
            1 << (group.0 % 32),
        )
    }
}
