//! The window that loss allows, by Cubic's curve (RFC 9438), in integers and once a round.

use super::queue::Queue;
use super::round::Round;
use super::share::Share;
use crate::clock::{MILLISECOND, SECOND};

/// What a reduction keeps of the window.
pub(super) const BETA: Share = Share::ratio(7, 10);
/// A large window regains slowly what its drains give to a neighbour that fills the queue, and keeps more.
const LONG_QUEUE_BETA: Share = Share::ratio(8, 10);
/// A short queue drops from a neighbour's bursts sooner than from our pace, so there it gives more way.
const SHORT_QUEUE_BETA: Share = Share::ratio(6, 10);
const LARGE_DATAGRAMS: u32 = 64;
/// Times are in milliseconds here, and the curve is followed this far from its plateau.
const LONGEST: u32 = 1 << 16;

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(super) struct Cubic {
    /// The RFC's `W_max`.
    plateau: u32,
    /// Its `t - K`. Only rounds that tested the window count.
    time: i32,
    /// Its `W_est`.
    reno: u32,
}

impl Cubic {
    /// The state before any loss.
    pub(super) const UNLIMITED: Self = bytemuck::zeroed();

    /// The window after a `round` that showed congestion.
    pub(super) fn reduce(&mut self, window: u32, round: &Round, queue: Queue, mtu: u32) -> u32 {
        // After a flood, what got through is the better guess.
        let is_flood = round.lost > round.acked / 2 + 2 * mtu;
        let window = if is_flood {
            round.acked.clamp(window / 3, window)
        } else {
            window
        };
        let is_large = window > LARGE_DATAGRAMS * mtu;
        // Just after a reduction, even a long queue may have gone.
        let is_short =
            is_large && window != self.reno && matches!(queue, Queue::Empty | Queue::Unknown);
        // A short queue holds nothing back, so what arrived is what the link carries.
        let (peak, tolerance) = match is_short {
            true => (round.acked.clamp(window / 4 * 3, window), window / 32),
            false => (window, 0),
        };
        let has_lost_ground = peak + tolerance < self.plateau;
        let beta = match queue {
            Queue::Standing if is_large => LONG_QUEUE_BETA,
            _ if is_short => SHORT_QUEUE_BETA,
            _ => BETA,
        };
        self.reno = beta.of(window);
        // Fast convergence, section 4.7.
        self.plateau = match has_lost_ground {
            true => peak.midpoint(self.reno),
            false => peak,
        };
        let distance = self.plateau.saturating_sub(self.reno);
        let time = (0..LONGEST.ilog2()).rev().fold(0, |time, bit| {
            let longer = time | 1 << bit;
            if curve(longer, mtu) <= distance {
                longer
            } else {
                time
            }
        });
        self.time = -time.cast_signed();
        self.reno
    }

    /// The largest window for the next round, after one of length `rtt` that showed no congestion.
    pub(super) fn grow(&mut self, window: u32, rtt: u32, queue: Queue, mtu: u32) -> Option<u32> {
        if self.plateau == 0 {
            return None;
        }
        let step = window / (2 * SECOND / rtt).clamp(2, 8);
        let elapsed = match queue {
            // A flow that sees a queue leaves slow start early, and must catch up.
            Queue::Standing => rtt / 2 * 3,
            // Without one, a neighbour gains only while the window is below its plateau.
            _ if self.time < 0 => rtt / 4 * 3,
            _ => rtt,
        };
        self.time = self
            .time
            .saturating_add_unsigned(elapsed.div_ceil(MILLISECOND));
        let alpha = if self.reno < self.plateau {
            mtu / 2
        } else {
            mtu
        };
        self.reno = self.reno.saturating_add(alpha.min(step));
        let distance = curve(self.time.unsigned_abs().min(LONGEST), mtu);
        let cubic = match self.time {
            ..0 => self.plateau.saturating_sub(distance),
            _ => self.plateau.saturating_add(distance),
        };
        Some(cubic.max(self.reno).clamp(window, window + step))
    }
}

/// How far the curve is from its plateau after `millis`: 0.4 datagrams times seconds cubed.
fn curve(millis: u32, mtu: u32) -> u32 {
    (u64::from(millis).pow(3) * u64::from(mtu) / 2_500_000_000) as u32
}
