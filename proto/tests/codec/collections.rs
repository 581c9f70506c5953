use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::{IpAddr, SocketAddr};

use heapless::index_map::FnvIndexMap;
use heapless::index_set::FnvIndexSet;
use senet_proto::codec::{self, Decode, DecodeError, Encode, EncodeError};

use crate::{bytes_of, round_trip};

#[test]
fn borrowed_heapless_and_heap_forms_have_the_same_bits() {
    let bytes = bytes_of(&(true, "hé", &b"ab"[..], &[1u16, 300][..]));
    let heap: (bool, String, Vec<u8>, VecDeque<u16>) = codec::decode(&bytes).unwrap();
    assert_eq!(heap, (true, "hé".into(), b"ab".into(), [1, 300].into()));
    assert_eq!(bytes_of(&heap), bytes);

    type Bounded = (
        bool,
        heapless::String<3>,
        heapless::Deque<u8, 2>,
        heapless::Vec<u16, 2>,
    );
    assert_eq!(bytes_of(&codec::decode::<Bounded>(&bytes).unwrap()), bytes);

    let bytes = bytes_of(&(BTreeMap::from([(1u8, 2u32), (3, 4)]), BTreeSet::from([5u8])));
    let small: (heapless::LinearMap<u8, u32, 2>, FnvIndexSet<u8, 2>) =
        codec::decode(&bytes).unwrap();
    assert_eq!(bytes_of(&small), bytes);
    let hashed: (FnvIndexMap<u8, u32, 2>, BTreeSet<u8>) = codec::decode(&bytes).unwrap();
    assert_eq!(bytes_of(&hashed), bytes);
}

#[test]
fn a_deque_that_wraps_keeps_its_order() {
    let mut deque = VecDeque::from([2u8, 3]);
    deque.pop_back();
    deque.push_front(1);
    assert!(!deque.as_slices().1.is_empty());
    round_trip((true, deque));
}

#[test]
fn strings_and_bytes_are_borrowed_from_the_input() {
    #[derive(Debug, PartialEq, Encode, Decode)]
    struct Note<'a, 'b> {
        urgent: bool,
        text: &'a str,
        data: Option<&'b [u8]>,
        title: Cow<'a, str>,
    }
    let note = Note {
        urgent: true,
        text: "hi",
        data: Some(&[1, 2]),
        title: Cow::Owned("t".into()),
    };
    let bytes = bytes_of(&note);
    let decoded: Note<'_, '_> = codec::decode(&bytes).unwrap();
    assert_eq!(decoded, note);
    assert!(bytes.as_ptr_range().contains(&decoded.text.as_ptr()));
    assert!(matches!(decoded.title, Cow::Borrowed(_)));
}

#[test]
fn addresses_keep_every_part() {
    assert_eq!(
        round_trip("192.0.2.1:80".parse::<SocketAddr>().unwrap()),
        49
    );
    round_trip("[fe80::1%7]:65535".parse::<SocketAddr>().unwrap());
    assert_eq!(round_trip("2001:db8::1".parse::<IpAddr>().unwrap()), 129);
}

#[test]
fn max_len_holds_at_both_ends_and_bounds_the_size() {
    #[derive(Debug, PartialEq, Encode, Decode)]
    struct Name<'a>(#[codec(max_len = 4)] Option<&'a str>);

    let mut buffer = [0; codec::max_size::<Name<'_>>()];
    assert_eq!(
        codec::encode(&Name(Some("four")), &mut buffer)
            .unwrap()
            .len(),
        6
    );
    assert_eq!(buffer.len(), 6);
    assert_eq!(
        codec::encode_to_vec(&Name(Some("fiver"))),
        Err(EncodeError::TooLong)
    );
    assert_eq!(
        codec::decode::<Name<'_>>(&bytes_of(&Some("fiver"))),
        Err(DecodeError::TooLong)
    );
}

#[test]
fn a_capacity_is_a_limit() {
    let bytes = bytes_of("abc");
    assert_eq!(
        codec::decode::<heapless::String<2>>(&bytes),
        Err(DecodeError::TooLong)
    );
    assert_eq!(
        codec::decode::<heapless::Vec<u8, 2>>(&bytes),
        Err(DecodeError::TooLong)
    );
}

#[test]
fn a_vector_grows_to_hold_a_large_value() {
    let large = vec![7u8; 100_000];
    assert_eq!(codec::decode::<&[u8]>(&bytes_of(&large)), Ok(&large[..]));
}
