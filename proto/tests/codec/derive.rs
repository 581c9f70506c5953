use std::collections::HashMap;
use std::marker::PhantomData;

use senet_proto::codec::{
    self, Decode, DecodeError, Delta, Encode, EncodeError, Reader, UNBOUNDED, Writer,
};

use crate::specimen::{Plan, specimen};
use crate::{bytes_of, round_trip};

#[test]
fn a_field_of_every_kind_arrives() {
    round_trip(specimen());
}

#[test]
fn an_enum_takes_the_bits_of_its_tag_and_its_variant() {
    #[derive(Debug, PartialEq, Encode, Decode, Delta)]
    enum Never {}
    #[derive(Debug, PartialEq, Encode, Decode, Delta)]
    struct Unit;
    #[derive(Debug, PartialEq, Encode, Decode, Delta)]
    enum Order {
        Stop,
        Fire(bool),
        Go { x: u8, y: u8 },
    }

    assert_eq!(round_trip((Unit, None::<Never>)), 1);
    assert_eq!(round_trip(Order::Stop), 2);
    assert_eq!(round_trip(Order::Fire(true)), 3);
    assert_eq!(round_trip(Order::Go { x: 1, y: 2 }), 18);
    assert_eq!((Order::MAX_BITS, codec::max_size::<Order>()), (18, 3));
    assert_eq!(
        codec::decode::<Order>(&[3]),
        Err(DecodeError::UnknownVariant)
    );
    assert_eq!(
        codec::decode::<Never>(&[]),
        Err(DecodeError::UnknownVariant)
    );
}

#[test]
fn generic_types_need_bounds_only_on_what_they_send() {
    trait Game {
        type Input;
    }
    #[derive(Debug, PartialEq)]
    struct Pong;
    impl Game for Pong {
        type Input = i8;
    }
    #[derive(Debug, PartialEq, Encode, Decode, Delta)]
    struct Frame<G, T = u16, const N: usize = 2>
    where
        G: Game,
    {
        inputs: [G::Input; N],
        #[codec(range = 0..4, usual)]
        level: T,
        game: PhantomData<G>,
    }
    #[derive(Debug, PartialEq, Encode, Decode, Delta)]
    struct Tree<T>(T, Vec<Self>);

    assert_eq!(
        round_trip(Frame::<Pong> {
            inputs: [1, -1],
            level: 3,
            game: PhantomData
        }),
        19
    );
    round_trip(Tree(1u8, vec![Tree(2, vec![])]));
}

#[test]
fn recursive_types_have_no_largest_size() {
    #[derive(Debug, PartialEq, Encode, Decode)]
    struct Bag(Option<Item>);
    #[derive(Debug, PartialEq, Encode, Decode)]
    struct Item(#[codec(recursive)] Box<Bag>);

    assert_eq!(round_trip(Bag(Some(Item(Box::new(Bag(None)))))), 2);
    assert_eq!([Bag::MAX_BITS, Plan::MAX_BITS], [UNBOUNDED; 2]);
    assert_ne!(Bag::SHAPE, Plan::SHAPE);
}

#[test]
fn a_types_own_constant_is_not_recursion() {
    #[derive(Encode, Decode, Delta)]
    struct Key([u8; Key::LEN], [bool; Self::LEN]);
    impl Key {
        const LEN: usize = 4;
    }

    assert_eq!(Key::MAX_BITS, 36);
}

#[test]
fn a_usual_value_takes_one_bit_and_may_lie_outside_the_range() {
    #[derive(Debug, PartialEq, Encode, Decode)]
    struct Target(#[codec(usual = -1, range = 0..64)] i32);

    assert_eq!(round_trip(Target(-1)), 1);
    assert_eq!(round_trip(Target(63)), 7);
}

#[test]
fn a_sparse_array_pays_only_for_what_it_holds() {
    #[derive(Debug, PartialEq, Encode, Decode)]
    struct Slots(#[codec(sparse)] [u8; 100]);

    assert_eq!(round_trip(Slots([0; 100])), 7);
    assert_eq!(
        round_trip(Slots(std::array::from_fn(|index| u8::from(index == 99)))),
        7 + 15
    );
    assert_eq!(round_trip(Slots([1; 100])), Slots::MAX_BITS);
}

#[test]
fn a_skipped_field_arrives_as_its_default() {
    #[derive(Debug, PartialEq, Encode, Decode, Delta)]
    struct Cached(u8, #[codec(skip)] HashMap<u8, u8>);

    let bytes = bytes_of(&Cached(5, [(1, 1)].into()));
    assert_eq!(bytes, [5]);
    assert_eq!(codec::decode(&bytes), Ok(Cached(5, HashMap::new())));
}

#[test]
fn a_format_of_ones_own_covers_a_foreign_type_inside_containers() {
    use std::cmp::Ordering;
    enum Sign {}
    impl Encode<Sign> for Ordering {
        const MAX_BITS: usize = 2;
        fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
            writer.write_bits((*self as i8 + 1) as u64, 2)
        }
    }
    impl Decode<'_, Sign> for Ordering {
        fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
            Ok(reader.read_bits(2)?.cmp(&1))
        }
    }
    #[derive(Debug, PartialEq, Encode, Decode)]
    struct Votes(#[codec(with = Sign)] [Option<Ordering>; 2]);

    assert_eq!(round_trip(Votes([Some(Ordering::Less), None])), 4);
}

#[test]
fn via_converts_a_foreign_type_to_one_that_takes_attributes() {
    #[derive(Clone, Debug, PartialEq, Encode, Decode, Delta)]
    struct Point(#[codec(via = [f32; 2], range = 0..=15, precision = 1)] (f32, f32));

    assert_eq!(round_trip(Point((3.0, 15.0))), 8);
    let mut buffer = [0; 8];
    let delta = codec::encode_delta(&Point((3.0, 1.0)), &Point((3.0, 2.0)), &mut buffer).unwrap();
    assert_eq!(
        codec::decode_delta(&Point((3.0, 2.0)), delta),
        Ok(Point((3.0, 1.0)))
    );
}

#[test]
fn a_serde_type_travels_as_postcard_and_may_borrow() {
    #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    struct Foreign<'a>(u16, &'a str);
    #[derive(Debug, PartialEq, Encode, Decode)]
    struct Wrapper<'a>(#[codec(serde, max_len = 5)] Foreign<'a>);

    let bytes = bytes_of(&Wrapper(Foreign(300, "ab")));
    assert_eq!(bytes, b"\x05\xac\x02\x02ab");
    assert_eq!(codec::decode(&bytes), Ok(Wrapper(Foreign(300, "ab"))));
    assert_eq!(
        codec::encode_to_vec(&Wrapper(Foreign(300, "abc"))),
        Err(EncodeError::TooLong)
    );
    assert_eq!(
        codec::decode::<Wrapper<'_>>(b"\x03\x01\x00\x00"),
        Err(DecodeError::Invalid)
    );
}

#[test]
fn a_shape_follows_the_layout_and_not_the_types_name() {
    macro_rules! shape {
        ($name:ident $($body:tt)*) => {{
            #[derive(Encode)]
            struct $name $($body)*
            $name::SHAPE
        }};
    }
    let shapes = [
        shape!(A { x: u16, y: u16 }),
        shape!(A { y: u16, x: u16 }),
        shape!(A { x: u16, y: i16 }),
        shape!(A { x: u16, y: Vec<u16> }),
        shape!(A {
            x: u16,
            #[codec(usual)]
            y: u16
        }),
        shape!(A {
            x: u16,
            #[codec(usual = 1)]
            y: u16
        }),
        shape!(A {
            x: u16,
            #[codec(range = 0..=9)]
            y: u16
        }),
        shape!(A {
            x: u16,
            #[codec(range = 1..=10)]
            y: u16
        }),
    ];
    assert_eq!(
        shapes
            .iter()
            .collect::<std::collections::HashSet<_>>()
            .len(),
        shapes.len()
    );
    assert_eq!(shape!(B { x: u16, y: heapless::Vec<u16, 3> }), shapes[3]);
}
