//! Send errors that last, which are the cause of a timeout that would otherwise go unexplained.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use senet_proto::Instant;

/// Errors for this long are more than a full queue or a route that is being replaced.
const LASTING: Duration = Duration::from_secs(1);

/// An error this long after the last one has nothing to do with it.
const EXPIRY: Duration = Duration::from_secs(30);

const MAX_ADDRESSES: usize = 16;

/// Errors with no successful send among them.
#[derive(Clone, Copy)]
struct Streak {
    first: Instant,
    last: Instant,
    code: u32,
}

impl Streak {
    fn is_current(&self, now: Instant) -> bool {
        now - self.last < EXPIRY
    }

    fn is_lasting(&self) -> bool {
        self.last - self.first >= LASTING
    }
}

#[derive(Default)]
pub(super) struct SendFailures {
    by_address: heapless::Vec<(SocketAddr, Streak), MAX_ADDRESSES>,
    /// Of all sends. When the network is down, it speaks for the addresses that find no room.
    overall: Option<Streak>,
}

impl SendFailures {
    pub fn record(&mut self, now: Instant, remote: SocketAddr, error: &io::Error) {
        let extend = |streak: Option<Streak>| Streak {
            first: streak
                .filter(|streak| streak.is_current(now))
                .map_or(now, |streak| streak.first),
            last: now,
            code: error.raw_os_error().unwrap_or(0).cast_unsigned(),
        };
        self.overall = Some(extend(self.overall));
        let streak = extend(self.streak(remote));
        self.by_address
            .retain(|(address, streak)| *address != remote && streak.is_current(now));
        let _ = self.by_address.push((remote, streak));
    }

    pub fn clear(&mut self, remote: SocketAddr) {
        self.overall = None;
        self.by_address.retain(|(address, _)| *address != remote);
    }

    /// The system's error code, if sending to `remote` has been failing for some time.
    pub fn lasting(&self, remote: SocketAddr) -> Option<u32> {
        let mut streaks = self.streak(remote).into_iter().chain(self.overall);
        streaks.find(Streak::is_lasting).map(|streak| streak.code)
    }

    fn streak(&self, remote: SocketAddr) -> Option<Streak> {
        let mut streaks = self.by_address.iter();
        streaks.find_map(|&(address, streak)| (address == remote).then_some(streak))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(port: u16) -> SocketAddr {
        ([127, 0, 0, 1], port).into()
    }

    fn fail(failures: &mut SendFailures, millis: u64, port: u16) {
        let error = io::Error::from_raw_os_error(101);
        failures.record(Instant::from_millis(millis), address(port), &error);
    }

    #[test]
    fn errors_last_after_a_second_without_a_success_toward_that_address() {
        let mut failures = SendFailures::default();
        fail(&mut failures, 0, 1);
        fail(&mut failures, 999, 1);
        assert_eq!(failures.lasting(address(1)), None);

        failures.clear(address(2));
        fail(&mut failures, 1000, 1);
        assert_eq!(failures.lasting(address(1)), Some(101));
        assert_eq!(failures.lasting(address(2)), None);

        failures.clear(address(1));
        assert_eq!(failures.lasting(address(1)), None);
    }

    #[test]
    fn an_old_error_does_not_make_a_new_one_lasting() {
        let mut failures = SendFailures::default();
        fail(&mut failures, 0, 1);
        fail(&mut failures, 60_000, 1);

        assert_eq!(failures.lasting(address(1)), None);
    }

    #[test]
    fn a_network_that_is_down_explains_any_number_of_addresses() {
        let mut failures = SendFailures::default();
        for millis in [0, 1000] {
            (0..100).for_each(|port| fail(&mut failures, millis, port));
        }

        assert_eq!(failures.lasting(address(99)), Some(101));
    }
}
