use std::collections::{BTreeMap, BTreeSet};

use senet_proto::codec::{self, Decode, DecodeError, Encode, EncodeError, MAX_DEPTH, Reader};

use crate::bytes_of;
use crate::specimen::{Specimen, check_input, specimen};

#[test]
fn every_prefix_is_truncated_and_every_suffix_is_trailing() {
    let mut bytes = bytes_of(&specimen());
    for len in 0..bytes.len() {
        assert_eq!(
            codec::decode::<Specimen>(&bytes[..len]),
            Err(DecodeError::Truncated)
        );
    }
    bytes.push(0);
    assert_eq!(
        codec::decode::<Specimen>(&bytes),
        Err(DecodeError::Trailing)
    );
    assert_eq!(codec::decode::<bool>(&[0b11]), Err(DecodeError::Trailing));
}

#[test]
fn any_flipped_bit_gives_an_error_or_a_sound_value() {
    let bytes = bytes_of(&specimen());
    let accepted = (0..bytes.len() * 8).filter(|bit| {
        let mut damaged = bytes.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        check_input(&damaged)
    });
    assert!((100..bytes.len() * 8 - 100).contains(&accepted.count()));
}

#[test]
fn a_huge_count_costs_neither_memory_nor_time() {
    let huge = bytes_of(&(u32::MAX as usize));
    assert_eq!(
        codec::decode::<Vec<u64>>(&huge),
        Err(DecodeError::OverBudget)
    );
    assert_eq!(
        codec::decode::<Vec<()>>(&huge),
        Err(DecodeError::OverBudget)
    );
    assert_eq!(
        codec::decode::<BTreeSet<u8>>(&huge),
        Err(DecodeError::OverBudget)
    );
    assert_eq!(codec::decode::<String>(&huge), Err(DecodeError::Truncated));
}

#[test]
fn the_budget_covers_the_whole_value() {
    type Lists = (Vec<u32>, Box<u64>, String);
    let bytes = bytes_of::<Lists>(&(vec![1, 2], Box::new(3), "abcd".into()));
    assert!(Reader::new(&bytes).with_budget(20).read::<Lists>().is_ok());
    assert_eq!(
        Reader::new(&bytes).with_budget(19).read::<Lists>(),
        Err(DecodeError::OverBudget)
    );
}

#[derive(Debug, PartialEq, Encode, Decode, serde::Deserialize)]
struct Chain(Option<Box<Chain>>);

#[test]
fn both_ends_stop_at_the_same_depth() {
    let chain = |depth| (0..depth).fold(Chain(None), |inner, _| Chain(Some(Box::new(inner))));
    assert_eq!(crate::round_trip(chain(MAX_DEPTH)), 65);
    assert_eq!(
        codec::encode_to_vec(&chain(MAX_DEPTH + 1)),
        Err(EncodeError::TooDeep)
    );
    assert_eq!(
        codec::decode::<Chain>(&[0xff; 100_000]),
        Err(DecodeError::TooDeep)
    );
}

#[test]
fn a_recursive_serde_type_cannot_overflow_the_stack() {
    #[derive(Debug, PartialEq, Decode)]
    struct Wrapper(#[codec(serde)] Chain);

    assert_eq!(
        codec::decode::<Wrapper>(&bytes_of(&vec![1u8; 65_000])),
        Err(DecodeError::TooDeep)
    );
}

#[test]
fn what_no_encoder_writes_is_refused() {
    #[derive(Debug, PartialEq, Decode)]
    struct Flags(#[codec(sparse)] [bool; 3]);

    assert_eq!(codec::decode::<&str>(&[1, 0xff]), Err(DecodeError::NotUtf8));
    assert_eq!(
        codec::decode::<BTreeSet<u8>>(&[2, 7, 7]),
        Err(DecodeError::Invalid)
    );
    assert_eq!(
        codec::decode::<BTreeMap<u8, u8>>(&[2, 7, 0, 7, 1]),
        Err(DecodeError::Invalid)
    );
    // Two entries, both for index 1; and one entry, for index 3.
    assert_eq!(
        codec::decode::<Flags>(&[0b1011_0110]),
        Err(DecodeError::Invalid)
    );
    assert_eq!(
        codec::decode::<Flags>(&[0b0001_1101]),
        Err(DecodeError::OutOfRange)
    );
}
