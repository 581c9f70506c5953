//! Spreads a window over a round trip.

use crate::clock::Clock;
use crate::path::{Allowance, Meter};

const FRACTION_BITS: u32 = 16;
/// Datagrams that are due closer together than this leave in batches, to save system calls. Others
/// leave in pairs, which the shallowest queue holds.
const SHORTEST_GAP: u32 = 60;

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(super) struct Pacer {
    meter: Meter,
    /// In fixed point. Zero until the round trip is known.
    time_per_byte: u32,
    /// Nothing has been sent since sending was last allowed.
    offered: bool,
}

impl Pacer {
    pub(super) fn has_rate(&self) -> bool {
        self.time_per_byte != 0
    }

    pub(super) fn set_rate(&mut self, bytes: u32, time: u32) {
        let time_per_byte = (u64::from(time) << FRACTION_BITS).div_ceil(bytes.into());
        self.time_per_byte = time_per_byte.try_into().unwrap_or(u32::MAX);
    }

    fn time_for(&self, bytes: u32) -> u32 {
        ((u64::from(bytes) * u64::from(self.time_per_byte)) >> FRACTION_BITS) as u32
    }

    /// Takes from `allowance` what is not yet due.
    pub(super) fn restrict(&mut self, clock: &Clock, mtu: u32, allowance: &mut Allowance) {
        // Time that went unused for another reason is not made up for.
        if core::mem::replace(&mut self.offered, true) {
            self.meter.release();
        }
        if !self.meter.is_ahead(clock, 0) {
            return;
        }
        let gap = self.time_for(mtu);
        let batch = if gap < SHORTEST_GAP {
            Meter::BATCH
        } else {
            gap.min(Meter::BATCH)
        };
        if let Some(until) = self.meter.wait_beyond(clock, batch) {
            (allowance.window, allowance.more_at) = (0, until);
            self.offered = false;
            if self.meter.is_ahead(clock, batch + 2 * gap) {
                allowance.express_window = 0;
            }
        }
    }

    /// After a pause, `burst` bytes may leave at once.
    pub(super) fn on_sent(&mut self, clock: &Clock, bytes: u32, burst: u32) {
        self.offered = false;
        self.meter
            .spend(clock, self.time_for(bytes), self.time_for(burst));
    }
}
