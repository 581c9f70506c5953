use std::time::Duration;

use senet_embedded::smoltcp::socket::udp::Socket;
use senet_embedded::{BindError, Delivery, DisconnectReason, Instant, Route, UdpDriver};

use crate::lan::{LATENCY, Lan, PORT, at, socket, socket_set};
use crate::{CONFIG, MTU, SECOND, payload};

const IPV4: [&str; 3] = ["10.0.0.1", "10.0.0.2", "10.0.0.3"];
const IPV6: [&str; 3] = ["fd00::1", "fd00::2", "fd00::3"];

#[test]
fn one_host_echoes_to_ipv4_and_ipv6_clients() {
    let mut lan = Lan::default();
    let server = lan.add(CONFIG, &[IPV4[0], IPV6[0]]);
    lan.program(server).echoes = true;
    for ips in [IPV4, IPV6] {
        let client = lan.add(CONFIG, &[ips[1]]);
        let peer = lan.dial(client, ips[0]);
        lan.run_for(SECOND);
        let message = payload(client, 4000);
        lan.program(client)
            .host
            .send(peer, 0, Delivery::Reliable, &message)
            .unwrap();
        lan.run_for(SECOND);

        assert_eq!(lan.program(client).messages, [message]);
        assert_eq!(lan.program(server).connected.last().unwrap().1, at(ips[1]));
    }
}

#[test]
fn the_first_datagram_waits_for_its_neighbour_and_is_not_lost() {
    for ips in [IPV4, IPV6] {
        let mut lan = Lan::default();
        let [server, client] = [0, 1].map(|index| lan.add(CONFIG, &[ips[index]]));
        lan.dial(client, ips[0]);
        lan.run_for(10 * LATENCY);
        assert_eq!(lan.program(server).connected.len(), 1);
    }
}

#[test]
fn an_idle_chip_sleeps_between_pings() {
    let mut lan = Lan::default();
    let [server, client] = [0, 1].map(|index| lan.add(CONFIG, &[IPV4[index]]));
    lan.run_for(10 * SECOND);
    assert!(lan.chips[server].polls <= 1);

    lan.dial(client, IPV4[0]);
    lan.run_for(60 * SECOND);
    assert_eq!(lan.program(server).host.peers().count(), 1);
    assert!(
        lan.chips[server].polls < 60 * 12,
        "{} polls",
        lan.chips[server].polls
    );
}

#[test]
fn a_peer_that_stops_answering_arp_does_not_hold_up_the_other() {
    const TICK: Duration = Duration::from_millis(50);
    for ips in [IPV4, IPV6] {
        let mut lan = Lan::default();
        // With no timeout, the dead peer outlasts its entry in the neighbour cache.
        let [server, dead, live] = ips.map(|ip| lan.add(CONFIG.with_timeout(None), &[ip]));
        lan.dial(dead, ips[0]);
        lan.dial(live, ips[0]);
        lan.run_for(3 * SECOND);
        assert_eq!(lan.program(server).connected.len(), 2);
        lan.chips[dead].plugged_in = false;
        lan.run_for(61 * SECOND);

        let requests_before = lan.neighbour_requests;
        for tick in 0..200 {
            let sent = lan.now;
            // Unreliable, so that no resend hides a datagram that was thrown out.
            let host = &mut lan.program(server).host;
            host.broadcast(0, Delivery::Unreliable, &[tick]);
            lan.run_for(TICK);
            assert_eq!(lan.program(live).messages.last(), Some(&vec![tick]));
            let delay = *lan.program(live).arrivals.last().unwrap() - sent;
            assert!(
                delay <= Duration::from_millis(20) + 2 * LATENCY,
                "{delay:?}"
            );
        }
        assert!(
            lan.neighbour_requests - requests_before >= 3,
            "nobody was missing"
        );

        lan.chips[dead].plugged_in = true;
        let host = &mut lan.program(server).host;
        assert_eq!(host.broadcast(1, Delivery::Reliable, b"back"), 2);
        lan.run_for(5 * SECOND);
        assert!(lan.program(dead).messages.contains(&b"back".to_vec()));
    }
}

#[test]
fn dialling_a_missing_neighbour_does_not_starve_the_next_dial() {
    let mut lan = Lan::default();
    let [client, _server] = [0, 1].map(|index| lan.add(CONFIG, &[IPV4[index]]));
    lan.dial(client, IPV4[2]);
    let live = lan.dial(client, IPV4[1]);
    lan.run_for(3 * SECOND);
    assert_eq!(lan.program(client).connected, [(live, at(IPV4[1]))]);
}

#[test]
fn addresses_that_cannot_be_reached_end_in_a_timeout() {
    let mut lan = Lan::default();
    let client = lan.add(CONFIG, &[IPV4[0]]);
    for ip in ["0.0.0.0", "192.0.2.1", IPV6[1]] {
        lan.dial(client, ip);
    }
    let mixed = Route {
        remote: at(IPV4[1]),
        local: Some(at(IPV6[0])),
    };
    lan.chips[client]
        .program
        .host
        .connect(lan.now, mixed, 0)
        .unwrap();
    lan.run_for(30 * SECOND);
    assert_eq!(
        lan.program(client).disconnected,
        [DisconnectReason::Timeout; 4]
    );
}

#[test]
fn a_full_adapter_delays_datagrams_and_loses_none() {
    let mut lan = Lan::default();
    let [server, client] = [0, 1].map(|index| lan.add(CONFIG, &[IPV4[index]]));
    let peer = lan.dial(client, IPV4[0]);
    lan.run_for(SECOND);

    lan.chips[client].network.device.room = 1;
    let messages: Vec<_> = (0..40).map(|index| payload(index, 500)).collect();
    for message in &messages {
        lan.program(client)
            .host
            .send(peer, 0, Delivery::Unreliable, message)
            .unwrap();
    }
    lan.run_for(SECOND);
    assert!(lan.chips[client].network.device.was_full);
    assert!(lan.program(server).messages == messages);
}

#[test]
fn a_host_answers_from_the_address_that_was_dialled() {
    let mut lan = Lan::default();
    lan.add(CONFIG, &IPV4[..2]);
    let client = lan.add(CONFIG, &[IPV4[2]]);
    let peer = lan.dial(client, IPV4[1]);
    lan.run_for(SECOND);
    assert_eq!(lan.program(client).connected, [(peer, at(IPV4[1]))]);
}

#[test]
fn a_broadcast_is_answered_from_the_hosts_own_address() {
    let mut lan = Lan::default();
    let [_server, client] = [0, 1].map(|index| lan.add(CONFIG, &[IPV4[index]]));
    let peer = lan.dial(client, "255.255.255.255");
    lan.run_for(SECOND);
    assert_eq!(lan.program(client).connected, [(peer, at(IPV4[0]))]);
}

#[test]
fn the_programs_other_sockets_are_served_and_wake_the_chip() {
    let mut lan = Lan::default();
    let handles = [0, 1].map(|index| {
        lan.add(CONFIG, &[IPV4[index]]);
        let mut other = socket(16);
        other.bind(53).unwrap();
        lan.chips[index].network.sockets.add(other)
    });
    let to = std::net::SocketAddr::new(at(IPV4[1]).ip(), 53);
    let sender = lan.chips[0]
        .network
        .sockets
        .get_mut::<Socket<'_>>(handles[0]);
    sender.send_slice(b"other", to).unwrap();
    lan.run_for(10 * LATENCY);

    let receiver = lan.chips[1]
        .network
        .sockets
        .get_mut::<Socket<'_>>(handles[1]);
    assert_eq!(receiver.recv().unwrap().0, b"other");
}

#[test]
fn a_flood_does_not_stop_the_timers() {
    let mut lan = Lan::default();
    let client = lan.add(CONFIG, &[IPV4[0]]);
    lan.dial(client, IPV4[1]);
    let chip = &mut lan.chips[client];
    chip.network
        .device
        .received
        .extend(std::iter::repeat_n(vec![0xFF; 60], 10_000));
    for tenth in 0..3000 {
        chip.poll(lan.now + SECOND / 10 * tenth);
    }
    assert_eq!(chip.program.disconnected, [DisconnectReason::Timeout]);
}

#[test]
fn acks_that_arrived_while_the_program_was_busy_are_read_before_the_timers_run() {
    let mut lan = Lan::default();
    let server = lan.add(CONFIG.with_timeout(None), &[IPV4[0]]);
    let client = lan.add(CONFIG, &[IPV4[1]]);
    let peer = lan.dial(client, IPV4[0]);
    lan.run_for(SECOND);

    lan.program(client)
        .host
        .send(peer, 0, Delivery::Reliable, b"last")
        .unwrap();
    lan.chips[client].poll(lan.now);
    lan.chips[client].frozen = true;
    lan.chips[client]
        .network
        .device
        .received
        .extend(vec![vec![0xFF; 60]; 5]);
    lan.run_for(25 * SECOND);
    lan.chips[client].frozen = false;
    lan.run_for(SECOND);

    assert_eq!(lan.program(server).messages, [b"last"]);
    assert_eq!(lan.program(client).disconnected, []);
}

#[test]
fn bind_names_what_is_wrong() {
    let bind = |len, port| UdpDriver::bind(&mut socket_set(), socket(len), port, &CONFIG).err();
    assert_eq!(bind(MTU, PORT), None);
    assert_eq!(bind(MTU, 0), Some(BindError::ZeroPort));
    assert_eq!(
        bind(MTU - 1, PORT),
        Some(BindError::BufferTooSmall { needed: MTU })
    );
}

#[test]
fn with_a_checksum_the_socket_must_hold_what_stock_enet_sends_over_the_mtu() {
    let config = CONFIG.with_checksum(true);
    let bind = |len| UdpDriver::bind(&mut socket_set(), socket(len), PORT, &config).err();
    assert_eq!(bind(MTU + 4), None);
    assert_eq!(
        bind(MTU),
        Some(BindError::BufferTooSmall { needed: MTU + 4 })
    );
}

#[test]
fn a_chip_whose_adapter_takes_nothing_sleeps_and_times_out() {
    let mut lan = Lan::default();
    let [_server, client] = [0, 1].map(|index| lan.add(CONFIG, &[IPV4[index]]));
    let peer = lan.dial(client, IPV4[0]);
    lan.run_for(SECOND);
    (
        lan.chips[client].network.device.room,
        lan.chips[client].polls,
    ) = (0, 0);
    let host = &mut lan.program(client).host;
    host.send(peer, 0, Delivery::Reliable, &[0; 2000]).unwrap();
    lan.run_for(21 * SECOND);
    assert_eq!(
        lan.program(client).disconnected,
        [DisconnectReason::Timeout]
    );
    assert!(
        lan.chips[client].polls < 300,
        "{} polls",
        lan.chips[client].polls
    );
}

#[test]
fn more_clients_than_the_neighbour_cache_holds_lose_nothing() {
    const CLIENTS: usize = 24;
    for prefix in ["10.0.0.", "fd00::"] {
        let mut lan = Lan::default();
        let ip = |index: usize| format!("{prefix}{}", index + 1);
        let server = lan.add(CONFIG.with_peers(2 * CLIENTS), &[&ip(0)]);
        for client in 1..=CLIENTS {
            lan.add(CONFIG, &[&ip(client)]);
            lan.dial(client, &ip(0));
        }
        lan.run_for(2 * SECOND);
        assert_eq!(lan.program(server).connected.len(), CLIENTS);

        // Nor does one that has gone use up the requests.
        lan.chips[CLIENTS].plugged_in = false;
        let sent: Vec<_> = (0..50).map(|tick| vec![tick]).collect();
        for message in &sent {
            lan.program(server)
                .host
                .broadcast(0, Delivery::Unreliable, message);
            lan.run_for(SECOND / 10);
        }
        for client in 1..CLIENTS {
            assert_eq!(lan.program(client).messages, sent, "client {client}");
        }
    }
}

#[test]
fn a_clock_that_wraps_while_a_neighbour_is_missing_blocks_nothing() {
    let mut lan = Lan {
        now: Instant::from_micros(u32::MAX.into()),
        ..Lan::default()
    };
    let [server, client] = [0, 1].map(|index| lan.add(CONFIG, &[IPV4[index]]));
    let peer = lan.dial(client, IPV4[0]);
    lan.run_for(2 * SECOND);
    lan.dial(client, IPV4[2]);
    lan.run_for(LATENCY);

    lan.now = Instant::ZERO;
    lan.program(client)
        .host
        .send(peer, 0, Delivery::Reliable, b"later")
        .unwrap();
    lan.chips[client].poll(lan.now);
    lan.run_for(SECOND);
    assert_eq!(lan.program(server).messages, [b"later"]);
}
