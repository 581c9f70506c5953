//! A server on loopback under 10,000 handshakes a second that are never finished.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use senet_std::{Config, Route, Socket, SocketOptions, proto};

use senet_test_sockets::*;

const REQUEST_INTERVAL: Duration = Duration::from_micros(100);
const FIRST_SOURCE: Ipv4Addr = Ipv4Addr::new(127, 1, 0, 0);
const ONE_WAY_DELAY: Duration = Duration::from_millis(50);

/// A client's first datagram.
pub fn connection_request() -> Vec<u8> {
    let (now, mut outbox) = (senet_std::Instant::ZERO, [0; 1200]);
    let mut client = proto::Host::<u32>::new(Config::new().with_peers(1), 1).unwrap();
    client.connect(now, 1, 0).unwrap();
    client
        .poll_transmit(now, &mut outbox)
        .unwrap()
        .bytes
        .to_vec()
}

/// The network in front of `server`. It brings the flood, each request from a loopback address of its
/// own, and carries one real client's datagrams to and fro, late.
///
/// One thread does both and makes up for little of a stall, so that on a loaded machine the flood
/// does not overtake the client at more than its rate.
fn network(server: SocketAddr, relay: &UdpSocket, sent: &AtomicU32, running: impl Fn() -> bool) {
    let mut flood = Socket::bind("0.0.0.0:0", SocketOptions::new()).unwrap();
    let (request, mut flooded_until) = (connection_request(), Instant::now());
    let (mut buffer, mut held, mut client) = ([0; 1500], VecDeque::new(), server);
    relay.set_nonblocking(true).unwrap();
    while running() {
        while let Ok((len, from)) = relay.recv_from(&mut buffer) {
            let to = if from == server { client } else { server };
            client = if from == server { client } else { from };
            held.push_back((Instant::now() + ONE_WAY_DELAY, to, buffer[..len].to_vec()));
        }
        let now = Instant::now();
        while held.front().is_some_and(|&(due, ..)| due <= now) {
            let (_, to, bytes) = held.pop_front().unwrap();
            relay.send_to(&bytes, to).unwrap();
        }
        flooded_until = flooded_until.max(now - ONE_WAY_DELAY);
        while flooded_until < now {
            let source = FIRST_SOURCE.to_bits() + sent.fetch_add(1, Ordering::Relaxed);
            let local = Some((Ipv4Addr::from_bits(source), 0).into());
            flood
                .send_raw(
                    Route {
                        remote: server,
                        local,
                    },
                    &request,
                )
                .unwrap();
            flooded_until += REQUEST_INTERVAL;
        }
        thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn a_real_client_gets_in_within_two_seconds_and_a_connected_one_carries_on() {
    let server = EchoServer::start(loopback_host());
    let mut resident = Client::connect(loopback_host(), server.address);
    let relay = UdpSocket::bind(LOOPBACK).unwrap();
    let (sent, done, started) = (AtomicU32::new(0), AtomicBool::new(false), Instant::now());
    let running = || !done.load(Ordering::Relaxed) && started.elapsed() < PATIENCE;
    let table = Config::new().handshakes as u32;
    let mut round_trips = Vec::new();

    let (_newcomer, waited) = thread::scope(|scope| {
        scope.spawn(|| network(server.address, &relay, &sent, running));
        scope.spawn(|| {
            while running() {
                let asked = Instant::now();
                resident.echo(&round_trips.len().to_be_bytes());
                round_trips.push(asked.elapsed());
                thread::sleep(Duration::from_millis(10));
            }
        });
        // By then the table of handshakes has overflowed.
        while running() && sent.load(Ordering::Relaxed) < 2 * table {
            thread::sleep(Duration::from_millis(10));
        }

        let dialled = Instant::now();
        let mut newcomer = Client::connect(loopback_host(), relay.local_addr().unwrap());
        newcomer.echo(b"in");
        done.store(true, Ordering::Relaxed);
        (newcomer, dialled.elapsed())
    });

    let elapsed = started.elapsed();
    round_trips.sort();
    let (median, worst) = (
        round_trips[round_trips.len() / 2],
        round_trips[round_trips.len() - 1],
    );
    println!(
        "{sent:?} requests in {elapsed:?}; first echo after {waited:?}; resident: median {median:?}, worst {worst:?}"
    );
    let served = server.stop();
    assert!(
        served.host.socket_stats().datagrams_sent > u64::from(table),
        "the flood went unanswered"
    );
    assert!(waited < Duration::from_secs(2));
    assert!(median < ONE_WAY_DELAY);
    assert_eq!((served.clients.len(), served.ends), (2, vec![]));
}
