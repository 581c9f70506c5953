//! When to try a device again that had no room.

use senet_proto::{Address, Host, Instant};

const SHORTEST_MICROS: u32 = 1000;
const LONGEST_MICROS: u32 = 250_000;

/// The device's interrupt should come first. In case it has none, it is tried after a quarter of the
/// time for which it has been full, so that a short wait costs little time and a long one little power.
#[derive(Debug, Default)]
pub(crate) struct Retry {
    /// Since when it is full, in the low bits of the microseconds, and when to try it next.
    full: Option<(u32, Instant)>,
}

impl Retry {
    pub(crate) fn on_full(&mut self, now: Instant) {
        let micros = now.as_micros();
        let since = self.full.map_or(micros as u32, |(since, _)| since);
        let wait = ((micros as u32).wrapping_sub(since) / 4).clamp(SHORTEST_MICROS, LONGEST_MICROS);
        self.full = Some((
            since,
            Instant::from_micros(micros.wrapping_add(wait.into())),
        ));
    }

    pub(crate) fn on_room(&mut self) {
        self.full = None;
    }

    /// While the device is full: the next try, or the host's next timer if that comes first.
    pub(crate) fn deadline<A: Address>(&self, host: &Host<'_, A>) -> Option<Instant> {
        let (_, retry) = self.full?;
        Some(host.next_timer().map_or(retry, |timer| timer.min(retry)))
    }
}
