use fixed::types::{I16F16, I32F32, U0F8};
use proptest::prelude::*;
use senet_proto::codec::{EncodeError, Quantized, Ranged};

use crate::numbers::{Centimetres, Clamped};
use crate::{carried_as, round_trip};

proptest! {
    #[test]
    fn a_plain_one_arrives_exactly(bits: i64) {
        round_trip(I32F32::from_bits(bits));
    }

    #[test]
    fn it_is_exact_in_a_range_and_rounded_with_a_precision(bits in -500 << 16..=500 << 16) {
        let value = I16F16::from_bits(bits);
        assert_eq!(carried_as::<Ranged<-500, 500>, _>(&value), Ok((value, 26)));
        let (decoded, bits) = carried_as::<Quantized<Centimetres>, _>(&value).unwrap();
        assert!(decoded.dist(value) <= 1.0 / 256.0);
        assert_eq!(bits, 17);
    }
}

#[test]
fn one_outside_its_range_is_refused_or_clamped() {
    assert_eq!(
        carried_as::<Ranged<0, 0>, _>(&U0F8::DELTA),
        Err(EncodeError::OutOfRange)
    );
    assert_eq!(
        carried_as::<Quantized<Clamped>, _>(&I16F16::MIN),
        Ok((-I16F16::ONE, 5))
    );
}
