//! Two machines with their own crystals, and a path on which each message has its own delay.

use std::collections::BTreeSet;
use std::time::Duration;

use senet_proto::Instant;
use senet_proto::clock::Clock;
use senet_proto::sim::Rng;

use crate::outbox::Outbox;

pub const LEADER: u8 = 0;
pub const FOLLOWER: u8 = 1;
pub const CHANNEL: u8 = 3;

pub struct Machine {
    pub clock: Clock<u8>,
    /// The local clock's reading at the start, in microseconds.
    pub origin: u64,
    pub ppm: i64,
}

impl Machine {
    pub fn local(&self, true_micros: u64) -> Instant {
        let gained = true_micros as i64 * self.ppm / 1_000_000;
        Instant::from_micros((self.origin + true_micros).strict_add_signed(gained))
    }
}

pub struct Pair {
    pub machines: [Machine; 2],
    pub delay: Duration,
    pub jitter: Duration,
    pub loss: f64,
    /// The share of messages that are held up for as much as a second more.
    pub spikes: f64,
    pub lost: u32,
    pub now: u64,
    rng: Rng,
    /// By time of arrival and addressee.
    in_flight: BTreeSet<(u64, u8, Vec<u8>)>,
    last_reading: Option<(u64, Instant)>,
    /// The least and the greatest rate of the follower's shared time.
    pub rates: (f64, f64),
}

impl Pair {
    /// A round trip of 100 ms, uniform within 20 ms each way, with 10 % loss each way.
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::new(seed);
        let origins = [rng.below(1 << 44), rng.below(1 << 44)];
        let follower = Clock::follower(Instant::from_micros(origins[1]), CHANNEL, LEADER);
        Self {
            machines: [
                Machine {
                    clock: Clock::leader(CHANNEL),
                    origin: origins[0],
                    ppm: 0,
                },
                Machine {
                    clock: follower,
                    origin: origins[1],
                    ppm: 0,
                },
            ],
            delay: Duration::from_millis(50),
            jitter: Duration::from_millis(20),
            loss: 0.1,
            spikes: 0.0,
            lost: 0,
            now: 0,
            rng,
            in_flight: BTreeSet::new(),
            last_reading: None,
            rates: (1.0, 1.0),
        }
    }

    pub fn time(&self, who: u8) -> Option<Instant> {
        let machine = &self.machines[usize::from(who)];
        machine.clock.time(machine.local(self.now))
    }

    /// How far the machines' shared times are apart, in milliseconds.
    pub fn error_ms(&self) -> f64 {
        let [a, b] = [LEADER, FOLLOWER].map(|who| self.time(who).unwrap().as_micros());
        a.abs_diff(b) as f64 / 1000.0
    }

    /// Runs both programs every 10 ms, and keeps track of the follower's rate.
    pub fn run(&mut self, seconds: f64) {
        for _ in 0..(seconds * 100.0) as u64 {
            self.now += 10_000;
            while self
                .in_flight
                .first()
                .is_some_and(|message| message.0 <= self.now)
            {
                let (at, to, payload) = self.in_flight.pop_first().unwrap();
                let (machine, mut outbox) =
                    (&mut self.machines[usize::from(to)], Outbox::default());
                let (now, arrived) = (machine.local(self.now), machine.local(at));
                let before = machine.clock.time(now);
                machine
                    .clock
                    .handle_message(now, &mut outbox, 1 - to, CHANNEL, &payload, arrived);
                assert!(
                    before.is_none() || before == machine.clock.time(now),
                    "the time stepped"
                );
                self.post(outbox);
            }
            let mut outbox = Outbox::default();
            for machine in &mut self.machines {
                machine
                    .clock
                    .handle_timeout(machine.local(self.now), &mut outbox);
            }
            self.post(outbox);
            self.read_follower();
        }
    }

    fn read_follower(&mut self) {
        let reading = self.time(FOLLOWER).map(|time| (self.now, time));
        if let Some((then, earlier)) = self.last_reading {
            let (_, time) = reading.expect("a synchronised clock stays so");
            let rate = (time - earlier).as_micros() as f64 / (self.now - then) as f64;
            self.rates = (self.rates.0.min(rate), self.rates.1.max(rate));
        }
        self.last_reading = reading;
    }

    fn post(&mut self, outbox: Outbox) {
        for sent in outbox.sent {
            let mut delay = self.delay - self.jitter + self.rng.duration(2 * self.jitter);
            if self.rng.chance(self.spikes) {
                delay += self.rng.duration(Duration::from_secs(1));
            }
            if self.rng.chance(self.loss) {
                self.lost += 1;
            } else {
                self.in_flight.insert((
                    self.now + delay.as_micros() as u64,
                    sent.peer,
                    sent.payload,
                ));
            }
        }
    }
}
