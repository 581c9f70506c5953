//! A 256 KiB image through a 4 KiB pool.

use std::time::Duration;

use senet_embedded::{Config, Delivery, Event, Host, Instant, PeerId};
use senet_proto::sim::{Conditions, HostNode, Network, Program, Socket};

use crate::simulated::{Pair, host, round_trip};
use crate::{CONFIG, SECOND, payload};

const IMAGE: usize = 256 << 10;
const SECTOR: usize = 64 << 10;
const COMMANDS: u8 = 0;
const UPDATES: u8 = 1;

#[derive(Default)]
struct Device {
    erase_time: Duration,
    erasing: Option<(PeerId, Instant)>,
    stored: Vec<u8>,
    commands: Vec<Instant>,
}

impl Program for Device {
    fn handle_event(&mut self, host: &mut Host<'static>, socket: &mut Socket, event: Event<'_>) {
        match event {
            Event::Piece {
                peer,
                offset,
                payload,
                ..
            } => {
                assert_eq!((self.erasing, offset), (None, self.stored.len()));
                self.stored.extend(payload);
                if self.stored.len() / SECTOR > offset / SECTOR && !self.erase_time.is_zero() {
                    host.pause_channel(peer, UPDATES).unwrap();
                    self.erasing = Some((peer, socket.now() + self.erase_time));
                }
            }
            Event::Message { .. } => self.commands.push(socket.now()),
            Event::Disconnected { reason, .. } => panic!("{reason}"),
            _ => {}
        }
    }

    fn update(&mut self, host: &mut Host<'static>, socket: &mut Socket) {
        if let Some((peer, _)) = self.erasing.take_if(|(_, until)| *until <= socket.now()) {
            host.resume_channel(peer, UPDATES).unwrap();
        }
        host.check_invariants().unwrap();
    }

    fn poll_timeout(&self) -> Option<Instant> {
        self.erasing.map(|(_, until)| until)
    }
}

/// A link whose rate spaces datagrams, so that the device reads each before the next.
fn link(loss: f64) -> Conditions {
    let mut conditions = round_trip(100).with_loss(loss);
    conditions.rate = Some(10_000_000);
    conditions
}

/// Sends the image, and a command every 300 ms. Returns the time that it took, and each command did.
fn update(
    config: Config,
    encrypted: bool,
    net: Network,
    erase_time: Duration,
) -> (Duration, Vec<Duration>) {
    let small = config
        .with_peers(1)
        .with_memory(Some(4096))
        .with_max_message(1024)
        .with_max_stream(IMAGE);
    let hosts = [
        host(small, 1, encrypted),
        host(config.with_max_message(IMAGE), 2, encrypted),
    ];
    let mut pair = Pair::connect(
        net,
        hosts,
        Device {
            erase_time,
            ..Device::default()
        },
    );
    let (image, start, mut sent) = (payload(0, IMAGE), pair.net.now(), Vec::new());
    pair.net[pair.server]
        .host
        .send(pair.to_device, UPDATES, Delivery::Reliable, &image)
        .unwrap();
    let device = pair.device;
    while !pair.net.run_until(SECOND * 3 / 10, |net| {
        net[device].program.stored.len() == IMAGE
    }) {
        sent.push(pair.net.now());
        pair.net[pair.server]
            .host
            .send(pair.to_device, COMMANDS, Delivery::Reliable, &[0; 40])
            .unwrap();
    }
    let took = pair.net.now() - start;
    pair.net.run_for(5 * SECOND);
    let Device {
        stored, commands, ..
    } = &pair.net[device].program;
    assert!(*stored == image && commands.len() == sent.len());
    (
        took,
        commands
            .iter()
            .zip(sent)
            .map(|(&arrived, sent)| arrived - sent)
            .collect(),
    )
}

#[test]
fn an_update_is_as_fast_with_extensions_and_encryption_as_without() {
    for (mtu, loss) in [(576, 0.0), (1200, 0.0), (250, 0.0), (576, 0.02)] {
        let times = [(false, false), (true, false), (true, true)].map(|(extensions, encrypted)| {
            let config = CONFIG.with_mtu(mtu).with_extensions(extensions);
            update(
                config,
                encrypted,
                Network::new(link(loss), 1),
                Duration::ZERO,
            )
            .0
        });
        println!("MTU {mtu}, loss {loss}: {times:.1?}");
        assert!(times.iter().all(|time| *time < times[0] * 5 / 4));
    }
}

#[test]
fn commands_pass_while_the_updates_channel_is_paused() {
    for case in 0..12 {
        let config = CONFIG
            .with_mtu([576, 250, 700, 1200][case / 3])
            .with_extensions(case % 3 > 0);
        let erase_time = [2 * SECOND, 2 * SECOND, 30 * SECOND][case % 3];
        let (took, delays) = update(
            config,
            case % 3 == 2,
            Network::new(link(0.0), 0),
            erase_time,
        );
        let longest = *delays.iter().max().unwrap();
        println!("case {case}: {took:.1?}, commands within {longest:.1?}");
        assert!(
            took > 3 * erase_time && took < 3 * erase_time + 20 * SECOND,
            "case {case}"
        );
        // A sender without extensions may have its whole window taken up by the paused channel.
        assert!(longest < SECOND / 4 || !config.extensions, "case {case}");
    }
}

/// Reads nothing until it is told to.
struct Busy;

impl Program for Busy {
    fn handle_event(&mut self, host: &mut Host<'static>, _: &mut Socket, event: Event<'_>) {
        host.pause(event.peer()).unwrap();
    }
}

#[test]
fn what_had_arrived_on_a_paused_channel_waits_in_order_until_it_resumes_or_the_connection_ends() {
    for ends in [false, true] {
        let mut pair = Pair::connect(
            Network::new(link(0.0), 0),
            [1, 2].map(|seed| host(CONFIG, seed, false)),
            Busy,
        );
        for number in 0..6 {
            pair.net[pair.server]
                .host
                .send(pair.to_device, number % 2, Delivery::Reliable, &[number])
                .unwrap();
        }
        pair.net.run_for(SECOND);
        let HostNode { mut host, .. } = pair.net.remove(pair.device);
        let (peer, mut heard) = (pair.to_server, Vec::<u8>::new());
        let mut read = |host: &mut Host<'_>| {
            host.check_invariants().unwrap();
            while let Some(event) = host.receive(peer, &mut [0]).unwrap() {
                heard.extend(event.payload());
            }
            heard.clone()
        };
        host.pause_channel(peer, 0).unwrap();
        assert!(host.pause_channel(peer, 2).is_err());
        assert_eq!(read(&mut host), [1, 3, 5]);
        match ends {
            true => host.disconnect_now(peer, 0).unwrap(),
            false => host.resume_channel(peer, 0).unwrap(),
        }
        assert_eq!(read(&mut host), [1, 3, 5, 0, 2, 4]);
    }
}
