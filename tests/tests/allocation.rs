//! A host allocates nothing after its construction.
//!
//! This is a binary of its own because the counting allocator writes to every page of a pool, which
//! makes a default host cost 140 MB and a tenth of a second.

use std::hint::black_box;

use allocation_counter::measure;
use senet_proto::sim::Rng;
use senet_proto::wire::RangeCoder;
use senet_proto::{Config, Event, Host, Instant, Memory, SendOptions};
use senet_tests::{DELIVERIES, KIB, ms, payload};

const CONFIG: Config = Config::new()
    .with_checksum(true)
    .with_max_message(8 * KIB)
    .with_max_stream(64 * KIB);

#[derive(Debug, Default)]
struct Seen {
    connections: u32,
    messages: u32,
    pieces: u32,
    receipts: u32,
    endings: u32,
}

/// Three connections in turn, with every delivery, streams, broadcasts, loss and damage.
fn exercise(mut hosts: [&mut Host<'_, u32>; 2], bytes: &[u8]) -> Seen {
    let (mut rng, mut seen) = (Rng::new(1), Seen::default());
    let (mut inbox, mut outbox, mut copy) = ([0; 8 * KIB], [0; 4 * KIB], [0; 4 * KIB]);
    for tick in 0..3000 {
        let now = Instant::ZERO + ms(5 * tick);
        let peer = hosts[0].peers().next();
        match (tick % 1000, peer) {
            (0, _) => _ = hosts[0].connect(now, 1, 0),
            (100, Some(peer)) => _ = hosts[0].begin_stream(peer, 1, 20 * KIB),
            (101..500, Some(peer)) => {
                let (delivery, message) = (
                    DELIVERIES[tick as usize % 4],
                    &bytes[..rng.below(2000) as usize],
                );
                let _ = hosts[0].write_stream(peer, 1, &bytes[..KIB]);
                let _ = hosts[0].send_with(
                    peer,
                    0,
                    delivery,
                    message,
                    SendOptions::new().with_receipt(),
                );
                hosts[1].broadcast(0, delivery, message);
                black_box((hosts[0].peer(peer), hosts[0].stats()));
            }
            (500, Some(peer)) => _ = hosts[0].disconnect_later(peer, 0),
            _ => {}
        }
        for address in [0, 1] {
            let [host, other] = &mut hosts;
            host.handle_timeout(now);
            while let Some(event) = host.poll_event(&mut inbox).unwrap() {
                *match event {
                    Event::Connected { .. } => &mut seen.connections,
                    Event::Message { .. } => &mut seen.messages,
                    Event::Piece { .. } => &mut seen.pieces,
                    Event::Delivered { .. } => &mut seen.receipts,
                    Event::Disconnected { .. } => &mut seen.endings,
                    _ => continue,
                } += 1;
            }
            while let Some(transmit) = host.poll_transmit(now, &mut outbox) {
                for datagram in transmit.datagrams() {
                    let copy = &mut copy[..datagram.len()];
                    copy.copy_from_slice(datagram);
                    copy[datagram.len() / 2] ^= u8::from(rng.chance(0.1));
                    other.handle_datagram(now, address, copy);
                }
            }
            hosts.swap(0, 1);
        }
    }
    seen
}

#[track_caller]
fn assert_thorough(seen: &Seen) {
    assert_eq!((seen.connections, seen.endings), (6, 6), "{seen:?}");
    assert!(
        seen.messages > 500 && seen.pieces > 3 && seen.receipts > 50,
        "{seen:?}"
    );
}

#[test]
fn a_host_on_the_heap_allocates_only_when_it_is_made() {
    let (mut hosts, bytes, mut seen) = (None, payload(0, 8 * KIB), Seen::default());
    let construction = measure(|| {
        hosts = Some([1, 2].map(|seed| {
            let mut host = Host::new(CONFIG, seed).unwrap();
            host.set_compressor(RangeCoder::new());
            host.set_filter(|_, _| Ok(()));
            host
        }));
    });
    let mut hosts = hosts.unwrap();
    let running = measure(|| seen = exercise(hosts.each_mut(), &bytes));

    assert!(construction.count_total > 0);
    assert_eq!(running.count_total, 0);
    assert_thorough(&seen);
}

#[test]
fn a_host_on_lent_memory_never_allocates() {
    let mut memories = [const { Memory::<1, 2, { 64 * KIB }>::new() }; 2];
    let (bytes, mut seen) = (payload(0, 8 * KIB), Seen::default());
    let whole_life = measure(|| {
        let mut hosts = memories
            .each_mut()
            .map(|memory| Host::with_memory(memory, CONFIG, 1).unwrap());
        seen = exercise(hosts.each_mut(), &bytes);
    });

    assert_eq!(whole_life.count_total, 0);
    assert_thorough(&seen);
}
