//! Time for the asynchronous drivers.

use senet_proto::Instant;

/// The executor's clock and timer.
pub trait Clock {
    /// The time.
    fn now(&self) -> Instant;

    /// Completes once `deadline` has come; at once if it has passed.
    fn sleep_until(&self, deadline: Instant) -> impl Future<Output = ()>;
}

/// The clock of embassy-time.
#[cfg(feature = "embassy-time")]
#[derive(Clone, Copy, Debug, Default)]
pub struct EmbassyClock;

#[cfg(feature = "embassy-time")]
impl Clock for EmbassyClock {
    fn now(&self) -> Instant {
        Instant::from_micros(embassy_time::Instant::now().as_micros())
    }

    async fn sleep_until(&self, deadline: Instant) {
        // Rounded up to a tick, or the driver would wake too early and spin.
        let since_start = embassy_time::Duration::from_micros(deadline.as_micros());
        embassy_time::Timer::at(embassy_time::Instant::MIN.saturating_add(since_start)).await;
    }
}
