//! Waiting, in futures that may be dropped at any time.

use core::future::pending;
use core::time::Duration;

use embassy_futures::select::{Either, select};
use senet_proto::Instant;

use crate::Clock;

/// Limits how long output may stand still. The limit outlives the future that waits, so a program
/// that keeps dropping that cannot put it off.
#[derive(Debug, Default)]
pub(crate) struct Stall {
    deadline: Option<Instant>,
}

impl Stall {
    /// The outcome of `work`, or `None` once it and the dropped ones before it have taken `limit`.
    pub(crate) async fn limit<T>(
        &mut self,
        clock: &impl Clock,
        limit: Duration,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        // The sooner of the two, in case the clock has stepped back.
        let fresh = clock.now() + limit;
        let deadline = self.deadline.map_or(fresh, |kept| kept.min(fresh));
        self.deadline = Some(deadline);
        let outcome = select(work, clock.sleep_until(deadline)).await;
        self.deadline = None;
        match outcome {
            Either::First(output) => Some(output),
            Either::Second(()) => None,
        }
    }
}

pub(crate) async fn sleep(clock: &impl Clock, deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => clock.sleep_until(deadline).await,
        None => pending().await,
    }
}
