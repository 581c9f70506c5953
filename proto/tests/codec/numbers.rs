use proptest::prelude::*;
use senet_proto::codec::{
    self, DecodeError, EncodeError, FullWidth, Quantized, Ranged, Reader, Scale, SmallestThree,
    Writer,
};

use crate::{bytes_of, carried_as, round_trip};

macro_rules! scale {
    ($name:ident: $min:expr, $max:expr, $precision:expr, $clamp:expr) => {
        pub enum $name {}
        impl Scale for $name {
            const MIN: f64 = $min;
            const MAX: f64 = $max;
            const PRECISION: f64 = $precision;
            const CLAMP: bool = $clamp;
        }
    };
}

scale!(Centimetres: -500.0, 500.0, 0.01, false);
scale!(Clamped: -1.0, 1.0, 0.125, true);
scale!(Tenths: 0.1, 0.3, 0.1, false);
scale!(OffGrid: -1.4, 1.9, 1.0, false);
scale!(Widest: -41_943.0, 41_943.0, 0.01, false);

proptest! {
    #[test]
    fn plain_numbers_arrive_exactly(bits: u64, shift in 0..64u32, wide: i128, letter: char) {
        let (unsigned, signed) = (bits >> shift, bits as i64 >> shift);
        round_trip((unsigned as u8, unsigned as u16, unsigned as u32, unsigned, unsigned as usize));
        round_trip((signed as i8, signed as i16, signed as i32, signed, signed as isize));
        round_trip((wide, wide as u128, letter));
        assert_eq!(carried_as::<FullWidth, _>(&signed), Ok((signed, 64)));
        assert_eq!(codec::decode::<f64>(&bytes_of(&f64::from_bits(bits))).unwrap().to_bits(), bits);
    }

    #[test]
    fn a_quantised_float_is_within_half_its_precision(value in -500.0..=500.0f64) {
        let (decoded, bits) = carried_as::<Quantized<Centimetres>, _>(&value).unwrap();
        assert!((decoded - value).abs() <= 0.005 + 1e-12);
        assert_eq!(bits, 17);
    }

    #[test]
    fn quantising_twice_changes_nothing_at_the_limit_of_f32(value in -41_943.0..=41_943.0f32) {
        let once = carried_as::<Quantized<Widest>, _>(&value).unwrap();
        assert_eq!(carried_as::<Quantized<Widest>, _>(&once.0), Ok(once));
    }

    #[test]
    fn a_rotation_of_32_bits_is_within_a_third_of_a_degree(parts in [-1.0..1.0f32, -1.0..1.0f32, -1.0..1.0f32, -1.0..1.0f32]) {
        let length = parts.iter().map(|part| part * part).sum::<f32>().sqrt();
        prop_assume!(length > 0.01);
        let rotation = parts.map(|part| part / length);
        let (decoded, bits) = carried_as::<SmallestThree, _>(&rotation).unwrap();
        let dot: f32 = rotation.iter().zip(decoded).map(|(a, b)| a * b).sum();
        assert!(2.0 * dot.abs().min(1.0).acos().to_degrees() < 1.0 / 3.0);
        assert_eq!(bits, 32);
    }
}

#[test]
fn a_range_takes_the_fewest_bits() {
    assert_eq!(carried_as::<Ranged<7, 7>, _>(&7u8), Ok((7, 0)));
    assert_eq!(carried_as::<Ranged<1000, 1003>, _>(&1003u32), Ok((1003, 2)));
    assert_eq!(carried_as::<Ranged<-2, 2>, _>(&-2i8), Ok((-2, 3)));
    type Everything = Ranged<{ i64::MIN as i128 }, { i64::MAX as i128 }>;
    for value in [i64::MIN, -1, 0, i64::MAX] {
        assert_eq!(carried_as::<Everything, _>(&value), Ok((value, 64)));
    }
}

#[test]
fn an_array_of_ranged_numbers_has_the_bits_of_its_items() {
    fn check<const MAX: i128>() {
        let items: [u64; 11] = std::array::from_fn(|index| (MAX / (index as i128 + 1)) as u64);
        let (mut together, mut apart) = ([0; 96], [0; 96]);
        Writer::new(&mut together)
            .write_as::<Ranged<0, MAX>, _>(&items)
            .unwrap();
        let mut writer = Writer::new(&mut apart);
        items
            .iter()
            .try_for_each(|item| writer.write_as::<Ranged<0, MAX>, _>(item))
            .unwrap();
        assert_eq!(together, apart);
        assert_eq!(
            Reader::new(&apart).read_as::<Ranged<0, MAX>, _>(),
            Ok(items)
        );
    }
    check::<0>();
    check::<100>();
    check::<{ (1 << 28) - 1 }>();
    check::<{ 1 << 56 }>();
    check::<{ u64::MAX as i128 }>();
    let one_too_high = Reader::new(&[0b0011_0000]).read_as::<Ranged<0, 2>, [u8; 3]>();
    assert_eq!(one_too_high, Err(DecodeError::OutOfRange));
}

#[test]
fn a_value_outside_its_range_is_refused_or_clamped() {
    let refused = Some(EncodeError::OutOfRange);
    assert_eq!(carried_as::<Ranged<1, 6>, _>(&0u8).err(), refused);
    assert_eq!(carried_as::<Ranged<1, 6>, _>(&7u8).err(), refused);
    assert_eq!(
        carried_as::<Ranged<1, 6, true>, _>(&[0u8, 7]),
        Ok(([1, 6], 6))
    );
    for value in [
        500.01,
        -500.01,
        1e16,
        -1e16,
        f64::MAX,
        f64::INFINITY,
        f64::NEG_INFINITY,
    ] {
        assert_eq!(
            carried_as::<Quantized<Centimetres>, _>(&value).err(),
            refused
        );
        assert_eq!(
            carried_as::<Quantized<Clamped>, _>(&value),
            Ok((value.signum(), 5))
        );
    }
    assert_eq!(
        carried_as::<Quantized<Clamped>, _>(&f32::NAN).err(),
        refused
    );
    for rotation in [[0.0; 4], [1.0; 4], [f32::NAN, 0.0, 0.0, 1.0]] {
        assert_eq!(carried_as::<SmallestThree, _>(&rotation).err(), refused);
    }
}

#[test]
fn a_peer_cannot_send_a_value_outside_the_range() {
    let refused = Some(DecodeError::OutOfRange);
    let ones = || Reader::new(&[0xff; 8]);
    assert_eq!(ones().read_as::<Ranged<1, 6>, u8>().err(), refused);
    assert_eq!(
        ones().read_as::<Quantized<Centimetres>, f32>().err(),
        refused
    );
    assert_eq!(ones().read_as::<SmallestThree, [f32; 4]>().err(), refused);
    assert_eq!(codec::decode::<u16>(&bytes_of(&65_536u32)).err(), refused);
    assert_eq!(codec::decode::<char>(&bytes_of(&0xd800u32)).err(), refused);
    assert_eq!(codec::decode::<std::num::NonZero<u8>>(&[0]).err(), refused);
    assert_eq!(
        codec::decode::<std::time::Duration>(&bytes_of(&(u64::MAX, u32::MAX))).err(),
        refused
    );
}

#[test]
fn zero_the_bounds_and_no_rotation_are_exact() {
    for value in [-500.0f32, 0.0, 500.0] {
        assert_eq!(
            carried_as::<Quantized<Centimetres>, _>(&value),
            Ok((value, 17))
        );
    }
    assert_eq!(
        carried_as::<Quantized<Tenths>, _>(&[0.1, 0.3f64]),
        Ok(([0.1, 0.3], 4))
    );
    let identity = [0.0, 0.0, 0.0, 1.0];
    assert_eq!(
        carried_as::<SmallestThree<4>, _>(&identity),
        Ok((identity, 14))
    );
    assert_eq!(
        carried_as::<SmallestThree<18>, _>(&identity),
        Ok((identity, 56))
    );
}

#[test]
fn a_bound_between_two_multiples_rounds_inward() {
    assert_eq!(
        carried_as::<Quantized<OffGrid>, _>(&[-1.4, 1.9f32]),
        Ok(([-1.0, 1.0], 4))
    );
}
