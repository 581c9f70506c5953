//! The rules for sharing a link, and cases for them that are drawn at random.

use std::time::Duration;

use senet_proto::Fec;
use senet_proto::sim::{Conditions, Rng};

use super::{Change, Features, Flow, Game, Outcome, Scenario};

/// The bytes of a full datagram on the wire, at most.
const PACKET: f64 = 1420.0;

/// What must hold. No connection may end under any of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// Downloads lose at most 8 %, or no more than Cubic flows would, and use 65 % of the link. Each
    /// gets a tenth of an equal share.
    Crowd,
    /// A download and a Cubic flow each get 15 %.
    Neighbour,
    /// Downloads use 60 % of the link at 1 % random loss, and 40 % at 5 %.
    RandomLoss,
    /// A game far below the link's rate sheds at most 1 % of its snapshots.
    Snapshots,
    /// Games that fit the link without copies or repairs end up losing at most 1 %.
    Redundancy,
}

impl Rule {
    /// All five.
    pub const ALL: [Self; 5] = [
        Self::Crowd,
        Self::Neighbour,
        Self::RandomLoss,
        Self::Snapshots,
        Self::Redundancy,
    ];
}

/// A scenario, and the rule that judges it.
#[derive(Clone, Debug)]
pub struct Case {
    /// The rule.
    pub rule: Rule,
    /// The scenario.
    pub scenario: Scenario,
}

impl Case {
    /// A link of 1 to 100 Mbit/s and 10 to 300 ms, with a queue from four datagrams to four round
    /// trips. Seeds take the rules in turn.
    pub fn draw(seed: u64) -> Self {
        let mut draw = Draw(Rng::new(seed));
        let rule = Rule::ALL[(seed % Rule::ALL.len() as u64) as usize];
        let (rate, round_trip) = (draw.between(1e6, 1e8), draw.between(0.01, 0.3));
        let queue = draw.between(4.0 * PACKET, (rate / 2.0 * round_trip).max(16.0 * PACKET));
        let link = Conditions::new()
            .with_rate(rate as u64)
            .with_queue(queue as usize)
            .with_codel(draw.chance(0.25));
        let round_trip = Duration::from_secs_f64(round_trip);
        // Long enough for many round trips, and on a slow link for many datagrams.
        let settling = (60 * (round_trip + Duration::from_secs_f64(4.0 * queue / rate)))
            .max(Duration::from_secs_f64(2e7 / rate))
            .max(Duration::from_secs(2));
        let mut scenario = Scenario {
            round_trip,
            // A little noise keeps flows from locking into step at a full queue.
            jitter: Duration::from_secs_f64(draw.between(50e-6, 500e-6)),
            features: draw.features(rate),
            warm_up: settling,
            length: settling,
            seed,
            ..Scenario::new(link, [])
        };
        match rule {
            Rule::Crowd => draw.crowd(&mut scenario),
            Rule::Neighbour => draw.neighbour(&mut scenario),
            Rule::RandomLoss => draw.random_loss(&mut scenario),
            Rule::Snapshots => draw.snapshots(&mut scenario, rate),
            Rule::Redundancy => draw.redundancy(&mut scenario, rate),
        }
        Self { rule, scenario }
    }

    /// Runs the scenario, and says how it broke the rule if it did.
    pub fn check(&self) -> Result<Outcome, String> {
        let outcome = self.scenario.run();
        let (loss, used, least) = (outcome.loss, outcome.used(), outcome.least());
        let first = outcome.flows[0];
        let holds = match self.rule {
            Rule::Crowd => {
                (loss <= 0.08 || loss <= self.scenario.with_cubic_only().run().loss)
                    && used >= 0.65
                    && least >= 0.1 / outcome.flows.len() as f64
            }
            Rule::Neighbour => least >= 0.15,
            Rule::RandomLoss => {
                used >= if self.scenario.bottleneck.loss <= 0.01 {
                    0.6
                } else {
                    0.4
                }
            }
            Rule::Snapshots => first.snapshots_shed * 100 <= first.snapshots,
            Rule::Redundancy => loss <= 0.01,
        };
        if holds {
            return Ok(outcome);
        }
        Err(format!(
            "loss {loss:.3}, used {used:.3}, least {least:.4}, {first:?} in {self:?}"
        ))
    }
}

struct Draw(Rng);

impl Draw {
    fn chance(&mut self, probability: f64) -> bool {
        self.0.chance(probability)
    }

    /// Each doubling is as likely as any other.
    fn between(&mut self, least: f64, most: f64) -> f64 {
        least * (most / least).powf(self.0.below(1001) as f64 / 1000.0)
    }

    fn one_of<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.0.below(N as u64) as usize]
    }

    fn features(&mut self, rate: f64) -> Features {
        let stock_acks = self.chance(0.2);
        // The layers cost too much CPU time on fast links.
        let layers = !stock_acks && rate < 1e7;
        let fec = self.one_of([Fec::fixed(8, 2), Fec::adaptive(8, 4)]);
        Features {
            stock_acks,
            encryption: layers && self.chance(0.2),
            fec: (layers && self.chance(0.3)).then_some(fec),
            checksum: rate < 1e7 && self.chance(0.2),
        }
    }

    /// `count` flows that begin within `spread`.
    fn flows(&mut self, flow: Flow, count: usize, spread: Duration) -> Vec<(Flow, Duration)> {
        (0..count)
            .map(|_| (flow, self.0.duration(spread)))
            .collect()
    }

    /// Sometimes puts a policer in the place of the queue.
    fn police(&mut self, link: &mut Conditions) {
        if let Some(rate) = link.rate.filter(|_| self.chance(0.15)) {
            *link = Conditions::new().with_policer(rate, link.queue.max(16_000));
        }
    }

    fn crowd(&mut self, scenario: &mut Scenario) {
        let count = self.between(1.0, 32.9) as usize;
        let spread = self.one_of([scenario.round_trip, scenario.warm_up / 2]);
        scenario.flows = self.flows(Flow::Download, count, spread);
        self.police(&mut scenario.bottleneck);
    }

    fn neighbour(&mut self, scenario: &mut Scenario) {
        let spread = self.one_of([scenario.round_trip, scenario.warm_up / 2]);
        scenario.flows = [Flow::Download, Flow::Cubic]
            .map(|flow| (flow, self.0.duration(spread)))
            .into();
        // Cubic needs many of its cycles to give up a link that it had alone.
        (scenario.warm_up, scenario.length) = (2 * scenario.warm_up, 2 * scenario.length);
    }

    fn random_loss(&mut self, scenario: &mut Scenario) {
        let count = self.one_of([1, 1, 2, 8]);
        scenario.flows = self.flows(Flow::Download, count, scenario.round_trip);
        let (clear, loss) = (scenario.bottleneck, self.one_of([0.01, 0.05]));
        scenario.bottleneck.loss = loss;
        if self.chance(0.3) {
            scenario.changes = vec![
                (Duration::ZERO, Change::Bottleneck(clear)),
                (
                    scenario.warm_up / 2,
                    Change::Bottleneck(scenario.bottleneck),
                ),
            ];
        }
    }

    fn snapshots(&mut self, scenario: &mut Scenario, rate: f64) {
        let ticks = self.one_of([20, 30, 60]);
        let game = Game {
            rate: ticks,
            snapshot: self.between(50.0, (rate / 80.0 / f64::from(ticks)).min(3000.0)) as usize,
            reliable: 40,
            reliable_every: self.one_of([1, 6, 1000]),
        };
        (scenario.warm_up, scenario.length) = (Duration::ZERO, Duration::from_secs(20));
        scenario.bottleneck.loss = self.one_of([0.0, 0.0, 0.01, 0.05]);
        scenario.flows = vec![(Flow::Game(game), Duration::ZERO)];
        if self.chance(0.5) {
            scenario
                .flows
                .extend(self.flows(Flow::Cubic, 1, Duration::from_secs(5)));
        }
        for _ in 0..self.0.below(4) {
            let step = Change::RoundTrip(Duration::from_secs_f64(self.between(0.01, 0.6)));
            scenario
                .changes
                .push((self.0.duration(scenario.length), step));
        }
    }

    /// Games that take about three quarters of the link, and a second of loss that sets off copies.
    fn redundancy(&mut self, scenario: &mut Scenario, rate: f64) {
        let rate = rate.min(8e6);
        let (ticks, count) = (30, (rate / 250e3).clamp(2.0, 16.0) as usize);
        let bytes = (0.75 * rate / 8.0) as usize / count / ticks as usize - 100;
        let reliable = self.between(bytes as f64 / 4.0, bytes as f64).min(500.0) as usize;
        let game = Game {
            rate: ticks,
            snapshot: bytes - reliable,
            reliable,
            reliable_every: 1,
        };
        // Ticks that are spread out, so that even the shortest queue holds them.
        let tick = Duration::from_secs(1) / ticks;
        scenario.flows = (0..count as u32)
            .map(|index| (Flow::Game(game), tick * index / count as u32))
            .collect();
        scenario.features.fec = scenario.features.fec.map(|_| Fec::adaptive(8, 4));
        scenario.bottleneck.rate = Some(rate as u64);
        self.police(&mut scenario.bottleneck);
        let link = scenario.bottleneck;
        scenario.changes = vec![
            (
                Duration::from_secs(2),
                Change::Bottleneck(link.with_loss(0.1)),
            ),
            (Duration::from_secs(3), Change::Bottleneck(link)),
        ];
        (scenario.warm_up, scenario.length) = (Duration::from_secs(20), Duration::from_secs(15));
    }
}
