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
