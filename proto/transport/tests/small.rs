//! The smallest hosts, through the public API alone. CI also runs this with no features, where much
//! of the engine is compiled differently.

use std::collections::VecDeque;
use std::time::Duration;

use senet_transport::{
    Config, Delivery, DisconnectReason, Event, Host, Instant, Memory, PeerId, SendError,
};

const MTU: usize = 576;
const MAX_MESSAGE: usize = 1024;
const CONFIG: Config = Config::new().with_mtu(MTU).with_max_message(MAX_MESSAGE);
const TICK: Duration = Duration::from_millis(5);

struct End {
    host: Host<'static, u32>,
    peer: Option<PeerId>,
    messages: Vec<(u8, Delivery, Vec<u8>)>,
    endings: Vec<DisconnectReason>,
}

impl End {
    fn new(seed: u64) -> Self {
        let memory = Box::leak(Box::new(Memory::<1, 2, 2816>::new()));
        let host = Host::with_memory(memory, CONFIG, seed).unwrap();
        Self {
            host,
            peer: None,
            messages: Vec::new(),
            endings: Vec::new(),
        }
    }

    fn take_events(&mut self) {
        while let Some(event) = self.host.poll_event(&mut [0; MAX_MESSAGE]).unwrap() {
            match event {
                Event::Connected { peer, .. } => self.peer = Some(peer),
                Event::Disconnected { reason, .. } => self.endings.push(reason),
                Event::Message {
                    channel,
                    delivery,
                    payload,
                    ..
                } => self.messages.push((channel, delivery, payload.to_vec())),
                _ => {}
            }
        }
    }

    fn send(&mut self, channel: u8, delivery: Delivery, payload: &[u8]) -> bool {
        match self
            .host
            .send(self.peer.unwrap(), channel, delivery, payload)
        {
            Err(SendError::Full) => false,
            other => other.map(|_| true).unwrap(),
        }
    }
}

/// Hosts whose addresses are their indexes. The first is the server.
struct Net {
    now: Instant,
    ends: Vec<End>,
    flying: Vec<(u32, u32, Vec<u8>)>,
    /// The chance in 100 of a loss, and likewise of a copy and of a delay.
    faults: u64,
    longest_to_pass: usize,
    random: u64,
}

impl Net {
    fn of(ends: Vec<End>, seed: u64) -> Self {
        Self {
            now: Instant::ZERO,
            ends,
            flying: Vec::new(),
            faults: 0,
            longest_to_pass: MTU,
            random: seed,
        }
    }

    fn connected(seed: u64) -> Self {
        let mut net = Self::of(vec![End::new(seed), End::new(!seed)], seed);
        net.dial(1);
        assert!(net.ends.iter().all(|end| end.peer.is_some()));
        net
    }

    fn dial(&mut self, from: usize) {
        self.ends[from].host.connect(self.now, 0, 0).unwrap();
        self.run_for(Duration::from_secs(1));
    }

    fn below(&mut self, bound: u64) -> u64 {
        self.random = self
            .random
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (self.random >> 33) % bound
    }

    fn tick(&mut self) {
        self.now += TICK;
        for (from, to, bytes) in std::mem::take(&mut self.flying) {
            let [lost, copied, delayed] = [(); 3].map(|()| self.below(100) < self.faults);
            if !(lost || delayed) && bytes.len() <= self.longest_to_pass {
                self.ends[to as usize]
                    .host
                    .handle_datagram(self.now, from, &bytes);
            }
            if copied || delayed {
                self.flying.push((from, to, bytes));
            }
        }
        for (from, end) in (0..).zip(&mut self.ends) {
            if end.host.poll_timeout().is_some_and(|due| due <= self.now) {
                end.host.handle_timeout(self.now);
                end.take_events();
                while let Some(transmit) = end.host.poll_transmit(self.now, &mut [0; MTU]) {
                    self.flying
                        .push((from, transmit.route.remote, transmit.bytes.to_vec()));
                }
            }
            end.host.check_invariants().unwrap();
        }
    }

    fn run_for(&mut self, duration: Duration) {
        (0..duration.as_micros() / TICK.as_micros()).for_each(|_| self.tick());
    }
}

#[test]
fn every_delivery_keeps_its_promise_both_ways_on_a_bad_link_and_the_pool_empties() {
    for seed in 0..20 {
        let mut net = Net::connected(seed);
        net.faults = 15;
        let script: Vec<_> = (0..200_u8)
            .map(|number| {
                let delivery = [
                    Delivery::Reliable,
                    Delivery::Reliable,
                    Delivery::Unreliable,
                    Delivery::Unsequenced,
                ][net.below(4) as usize];
                let most = [20, MAX_MESSAGE as u64][net.below(2) as usize];
                (
                    net.below(2) as u8,
                    delivery,
                    vec![number; 1 + net.below(most) as usize],
                )
            })
            .collect();
        let mut unsent = [(); 2].map(|()| VecDeque::from(script.clone()));
        for _ in 0..12_000 {
            for (end, unsent) in net.ends.iter_mut().zip(&mut unsent) {
                while unsent.front().is_some_and(|(channel, delivery, payload)| {
                    end.send(*channel, *delivery, payload)
                }) {
                    unsent.pop_front();
                }
            }
            net.tick();
        }

        for (end, channel) in net.ends.iter().flat_map(|end| [(end, 0), (end, 1)]) {
            let numbers = |messages: &[(u8, Delivery, Vec<u8>)], wanted: fn(Delivery) -> bool| {
                let on_channel = messages
                    .iter()
                    .filter(|message| message.0 == channel && wanted(message.1));
                on_channel.map(|message| message.2[0]).collect::<Vec<_>>()
            };
            assert_eq!(
                numbers(&end.messages, Delivery::is_reliable),
                numbers(&script, Delivery::is_reliable),
                "seed {seed}"
            );
            assert!(!numbers(&end.messages, |delivery| !delivery.is_reliable()).is_empty());
            assert!(
                numbers(&end.messages, |delivery| delivery != Delivery::Unsequenced)
                    .is_sorted_by(|a, b| a < b)
            );
            assert!(
                end.messages
                    .iter()
                    .all(|(.., payload)| *payload == script[usize::from(payload[0])].2)
            );
        }

        net.faults = 0;
        let client = &mut net.ends[1];
        client.host.disconnect(client.peer.unwrap(), 0).unwrap();
        net.run_for(Duration::from_secs(2));
        for (end, reason) in net
            .ends
            .iter()
            .zip([DisconnectReason::Remote, DisconnectReason::Local])
        {
            assert_eq!(end.endings, [reason]);
            assert_eq!(
                (end.host.memory().incoming, end.host.memory().outgoing),
                (0, 0)
            );
        }
    }
}

#[test]
fn a_channel_that_always_has_more_does_not_starve_the_other() {
    let mut net = Net::connected(1);
    for _ in 0..200 {
        net.ends[1].send(1, Delivery::Reliable, b"other");
        while net.ends[1].send(0, Delivery::Reliable, &[0; 300]) {}
        net.tick();
    }
    let count = |channel| {
        net.ends[0]
            .messages
            .iter()
            .filter(|message| message.0 == channel)
            .count()
    };
    // Under credit, so small a pool takes one command a round trip: a hundred in all.
    assert!(
        count(0).min(count(1)) >= 49 && count(0) + count(1) >= 100,
        "{} and {}",
        count(0),
        count(1)
    );
}

#[test]
fn a_second_client_is_turned_away_and_a_restarted_one_is_not() {
    let mut net = Net::connected(1);
    net.ends.push(End::new(2));
    net.dial(2);
    assert_eq!((net.ends[2].peer, net.ends[2].endings.len()), (None, 1));

    net.ends[1] = End::new(3);
    net.dial(1);
    assert!(net.ends[1].send(0, Delivery::Reliable, b"back"));
    net.run_for(Duration::from_secs(2));
    assert_eq!(net.ends[0].endings, [DisconnectReason::Replaced]);
    assert_eq!(
        net.ends[0].messages,
        [(0, Delivery::Reliable, b"back".to_vec())]
    );
}

#[test]
fn a_broadcast_reaches_the_only_peer() {
    let mut net = Net::connected(1);
    assert_eq!(
        net.ends[0]
            .host
            .broadcast(1, Delivery::Reliable, &[7; 1000]),
        1
    );
    net.run_for(Duration::from_secs(1));
    assert_eq!(
        net.ends[1].messages,
        [(1, Delivery::Reliable, vec![7; 1000])]
    );
}

#[test]
fn an_idle_connection_lasts_but_one_whose_long_datagrams_vanish_ends() {
    let mut net = Net::connected(1);
    net.longest_to_pass = 200;
    net.run_for(Duration::from_secs(60));
    assert_eq!(net.ends[1].endings, []);

    assert!(net.ends[1].send(0, Delivery::Reliable, &[0; 400]));
    net.run_for(Duration::from_secs(30));
    let reason = match cfg!(feature = "adaptive") {
        true => DisconnectReason::MtuTooLarge,
        false => DisconnectReason::Timeout,
    };
    assert_eq!(net.ends[1].endings, [reason]);
}

#[test]
fn a_checksum_is_refused_without_its_feature_rather_than_left_out() {
    let mut memory = Memory::<1, 1, 4096>::new();
    let host = Host::<u32>::with_memory(&mut memory, CONFIG.with_checksum(true), 0);
    assert_eq!(host.is_ok(), cfg!(feature = "checksum"));
}

#[test]
fn a_lent_filter_refuses_and_admits() {
    let mut net = Net::of(vec![End::new(1), End::new(2), End::new(3)], 0);
    let only_two = |address, _| if address == 2 { Ok(()) } else { Err(403) };
    net.ends[0].host.lend_filter(Box::leak(Box::new(only_two)));

    net.dial(1);
    net.dial(2);

    assert_eq!((net.ends[1].peer, net.ends[1].endings.len()), (None, 1));
    assert!(net.ends[2].peer.is_some());
}

#[cfg(feature = "compression")]
#[test]
fn a_lent_compressor_shortens_datagrams() {
    use senet_transport::wire::{MAX_MTU, RangeCoder};

    let mut net = Net::of(vec![End::new(1), End::new(2)], 0);
    for end in &mut net.ends {
        let (coder, scratch) = (Box::new(RangeCoder::new()), Box::new([0; MAX_MTU]));
        end.host
            .lend_compressor(Box::leak(coder), Box::leak(scratch));
    }
    net.dial(1);
    net.longest_to_pass = 100;

    assert!(net.ends[1].send(0, Delivery::Reliable, &[7; 500]));
    net.run_for(Duration::from_secs(1));

    assert_eq!(
        net.ends[0].messages,
        [(0, Delivery::Reliable, vec![7; 500])]
    );
}
