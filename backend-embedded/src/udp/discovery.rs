//! Keeps a neighbour that does not answer ARP or NDP from holding up the others.
//!
//! smoltcp sends a socket's datagrams in order, and leaves one at the head of the queue until its
//! neighbour is known. It asks for one neighbour a second on the whole interface, which is too few for
//! more peers than its cache holds. So the driver asks for the others itself, as long as they answer.

use senet_proto::Instant;
use smoltcp::wire::IpAddress;

/// Microseconds for which a datagram may block the socket. A live neighbour on a wire answers well
/// within them.
const ANSWER_TIMEOUT: u32 = 20_000;

/// smoltcp's least time between two requests.
const REQUEST_INTERVAL: u32 = 1_000_000;

/// How many requests may go unanswered in that time. The first is smoltcp's own.
const MOST_UNANSWERED: usize = if cfg!(all(feature = "ethernet", feature = "scale")) {
    4
} else {
    1
};

#[derive(Debug, Default)]
pub(super) struct Discovery {
    /// When smoltcp last asked.
    requested: Option<Instant>,
    /// Who has been asked since, until a datagram to that neighbour leaves.
    silent: [Option<IpAddress>; MOST_UNANSWERED],
    /// Since when the queued datagram has waited for an answer.
    waiting: Option<Instant>,
}

impl Discovery {
    /// Whether a datagram that is stuck for want of `neighbour` may stay, because an answer can be on
    /// its way. Calls `ask` if that needs a request which smoltcp will not make.
    pub(super) fn may_wait(
        &mut self,
        now: Instant,
        neighbour: IpAddress,
        ask: impl FnOnce(),
    ) -> bool {
        if self.waiting.is_some() {
            self.waiting
                .take_if(|since| age(now, Some(*since)) >= ANSWER_TIMEOUT);
            return self.waiting.is_some();
        }
        if age(now, self.requested) >= REQUEST_INTERVAL {
            (self.requested, self.silent) = (Some(now), [None; _]);
            self.silent[0] = Some(neighbour);
        } else if MOST_UNANSWERED > 1
            && !self.silent.contains(&Some(neighbour))
            && let Some(place) = self.silent.iter_mut().find(|place| place.is_none())
        {
            *place = Some(neighbour);
            ask();
        } else {
            return false;
        }
        self.waiting = Some(now);
        true
    }

    /// When the queued datagram stops waiting, if it waits.
    pub(super) fn deadline(&self) -> Option<Instant> {
        let since = self.waiting?.as_micros();
        Some(Instant::from_micros(
            since.wrapping_add(ANSWER_TIMEOUT.into()),
        ))
    }

    pub(super) fn reached(&mut self, neighbour: IpAddress) {
        self.waiting = None;
        for silent in &mut self.silent {
            silent.take_if(|silent| *silent == neighbour);
        }
    }

    /// Whether `neighbour` must leave the next request to others, having wasted the last one.
    /// Two peers that are dialled together retry together, so the first would take every request.
    pub(super) fn must_yield(&self, now: Instant, neighbour: IpAddress) -> bool {
        self.silent[0] == Some(neighbour)
            && (REQUEST_INTERVAL..2 * REQUEST_INTERVAL).contains(&age(now, self.requested))
    }
}

/// Microseconds since `then`. What has not happened, or lies ahead of a clock that has stepped back,
/// is very old.
fn age(now: Instant, then: Option<Instant>) -> u32 {
    then.and_then(|then| {
        now.as_micros()
            .wrapping_sub(then.as_micros())
            .try_into()
            .ok()
    })
    .unwrap_or(u32::MAX)
}
