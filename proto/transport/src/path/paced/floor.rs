//! The least window: about what TCP would keep at the rate of loss events that the flow has met.
//!
//! In a crowd, Cubic's reductions would starve the unlucky. As in TFRC (RFC 5348), the losses of one
//! round are one event, so another flow's slow start does not pass for a crowd.

use super::budget::MEMORY;
use super::queue::Queue;
use super::round::{Counts, DATAGRAM};
use super::share::Share;
use crate::clock::MILLISECOND;

/// The least window without loss.
const SAFE_DATAGRAMS: u32 = 5;
/// The events that halve it, and the same if a queue shows that the loss is a crowd's.
const HALVING_EVENTS: Share = Share::ratio(82, 1000);
const HALVING_EVENTS_AT_A_QUEUE: Share = Share::ratio(79, 1000);
/// Losses beyond this many for each arrival took more than one round trip, and each is an event.
const LOSSES_PER_ARRIVAL: u32 = 3;
/// However crowded the link, a datagram leaves this often.
const LONGEST_GAP: u32 = 500 * MILLISECOND;
const LEAST_WINDOW: u32 = 16;

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(super) struct Floor {
    /// For each datagram sent.
    events: Share,
}

impl Floor {
    pub(super) fn on_round(&mut self, counts: Counts) {
        let (arrived, lost) = counts.without_outage();
        let events = lost.min(DATAGRAM + lost.saturating_sub(LOSSES_PER_ARRIVAL * arrived));
        self.events = Share::ratio(self.events.of(MEMORY) + events, MEMORY + arrived + lost);
    }

    /// Follows TFRC's equation from below. It falls with the power 3.5, to a tenth of a datagram at 24 %.
    pub(super) fn window(&self, queue: Queue, rtt: u32, mtu: u32) -> u32 {
        const ONE: u32 = 256;
        let halving = match queue {
            Queue::Likely | Queue::Standing => HALVING_EVENTS_AT_A_QUEUE,
            Queue::Empty | Queue::Unknown => HALVING_EVENTS,
        };
        let ratio = self.events.of(ONE * ONE) * ONE / halving.of(ONE * ONE);
        let power = (ratio * ratio / ONE * ratio / ONE) * (ratio * ONE).isqrt() / ONE;
        (SAFE_DATAGRAMS * mtu * ONE / (ONE + power)).max(trickle(rtt, mtu))
    }
}

/// The window at which a datagram leaves every [`LONGEST_GAP`].
pub(super) fn trickle(rtt: u32, mtu: u32) -> u32 {
    (rtt / MILLISECOND * mtu / (LONGEST_GAP / MILLISECOND)).clamp(LEAST_WINDOW, 2 * mtu)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MTU: u32 = 1000;

    fn after(rounds: u32, carried: u32, lost: u32, rtt: u32) -> u32 {
        let mut floor: Floor = bytemuck::zeroed();
        (0..rounds).for_each(|_| floor.on_round(Counts::of(carried, lost, 0)));
        floor.window(Queue::Likely, rtt, MTU)
    }

    #[test]
    fn it_falls_with_the_events_to_two_datagrams_a_second() {
        assert_eq!(after(500, 13, 0, 10_000), 5 * MTU);
        assert!((2500..2800).contains(&after(500, 13, 1, 10_000)));
        assert!((80..110).contains(&after(500, 4, 1, 10_000)));
        assert_eq!(after(500, 4, 4, 100_000), MTU / 5);
    }

    #[test]
    fn the_halving_events_halve_it() {
        let events = HALVING_EVENTS_AT_A_QUEUE;
        assert_eq!(
            Floor { events }.window(Queue::Likely, 10_000, MTU),
            5 * MTU / 2
        );
    }

    #[test]
    fn a_flood_or_an_outage_leaves_most_of_it() {
        assert!(after(5, 100, 60, 10_000) > 4 * MTU);
        assert!(after(1, 301, 300, 10_000) > 4 * MTU);
    }
}
