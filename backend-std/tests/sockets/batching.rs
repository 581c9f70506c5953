//! System calls per message. Both ends run in one thread, so the counts do not depend on timing.

use std::time::Duration;

use senet_std::{Delivery, Event, SocketOptions};

use senet_test_sockets::*;

#[test]
fn a_broadcast_to_fifty_peers_is_one_call_and_their_answers_two() {
    let mut server = loopback_host();
    let mut clients: Vec<_> = (0..50).map(|_| loopback_host()).collect();
    let ids: Vec<_> = clients
        .iter_mut()
        .map(|client| join(client, &mut server).0)
        .collect();
    server.service(&mut [], Duration::ZERO).unwrap();
    let before = server.socket_stats();

    server.broadcast_with(0, Delivery::Unreliable, b"tick", None, |_, error| {
        panic!("{error}")
    });
    server.flush();

    let sent = server.socket_stats();
    assert_eq!(sent.send_calls - before.send_calls, 1);
    assert_eq!(sent.datagrams_sent - before.datagrams_sent, 50);

    for (client, to_server) in clients.iter_mut().zip(ids) {
        client
            .send(to_server, 0, Delivery::Unreliable, b"")
            .unwrap();
        client.flush();
    }
    assert!(server.wait(PATIENCE).unwrap());

    let received = server.socket_stats();
    assert_eq!(received.receive_calls - sent.receive_calls, 2);
    assert_eq!(received.datagrams_received - sent.datagrams_received, 50);
}

#[test]
fn a_large_message_takes_few_calls_with_offload_or_without() {
    for offload in [true, false] {
        let (mut sender, mut receiver) = (
            host_with(SocketOptions::new().with_offload(offload)),
            loopback_host(),
        );
        let (peer, _) = join(&mut sender, &mut receiver);
        let mut inbox = receiver.inbox();

        sender
            .send(peer, 0, Delivery::Reliable, &pattern(4 << 20))
            .unwrap();
        eventually(|| {
            sender.service(&mut [], Duration::ZERO).unwrap();
            let event = receiver
                .service(&mut inbox, Duration::from_millis(1))
                .unwrap();
            matches!(event, Some(Event::Message { .. })).then_some(())
        });

        let (sent, received) = (sender.socket_stats(), receiver.socket_stats());
        assert!(sent.send_calls * 5 < sent.datagrams_sent, "{sent:?}");
        assert_eq!(sent.send_offload, offload);
        assert_eq!(
            sent.offloaded_sent * 2 > sent.datagrams_sent,
            offload,
            "{sent:?}"
        );
        assert_eq!(
            received.offloaded_received * 2 > received.datagrams_received,
            offload
        );
    }
}

#[test]
fn all_that_waits_is_read_before_anything_is_sent() {
    let (mut client, mut server) = (loopback_host(), loopback_host());
    let (to_server, to_client) = join(&mut client, &mut server);
    server.service(&mut [], Duration::from_millis(50)).unwrap();
    for _ in 0..150 {
        client.send(to_server, 0, Delivery::Reliable, b"").unwrap();
        client.flush();
    }
    server.send(to_client, 0, Delivery::Reliable, b"").unwrap();
    std::thread::sleep(Duration::from_millis(2));
    let before = server.socket_stats();

    assert!(server.wait(Duration::ZERO).unwrap());

    let after = server.socket_stats();
    assert!(after.datagrams_received - before.datagrams_received >= 150);
    assert_eq!(after.send_calls - before.send_calls, 1);
}

#[cfg(all(feature = "encryption", feature = "fec"))]
#[test]
fn encryption_and_repairs_keep_the_offload() {
    use senet_std::Fec;
    use senet_std::secure::{Encryption, SharedKey};

    for (encrypts, repairs) in [(true, false), (false, true), (true, true)] {
        let [mut sender, mut receiver] = [1, 2].map(|seed| {
            let mut host = loopback_host();
            if encrypts {
                let key = SharedKey::from_bytes([7; 32]);
                host.set_encryption(Encryption::new([seed; 32]).with_shared_key(key))
                    .unwrap();
            }
            if repairs {
                host.set_fec(Fec::fixed(16, 2)).unwrap();
            }
            host
        });
        let (peer, _) = join(&mut sender, &mut receiver);

        sender
            .send(peer, 0, Delivery::Reliable, &pattern(1 << 20))
            .unwrap();
        eventually(|| {
            sender.service(&mut [], Duration::ZERO).unwrap();
            receiver
                .wait(Duration::from_millis(1))
                .unwrap()
                .then_some(())
        });

        let sent = sender.socket_stats();
        assert!(
            sent.offloaded_sent * 4 > sent.datagrams_sent * 3,
            "{sent:?}"
        );
    }
}

#[test]
fn a_host_reads_on_a_timer_only_while_it_hears_from_a_crowd() {
    let crowd: Vec<_> = (0..120)
        .map(|_| std::net::UdpSocket::bind(LOOPBACK).unwrap())
        .collect();
    for coalescing in [true, false] {
        let mut host = host_with(SocketOptions::new().with_coalescing(coalescing));
        // How often it wakes in a quiet while, which follows a datagram from each of `senders`.
        let mut wakes_after = |senders: &[std::net::UdpSocket]| {
            for sender in senders {
                sender.send_to(b"?", host.local_addr()).unwrap();
            }
            std::thread::sleep(Duration::from_millis(40));
            let before = host.socket_stats().wait_calls;
            host.wait(Duration::from_millis(50)).unwrap();
            host.socket_stats().wait_calls - before
        };

        match coalescing {
            true => eventually(|| (wakes_after(&crowd) > 4).then_some(())),
            false => assert!(wakes_after(&crowd) <= 2),
        }
        assert!(wakes_after(&crowd[..8]) <= 2);
    }
}
