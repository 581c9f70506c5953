use std::fmt::Debug;

use proptest::prelude::*;
use senet_proto::codec::{self, Decode, DecodeError, Delta, Encode, Reader, Writer};

use crate::bytes_of;
use crate::specimen::{Plan, Specimen, specimen};

/// Checks that a delta gives what sending `value` whole would, and returns its bits.
#[track_caller]
fn delta_bits<T: Delta + Clone + Debug + PartialEq>(value: &T, baseline: &T) -> usize {
    let mut buffer = [0; 1024];
    let mut writer = Writer::new(&mut buffer);
    writer.write_delta(value, baseline).unwrap();
    let bits = writer.bit_len();
    let received = |value| codec::decode::<T>(&bytes_of(value)).unwrap();
    assert_eq!(
        codec::decode_delta(&received(baseline), writer.finish()),
        Ok(received(value))
    );
    bits
}

#[derive(Clone, Debug, PartialEq, Encode, Decode, Delta)]
struct Metres(#[codec(range = -500.0..=500.0, precision = 0.01)] f32);

#[test]
fn what_the_receiver_would_not_notice_takes_one_bit() {
    assert_eq!(delta_bits(&specimen(), &specimen()), 1);
    assert_eq!(delta_bits(&Metres(1.001), &Metres(0.999)), 1);
    assert!(Delta::<codec::Plain>::unchanged(&f32::NAN, &f32::NAN));
}

#[test]
fn a_small_move_takes_about_half_the_bits() {
    assert_eq!(delta_bits(&Metres(101.0), &Metres(100.0)), 3 + 9);
    assert_eq!(delta_bits(&Metres(200.0), &Metres(100.0)), 3 + 17);
    assert_eq!(delta_bits(&0u32, &u32::MAX), 1 + 8);
}

#[test]
fn a_small_move_cannot_leave_the_range() {
    let mut buffer = [0; 8];
    let step_up = codec::encode_delta(&Metres(1.0), &Metres(0.0), &mut buffer).unwrap();
    assert_eq!(
        codec::decode_delta(&Metres(499.5), step_up),
        Err(DecodeError::OutOfRange)
    );
}

#[test]
fn each_kind_of_field_changes_and_changes_back() {
    let edits: [fn(&mut Specimen); 22] = [
        |s| s.counter = u32::MAX,
        |s| s.offset = i64::MAX,
        |s| s.hash = 1,
        |s| s.score = 1000,
        |s| s.position[1] += 0.013,
        |s| s.speed = -s.speed,
        |s| s.health = 3,
        |s| s.slots.swap(7, 19),
        |s| s.slots[7] += 1,
        |s| s.name = None,
        |s| s.name = Some("other".into()),
        |s| s.home = "[::1]:1".parse().ok(),
        |s| s.wait *= 2,
        |s| s.grade = Err(-1),
        |s| s.recent = [1, 201, 3, 4].into(),
        |s| s.blob.clear(),
        |s| s.queue.push_front((false, 9)),
        |s| s.seen = [3, 5].into(),
        |s| s.prices = [(1, 1)].into(),
        |s| s.plan = Plan::Idle,
        |s| {
            s.plan = Plan::Both {
                first: Box::new(Plan::Turn(-89)),
                rest: vec![],
            }
        },
        |s| s.extra.0 = 1,
    ];
    let whole = bytes_of(&specimen()).len() * 8;
    for edit in edits {
        let mut edited = specimen();
        edit(&mut edited);
        assert!((20..whole / 2).contains(&delta_bits(&edited, &specimen())));
        assert!((20..whole / 2).contains(&delta_bits(&specimen(), &edited)));
    }
}

#[test]
fn a_baseline_outside_the_range_is_not_relied_on() {
    let mut buffer = [0; 8];
    let delta = codec::encode_delta(&Metres(500.0), &Metres(500.5), &mut buffer).unwrap();
    assert_eq!(codec::decode_delta(&Metres(0.0), delta), Ok(Metres(500.0)));
}

proptest! {
    #[test]
    fn a_chain_of_deltas_gathers_no_error(moves in prop::collection::vec(-4.0..4.0f32, 100)) {
        let (mut sender, mut receiver) = (Metres(0.0), Metres(0.0));
        for distance in moves {
            let next = Metres(sender.0 + distance);
            let mut buffer = [0; 8];
            let delta = codec::encode_delta(&next, &sender, &mut buffer).unwrap();
            Reader::new(delta).apply_delta(&mut receiver).unwrap();
            sender = next;
        }
        assert_eq!(Ok(receiver), codec::decode(&bytes_of(&sender)));
    }
}
