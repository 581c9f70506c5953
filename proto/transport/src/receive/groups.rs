//! Exposes duplicates among unsequenced messages.

use crate::stats::DropCause;
use crate::wire::Sequence;

const GAPS: usize = 10;
/// A gap that is this far behind is forgotten, before its numbers come round again.
const SPAN: u16 = 1 << 14;

/// Groups that have not been seen: `len` of them, from `first`.
#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Gap {
    first: Sequence,
    len: u16,
}

/// The newest group, and the latest gaps before it. Whatever else is older counts as seen.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct Groups {
    newest: Sequence,
    gaps: [Gap; GAPS],
}

impl Groups {
    pub(super) fn admit(&mut self, group: Sequence) -> Result<(), DropCause> {
        let missed = if group.is_after(self.newest) {
            let previous = core::mem::replace(&mut self.newest, group);
            for gap in self
                .gaps
                .iter_mut()
                .filter(|gap| group.since(gap.first) > SPAN)
            {
                gap.len = 0;
            }
            Gap {
                first: previous.plus(1),
                len: group.since(previous) - 1,
            }
        } else {
            let gap = self
                .gaps
                .iter_mut()
                .find(|gap| group.since(gap.first) < gap.len)
                .ok_or(DropCause::Duplicate)?;
            let before = group.since(gap.first);
            Gap {
                first: group.plus(1),
                len: core::mem::replace(&mut gap.len, before) - before - 1,
            }
        };
        let age = |gap: &Gap| {
            if gap.len == 0 {
                u16::MAX
            } else {
                self.newest.since(gap.first)
            }
        };
        let oldest = (0..GAPS).max_by_key(|&index| age(&self.gaps[index]));
        if let Some(oldest) = oldest.filter(|_| missed.len > 0) {
            self.gaps[oldest] = missed;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_is_admitted_once_however_it_is_overtaken_and_across_the_wrap() {
        let mut groups: Groups = bytemuck::zeroed();
        for base in (0..200_000_u32).step_by(20) {
            // Every twentieth is lost, and leaves a gap for good.
            let order = [
                9, 3, 4, 1, 19, 2, 12, 5, 8, 6, 7, 18, 10, 11, 13, 15, 14, 17, 16,
            ];
            for group in order.map(|offset| Sequence((base + offset) as u16)) {
                assert_eq!(groups.admit(group), Ok(()));
                assert_eq!(groups.admit(group), Err(DropCause::Duplicate));
            }
        }
    }
}
