//! Where two mechanisms meet: reserves and broadcasts, credit and channels, bundles and time.

use senet_proto::sim::Fate;
use senet_proto::{Config, Delivery, DisconnectReason, DropCause, SendError};
use senet_tests::{Cast, Library, Message, Setup, Side, assert_same_messages, ms, payload, secs};

use crate::{KIB, MIB, Star};

/// A server with a small cap, room for one long message, and two clients. The first reads nothing, and
/// has left no credit.
fn star_with_a_stuck_client() -> Star {
    let mut config = Config::new()
        .with_peers(2)
        .with_max_message(100 * KIB)
        .with_peer_memory(16 * KIB);
    config.block_size = Some(64);
    config.memory = Some(config.min_memory() + 36 * KIB);
    let mut star = Star::new(config);
    let stuck = star.dial(Library::Senet, Config::new().with_peer_memory(12 * KIB), 0);
    star.await_newcomer();
    star.net[stuck].reading = false;
    star.join(Library::Senet);
    star.server().connections[0]
        .backlog
        .extend(Message::series(12, KIB));
    star.net.run_for(secs(2));
    star
}

fn offer(star: &mut Star, client: usize, delivery: Delivery) -> Result<(), SendError> {
    let peer = star.server().connections[client].peer();
    star.server()
        .host_mut()
        .send(peer, 0, delivery, &payload(1, 100 * KIB))
        .map(drop)
}

#[test]
fn an_unreliable_broadcast_behind_a_stuck_message_gives_up_the_reserve() {
    let mut star = star_with_a_stuck_client();
    let queued = star
        .server()
        .host_mut()
        .broadcast(0, Delivery::Unreliable, &payload(0, 9 * KIB));
    assert_eq!(
        (queued, offer(&mut star, 1, Delivery::Reliable)),
        (2, Err(SendError::Full))
    );
    star.net.run_for(secs(10));

    assert_eq!(
        star.server().connections[0].reason(),
        Some(DisconnectReason::Stalled)
    );
    assert_eq!(offer(&mut star, 1, Delivery::Reliable), Ok(()));
}

#[test]
fn a_holder_of_the_reserve_is_left_alone_once_the_other_that_wanted_it_has_gone() {
    let mut star = star_with_a_stuck_client();
    assert_eq!(offer(&mut star, 0, Delivery::Reliable), Ok(()));
    assert_eq!(
        offer(&mut star, 1, Delivery::Reliable),
        Err(SendError::Full)
    );
    let other = star.server().connections[1].peer();
    star.server().host_mut().disconnect_now(other, 0).unwrap();

    star.net.run_for(secs(30));
    assert!(star.server().connections[0].is_open());
}

#[test]
fn a_broadcast_with_more_fragments_than_a_peer_has_blocks_reaches_everyone() {
    let mut star = Star::new(Config::new().with_peer_memory(8 * KIB));
    let clients = [Library::Senet, Library::Stock].map(|library| star.join(library));
    let message = Message::reliable(0, 64 * KIB);

    let queued = star.server().host_mut().broadcast_with(
        0,
        message.delivery,
        &message.payload,
        None,
        |_, error| panic!("{error}"),
    );
    star.net.run_for(secs(5));

    assert_eq!(queued, 2);
    for client in clients {
        assert_eq!(
            star.net[client].connections[0].messages,
            std::slice::from_ref(&message)
        );
    }
}

#[test]
fn two_long_messages_on_two_channels_keep_a_full_window() {
    let theirs = Config::new().with_peer_memory(MIB);
    let mut pair = Setup {
        theirs,
        ..Setup::new(Cast::SENET)
    }
    .connect();
    let messages = [
        Message::reliable(0, 3 * MIB),
        Message::reliable(1, 2 * MIB).on(1),
    ];
    pair.queue(Side::Ours, &messages);

    // One fragment a round trip would take most of a minute.
    pair.expect_messages(Side::Theirs, 2, secs(2));
}

#[test]
fn a_datagram_so_late_that_its_numbers_have_come_round_delivers_nothing() {
    let messages: Vec<_> = (0..150_000).map(|id| Message::reliable(id, 2)).collect();
    let mut refused = 0;
    for delay in [100, 130, 160, 190, 220, 250] {
        let mut pair = Setup::new(Cast::SENET).connect();
        let mut count = 0;
        pair.link_from(Side::Theirs).set_script(move |_, _| {
            count += 1;
            if count == 20 {
                Fate::Delay(ms(delay))
            } else {
                Fate::Pass
            }
        });
        pair.queue(Side::Theirs, &messages);
        pair.expect_messages(Side::Ours, messages.len(), secs(10));

        assert_same_messages(&pair.at(Side::Ours).messages, &messages);
        refused += pair.stats().drops.get(DropCause::OutOfWindow);
    }
    assert!(refused > 0);
}

#[test]
fn a_message_does_not_inherit_the_expiry_of_one_that_waited_before_it() {
    let ours = Config::new().with_outgoing_bandwidth(1000);
    let mut pair = Setup {
        ours,
        ..Setup::new(Cast::SENET)
    }
    .connect();
    let [first, stale, fresh] =
        [1100, 10, 11].map(|len| Message::new(Delivery::Unreliable, 0, len));
    for (message, pause) in [(&first, 10), (&stale, 950), (&fresh, 1000)] {
        pair.send(Side::Ours, message);
        pair.run_for(ms(pause));
    }
    assert_eq!(pair.at(Side::Theirs).messages, [first, fresh]);
    assert_eq!(pair.stats().drops.get(DropCause::Expired), 1);
}

#[test]
fn tiny_messages_still_share_blocks_after_a_fragmented_unreliable_one() {
    let mut pair = Setup::new(Cast::SENET).connect();
    pair.transfer(
        Side::Theirs,
        &[Message::new(Delivery::Unreliable, 0, 3 * KIB)],
        secs(1),
    );
    pair.end_mut(Side::Ours).reading = false;
    pair.queue(Side::Theirs, &Message::series(1000, 1));
    pair.run_for(secs(1));

    assert_eq!(pair.info().waiting_bytes, 1000);
    assert!(pair.end(Side::Ours).host().memory().incoming < 16 * KIB);
}

#[test]
fn closing_later_ends_even_behind_a_stream_that_is_never_finished() {
    let mut theirs = Config::new().with_peers(16).with_max_message(16 * KIB);
    theirs.memory = Some(theirs.min_memory());
    let mut pair = Setup {
        theirs,
        ..Setup::new(Cast::SENET)
    }
    .connect();
    let (host, peer) = pair.host();
    host.begin_stream(peer, 3, 8 * KIB).unwrap();
    assert_eq!(host.write_stream(peer, 3, &[0; 2 * KIB]), Ok(2 * KIB));
    pair.run_for(secs(1));
    // A program that is reading would take this straight from its datagram, which needs no room.
    pair.end_mut(Side::Theirs).direct = false;
    pair.send(Side::Ours, &Message::reliable(0, 81));
    let (host, peer) = pair.host();
    host.disconnect_later(peer, 0).unwrap();

    pair.run_for(secs(5));
    assert!(pair.at(Side::Theirs).messages.is_empty());
    assert_eq!(pair.at(Side::Ours).reason(), Some(DisconnectReason::Local));
    assert_eq!(
        pair.at(Side::Theirs).reason(),
        Some(DisconnectReason::Remote)
    );
}

#[test]
fn a_dial_that_replaces_an_unfinished_one_gets_other_sessions() {
    use senet_proto::wire::{Body, Command, Commands, Parameters, Sequence, Writer};
    use senet_proto::{Host, Instant, Throttle};

    let mut server = Host::<u32>::new(Config::new(), 1).unwrap();
    let sessions = [1, 2].map(|connect_id| {
        let parameters = Parameters {
            slot: 0,
            incoming_session: 1,
            outgoing_session: 2,
            mtu: 1200,
            window: 4096,
            channels: 1,
            bandwidth: Default::default(),
            throttle: Throttle::DEFAULT,
            connect_id,
        };
        let mut connect = [[0x8F, 0xFF, 0, 0].as_slice(), &[0; 48]].concat();
        Command::control(Sequence(1), Body::Connect(parameters, 0))
            .emit(&mut Writer::new(&mut connect[4..]))
            .unwrap();
        server.handle_datagram(Instant::ZERO, 7, &connect);
        let mut outbox = [0; 1200];
        let answer = server.poll_transmit(Instant::ZERO, &mut outbox).unwrap();
        match Commands::new(&answer.bytes[4..])
            .next()
            .unwrap()
            .unwrap()
            .body
        {
            Body::VerifyConnect(granted) => (granted.incoming_session, granted.outgoing_session),
            other => panic!("{other:?}"),
        }
    });
    assert_eq!(sessions, [(2, 3), (3, 0)]);
}
