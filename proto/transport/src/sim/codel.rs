//! CoDel (RFC 8289), which drops from a queue that has stood for too long.

use super::bottleneck::Nanos;

const TARGET: Nanos = 5_000_000;
const INTERVAL: Nanos = 100_000_000;

#[derive(Debug, Default)]
pub(super) struct CoDel {
    /// Since when every packet has waited longer than the target.
    above_since: Option<Nanos>,
    dropping: bool,
    next_drop: Nanos,
    /// Sets the rate of drops.
    count: u32,
    /// Its value when dropping last began.
    first_count: u32,
}

impl CoDel {
    /// Whether to drop a packet that reaches the head of the queue at `now`, having `waited`. A
    /// wait of one `packet_time` is no queue, however slow the link.
    pub(super) fn drops(&mut self, now: Nanos, waited: Nanos, packet_time: Nanos) -> bool {
        if waited < TARGET || waited <= packet_time {
            (self.above_since, self.dropping) = (None, false);
            return false;
        }
        if now < *self.above_since.get_or_insert(now) + INTERVAL {
            return false;
        }
        if !self.dropping {
            // A queue that returns soon needs the rate of drops that controlled it.
            let is_recent = now < self.next_drop + 16 * INTERVAL;
            let drops = self.count - self.first_count;
            self.count = if is_recent { drops.max(1) } else { 1 };
            (self.first_count, self.dropping, self.next_drop) = (self.count, true, now);
        } else if now >= self.next_drop {
            self.count = self.count.saturating_add(1);
        } else {
            return false;
        }
        self.next_drop += (INTERVAL * INTERVAL / Nanos::from(self.count)).isqrt();
        true
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;

    use super::*;

    const MILLISECOND: Nanos = 1_000_000;

    fn drop_times(waited: Nanos, packet_time: Nanos) -> Vec<Nanos> {
        let mut codel = CoDel::default();
        (0..400)
            .filter(|millis| codel.drops(millis * MILLISECOND, waited, packet_time))
            .collect()
    }

    #[test]
    fn drops_begin_after_an_interval_and_quicken_by_the_square_root() {
        assert_eq!(drop_times(TARGET, 0), [100, 200, 271, 329, 379]);
    }

    #[test]
    fn a_short_wait_or_a_single_packet_is_left_alone() {
        assert_eq!(drop_times(TARGET - 1, 0), []);
        assert_eq!(drop_times(2 * TARGET, 2 * TARGET), []);
    }
}
