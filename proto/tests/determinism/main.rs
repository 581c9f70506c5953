//! The deterministic arithmetic. Games and their replays depend on every bit of these results, so
//! a golden value here may never change.

mod chance;
mod numbers;
mod vectors;

use proptest::prelude::*;
use senet_proto::lockstep::math::Fixed;

const EDGES: [Fixed; 11] = [
    Fixed::MIN,
    Fixed::from_bits(i64::MIN + 1),
    Fixed::from_int(-1),
    Fixed::from_bits(-1),
    Fixed::ZERO,
    Fixed::EPSILON,
    Fixed::ONE,
    Fixed::FRAC_PI_2,
    Fixed::PI,
    Fixed::TAU,
    Fixed::MAX,
];

/// Numbers of every magnitude.
fn any_fixed() -> impl Strategy<Value = Fixed> {
    (any::<i64>(), 0..64).prop_map(|(bits, shift)| Fixed::from_bits(bits >> shift))
}

/// Whether `value` is within `steps` of `truth`.
fn is_near(value: Fixed, truth: f64, steps: f64) -> bool {
    (value.to_f64() - truth).abs() <= steps * Fixed::EPSILON.to_f64()
}
