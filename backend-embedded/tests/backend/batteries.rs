//! Connections that are quiet for minutes at a time.

use std::time::Duration;

use senet_embedded::{Config, Delivery, DisconnectReason, Event, Host};
use senet_proto::sim::{HostNode, Network, Program, Recorder, Socket};

use crate::simulated::{Pair, host, round_trip};
use crate::{CONFIG, SECOND};

const HOUR: Duration = Duration::from_secs(3600);
const LOW_POWER: Config = CONFIG.with_low_power();

fn connect<P: Program>(config: Config, encrypted: bool, program: P) -> Pair<P> {
    let hosts = [1, 2].map(|seed| host(config, seed, encrypted));
    Pair::connect(Network::new(round_trip(100), 0), hosts, program)
}

struct WakeUps(usize);

impl Program for WakeUps {
    fn handle_event(&mut self, _: &mut Host<'static>, _: &mut Socket, event: Event<'_>) {
        assert!(matches!(event, Event::Connected { .. }), "{event:?}");
    }

    fn update(&mut self, _: &mut Host<'static>, _: &mut Socket) {
        self.0 += 1;
    }
}

#[test]
fn an_idle_hour_takes_a_few_dozen_wake_ups() {
    let long_keep_alive = CONFIG.with_keep_alive(600 * SECOND);
    for (name, config, encrypted) in [
        ("low power", LOW_POWER, false),
        ("low power, encrypted", LOW_POWER, true),
        (
            "low power, no extensions",
            LOW_POWER.with_extensions(false),
            false,
        ),
        ("keep-alive alone", long_keep_alive, false),
    ] {
        let mut pair = connect(config, encrypted, WakeUps(0));
        let ((datagrams, bytes), before) = (pair.traffic(), pair.net[pair.device].program.0);
        pair.net.run_for(10 * HOUR);
        let wake_ups = (pair.net[pair.device].program.0 - before) / 10;
        let (datagrams, bytes) = (
            (pair.traffic().0 - datagrams) / 10,
            (pair.traffic().1 - bytes) / 10,
        );
        println!("{name}: {wake_ups} wake-ups, {datagrams} datagrams and {bytes} bytes an hour");
        assert!(wake_ups <= 36 && (10..=24).contains(&datagrams), "{name}");
        assert_eq!(pair.net[pair.server].program.endings(), []);
    }
}

#[test]
fn a_report_to_a_server_that_has_restarted_or_gone_costs_little() {
    for case in 0..12 {
        let (timeout, restarts) = ([60 * SECOND, HOUR, 24 * HOUR][case % 3], case < 9);
        let config = LOW_POWER
            .with_timeout(Some(timeout))
            .with_extensions(case / 3 != 1);
        let encrypted = case / 3 == 2;
        let mut pair = connect(config, encrypted, Recorder::new());
        pair.net[pair.server].host = host(config, 3, encrypted);
        pair.net.link(pair.device, pair.server).set_down(!restarts);
        let (_, before) = pair.traffic();

        let device = &mut pair.net[pair.device].host;
        device
            .send(pair.to_server, 0, Delivery::Reliable, &[0; 16])
            .unwrap();
        pair.net.run_for(timeout + SECOND);
        let bytes = pair.traffic().1 - before;
        println!("case {case}: {bytes} bytes");
        assert_eq!(
            pair.net[pair.device].program.endings(),
            [(pair.to_server, DisconnectReason::Timeout)]
        );
        assert!(bytes < 50_000, "case {case}");
    }
}

#[test]
fn a_dial_with_a_long_timeout_backs_off() {
    let mut net = Network::new(round_trip(100), 0);
    let [device, server] =
        [(); 2].map(|()| net.add_host(LOW_POWER.with_timeout(Some(HOUR)), Recorder::new()));
    net.link(device, server).set_down(true);
    let now = net.now();
    net[device].host.connect(now, server.address(), 0).unwrap();
    net.run_for(HOUR + SECOND);
    assert_eq!(net[device].program.endings().len(), 1);
    assert!((10..100).contains(&net.link(device, server).stats().sent));
}

#[test]
fn a_short_timeout_counts_from_the_oldest_unanswered_send() {
    for is_answered in [true, false] {
        let mut pair = connect(LOW_POWER.with_timeout(Some(HOUR)), false, Recorder::new());
        pair.net.run_for(300 * SECOND);
        pair.net
            .link(pair.device, pair.server)
            .set_down(!is_answered);
        let device = &mut pair.net[pair.device].host;
        device
            .send(pair.to_server, 0, Delivery::Reliable, b"report")
            .unwrap();
        device
            .set_timeout(pair.to_server, Some(10 * SECOND))
            .unwrap();

        pair.net.run_for(SECOND * 99 / 10);
        assert_eq!(pair.net[pair.device].program.endings(), []);
        pair.net.run_for(SECOND / 5);
        assert_eq!(
            pair.net[pair.device].program.endings().is_empty(),
            is_answered
        );
    }
}

#[test]
fn a_device_that_reboots_on_its_address_is_in_within_five_seconds() {
    for case in 0..32 {
        let [encrypted, same_seed, low_power, long_idle, full] =
            [0, 1, 2, 3, 4].map(|bit| case >> bit & 1 == 1);
        let config = if low_power {
            LOW_POWER.with_timeout(Some(HOUR))
        } else {
            CONFIG
        };
        let config = config.with_peers(if full { 1 } else { 4 });
        let mut pair = connect(config, encrypted, Recorder::new());
        for reboot in 1..=5 {
            pair.net
                .run_for(if long_idle { 100 * SECOND } else { SECOND / 10 });
            let (now, seed) = (pair.net.now(), if same_seed { 1 } else { 10 + reboot });
            let mut device = host(config, seed, encrypted);
            let peer = device.connect(now, pair.server.address(), 0).unwrap();
            pair.net[pair.device] = HostNode::new(device, Recorder::new());

            let device = pair.device;
            pair.net
                .run_until(5 * SECOND, |net| !net[device].program.peers().is_empty());
            let sent = pair.net[device]
                .host
                .send(peer, 0, Delivery::Reliable, b"up");
            assert!(sent.is_ok(), "case {case}, reboot {reboot}");
            pair.net.run_for(now + 5 * SECOND - pair.net.now());
            let heard = pair.net[pair.server].program.messages(0).len();
            assert_eq!(heard as u64, reboot, "case {case}");
        }
    }
}
