//! Messages larger than memory, received and sent in pieces on the stock wire.

use senet_proto::{Config, DisconnectReason, SendError};
use senet_tests::{Cast, Close, Message, Pair, Setup, Side, assert_same_messages, ms, secs};

use crate::{KIB, chip};

const IMAGE: usize = 256 * KIB;

fn streaming_chip(cast: Cast) -> Setup {
    Setup {
        ours: chip().with_max_stream(IMAGE),
        ..Setup::new(cast)
    }
}

/// Writes `bytes` to the open stream on channel 0, waiting for `Writable` whenever it is full.
fn write_all(pair: &mut Pair, mut bytes: &[u8]) {
    while !bytes.is_empty() {
        let (host, peer) = pair.host();
        match host.write_stream(peer, 0, &bytes[..bytes.len().min(700)]) {
            Ok(taken) => bytes = &bytes[taken..],
            Err(SendError::Full) => {
                let before = pair.at(Side::Ours).writables;
                pair.expect("there is room", secs(10), |pair| {
                    pair.at(Side::Ours).writables > before
                });
            }
            Err(error) => panic!("{error}"),
        }
    }
}

#[test]
fn a_firmware_image_passes_through_a_4_kib_pool_whose_reader_pauses() {
    for cast in Cast::ALL {
        let mut pair = Setup {
            link: Setup::LINK.with_rate(10_000_000).with_loss(0.02),
            ..streaming_chip(cast)
        }
        .connect();
        assert!(pair.end(Side::Ours).host().memory().capacity <= 4 * KIB);
        let messages = [
            Message::reliable(1, 10),
            Message::reliable(2, IMAGE),
            Message::reliable(3, 10),
        ];
        pair.queue(Side::Theirs, &messages);
        for pieces in [50, 200, 350] {
            pair.expect("pieces come", secs(120), |pair| {
                pair.at(Side::Ours).pieces >= pieces
            });
            pair.end_mut(Side::Ours).reading = false;
            pair.run_for(secs(2));
            pair.end_mut(Side::Ours).reading = true;
        }
        pair.expect_messages(Side::Ours, 3, secs(120));

        assert_same_messages(&pair.at(Side::Ours).messages, &messages);
    }
}

#[test]
fn a_chip_sends_a_message_larger_than_its_memory() {
    for cast in Cast::ALL {
        let mut pair = Setup {
            link: Setup::BAD_LINK,
            ..streaming_chip(cast)
        }
        .connect();
        let messages = [
            Message::reliable(1, 10),
            Message::reliable(2, IMAGE / 4),
            Message::reliable(3, 10),
        ];
        pair.send(Side::Ours, &messages[0]);
        let (host, peer) = pair.host();
        host.begin_stream(peer, 0, IMAGE / 4).unwrap();
        write_all(&mut pair, &messages[1].payload);
        pair.queue(Side::Ours, &messages[2..]);
        pair.expect_messages(Side::Theirs, 3, secs(10));

        assert_same_messages(&pair.at(Side::Theirs).messages, &messages);
    }
}

#[test]
fn a_stream_that_waits_for_its_writer_holds_up_no_other_channel_and_does_not_time_out() {
    for cast in Cast::ALL {
        let mut pair = streaming_chip(cast).connect();
        let message = Message::reliable(1, 10 * KIB);
        let (host, peer) = pair.host();
        host.begin_stream(peer, 0, 10 * KIB).unwrap();
        write_all(&mut pair, &message.payload[..3000]);
        pair.run_for(secs(45));
        pair.transfer(Side::Ours, &[Message::reliable(2, KIB).on(1)], ms(100));
        write_all(&mut pair, &message.payload[3000..]);
        pair.expect_messages(Side::Theirs, 2, secs(2));

        assert_eq!(pair.at(Side::Theirs).messages[1], message);
    }
}

/// The receiver has room for the stream alone, so what is sent meanwhile stays with the sender.
#[test]
fn what_waits_for_a_stream_to_end_leaves_the_stream_room_to_go_on() {
    let least = |config: Config| config.with_memory(Some(config.min_memory()));
    let crowded = least(Config::new().with_peers(16).with_max_message(16 * KIB));
    let roomier = crowded.with_memory(Some(crowded.min_memory() + 8 * KIB));
    for ours in [crowded, roomier, chip()] {
        for len in [1, 81, KIB] {
            let mut pair = Setup {
                ours,
                theirs: crowded,
                ..Setup::new(Cast::SENET)
            }
            .connect();
            let stream = Message::reliable(1, 8 * KIB);
            let (host, peer) = pair.host();
            let pieces = 2 * (host.peer(peer).unwrap().max_unfragmented - 16);
            host.begin_stream(peer, 0, 8 * KIB).unwrap();
            write_all(&mut pair, &stream.payload[..pieces]);
            pair.run_for(secs(1));
            let others: Vec<_> = (0..60).map(|id| Message::reliable(id, len).on(1)).collect();
            pair.queue(Side::Ours, &others);
            pair.run_for(secs(1));

            write_all(&mut pair, &stream.payload[pieces..]);
            pair.expect_messages(Side::Theirs, 61, secs(30));
            assert!(pair.at(Side::Theirs).messages.contains(&stream));
        }
    }
}

#[test]
fn a_stream_takes_no_more_than_its_total() {
    let mut pair = Setup::new(Cast::STOCK_CLIENT).connect();
    let (host, peer) = pair.host();
    assert_eq!(
        host.write_stream(peer, 0, b"early"),
        Err(SendError::NoStream)
    );
    host.begin_stream(peer, 0, 3).unwrap();
    assert_eq!(host.write_stream(peer, 0, b"hello"), Ok(3));
    assert_eq!(
        host.write_stream(peer, 0, b"late"),
        Err(SendError::NoStream)
    );
    pair.expect_messages(Side::Theirs, 1, secs(1));

    assert_eq!(pair.at(Side::Theirs).messages[0].payload, b"hel");
}

#[test]
fn a_message_past_the_stream_limit_ends_the_connection() {
    let mut pair = streaming_chip(Cast::STOCK_CLIENT).connect();
    pair.send(Side::Theirs, &Message::reliable(0, IMAGE + 1));
    pair.run_for(secs(3));

    assert_eq!(
        (pair.at(Side::Ours).pieces, pair.at(Side::Ours).reason()),
        (0, Some(DisconnectReason::MessageTooLarge))
    );
}

#[test]
fn streams_cut_short_give_their_memory_back() {
    for how in Close::ALL {
        let mut pair = streaming_chip(Cast::SENET).connect();
        pair.send(Side::Theirs, &Message::reliable(0, IMAGE));
        let (host, peer) = pair.host();
        host.begin_stream(peer, 0, IMAGE).unwrap();
        write_all(&mut pair, &[0; 5000]);
        pair.close(Side::Ours, how, 0);
        pair.run_for(secs(25));

        for side in Side::BOTH {
            let memory = pair.end(side).host().memory();
            assert!(pair.at(side).ending.is_some(), "{how:?}");
            assert_eq!(
                (
                    memory.incoming,
                    memory.outgoing,
                    pair.at(side).messages.len()
                ),
                (0, 0, 0)
            );
        }
    }
}
