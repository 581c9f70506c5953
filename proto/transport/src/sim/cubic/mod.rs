//! A TCP-like download, as a neighbour on a shared link.
//!
//! A segment holds its number and padding, and its ack holds the number. The data is endless and
//! all alike, so the segment that follows a loss stands for its retransmission.

mod sender;
mod window;

pub use sender::CubicSender;

use super::{Node, Socket};
use crate::Instant;

/// As long as senet's own datagrams.
const SEGMENT: usize = 1200;

/// The far end of a [`CubicSender`]. It acks every segment at once.
#[derive(Clone, Debug, Default)]
pub struct CubicReceiver {
    received: u64,
}

impl CubicReceiver {
    /// A receiver that has had nothing.
    pub const fn new() -> Self {
        Self { received: 0 }
    }

    /// The bytes that have arrived.
    pub const fn received(&self) -> u64 {
        self.received
    }
}

impl Node for CubicReceiver {
    fn run(&mut self, socket: &mut Socket) {
        while let Some((from, segment)) = socket.receive() {
            if let Some(number) = segment.first_chunk::<8>() {
                self.received += segment.len() as u64;
                socket.send(from, number);
            }
        }
    }

    fn poll_timeout(&self) -> Option<Instant> {
        None
    }
}

#[cfg(test)]
mod tests {
    use core::time::Duration;

    use super::super::{Conditions, Network};
    use super::*;

    /// The bytes a second of a flow with a round trip of 40 ms, and the share that it loses.
    fn download(bottleneck: Conditions) -> (f64, f64) {
        let mut net = Network::new(Conditions::new().with_delay(Duration::from_millis(20)), 1);
        let shared = net.add_shared_link(bottleneck);
        let receiver = net.add(CubicReceiver::new());
        let sender = net.add(CubicSender::new(receiver.address()));
        net.route_through(sender, receiver, shared);
        net.run_for(Duration::from_secs(30));
        let stats = net.shared_link(shared).stats();
        (
            net[receiver].received() as f64 / 30.0,
            stats.dropped() as f64 / stats.sent as f64,
        )
    }

    #[test]
    fn it_fills_a_bottleneck_with_little_loss() {
        let (rate, loss) = download(Conditions::new().with_rate(8_000_000).with_queue(40_000));
        assert!(rate > 950_000.0, "{rate}");
        assert!(loss > 0.0 && loss < 0.01, "{loss}");
    }

    #[test]
    fn under_random_loss_it_follows_the_square_root_law() {
        let (rate, _) = download(Conditions::new().with_loss(0.01));
        let window = rate * 0.04 / SEGMENT as f64;
        assert!((10.0..16.0).contains(&window), "{window}");
    }
}
