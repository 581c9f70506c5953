//! Goodput through a bottleneck, and what it does to small messages beside it.

use std::time::Duration;

use senet_proto::Delivery;
use senet_proto::sim::Conditions;

use super::Pattern;
use super::ticker::{SMALL, Ticker};
use crate::peers::library::{Library, Setup};
use crate::peers::network::{End, Network};

const MESSAGE: usize = 64 << 10;
/// The most that is offered ahead of the receiver. Only an endless download reaches it.
const BACKLOG: usize = 16 << 20;
const SMALL_PER_SECOND: u32 = 20;
const TIME_LIMIT: Duration = Duration::from_secs(600);

/// 50 Mbit/s, a round trip of 100 ms, and a queue of one round trip.
pub const LONG: Conditions = Conditions::new()
    .with_rate(50_000_000)
    .with_delay(Duration::from_millis(50))
    .with_queue(625_000);
/// 1 Mbit/s and a round trip of 50 ms.
pub const THIN: Conditions = Conditions::new()
    .with_rate(1_000_000)
    .with_delay(Duration::from_millis(25))
    .with_queue(64 << 10);

/// 5 Mbit/s by a policer with a bucket of 32 kB, and a round trip of 40 ms.
pub const POLICED: Conditions = Conditions::new()
    .with_policer(5_000_000, 32_000)
    .with_delay(Duration::from_millis(20));
/// 20 Mbit/s, a round trip of 40 ms, and a queue of one round trip.
pub const CROWDED: Conditions = Conditions::new()
    .with_rate(20_000_000)
    .with_delay(Duration::from_millis(20))
    .with_queue(100_000);

/// One flow's large messages, on channel 0.
struct Progress {
    offered: usize,
    pattern: Pattern,
}

impl Progress {
    fn new() -> Self {
        Self {
            offered: 0,
            pattern: Pattern::new(MESSAGE),
        }
    }

    fn offer(&mut self, sender: &mut End, total: usize) {
        while self.offered < total.min(self.pattern.checked + BACKLOG)
            && sender
                .endpoint
                .send(0, 0, Delivery::Reliable, &self.pattern.bytes)
        {
            self.offered += MESSAGE;
        }
    }

    /// What has arrived, as a percentage of what `link` carries in `time`.
    fn goodput(&self, link: Conditions, time: Duration) -> f64 {
        let rate = link.rate.or(link.policer.map(|policer| policer.rate));
        let capacity = rate.expect("the link has a bottleneck") as f64 / 8.0 * time.as_secs_f64();
        100.0 * self.pattern.checked as f64 / capacity
    }
}

/// Data offered at once, and timed to its last delivery.
#[derive(Clone, Copy)]
pub struct Download {
    pub link: Conditions,
    pub bytes: usize,
    /// Whether 20 small reliable messages a second run on channel 1 meanwhile.
    pub small_messages: bool,
    pub seeds: u64,
}

/// Means over the seeds.
#[derive(Default)]
pub struct Outcome {
    /// In percent of the link. A download that does not finish counts as zero.
    pub goodput: f64,
    /// In percent of the data, if the library counts it.
    pub resent: Option<f64>,
    /// Wire bytes for each payload byte.
    pub cost: f64,
    pub small_delays: Vec<Duration>,
    pub disconnects: u32,
}

impl Download {
    pub fn run(&self, libraries: [Library; 2], setup: &Setup) -> Outcome {
        let mut outcome = Outcome::default();
        let all_bytes = self.bytes as f64 * self.seeds as f64;
        for seed in 0..self.seeds {
            let mut network =
                Network::connected(libraries, &Setup { seed, ..*setup }, self.link, 1);
            let (goodput, small_delays) = self.run_once(&mut network);

            outcome.goodput += goodput / self.seeds as f64;
            outcome.small_delays.extend(small_delays);
            outcome.disconnects += u32::from(!network.is_up());
            outcome.cost += network.wire_bytes() as f64 / all_bytes;
            if let Some(resent) = network.flows[0][0].endpoint.resent_bytes() {
                *outcome.resent.get_or_insert(0.0) += 100.0 * resent as f64 / all_bytes;
            }
        }
        outcome
    }

    fn run_once(&self, network: &mut Network) -> (f64, Vec<Duration>) {
        let start = network.next_tick();
        let (mut progress, mut small) =
            (Progress::new(), Ticker::new(start, SMALL_PER_SECOND, SMALL));
        let mut unsent = std::collections::VecDeque::new();
        let mut goodput = None;
        while network.is_up()
            && network.now < start + TIME_LIMIT
            && !(goodput.is_some() && small.all_arrived())
        {
            let now = network.next_tick();
            let sender = &mut network.flows[0][0];
            if self.small_messages && goodput.is_none() {
                unsent.extend(small.poll_message(now));
            }
            // A small message that finds no room waits, and the wait counts as delay.
            while unsent
                .front()
                .is_some_and(|message| sender.endpoint.send(0, 1, Delivery::Reliable, message))
            {
                unsent.pop_front();
            }
            progress.offer(sender, self.bytes);

            network.tick();
            for (channel, payload) in network.flows[0][1].reader.take_kept() {
                match channel {
                    0 => progress.pattern.check(&payload),
                    _ => assert!(
                        small.handle_message(now, &payload),
                        "a message arrived out of turn"
                    ),
                }
            }
            if progress.pattern.checked == self.bytes {
                goodput.get_or_insert(progress.goodput(self.link, now - start));
            }
        }
        (goodput.unwrap_or(0.0), small.delays)
    }
}

/// What endless downloads on one link came to, in percent.
pub struct Sharing {
    /// Each one's goodput, smallest first.
    pub shares: Vec<f64>,
    /// The datagrams that the bottleneck had no room for.
    pub lost: f64,
}

/// Runs `count` endless downloads over `link`.
pub fn share(
    library: Library,
    setup: &Setup,
    link: Conditions,
    count: usize,
    length: Duration,
) -> Sharing {
    let mut network = Network::connected([library; 2], setup, link, count);
    let mut flows: Vec<_> = (0..count).map(|_| Progress::new()).collect();
    let end = network.now + length;
    while network.now < end {
        for (progress, [sender, _]) in flows.iter_mut().zip(&mut network.flows) {
            progress.offer(sender, usize::MAX);
        }
        network.tick();
        for (progress, [_, receiver]) in flows.iter_mut().zip(&mut network.flows) {
            receiver
                .reader
                .take_kept()
                .for_each(|(_, payload)| progress.pattern.check(&payload));
        }
    }
    let mut shares: Vec<_> = flows
        .iter()
        .map(|progress| progress.goodput(link, length))
        .collect();
    shares.sort_by(f64::total_cmp);
    let stats = network.forward_stats();
    Sharing {
        shares,
        lost: 100.0 * stats.congested() as f64 / stats.sent as f64,
    }
}
