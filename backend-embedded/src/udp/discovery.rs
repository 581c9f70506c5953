//! Keeps a neighbour that does not answer ARP or NDP from holding up the others.
//!
//! smoltcp sends a socket's datagrams in order, and leaves one at the head of the queue until its
//! neighbour is known. It asks for one neighbour a second on the whole interface.

use core::time::Duration;

use senet_proto::Instant;
use smoltcp::wire::IpAddress;

/// How long a datagram may block the socket. A live neighbour on a wire answers well within it.
const ANSWER_TIMEOUT: Duration = Duration::from_millis(20);

/// smoltcp's least time between two requests.
const REQUEST_INTERVAL: Duration = Duration::from_secs(1);

/// The latest request for a neighbour.
#[derive(Debug, Default)]
pub(super) struct Discovery {
    /// Whom it was for, until a datagram to that neighbour leaves.
    silent: Option<IpAddress>,
    next_request: Instant,
}

impl Discovery {
    /// Notes that a datagram to `neighbour` is stuck, and returns until when it may stay. Between
    /// requests no answer is on its way, so there is nothing to wait for.
    pub(super) fn stuck(&mut self, now: Instant, neighbour: IpAddress) -> Instant {
        if now < self.next_request {
            return now;
        }
        self.silent = Some(neighbour);
        self.next_request = now + REQUEST_INTERVAL;
        now + ANSWER_TIMEOUT
    }

    pub(super) fn reached(&mut self, neighbour: IpAddress) {
        self.silent.take_if(|silent| *silent == neighbour);
    }

    /// Whether `neighbour` must leave the next request to others, having wasted the last one.
    /// Two peers that are dialled together retry together, so the first would take every request.
    pub(super) fn must_yield(&self, now: Instant, neighbour: IpAddress) -> bool {
        self.silent == Some(neighbour)
            && (self.next_request..self.next_request + REQUEST_INTERVAL).contains(&now)
    }
}
