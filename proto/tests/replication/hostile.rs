//! Messages that no honest end sends.

use senet_proto::codec::{EncodeError, Reader, Writer};
use senet_proto::replication::{Handled, ServerConfig};
use senet_proto::sim::Rng;

use crate::game::{Input, Thing, unit};
use crate::pair::{CLIENT, Pair, VIEW};
use crate::stage::EAST;

/// Numbers, each with its width.
type Fields = [(u64, u32)];

/// A session with an avatar in slot 0, and its tag.
fn playing() -> (Pair, u64) {
    let mut pair = Pair::ready(ServerConfig::new());
    let avatar = pair.server.spawn(unit(0.0, 0.0), None).unwrap();
    pair.server.set_avatar(CLIENT, Some(avatar)).unwrap();
    pair.run(4, Input::default());
    let snapshot = pair.run_server().remove(0);
    pair.tell_client(&snapshot);
    let mut reader = Reader::new(&snapshot);
    let [_kind, tag] = [2, 16].map(|width| reader.read_bits(width).unwrap());
    (pair, tag)
}

fn bits(fields: &Fields) -> Vec<u8> {
    let mut buffer = [0; 256];
    let mut writer = Writer::new(&mut buffer);
    let written: Result<(), EncodeError> = fields
        .iter()
        .try_for_each(|&(value, width)| writer.write_bits(value, width));
    written.unwrap();
    writer.finish().to_vec()
}

/// The next tick's snapshot, with these fields for its records.
fn snapshot(pair: &Pair, tag: u64, records: &[&Fields]) -> Vec<u8> {
    let head = [
        (0, 2),
        (tag, 16),
        (pair.server.tick() + 1, 32),
        (99, 16),
        (0, 1),
    ];
    bits(&[&head[..], &records.concat(), &[(0, 3)]].concat())
}

/// The start of a record for `slot`.
fn slot(slot: usize) -> [(u64, u32); 3] {
    [(0, 1), (1, 1), (slot as u64, 6)]
}

/// A delta that changes nothing, against the state of `age` ticks ago.
fn delta(age: u64) -> [(u64, u32); 5] {
    [(1, 1), (0, 1), (1, 1), (age, 8), (0, 1)]
}

/// An empty board that is the object with this index.
fn whole(index: u64) -> [(u64, u32); 6] {
    [(0, 3), (index, 8), (0, 8), (0, 4), (1, 2), (0, 1)]
}

#[test]
fn a_client_takes_only_records_that_fit_what_it_holds() {
    let cases: [(&[&Fields], Handled); 9] = [
        (&[&slot(0), &delta(1)], Handled::Taken),
        (&[&slot(1), &whole(9)], Handled::Taken),
        (&[&slot(VIEW), &whole(9)], Handled::Malformed),
        (&[&slot(1), &delta(1)], Handled::Malformed),
        (&[&slot(0), &delta(0)], Handled::Malformed),
        (&[&slot(0), &delta(100)], Handled::Malformed),
        (
            &[&slot(0), &delta(1), &slot(0), &delta(1)],
            Handled::Malformed,
        ),
        (&[&slot(0), &whole(9)], Handled::Malformed),
        (&[&slot(1), &whole(0)], Handled::Malformed),
    ];
    for (records, expected) in cases {
        let (mut pair, tag) = playing();
        let message = snapshot(&pair, tag, records);
        assert_eq!(pair.tell_client(&message), expected, "{records:?}");
    }
}

#[test]
fn a_client_takes_only_a_welcome_that_it_can_work_with() {
    let endless = [(0xff, 8); 6];
    for (ticks, sends, view, tick, expected) in [
        (30, 30, 8, &[][..], Handled::Synchronised),
        (0, 0, 8, &[], Handled::Malformed),
        (30, 31, 8, &[], Handled::Malformed),
        (30, 30, 0, &[], Handled::Malformed),
        (30, 30, VIEW as u64 + 1, &[], Handled::Malformed),
        (30, 30, 8, &endless, Handled::Malformed),
    ] {
        let mut pair = Pair::new(ServerConfig::new());
        let ready = pair.ask();
        let mut reader = Reader::new(&ready);
        let [.., nonce] = [9, 64, 24, 32].map(|width| reader.read_bits(width).unwrap());
        let rest = [(1, 8), (0, 4), (0, 32), (nonce, 32), (0, 8)];
        let rates = [(1, 2), (ticks, 8), (sends, 8), (view, 8)];
        let welcome = bits(&[&rates, tick, &rest].concat());
        assert_eq!(pair.tell_client(&welcome), expected);
    }
}

#[test]
fn a_server_reads_a_bounded_number_of_inputs() {
    for (count, expected) in [(32, Handled::Taken), (33, Handled::Malformed)] {
        let (mut pair, tag) = playing();
        let head = [(1, 1), (tag, 16), (0, 6), (40, 16), (0, 1), (5, 4), (0, 12)];
        let repeats = [(1, 2)].repeat(count - 1);
        let message = bits(&[&head[..], &repeats, &[(0, 1)]].concat());
        assert_eq!(pair.tell_server(&message), expected);
    }
}

#[test]
fn an_ack_of_what_was_never_sent_settles_nothing() {
    let (mut pair, tag) = playing();
    let ack = [(1, 1), (1000, 16), (u32::MAX.into(), 32)];
    let message = bits(
        &[
            &[(1, 1), (tag, 16), (0, 6), (9, 16)],
            &ack[..],
            &[(5, 4), (0, 13)],
        ]
        .concat(),
    );
    let id = pair.server.spawn(unit(1.0, 0.0), None).unwrap();
    for _ in 0..5 {
        pair.run_server();
        assert_eq!(pair.tell_server(&message), Handled::Taken);
    }
    pair.run(3, Input::default());
    assert!(pair.client.get(id).is_some());
}

#[test]
fn damaged_messages_break_neither_end_and_a_fresh_start_recovers() {
    let (mut rng, mut malformed) = (Rng::new(1), 0);
    let mut damage = move |mut message: Vec<u8>| {
        let at = rng.below(message.len() as u64) as usize;
        match rng.below(4) {
            0 => message.truncate(at),
            1 => message[at] ^= 1 << rng.below(8),
            2 => rng.fill(&mut message[at..]),
            _ => message.resize(rng.below(2000) as usize, 0xff),
        }
        message
    };
    for _ in 0..100 {
        let (mut pair, _) = playing();
        for tick in 0..30 {
            pair.server.spawn(Thing::Blob(vec![tick; 3]), None).unwrap();
            for message in pair.run_server() {
                malformed +=
                    u32::from(pair.tell_client(&damage(message.clone())) == Handled::Malformed);
                pair.tell_client(&message);
            }
            for message in pair.run_client(EAST) {
                malformed += u32::from(pair.tell_server(&damage(message)) == Handled::Malformed);
            }
            assert!(
                pair.client.view().count() <= VIEW && pair.server.seen_by(CLIENT).count() <= VIEW
            );
        }
        // Some damage reads as another version, and is answered.
        pair.take();
        let ready = pair.ask();
        pair.tell_server(&ready);
        pair.run(50, Input::default());
        assert!(
            pair.server
                .objects()
                .all(|(id, thing)| pair.client.get(id) == Some(thing))
        );
    }
    assert!(malformed > 3000, "{malformed}");
}
