//! One monotonic clock, read as senet's time and as ENet's milliseconds.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::SystemTime;

use senet_transport::Instant;

struct Clock {
    origin: std::time::Instant,
    /// ENet's time at the origin. It starts as the wall clock's, which programs use as a seed.
    offset: AtomicU32,
}

static CLOCK: LazyLock<Clock> = LazyLock::new(|| Clock {
    origin: std::time::Instant::now(),
    offset: AtomicU32::new(since_epoch().as_millis() as u32),
});

pub fn now() -> Instant {
    Instant::ZERO + CLOCK.origin.elapsed()
}

/// What `enet_time_get` says at `time`.
pub fn millis(time: Instant) -> u32 {
    (time.as_millis() as u32).wrapping_add(CLOCK.offset.load(Ordering::Relaxed))
}

/// Moves ENet's time. No connection notices.
pub fn set_millis(millis: u32) {
    let offset = millis.wrapping_sub(now().as_millis() as u32);
    CLOCK.offset.store(offset, Ordering::Relaxed);
}

pub fn since_epoch() -> std::time::Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
