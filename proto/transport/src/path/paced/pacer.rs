//! Spreads a window over a round trip.

use crate::clock::{Clock, MILLISECOND};
use crate::path::{Allowance, Meter};

const FRACTION_BITS: u32 = 16;
/// Datagrams that are due closer together than this leave in batches, to save system calls.
const SHORTEST_GAP: u32 = 60;
/// How many datagrams of a train may run ahead of the pace.
const TRAIN_LEAD: u32 = 2;
/// A program that is later than this has paused.
const LONGEST_FRAME: u32 = 50 * MILLISECOND;

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(super) struct Pacer {
    meter: Meter,
    /// In fixed point. Zero until the round trip is known.
    time_per_byte: u32,
    /// The longest recent time from when a datagram was due until the program ran.
    lateness: u16,
    /// Nothing has been sent since sending was last allowed.
    offered: bool,
    /// Nothing has been sent since sending was last refused.
    refused: bool,
}

impl Pacer {
    pub(super) fn has_rate(&self) -> bool {
        self.time_per_byte != 0
    }

    pub(super) fn set_rate(&mut self, bytes: u32, time: u32) {
        let time_per_byte = (u64::from(time) << FRACTION_BITS).div_ceil(bytes.into());
        self.time_per_byte = time_per_byte.try_into().unwrap_or(u32::MAX);
    }

    /// About the length of a frame, if the program runs once a frame.
    pub(super) fn lateness(&self) -> u32 {
        self.lateness.into()
    }

    fn time_for(&self, bytes: u32) -> u32 {
        ((u64::from(bytes) * u64::from(self.time_per_byte)) >> FRACTION_BITS) as u32
    }

    /// Whether another datagram may leave at once.
    pub(super) fn allows_burst(&self, clock: &Clock, mtu: u32) -> bool {
        self.time_for(mtu) < SHORTEST_GAP || !self.meter.is_ahead(clock, 0)
    }

    /// Takes from `allowance` what is not yet due. A flow `in_trains` sends a few datagrams early, and
    /// then waits for all of them.
    pub(super) fn restrict(
        &mut self,
        clock: &Clock,
        mtu: u32,
        in_trains: bool,
        allowance: &mut Allowance,
    ) {
        // Time that went unused for another reason is not made up for.
        if core::mem::replace(&mut self.offered, true) {
            self.meter.release();
        } else if self.refused {
            let lateness = self.meter.idle_for(clock).min(LONGEST_FRAME) as u16;
            self.lateness = lateness.max(self.lateness - self.lateness.div_ceil(64));
        }
        if !self.meter.is_ahead(clock, 0) {
            return;
        }
        let gap = self.time_for(mtu);
        let batch = match gap {
            ..SHORTEST_GAP => Meter::BATCH,
            _ if in_trains && !self.refused => TRAIN_LEAD * gap,
            _ => 0,
        };
        if let Some(until) = self.meter.wait_beyond(clock, batch) {
            (allowance.window, allowance.more_at) = (0, until);
            (self.offered, self.refused) = (false, true);
            if self.meter.is_ahead(clock, batch + 2 * gap) {
                allowance.express_window = 0;
            }
        }
    }

    /// After a pause, `burst` bytes may leave at once.
    pub(super) fn on_sent(&mut self, clock: &Clock, bytes: u32, burst: u32) {
        (self.offered, self.refused) = (false, false);
        self.meter
            .spend(clock, self.time_for(bytes), self.time_for(burst));
    }
}

/// From half to one and a half times `bytes`, at random. Steady gaps fall into step with a full queue
/// or a policer, which then drops the same flow's datagrams again and again.
pub(super) fn dither(clock: &Clock, bytes: u32) -> u32 {
    const GOLDEN_RATIO: u32 = 0x9E37_79B1;
    let random = clock.stamp().0.wrapping_mul(GOLDEN_RATIO) >> 16;
    bytes / 2 + ((random * bytes) >> 16)
}
