//! `senet proxy` between plain UDP sockets.

use std::net::{SocketAddr, UdpSocket};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::{PATIENCE, Senet, Signal, run, socket};

fn receive(socket: &UdpSocket) -> (Vec<u8>, SocketAddr) {
    let mut buffer = vec![0; 1 << 16];
    let (len, from) = socket.recv_from(&mut buffer).unwrap();
    (buffer[..len].to_vec(), from)
}

/// The numbers from 0 to 99 as they come out of a proxy with `flags`, and its summary.
fn crossing(flags: &str) -> (Vec<u8>, Value) {
    let ((server, to), (client, _)) = (socket(), socket());
    let (proxy, address) = Senet::listening(&format!("proxy --to {to} {flags}"));
    for number in 0..100 {
        client.send_to(&[number; 97], address).unwrap();
    }
    // Once the first mark is through, all the numbers are on the link, and the second mark starts
    // too late to overtake any. A mark is known by its length, and repeated until it arrives.
    let mut numbers = Vec::new();
    let deadline = Instant::now() + PATIENCE;
    let mut buffer = [0; 97];
    server
        .set_read_timeout(Some(Duration::from_millis(20)))
        .unwrap();
    for mark in [0, 1] {
        loop {
            assert!(Instant::now() < deadline);
            match server.recv(&mut buffer) {
                Ok(97) => numbers.push(buffer[0]),
                Ok(len) if len == mark => break,
                Ok(_) => {}
                Err(_) => drop(client.send_to(&buffer[..mark], address)),
            }
        }
        thread::sleep(Duration::from_millis(40));
    }
    let summary = proxy.stop(Signal::INT).success().objects().remove(0);
    (numbers, summary)
}

#[test]
fn each_client_gets_its_own_answers() {
    let (server, to) = socket();
    let (_proxy, address) = Senet::listening(&format!("proxy --to {to}"));
    let clients = [(socket().0, vec![]), (socket().0, vec![7; 9000])];

    let fronts = clients.each_ref().map(|(client, payload)| {
        client.send_to(payload, address).unwrap();
        let (received, front) = receive(&server);
        assert_eq!(&received, payload);
        front
    });
    for ((client, payload), front) in clients.iter().zip(fronts) {
        server.send_to(payload, front).unwrap();
        assert_eq!(receive(client), (payload.clone(), address));
    }
}

#[test]
fn delay_applies_in_each_direction() {
    let ((server, to), (client, _)) = (socket(), socket());
    let (_proxy, address) = Senet::listening(&format!("proxy --to {to} --delay 80MS"));

    let sent = Instant::now();
    client.send_to(b"there", address).unwrap();
    let (_, front) = receive(&server);
    assert!(sent.elapsed() >= Duration::from_millis(79));
    server.send_to(b"back", front).unwrap();
    receive(&client);
    assert!(sent.elapsed() >= Duration::from_millis(158));
}

#[test]
fn the_seed_decides_what_is_lost() {
    let (numbers, _) = crossing("--loss 30% --seed 5");
    assert!((55..85).contains(&numbers.len()), "{numbers:?}");
    assert_eq!(crossing("--loss 30% --seed 5").0, numbers);
    assert_ne!(crossing("--loss 30% --seed 6").0, numbers);
}

#[test]
fn a_burst_gathers_losses_into_runs() {
    let gaps = |flags| {
        crossing(flags)
            .0
            .windows(2)
            .filter(|pair| pair[1] != pair[0] + 1)
            .count()
    };
    assert!(gaps("--loss 30% --burst 8") * 2 < gaps("--loss 30%"));
}

#[test]
fn datagrams_are_repeated_and_reordered_but_not_by_jitter() {
    let all: Vec<u8> = (0..100).collect();
    assert_eq!(crossing("--delay 10ms --jitter 10ms").0, all);

    let (mut numbers, _) = crossing("--duplicate 20%");
    assert!(numbers.len() > 105);
    numbers.dedup();
    assert_eq!(numbers, all);

    let (mut numbers, _) = crossing("--reorder 20%");
    assert_ne!(numbers, all);
    numbers.sort_unstable();
    assert_eq!(numbers, all);
}

#[test]
fn a_full_queue_drops() {
    // With its headers each datagram is 1000 bits, so these take 100 ms each.
    let (numbers, summary) = crossing("--rate 10kbit --queue 500");
    assert_eq!(numbers[..4], [0, 1, 2, 3]);
    assert!(summary["overflowed"].as_u64().unwrap() > 50, "{summary}");
}

#[test]
fn the_recording_can_be_read_while_it_runs() {
    const PING: [u8; 8] = [0x80, 0x00, 0x12, 0x34, 0x85, 0xFF, 0x00, 0x02];
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("link.pcap").display().to_string();
    let ((server, to), (client, from)) = (socket(), socket());
    let (_proxy, address) = Senet::listening(&format!("proxy --to {to} --pcap {path}"));

    client.send_to(&PING, address).unwrap();
    server.send_to(b"not ENet", receive(&server).1).unwrap();
    receive(&client);

    let commands = run(&format!("dump --json {path}"), b"").success().objects();
    let [ping] = &commands[..] else {
        panic!("{commands:?}")
    };
    assert_eq!(ping["command"], "ping");
    assert_eq!(
        (&ping["from"], &ping["to"]),
        (&from.to_string().into(), &to.to_string().into())
    );
}

#[test]
fn failures_to_start_name_the_fix() {
    let ((_taken, address), (_server, to)) = (socket(), socket());
    run(&format!("proxy --bind {address} --to {to}"), b"").failure("--bind another");
    run(
        &format!("proxy --bind 127.0.0.1:0 --to {to} --pcap /no/such/folder"),
        b"",
    )
    .failure("cannot write");
}
