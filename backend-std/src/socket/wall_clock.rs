//! Keeping a token gate's calendar in step with the system's.

use std::time::{Duration, SystemTime};

use senet_proto::{Host, Instant};

/// A smaller difference may be only the age of the `now` that the program passed.
const LEAST_STEP: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(super) struct WallClock {
    /// How long after the Unix epoch the host's clock began, as last seen.
    origin: Option<Duration>,
}

impl WallClock {
    /// Tells the host's gate, if it has one, when the system's clock has been corrected.
    pub fn follow(&mut self, now: Instant, core: &mut Host<'_>) {
        if let Some(gate) = core
            .encryption_mut()
            .and_then(|encryption| encryption.gate_mut())
            && let Ok(unix_time) = SystemTime::UNIX_EPOCH.elapsed()
            && self.has_stepped(now, unix_time)
        {
            gate.set_unix_time(now, unix_time);
        }
    }

    fn has_stepped(&mut self, now: Instant, unix_time: Duration) -> bool {
        let origin = unix_time.saturating_sub(now - Instant::ZERO);
        let stepped = self.origin.get_or_insert(origin).abs_diff(origin) >= LEAST_STEP;
        if stepped {
            self.origin = Some(origin);
        }
        stepped
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_either_way_is_noticed_once_and_the_passing_of_time_never() {
        let mut clock = WallClock::default();
        let readings = [
            (0, 1000),
            (60, 1060),
            (61, 5000),
            (62, 5001),
            (63, 900),
            (64, 901),
        ];
        let steps = readings.map(|(now, unix)| {
            clock.has_stepped(Instant::from_millis(now * 1000), Duration::from_secs(unix))
        });
        assert_eq!(steps, [false, false, true, false, true, false]);
    }
}
