//! Flows that share a bottleneck, on virtual time, and the rules that they must keep.

mod flow;
mod rules;

use std::time::Duration;

use senet_proto::Instant;
use senet_proto::sim::{Conditions, Network, SharedLinkId};

use self::flow::Running;
pub use self::flow::{Features, Flow, Game, Progress};
pub use self::rules::{Case, Rule};

/// Flows that each have two hosts of their own, and one bottleneck toward the receivers.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// Its random loss strikes the way back too.
    pub bottleneck: Conditions,
    /// Without any queue.
    pub round_trip: Duration,
    /// Each way.
    pub jitter: Duration,
    /// Each flow, and when it begins to send.
    pub flows: Vec<(Flow, Duration)>,
    /// What senet's hosts have turned on.
    pub features: Features,
    /// What happens to the link, and when.
    pub changes: Vec<(Duration, Change)>,
    /// The time before anything is measured.
    pub warm_up: Duration,
    /// The time that is measured.
    pub length: Duration,
    /// For the network and the hosts.
    pub seed: u64,
}

/// Something that happens to the link.
#[derive(Clone, Copy, Debug)]
pub enum Change {
    /// The round trip steps to this.
    RoundTrip(Duration),
    /// The bottleneck becomes this.
    Bottleneck(Conditions),
}

/// What was measured.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// What each flow did.
    pub flows: Vec<Progress>,
    /// The share of the datagrams offered to the bottleneck that it had no room for.
    pub loss: f64,
    /// The bytes that the bottleneck could have carried.
    capacity: f64,
}

impl Outcome {
    /// Each flow's payload, as a share of the link.
    pub fn shares(&self) -> impl Iterator<Item = f64> {
        self.flows
            .iter()
            .map(|flow| flow.bytes as f64 / self.capacity)
    }

    /// All their payload, as a share of the link.
    pub fn used(&self) -> f64 {
        self.shares().sum()
    }

    /// The share of the flow that got least.
    pub fn least(&self) -> f64 {
        self.shares().fold(f64::INFINITY, f64::min)
    }
}

impl Scenario {
    /// `flows` that all begin at once, measured for 20 s after 10 s, with a round trip of 40 ms.
    pub fn new(bottleneck: Conditions, flows: impl IntoIterator<Item = Flow>) -> Self {
        Self {
            bottleneck,
            round_trip: Duration::from_millis(40),
            jitter: Duration::ZERO,
            flows: flows
                .into_iter()
                .map(|flow| (flow, Duration::ZERO))
                .collect(),
            features: Features::default(),
            changes: Vec::new(),
            warm_up: Duration::from_secs(10),
            length: Duration::from_secs(20),
            seed: 0,
        }
    }

    /// The same, with a Cubic flow in the place of each flow.
    pub fn with_cubic_only(&self) -> Self {
        let flows = self.flows.iter().map(|&(_, start)| (Flow::Cubic, start));
        Self {
            flows: flows.collect(),
            ..self.clone()
        }
    }

    /// Panics if a connection ends.
    pub fn run(&self) -> Outcome {
        let mut net = Network::new(self.each_way(self.round_trip), self.seed);
        let shared = net.add_shared_link(Conditions::new());
        let mut flows: Vec<_> = self
            .flows
            .iter()
            .map(|&(flow, _)| Running::connect(&mut net, flow, self.features, shared))
            .collect();
        net.run_for(2 * self.round_trip);
        net.shared_link(shared).set_conditions(self.bottleneck);
        self.set_round_trip(&mut net, &flows, self.round_trip);

        enum Step {
            Start(usize),
            Change(Change),
            Measure,
        }
        let starts = self
            .flows
            .iter()
            .enumerate()
            .map(|(index, &(_, at))| (at, Step::Start(index)));
        let changes = self
            .changes
            .iter()
            .map(|&(at, change)| (at, Step::Change(change)));
        let mut steps: Vec<_> = starts
            .chain(changes)
            .chain([(self.warm_up, Step::Measure)])
            .collect();
        steps.sort_by_key(|&(at, _)| at);

        let (start, mut before) = (net.now(), Default::default());
        for (at, step) in steps {
            run_until(&mut net, start + at);
            match step {
                Step::Start(index) => flows[index].start(&mut net, shared),
                Step::Change(Change::RoundTrip(time)) => {
                    self.set_round_trip(&mut net, &flows, time)
                }
                Step::Change(Change::Bottleneck(new)) => {
                    net.shared_link(shared).set_conditions(new)
                }
                Step::Measure => before = (progress(&net, &flows), offered(&mut net, shared)),
            }
        }
        run_until(&mut net, start + self.warm_up + self.length);

        let (earlier, (sent_before, dropped_before)) = before;
        let (sent, dropped) = offered(&mut net, shared);
        let policed = self.bottleneck.policer.map(|policer| policer.rate);
        let rate = policed
            .or(self.bottleneck.rate)
            .expect("the link has a bottleneck");
        Outcome {
            flows: (progress(&net, &flows).iter().zip(&earlier))
                .map(|(now, earlier)| now.since(earlier))
                .collect(),
            loss: (dropped - dropped_before) as f64 / (sent - sent_before) as f64,
            capacity: rate as f64 / 8.0 * self.length.as_secs_f64(),
        }
    }

    fn each_way(&self, round_trip: Duration) -> Conditions {
        Conditions::new()
            .with_delay(round_trip / 2)
            .with_jitter(self.jitter)
    }

    fn set_round_trip(&self, net: &mut Network, flows: &[Running], round_trip: Duration) {
        let each_way = self.each_way(round_trip);
        net.set_conditions(each_way);
        let back = each_way
            .with_loss(self.bottleneck.loss)
            .with_burst(self.bottleneck.burst);
        for (sender, receiver) in flows.iter().filter_map(Running::ends) {
            net.link(receiver, sender).set_conditions(back);
        }
    }
}

fn run_until(net: &mut Network, time: Instant) {
    net.run_for(time - net.now());
}

fn progress(net: &Network, flows: &[Running]) -> Vec<Progress> {
    flows.iter().map(|flow| flow.progress(net)).collect()
}

/// The datagrams offered to the bottleneck, and those that it had no room for.
fn offered(net: &mut Network, shared: SharedLinkId) -> (u64, u64) {
    let stats = net.shared_link(shared).stats();
    (stats.sent, stats.congested())
}
