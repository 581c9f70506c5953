//! The receiver's measure of loss before repair, which the sender cannot see.

use bytemuck::Zeroable;

/// The fewest datagrams in one sample.
const SAMPLE: u32 = 32;

/// Counts the gaps in the numbers of arriving datagrams.
#[derive(Clone, Copy, Debug, Zeroable)]
pub(super) struct LossMeter {
    /// The first number of the current sample.
    start: u32,
    arrived: u32,
    /// In 65536ths.
    average: u16,
}

impl LossMeter {
    pub(super) fn record(&mut self, number: u32) {
        // A straggler counts for the current sample, which makes up for its absence from the last.
        self.arrived = self.arrived.saturating_add(1);
        let expected = number.wrapping_sub(self.start).wrapping_add(1);
        if (SAMPLE..1 << 31).contains(&expected) {
            let lost = u64::from(expected.saturating_sub(self.arrived));
            let sample = lost * u64::from(u16::MAX) / u64::from(expected);
            self.average = ((3 * u64::from(self.average) + sample) / 4) as u16;
            self.start = number.wrapping_add(1);
            self.arrived = self.arrived.saturating_sub(expected).min(SAMPLE / 4);
        }
    }

    /// In 256ths.
    pub(super) fn loss(&self) -> u8 {
        (self.average >> 8) as u8
    }
}
