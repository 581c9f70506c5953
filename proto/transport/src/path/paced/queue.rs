//! Whether the bottleneck has a queue, of anyone's bytes, as far as jitter lets it show.

use super::round::Round;
use crate::clock::MILLISECOND;
use crate::path::Rtt;

/// Timers make this much of a difference between round trips.
const LEAST_DELAY: u32 = MILLISECOND / 2;
/// Datagrams this far apart meet independent jitter. Closer ones cannot overtake each other, which
/// turns jitter into steady delay.
const INDEPENDENT_GAP: u32 = 8 * MILLISECOND;
/// A queue that has stood is thought likely for this many rounds.
const MEMORY: u8 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Queue {
    /// It has stood before, so it would show now.
    Empty,
    /// A policer has none, and a short one hides in the jitter.
    Unknown,
    Likely,
    Standing,
}

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(super) struct QueueWatch {
    /// The lowest round trip of any datagram. It follows a rise slowly.
    floor: u32,
    jitter: u16,
    /// Counts up for a round with a queue and down for one without, from 0 to 3.
    raised_rounds: u8,
    /// One more than the rounds since the queue stood, or zero if it never has.
    since_standing: u8,
}

impl QueueWatch {
    /// A crowded queue may never empty, and must not come to look like the path's own delay.
    pub(super) fn on_interval(&mut self, rtt: u32, is_crowded: bool) {
        self.floor = match rtt.checked_sub(self.floor) {
            Some(_) if self.floor > 0 && is_crowded => self.floor,
            Some(rise) if self.floor > 0 => self.floor + rise / 64,
            _ => rtt,
        };
    }

    /// `base` is the lowest recent round trip of a full datagram. Under `heavy_loss` every round
    /// loses something, so to take jitter for a queue would stall the flow, and only a clear one counts.
    pub(super) fn on_round(
        &mut self,
        round: &Round,
        base: u32,
        rtt: &Rtt,
        heavy_loss: bool,
        mtu: u32,
    ) -> Queue {
        if round.rtt > 0 {
            self.count(round, base, rtt, heavy_loss, mtu);
        }
        let delay = rtt.smoothed().saturating_sub(base);
        match (self.raised_rounds, self.since_standing) {
            (2.., _) => Queue::Standing,
            (0, 1..) if delay < 2 * LEAST_DELAY => Queue::Empty,
            (_, 1..=MEMORY) => Queue::Likely,
            _ if !heavy_loss && delay > LEAST_DELAY + 3 * u32::from(self.jitter) => Queue::Likely,
            _ => Queue::Unknown,
        }
    }

    fn count(&mut self, round: &Round, base: u32, rtt: &Rtt, heavy_loss: bool, mtu: u32) {
        // A queue moves in waves, so it shows less from one sample to the next than jitter does.
        let datagrams = round.acked / mtu;
        let is_sparse = round.rtt / INDEPENDENT_GAP >= datagrams;
        let seen = if is_sparse {
            rtt.deviation().min(rtt.step() * 3 / 4)
        } else {
            rtt.deviation()
        };
        let seen = seen.min(u16::MAX.into());
        let jitter = u32::from(self.jitter).max(seen);
        // The floor may be that of a short datagram, which crosses a slow link sooner.
        let level = match self.floor {
            0 => base,
            floor => base.min(floor + floor / 7),
        } + LEAST_DELAY;
        let is_raised = round.rtt > level + 2 * jitter
            && rtt.smoothed() > level + jitter * if heavy_loss { 9 } else { 6 } / 2;
        if !is_raised || datagrams < 16 {
            let weight = if seen == jitter { 4 } else { 32 };
            self.jitter = (((weight - 1) * u32::from(self.jitter) + seen) / weight) as u16;
        }
        self.raised_rounds = match is_raised {
            true => (self.raised_rounds + 1).min(3),
            false => self.raised_rounds.saturating_sub(1),
        };
        self.since_standing = match self.since_standing {
            _ if self.raised_rounds >= 2 => 1,
            0 => 0,
            rounds => rounds.saturating_add(1),
        };
    }
}
