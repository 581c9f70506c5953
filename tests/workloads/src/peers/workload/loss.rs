//! The delay of game traffic on a lossy link, and the bytes spent on it.

use std::time::Duration;

use senet_proto::Delivery;
use senet_proto::sim::{Conditions, Rng};

use super::ticker::{SMALL, Ticker};
use crate::peers::library::{Library, Setup};
use crate::peers::network::Network;

const PER_SECOND: u32 = 60;
/// How long the last messages are waited for.
const GRACE: Duration = Duration::from_secs(60);

/// 50 ± 5 ms each way, losing the share `loss` in runs of `burst`.
pub const fn link(loss: f64, burst: f64) -> Conditions {
    let link = Conditions::new().with_delay(Duration::from_millis(50));
    link.with_jitter(Duration::from_millis(5))
        .with_loss(loss)
        .with_burst(burst)
}

/// Sixty messages a second each way.
#[derive(Clone, Copy)]
pub struct Game {
    pub link: Conditions,
    pub delivery: Delivery,
    pub size: usize,
    /// Each message is sent this many times: when it is new, and with the next ones.
    pub copies: usize,
    pub length: Duration,
    pub seeds: u64,
}

#[derive(Default)]
pub struct Outcome {
    pub delays: Vec<Duration>,
    /// The messages whose delays were asked for, arrived or not.
    pub measured: usize,
    pub disconnects: u32,
    wire_bytes: u64,
    payload_bytes: usize,
}

impl Outcome {
    /// Wire bytes for each payload byte.
    pub fn cost(&self) -> f64 {
        self.wire_bytes as f64 / self.payload_bytes as f64
    }
}

impl Game {
    pub const fn reliable(link: Conditions) -> Self {
        Self {
            link,
            delivery: Delivery::Reliable,
            size: SMALL,
            copies: 1,
            length: Duration::from_secs(600),
            seeds: 5,
        }
    }

    /// Between two different libraries, only the first one's messages are timed.
    pub fn play(&self, libraries: [Library; 2], setup: &Setup) -> Outcome {
        let mixed = libraries[0].name != libraries[1].name;
        let mut outcome = Outcome::default();
        for seed in 0..self.seeds {
            let setup = Setup {
                seed,
                patient: mixed,
                ..*setup
            };
            let mut network = Network::connected(libraries, &setup, self.link, 1);
            let tickers = self.play_once(&mut network, seed);

            outcome.disconnects += u32::from(!network.is_up());
            outcome.wire_bytes += network.wire_bytes();
            outcome.payload_bytes += tickers
                .iter()
                .map(|ticker| ticker.sent() * self.size)
                .sum::<usize>();
            // Stock ENet without its timeout can back off for minutes, so its messages may be late.
            for ticker in tickers.into_iter().take(if mixed { 1 } else { 2 }) {
                assert!(
                    !self.delivery.is_reliable() || !network.is_up() || ticker.all_arrived(),
                    "a connection stalled"
                );
                outcome.measured += ticker.sent();
                outcome.delays.extend(ticker.delays);
            }
        }
        outcome
    }

    fn play_once(&self, network: &mut Network, seed: u64) -> [Ticker; 2] {
        // Two machines' frames do not start together.
        let mut phases = Rng::new(seed);
        let mut ticker = |_| {
            Ticker::new(
                network.now + phases.duration(Duration::from_secs(1) / PER_SECOND),
                PER_SECOND,
                self.size,
            )
        };
        let mut tickers = [0, 1].map(&mut ticker);
        let mut recent = [Vec::new(), Vec::new()];
        let reliable = self.delivery.is_reliable();
        let last_send = network.now + self.length;
        let give_up = last_send
            + if reliable {
                GRACE
            } else {
                Duration::from_secs(1)
            };

        while network.is_up() && network.now < give_up {
            let now = network.next_tick();
            if now > last_send && tickers.iter().all(Ticker::all_arrived) {
                break;
            }
            for side in (0..2).filter(|_| now <= last_send) {
                let Some(message) = tickers[side].poll_message(now) else {
                    continue;
                };
                recent[side].insert(0, message);
                recent[side].truncate(self.copies);
                for message in &recent[side] {
                    let taken = network.flows[0][side]
                        .endpoint
                        .send(0, 0, self.delivery, message);
                    assert!(taken, "a small message was refused");
                }
            }
            network.tick();
            for (ticker, end) in tickers.iter_mut().zip(network.flows[0].iter_mut().rev()) {
                for (_, payload) in end.reader.take_kept() {
                    let in_order = ticker.handle_message(now, &payload);
                    assert!(
                        in_order || !reliable,
                        "a reliable message arrived out of turn"
                    );
                }
            }
        }
        tickers
    }
}
