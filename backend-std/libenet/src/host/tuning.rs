//! A peer's timeouts, ping interval and throttle settings, from its fields to its connection.

use std::time::Duration;

use senet_transport::{PeerId, Throttle};

use super::engine::Core;
use crate::abi::{ENetPeer, state};

/// With a longer ping interval than this, senet's timeout waits for the next sending.
const LONGEST_COUNTED_INTERVAL: u32 = 1000;

/// What the connection was last told.
#[derive(Default)]
pub struct Tuning {
    liveness: Option<(u32, u32)>,
    throttle: Throttle,
}

impl Tuning {
    pub fn apply(&mut self, peer: &ENetPeer, core: &mut Core, id: PeerId) {
        let (timeout, interval) = liveness(peer);
        if self.liveness.replace((timeout, interval)) != Some((timeout, interval)) {
            core.set_liveness(id, Some(millis(timeout)), millis(interval))
                .ok();
        }
        let throttle = Throttle::new(
            millis(peer.packet_throttle_interval.get()),
            peer.packet_throttle_acceleration.get(),
            peer.packet_throttle_deceleration.get(),
        );
        // A dial refuses this, so it is tried again once it is open.
        if throttle != self.throttle && core.set_throttle(id, throttle).is_ok() {
            self.throttle = throttle;
        }
    }

    /// Shows the settings in force, which the other end can change too.
    pub fn publish(&mut self, peer: &ENetPeer, throttle: Throttle) {
        self.throttle = throttle;
        peer.packet_throttle_interval
            .set(throttle.interval().as_millis() as u32);
        peer.packet_throttle_acceleration
            .set(throttle.acceleration());
        peer.packet_throttle_deceleration
            .set(throttle.deceleration());
    }
}

fn millis(millis: u32) -> Duration {
    Duration::from_millis(millis.into())
}

/// senet's timeout and ping interval, in milliseconds.
fn liveness(peer: &ENetPeer) -> (u32, u32) {
    let (timeout, interval) = (timeout(peer), peer.ping_interval.get());
    // senet counts from the last ack, and ENet from the first sending that got none.
    match peer.state.get() {
        state::CONNECTING => (timeout, interval),
        _ => (
            timeout.saturating_add(interval.min(LONGEST_COUNTED_INTERVAL)),
            interval,
        ),
    }
}

/// When C ENet would give up. Its wait for an ack doubles at each sending, and it stops when the
/// factor has reached `timeoutLimit` and the time `timeoutMinimum`, or at `timeoutMaximum`.
fn timeout(peer: &ENetPeer) -> u32 {
    let variance = u64::from(peer.round_trip_time_variance.get());
    let wait = (u64::from(peer.round_trip_time.get()) + 4 * variance).max(1);
    let factor = u64::from(peer.timeout_limit.get()).next_power_of_two();
    let waits = u64::from(peer.timeout_minimum.get()).div_ceil(wait);
    let waits = (waits + 1).next_power_of_two().max(2 * factor) - 1;
    waits
        .saturating_mul(wait)
        .min(peer.timeout_maximum.get().into()) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timeout_of(round_trip: u32, [limit, minimum, maximum]: [u32; 3]) -> u32 {
        let peer = ENetPeer::default();
        peer.round_trip_time.set(round_trip);
        peer.timeout_limit.set(limit);
        peer.timeout_minimum.set(minimum);
        peer.timeout_maximum.set(maximum);
        timeout(&peer)
    }

    #[test]
    fn a_near_peer_gets_the_minimum_and_a_far_one_the_maximum() {
        let defaults = [32, 5000, 30_000];
        assert_eq!(timeout_of(40, defaults), 40 * 127);
        assert_eq!(timeout_of(200, defaults), 200 * 63);
        assert_eq!(timeout_of(500, defaults), 30_000);
    }

    #[test]
    fn extreme_settings_do_not_overflow() {
        assert_eq!(timeout_of(u32::MAX, [u32::MAX; 3]), u32::MAX);
        assert_eq!(timeout_of(0, [0, 0, 100]), 1);
    }
}
