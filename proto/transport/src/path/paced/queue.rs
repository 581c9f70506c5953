//! Whether the bottleneck has a queue, of anyone's bytes, as far as jitter lets it show.

use super::round::Round;
use super::share::Share;
use crate::clock::MILLISECOND;
use crate::path::controller::Signals;

/// A round trip may be wrong by this much, for an ack echoes whole milliseconds.
const LEAST_DELAY: u32 = MILLISECOND;
/// About what a full datagram takes on a link of 1 Mbit/s.
const SLOW_DATAGRAM: u32 = 11 * MILLISECOND;
/// Round trips that differ by this much are more than a slow link explains.
const SLOW_JITTER: u32 = 8 * MILLISECOND;
/// A queue must have been this long for its absence to show. It is well below CoDel's target.
const VISIBLE_DELAY: u32 = 2 * MILLISECOND;
/// CoDel may drop from a queue that stays this long for a round.
const MANAGED_DELAY: u32 = 4 * MILLISECOND;
/// A crowd on a slow link soon loses this much.
const CROWDED_LOSS: Share = Share::ratio(12, 100);
/// A round of fewer datagrams says little about its lowest round trip.
const FEW_DATAGRAMS: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Queue {
    /// It has shown before, so it would show now.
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
    /// The longest queue so far, in units of [`LEAST_DELAY`].
    longest: u8,
    /// Counts up for a round with a queue and down for one without, from 0 to 3.
    raised_rounds: u8,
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

    /// A datagram has waited for `delay`. One late ack is no queue, so each adds only a step.
    pub(super) fn on_delay(&mut self, delay: u32) {
        if delay > u32::from(self.longest) * LEAST_DELAY + LEAST_DELAY / 2 {
            self.longest = self.longest.saturating_add(1);
        }
    }

    /// The part of a round trip that heavy jitter may account for.
    pub(super) fn noise(&self) -> u32 {
        4 * u32::from(self.jitter).saturating_sub(SLOW_JITTER)
    }

    /// `base` is the lowest recent round trip of a full datagram. Acks may lie unread for a `frame`, so
    /// that much delay shows neither a queue nor its absence.
    pub(super) fn on_round(
        &mut self,
        round: &Round,
        base: u32,
        frame: u32,
        signals: &Signals,
        loss: Share,
    ) -> Queue {
        let (rtt, mtu) = (&signals.rtt, signals.mtu);
        // The floor may be that of a short datagram, which crosses a slow link sooner.
        let base = match self.floor {
            0 => base,
            floor => base.min(floor + SLOW_DATAGRAM),
        };
        let [least, usual] =
            [round.rtt, rtt.smoothed()].map(|rtt| rtt.saturating_sub(base + frame));
        let gap = round.rtt / (round.acked / mtu).max(1);
        let jitter = self.update_jitter(rtt.step(), gap, least);
        let has_few = round.acked < FEW_DATAGRAMS * mtu;
        if !has_few {
            self.on_delay(least);
        }

        let may_be_managed = !has_few && jitter < SLOW_JITTER && least > MANAGED_DELAY + jitter;
        let is_likely = may_be_managed || usual > LEAST_DELAY + jitter * 9 / 2;
        let is_raised = is_likely && least > LEAST_DELAY + 2 * jitter;
        if round.rtt > 0 {
            self.raised_rounds = match is_raised {
                true => (self.raised_rounds + 1).min(3),
                false => self.raised_rounds.saturating_sub(1),
            };
        }
        let longest = u32::from(self.longest) * LEAST_DELAY;
        // On a slow link, the datagrams' lengths alone vary the round trip.
        let unnoticed = (VISIBLE_DELAY + jitter.min(SLOW_JITTER)).min(longest / 4);
        let is_unraised = rtt.smoothed() < base + unnoticed;
        // There, too, a queue of a few datagrams varies as much as it is long.
        let is_slow = gap > SLOW_JITTER || has_few;
        // Heavy jitter looks the same, and only the loss tells them apart.
        let slow_delay = SLOW_DATAGRAM + if loss > CROWDED_LOSS { 0 } else { self.noise() };
        match self.raised_rounds {
            0 if longest >= VISIBLE_DELAY && is_unraised => Queue::Empty,
            2.. if is_raised || round.rtt == 0 => Queue::Standing,
            _ if is_likely || is_slow && usual > slow_delay => Queue::Likely,
            _ => Queue::Unknown,
        }
    }

    /// Jitter is the `step` from one round trip to the next. Datagrams cannot overtake each other, so
    /// where the `gap` between them is short it turns into steady delay, and must not be forgotten.
    fn update_jitter(&mut self, step: u32, gap: u32, least_delay: u32) -> u32 {
        let before = u32::from(self.jitter);
        let would_show = gap >= before * 3 / 2 || least_delay < LEAST_DELAY + before / 4;
        self.jitter = match step >= before {
            true => (3 * before + step) / 4,
            false if would_show => (31 * before + step) / 32,
            false => before,
        } as u16;
        before.max(step)
    }
}
