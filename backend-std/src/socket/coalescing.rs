//! Decides when to read on a timer instead of at each arrival, as a network card moderates its
//! interrupts. With many clients, waking for each datagram costs more than handling it.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use senet_proto::Instant;

/// The time between reads while coalescing.
pub(super) const INTERVAL: Duration = Duration::from_millis(2);

/// Senders are counted over this long, which is a tick of a 30 Hz game.
const WINDOW: Duration = Duration::from_millis(32);

/// Senders count rather than datagrams, so that a few clients in a fast exchange are never delayed.
const SENDERS_TO_START: u32 = 64;
const SENDERS_TO_GO_ON: u32 = 48;

/// At a higher rate batches fill by themselves, and a pause could overflow the receive buffer.
const MAX_DATAGRAMS_PER_MILLISECOND: u128 = 64;

#[derive(Default)]
pub(super) struct Coalescing {
    active: bool,
    window_start: Instant,
    /// A bit for each hash of an address.
    senders: [u64; 4],
    datagrams: u32,
}

impl Coalescing {
    pub fn is_active(&self) -> bool {
        self.active
    }

    pub fn handle_datagram(&mut self, sender: SocketAddr) {
        let ip = match sender.ip() {
            IpAddr::V4(ip) => ip.to_bits(),
            IpAddr::V6(ip) => ip.to_bits() as u32,
        };
        // Fibonacci hashing: the top bits of the product depend on all the others.
        let key = u64::from(ip) << 16 | u64::from(sender.port());
        let hash = key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 56;
        self.senders[hash as usize / 64] |= 1 << (hash % 64);
        self.datagrams = self.datagrams.saturating_add(1);
    }

    pub fn update(&mut self, now: Instant) {
        let elapsed = now - self.window_start;
        if elapsed < WINDOW {
            return;
        }
        let senders: u32 = self.senders.iter().map(|bits| bits.count_ones()).sum();
        let needed = match self.active {
            true => SENDERS_TO_GO_ON,
            false => SENDERS_TO_START,
        };
        let most = MAX_DATAGRAMS_PER_MILLISECOND * elapsed.as_millis();
        *self = Self {
            active: senders >= needed && u128::from(self.datagrams) <= most,
            window_start: now,
            ..Self::default()
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_active_only_while_many_senders_send_at_a_moderate_rate() {
        let (mut coalescing, mut now) = (Coalescing::default(), Instant::ZERO);
        for (senders, datagrams, active) in [
            (8, 1000, false),
            (100, 100, true),
            (60, 60, true),
            (0, 0, false),
            (60, 60, false),
            (500, 5000, false),
        ] {
            for number in 0..datagrams {
                coalescing.handle_datagram(([10, 0, 0, 1], 40_000 + number % senders).into());
            }
            now += WINDOW;
            coalescing.update(now);

            assert_eq!(coalescing.is_active(), active, "{senders} x {datagrams}");
        }
    }
}
