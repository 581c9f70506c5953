//! The share of recent traffic that was lost.

/// Counts are halved at this many, so the last few hundred decide.
const MEMORY: u32 = 512;

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(super) struct Loss {
    seen: u16,
    lost: u16,
}

impl Loss {
    pub(super) fn record(&mut self, arrived: u32, lost: u32) {
        let mut lost_sum = u32::from(self.lost) + lost;
        let mut seen_sum = u32::from(self.seen) + arrived + lost;
        while seen_sum >= MEMORY {
            (seen_sum, lost_sum) = (seen_sum / 2, lost_sum / 2);
        }
        (self.seen, self.lost) = (seen_sum as u16, lost_sum as u16);
    }

    pub(super) fn per_mille(&self) -> u16 {
        (u32::from(self.lost) * 1000 / u32::from(self.seen.max(1))) as u16
    }
}
