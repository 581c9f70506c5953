//! Mistakes in a program that must not wedge its device.

use senet_embedded::{Delivery, DisconnectReason, Event, Host, Instant, PeerId};

use crate::{CONFIG, SECOND};

/// Two hosts whose addresses are their places, with the first's id for the second and the reverse.
fn connect(now: Instant) -> ([Host<'static, u32>; 2], [PeerId; 2]) {
    let mut hosts = [1, 2].map(|seed| Host::new(CONFIG, seed).unwrap());
    hosts[0].connect(now, 1, 0).unwrap();
    exchange(now, &mut hosts);
    let peers = hosts
        .each_mut()
        .map(|host| host.poll_event(&mut []).unwrap().unwrap().peer());
    (hosts, peers)
}

fn exchange(now: Instant, hosts: &mut [Host<'_, u32>; 2]) {
    for from in [0, 1, 0, 1] {
        hosts[from].handle_timeout(now);
        while let Some(transmit) = hosts[from].poll_transmit(now, &mut [0; CONFIG.mtu]) {
            hosts[1 - from].handle_datagram(now, from as u32, transmit.bytes);
        }
    }
}

#[test]
fn a_message_that_is_too_long_for_the_inbox_goes_with_its_connection() {
    for closer in [0, 1] {
        let (mut hosts, peers) = connect(Instant::ZERO);
        for len in [100, 10, 1000] {
            hosts[0]
                .send(peers[0], 0, Delivery::Reliable, &vec![0; len])
                .unwrap();
        }
        exchange(Instant::ZERO, &mut hosts);
        for _ in 0..3 {
            assert_eq!(hosts[1].poll_event(&mut [0; 50]).unwrap_err().needed, 100);
        }

        hosts[closer].disconnect_now(peers[closer], 0).unwrap();
        exchange(Instant::ZERO, &mut hosts);
        let mut inbox = [0; 50];
        let event = hosts[1].poll_event(&mut inbox);
        assert!(
            matches!(event, Ok(Some(Event::Disconnected { .. }))),
            "{event:?}"
        );
        assert_eq!(hosts[1].connections().count(), 0);
        hosts[1].check_invariants().unwrap();
    }
}

#[test]
fn a_program_that_enlarges_its_inbox_loses_nothing_of_a_connection_that_has_ended() {
    let (mut hosts, peers) = connect(Instant::ZERO);
    for len in [100, 1000] {
        hosts[0]
            .send(peers[0], 0, Delivery::Reliable, &vec![0; len])
            .unwrap();
    }
    exchange(Instant::ZERO, &mut hosts);
    hosts[1].disconnect_now(peers[1], 0).unwrap();
    for len in [100, 1000] {
        let mut inbox = vec![0; hosts[1].poll_event(&mut []).unwrap_err().needed];
        assert_eq!(
            hosts[1]
                .poll_event(&mut inbox)
                .unwrap()
                .unwrap()
                .payload()
                .len(),
            len
        );
    }
}

#[test]
fn timers_go_on_after_the_clock_has_stepped_back() {
    let wraps = [1 << 32, 1000 << 32, 2_000_000].map(Instant::from_micros);
    for before in wraps {
        let (mut hosts, peers) = connect(before);
        hosts[0]
            .send(peers[0], 0, Delivery::Reliable, b"lost once")
            .unwrap();
        hosts[0]
            .poll_transmit(before, &mut [0; CONFIG.mtu])
            .unwrap();

        let mut now = Instant::ZERO;
        exchange(now, &mut hosts);
        while !hosts[1].has_event() {
            now = hosts[0].poll_timeout().unwrap();
            assert!(now < Instant::ZERO + SECOND, "{now:?}");
            exchange(now, &mut hosts);
        }
        let mut inbox = [0; 16];
        let event = hosts[1].poll_event(&mut inbox).unwrap();
        assert!(
            matches!(event, Some(Event::Message { arrived, .. }) if arrived == now),
            "{event:?}"
        );

        while !hosts[0].has_event() {
            now = hosts[0].next_timer().unwrap();
            hosts[0].handle_timeout(now);
        }
        let event = hosts[0].poll_event(&mut inbox).unwrap();
        assert!(matches!(
            event,
            Some(Event::Disconnected {
                reason: DisconnectReason::Timeout,
                ..
            })
        ));
        assert!((19_000..22_000).contains(&now.as_millis()), "{now:?}");
    }
}
