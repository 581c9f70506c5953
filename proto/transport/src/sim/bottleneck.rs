//! What limits a link's rate: a policer, and a queue before a slow wire.

use super::codel::CoDel;
use super::{Conditions, Policer};
use crate::Instant;

/// Nanoseconds, so that rounding does not add up on a fast link.
pub(super) type Nanos = u128;

/// The longest packet of an Ethernet.
const FULL_PACKET: usize = 1500;

/// What dropped a datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    Policer,
    QueueFull,
    CoDel,
}

/// The queue is first in, first out, so a datagram's fate is known as it enters.
#[derive(Debug, Default)]
pub(super) struct Bottleneck {
    bucket_full_at: Nanos,
    wire_free_at: Nanos,
    codel: CoDel,
}

impl Bottleneck {
    /// When the last bit of `size` bytes leaves.
    pub(super) fn pass(
        &mut self,
        conditions: &Conditions,
        now: Instant,
        size: usize,
    ) -> Result<Instant, Refusal> {
        let mut time = Nanos::from(now.as_micros()) * 1000;
        if let Some(policer) = conditions.policer {
            self.take_tokens(policer, time, size)?;
        }
        if let Some(rate) = conditions.rate {
            time = self.enqueue(conditions, rate, time, size)?;
        }
        let micros = time.div_ceil(1000).try_into().unwrap_or(u64::MAX);
        Ok(Instant::from_micros(micros))
    }

    fn take_tokens(&mut self, policer: Policer, now: Nanos, size: usize) -> Result<(), Refusal> {
        let time_for = |bytes| transmission_time(bytes, policer.rate).ok_or(Refusal::Policer);
        let full_at = self.bucket_full_at.max(now) + time_for(size)?;
        if full_at - now > time_for(policer.bucket)? {
            return Err(Refusal::Policer);
        }
        self.bucket_full_at = full_at;
        Ok(())
    }

    fn enqueue(
        &mut self,
        conditions: &Conditions,
        rate: u64,
        now: Nanos,
        size: usize,
    ) -> Result<Nanos, Refusal> {
        let time_for = |bytes| transmission_time(bytes, rate).ok_or(Refusal::QueueFull);
        let (wait, own_time) = (self.wire_free_at.saturating_sub(now), time_for(size)?);
        if wait > 0 && wait + own_time > time_for(conditions.queue)? {
            return Err(Refusal::QueueFull);
        }
        if conditions.codel && self.codel.drops(now + wait, wait, time_for(FULL_PACKET)?) {
            return Err(Refusal::CoDel);
        }
        self.wire_free_at = now + wait + own_time;
        Ok(self.wire_free_at)
    }
}

/// `None` at a rate of zero.
fn transmission_time(bytes: usize, rate: u64) -> Option<Nanos> {
    (bytes as Nanos * 8 * 1_000_000_000).checked_div(rate.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of `count` kilobytes pass, if one is offered every `gap` microseconds.
    fn passed(conditions: Conditions, count: u64, gap: u64) -> usize {
        let mut bottleneck = Bottleneck::default();
        (0..count)
            .filter_map(|index| {
                let now = Instant::from_micros(index * gap);
                bottleneck.pass(&conditions, now, 1000).ok()
            })
            .count()
    }

    #[test]
    fn a_policer_passes_its_bucket_and_then_its_rate() {
        let policed = Conditions::new().with_policer(800_000, 10_000);
        assert_eq!(passed(policed, 100, 0), 10);
        assert_eq!(passed(policed, 1001, 1000), 10 + 100);
        assert_eq!(passed(policed, 1000, 10_000), 1000);
    }

    #[test]
    fn a_policer_adds_no_delay() {
        let (policed, now) = (Conditions::new().with_policer(8000, 5000), Instant::ZERO);
        assert_eq!(Bottleneck::default().pass(&policed, now, 5000), Ok(now));
    }

    #[test]
    fn codel_drops_from_a_standing_queue_before_it_is_full() {
        let deep = Conditions::new().with_rate(8_000_000).with_queue(1 << 20);
        assert_eq!(passed(deep, 5000, 950), 5000);
        assert!(passed(deep.with_codel(true), 5000, 950) < 4850);
        assert_eq!(passed(deep.with_codel(true), 50, 0), 50);
    }
}
