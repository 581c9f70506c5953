use proptest::prelude::*;
use senet_proto::lockstep::math::{Fixed, Hasher, Rng, Vec2, Vec3};

use crate::{EDGES, any_fixed, is_near};

const fn int(value: i32) -> Fixed {
    Fixed::from_int(value)
}

#[test]
fn golden_values_are_the_true_ones_rounded() {
    for (value, bits) in [
        (Fixed::ratio(1, 3), 1_431_655_765),
        (int(2).sqrt(), 6_074_000_999),
        (int(1).sin(), 3_614_090_360),
        (int(1).cos(), 2_320_580_734),
        (int(1).tan(), 6_689_015_242),
        (int(-1_000_000).sin(), 1_503_210_646),
        (int(-1_000_000).cos(), 4_023_319_752),
        (int(3).atan2(int(-4)), 10_729_221_487),
        (int(2).atan(), 4_755_167_535),
        (Fixed::ratio(1, 2).asin(), 2_248_839_617),
        (Fixed::ratio(-3, 4).acos(), 10_388_917_746),
    ] {
        assert_eq!(value.to_bits(), bits);
    }
}

/// Also shows that none of them panics.
#[test]
fn every_function_keeps_its_results_on_edges_and_at_every_magnitude() {
    let mut rng = Rng::new(1);
    let random = (0..64).map(|shift| Fixed::from_bits(rng.next_u64() as i64 >> shift));
    let numbers: Vec<_> = EDGES.into_iter().chain(random).collect();
    let mut hasher = Hasher::new();
    let mut add = |results: &[Fixed]| {
        for result in results {
            hasher.write(&result.to_bits().to_le_bytes());
        }
    };
    for &a in &numbers {
        add(&[-a, a.abs(), a.signum(), a.floor(), a.ceil(), a.round()]);
        add(&[a.sqrt(), a.sin(), a.cos(), a.tan()]);
        add(&[a.asin(), a.acos(), a.atan()]);
        for &b in &numbers {
            add(&[a + b, a - b, a * b, a / b, a % b, a.rem_euclid(b)]);
            add(&[a.atan2(b), a.lerp(b, a), a.clamp(b, -b)]);
            let (flat, solid) = (Vec2::new(a, b), Vec3::new(a, b, a));
            let (unit, short) = (flat.normalize(), flat.clamp_length(b));
            add(&[flat.length(), flat.length_squared(), unit.x, short.y]);
            add(&[flat.rotate(b).x, solid.length(), solid.normalize().z]);
            add(&[solid.cross(Vec3::new(b, b, a)).x]);
        }
    }
    assert_eq!(hasher.finish(), 0x1AF8_4028_7C68_BAA6);
}

#[test]
fn what_does_not_fit_saturates() {
    assert_eq!(Fixed::MAX + Fixed::EPSILON, Fixed::MAX);
    assert_eq!(Fixed::MIN - Fixed::EPSILON, Fixed::MIN);
    assert_eq!(int(50_000) * int(-50_000), Fixed::MIN);
    assert_eq!(Fixed::MIN / int(-1), Fixed::MAX);
    assert_eq!([-Fixed::MIN, Fixed::MIN.abs()], [Fixed::MAX; 2]);
    assert_eq!(Fixed::MIN.lerp(Fixed::MAX, Fixed::ONE), Fixed::MAX);
}

#[test]
fn what_is_undefined_has_a_stated_result() {
    let zero = Fixed::ZERO;
    assert_eq!([int(3) / zero, Fixed::ratio(1, 0)], [Fixed::MAX; 2]);
    assert_eq!(int(-3) / zero, Fixed::MIN);
    assert_eq!([zero / zero, int(3) % zero, zero.atan2(zero)], [zero; 3]);
    assert_eq!([int(-4).sqrt(), int(3).rem_euclid(zero)], [zero; 2]);
    assert_eq!(
        [int(2).asin(), int(-2).acos()],
        [Fixed::FRAC_PI_2, Fixed::PI]
    );
    assert_eq!(int(5).clamp(int(9), int(1)), int(1));
}

#[test]
fn the_axes_are_exact() {
    let (zero, one) = (Fixed::ZERO, Fixed::ONE);
    assert_eq!(zero.sin_cos(), (zero, one));
    assert_eq!(Fixed::FRAC_PI_2.sin_cos(), (one, zero));
    assert_eq!(Fixed::PI.sin_cos(), (zero, -one));
    assert_eq!(Fixed::TAU.sin_cos(), (zero, one));
    assert_eq!([zero.atan2(one), zero.atan2(-one)], [zero, Fixed::PI]);
    assert_eq!((-one).atan2(zero), -Fixed::FRAC_PI_2);
}

#[test]
fn whole_numbers_round_as_their_names_say() {
    let value = Fixed::ratio(-5, 2);
    assert_eq!(
        [value.floor(), value.ceil(), value.round()],
        [-3, -2, -3].map(int)
    );
    assert_eq!((value.to_int(), value.to_string()), (-3, "-2.5".into()));
    assert_eq!(value % int(2), Fixed::ratio(-1, 2));
    assert_eq!(value.rem_euclid(int(2)), Fixed::ratio(3, 2));
}

proptest! {
    #[test]
    fn angles_are_within_one_step(a in any_fixed(), b in any_fixed()) {
        // No more bits than an f64 holds.
        let a = Fixed::from_bits(a.to_bits() as f64 as i64);
        let (x, unit) = (a.to_f64(), a.to_f64().clamp(-1.0, 1.0));
        prop_assert!(is_near(a.sin(), x.sin(), 1.0) && is_near(a.cos(), x.cos(), 1.0));
        prop_assert!(is_near(a.atan2(b), x.atan2(b.to_f64()), 1.0));
        prop_assert!(is_near(a.asin(), unit.asin(), 1.0) && is_near(a.acos(), unit.acos(), 1.0));
    }

    #[test]
    fn a_root_is_rounded_down(a in any_fixed()) {
        let square = u128::from(a.abs().to_bits().unsigned_abs()) << 32;
        prop_assert_eq!(a.abs().sqrt().to_bits() as u128, square.isqrt());
    }

    #[test]
    fn a_mirrored_world_stays_mirrored(a in any_fixed(), b in any_fixed()) {
        for (plain, mirrored) in [(a * b, -a * b), (a / b, -a / b), (a.sin(), (-a).sin())] {
            // The two limits are one step apart in size.
            prop_assert!(mirrored == -plain || plain.abs() == Fixed::MAX);
        }
    }
}
