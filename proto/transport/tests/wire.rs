//! Pins the bytes of every command, and of senet's extensions.

use senet_transport::wire::extension::{AckRange, AckSummary, Extension, Offer};
use senet_transport::wire::{
    Body, BufferFull, Commands, Dialect, Header, ParseError, Sequence, Writer,
};
use senet_transport::{Config, Delivery, DisconnectReason, Event, Host, Instant};

fn bytes(hex: &str) -> Vec<u8> {
    let digits: String = hex.split_whitespace().collect();
    (0..digits.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap())
        .collect()
}

const PARAMETERS: &str =
    "0003 ff01 000004b0 00010000 00000008 00000000 00000064 00001388 00000002 00000003 deadbeef";

fn samples() -> Vec<(&'static str, Vec<u8>)> {
    [
        ("ack", "01 02 0007 0007 1234"),
        ("connect", &format!("82 ff 0001 {PARAMETERS} 0000002a")),
        ("verify_connect", &format!("83 ff 0001 {PARAMETERS}")),
        ("disconnect", "44 ff 0000 0000002a"),
        ("ping", "85 ff 0002"),
        ("reliable", "86 01 0009 0002 6869"),
        ("unreliable", "07 01 0009 0004 0002 6869"),
        (
            "fragment",
            "88 01 000a 0009 0002 00000003 00000001 00000006 00000002 6869",
        ),
        ("unsequenced", "49 01 0000 0005 0002 6869"),
        ("bandwidth_limit", "8a ff 0003 00000001 00000002"),
        (
            "throttle_configure",
            "8b ff 0004 00001388 00000002 00000003",
        ),
        (
            "unreliable_fragment",
            "0c 01 0009 0004 0002 00000003 00000001 00000006 00000002 6869",
        ),
        ("extension", "0d 63 0002 6869"),
    ]
    .map(|(name, hex)| (name, bytes(hex)))
    .to_vec()
}

#[test]
fn every_command_is_read_whole_and_written_back_alike() {
    for (name, sample) in samples() {
        let commands: Vec<_> = Commands::new(&sample).map(Result::unwrap).collect();
        assert_eq!(
            commands
                .iter()
                .map(|command| command.name())
                .collect::<Vec<_>>(),
            [name]
        );

        let mut buffer = vec![0; sample.len()];
        commands[0].emit(&mut Writer::new(&mut buffer)).unwrap();
        assert_eq!(buffer, sample, "{name}");

        let mut short = Writer::new(&mut buffer[1..]);
        assert_eq!(
            (commands[0].emit(&mut short), short.position()),
            (Err(BufferFull), 0)
        );
    }
}

#[test]
fn a_command_cut_anywhere_is_an_error_and_the_one_before_it_stands() {
    for (name, sample) in samples() {
        for len in 1..sample.len() {
            let datagram = [&bytes("85 ff 0002"), &sample[..len]].concat();
            let read: Vec<_> = Commands::new(&datagram)
                .map(|command| command.map(|command| command.body))
                .collect();
            assert_eq!(
                read,
                [Ok(Body::Ping), Err(ParseError::Truncated)],
                "{name} cut at {len}"
            );
        }
    }
}

#[test]
fn the_dialects_flag_a_sent_time_differently() {
    let expected = Header {
        slot: 0x123,
        session: 2,
        compressed: false,
        sent_time: Some(7),
    };
    assert_eq!(
        Header::parse(&bytes("a123 0007"), Dialect::Stock)
            .unwrap()
            .0,
        expected
    );
    assert_eq!(
        Header::parse(&bytes("6123 0007"), Dialect::CSharp)
            .unwrap()
            .0,
        expected
    );
}

#[test]
fn an_offer_skips_what_it_does_not_know() {
    let offer = Offer::parse(&bytes("01  63 02 aabb  01 01 ff"))
        .unwrap()
        .unwrap();
    assert!(offer.close_reason && !offer.unordered && offer.sizes.is_none());
    assert_eq!(Offer::parse(&bytes("02 01 00")), Ok(None));
    assert_eq!(
        Offer::parse(&bytes("01 02 04 00000001")),
        Err(ParseError::Truncated)
    );
}

#[test]
fn a_ranged_ack_is_read() {
    let body = bytes("1234 0010 0005 8007  01 00 0009  02 03 000c");
    let (summary, ranges) = AckSummary::parse(&body).unwrap();
    assert_eq!(
        (summary.sent_time, summary.wait, summary.datagrams),
        (0x1234, 16, Sequence(5))
    );
    assert_eq!((summary.credit.units, summary.credit.one_more), (7, true));
    let range = |channel, count, last| AckRange {
        channel,
        count,
        last: Sequence(last),
    };
    assert_eq!(
        ranges.collect::<Vec<_>>(),
        [range(1, 0, 9), range(2, 3, 12)]
    );
}

#[test]
fn two_senet_hosts_send_the_documented_extensions() {
    let config = Config::new()
        .with_peers(1)
        .with_max_message(0x1000)
        .with_peer_memory(0x4000)
        .with_memory(Some(1 << 20));
    let mut hosts = [1, 2].map(|seed| Host::<u32>::new(config, seed).unwrap());
    let (mut inbox, mut outbox, mut seen) = ([0; 16], [0; 1200], Vec::new());
    hosts[0].connect(Instant::ZERO, 1, 0).unwrap();
    for turn in [0, 1, 0, 1, 0] {
        let now = Instant::from_millis(5);
        while let Some(event) = hosts[turn].poll_event(&mut inbox).unwrap() {
            if let Event::Connected {
                peer,
                dialled: true,
                ..
            } = event
            {
                hosts[turn]
                    .send(peer, 1, Delivery::ReliableUnordered, b"hi")
                    .unwrap();
                hosts[turn]
                    .disconnect_because(peer, DisconnectReason::Overrun, 0)
                    .unwrap();
            }
        }
        while let Some(transmit) = hosts[turn].poll_transmit(now, &mut outbox) {
            for command in Commands::new(&transmit.bytes[4..]).map(Result::unwrap) {
                match command.body {
                    Body::Extension(Extension { kind, body }) => {
                        seen.push([&[kind], body].concat())
                    }
                    Body::Data(..) => assert!(command.unsequenced && command.ack_wanted),
                    _ => {}
                }
            }
            hosts[1 - turn].handle_datagram(now, turn as u32, transmit.bytes);
        }
    }
    let offer =
        "01  01  01 00  02 08 00001000 00001000  03 03 08 0030  04 00  09 00  0a 00  0b 00  0c 00";
    assert_eq!(
        seen,
        [
            offer,
            offer,
            "03  0005 0000 0001 8030  01 00 0001",
            "02  07"
        ]
        .map(bytes)
    );
}
