//! Noticing that this program itself was not running, as while it loaded a level.
//!
//! In a listen room, silence looks the same from both sides, and each would go on without the
//! other. The side that knows that the silence was its own gives way.

use core::time::Duration;

use senet_transport::Instant;

/// How often a member of a listen room asks to be run, so that a longer gap is a stall.
const HEARTBEAT: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct StallWatch {
    /// When the room last ran, while it is watched.
    ran: Option<Instant>,
    /// It stalled for long enough to have been given up, and nobody has answered it since.
    pub is_in_doubt: bool,
}

impl StallWatch {
    /// Notes that the room runs, and returns how long it did not.
    pub fn observe(&mut self, now: Instant, watched: bool) -> Duration {
        let gap = self.ran.map_or(Duration::ZERO, |ran| now.since(ran));
        self.ran = watched.then_some(now);
        gap
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        self.ran.map(|ran| ran + HEARTBEAT)
    }
}
