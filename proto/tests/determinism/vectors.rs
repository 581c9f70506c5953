use proptest::prelude::*;
use senet_proto::codec::{self, Decode, Delta, Encode};
use senet_proto::lockstep::math::{Fixed, Vec2, Vec3};

use crate::{any_fixed, is_near};

#[test]
fn lengths_are_right_where_their_squares_do_not_fit() {
    let far = Vec2::from_ints(-300_000_000, 400_000_000);
    assert_eq!(far.length_squared(), Fixed::MAX);
    assert_eq!(far.length(), Fixed::from_int(500_000_000));
    let tiny = Vec3::from([2, -3, 6].map(Fixed::from_bits));
    assert_eq!(tiny.length_squared(), Fixed::ZERO);
    assert_eq!(tiny.length(), Fixed::from_bits(7));
}

#[test]
fn directions_follow_the_right_hand() {
    let (east, north) = (Vec2::from_ints(2, 0), Vec2::from_ints(0, 2));
    assert_eq!([east.perp(), east.rotate(Fixed::FRAC_PI_2)], [north; 2]);
    assert_eq!(north.angle(), Fixed::FRAC_PI_2);
    assert_eq!(east.perp_dot(north), Fixed::from_int(4));
    assert_eq!(east.lerp(north, Fixed::ratio(1, 2)), Vec2::from_ints(1, 1));
    assert_eq!(
        Vec3::from_ints(1, 2, 3).cross(Vec3::from_ints(4, 5, 6)),
        Vec3::from_ints(-3, 6, -3)
    );
}

#[test]
fn only_a_vector_that_is_too_long_is_shortened() {
    let vector = Vec2::from_ints(0, -8);
    assert_eq!(vector.clamp_length(9.into()), vector);
    assert_eq!(vector.clamp_length(2.into()), Vec2::from_ints(0, -2));
    assert_eq!(vector.clamp_length((-2).into()), Vec2::ZERO);
    assert_eq!(Vec2::ZERO.normalize(), Vec2::ZERO);
}

#[test]
fn a_format_reaches_each_coordinate() {
    #[derive(Clone, Debug, PartialEq, Encode, Decode, Delta)]
    struct Order {
        #[codec(range = 0.0..=63.75, precision = 0.25)]
        target: Vec2,
        exact: Vec3,
    }
    let order = Order {
        target: Vec2::new(Fixed::ratio(5, 4), 63.into()),
        exact: Vec3::new(Fixed::MIN, Fixed::PI, Fixed::MAX),
    };
    let mut buffer = [0; codec::max_size::<Order>()];
    let bytes = codec::encode(&order, &mut buffer).unwrap();
    assert_eq!(bytes[..2], [5, 252]);
    assert_eq!(codec::decode(bytes), Ok(order));
}

proptest! {
    #[test]
    fn a_vector_of_any_size_normalizes(x in any_fixed(), y in any_fixed()) {
        let (unit, length) = (Vec2::new(x, y).normalize(), x.to_f64().hypot(y.to_f64()));
        prop_assume!(length > 0.0);
        prop_assert!(is_near(unit.x, x.to_f64() / length, 1.01));
        prop_assert!(is_near(unit.y, y.to_f64() / length, 1.01));
    }
}
