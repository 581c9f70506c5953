//! The fixed-point number.

use core::fmt;
use core::iter::Sum;
use core::ops::{
    Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Rem, RemAssign, Sub, SubAssign,
};

use fixed::types::I32F32;

use crate::codec::{Decode, DecodeError, Delta, Encode, EncodeError, Reader, Shape, Writer};

/// The number 1, in units of the lowest bit.
pub(super) const UNIT: i128 = 1 << I32F32::FRAC_NBITS;

/// A number with 32 bits on each side of the point: about ±2.1 billion, in steps of 2.3e-10.
///
/// A result that does not fit becomes [`MIN`](Self::MIN) or [`MAX`](Self::MAX), and so does a
/// division by zero, except that `0 / 0` and `x % 0` are zero. Products and quotients are rounded
/// toward zero, so a mirrored world stays mirrored.
///
/// In the codec it takes the same formats as the `fixed` crate's `I32F32`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fixed(pub(super) I32F32);

impl Fixed {
    /// 0.
    pub const ZERO: Self = Self(I32F32::ZERO);
    /// 1.
    pub const ONE: Self = Self(I32F32::ONE);
    /// The step from one number to the next: 2⁻³².
    pub const EPSILON: Self = Self(I32F32::DELTA);
    /// -2³¹.
    pub const MIN: Self = Self(I32F32::MIN);
    /// One step below 2³¹.
    pub const MAX: Self = Self(I32F32::MAX);

    /// A whole number.
    pub const fn from_int(value: i32) -> Self {
        Self::saturate(value as i128 * UNIT)
    }

    /// `numerator / denominator`: the way to write a constant such as 0.35.
    pub const fn ratio(numerator: i32, denominator: i32) -> Self {
        Self::quotient(numerator as i128, denominator as i128)
    }

    /// The number that is `bits` steps from zero.
    pub const fn from_bits(bits: i64) -> Self {
        Self(I32F32::from_bits(bits))
    }

    /// How many steps it is from zero.
    pub const fn to_bits(self) -> i64 {
        self.0.to_bits()
    }

    /// The greatest whole number that is not above it.
    pub const fn to_int(self) -> i32 {
        (self.to_bits() >> I32F32::FRAC_NBITS) as i32
    }

    /// The nearest `f32`, for drawing. Nothing computed from it may go back into the game.
    pub fn to_f32(self) -> f32 {
        self.0.to_num()
    }

    /// The nearest `f64`, for drawing. Nothing computed from it may go back into the game.
    pub fn to_f64(self) -> f64 {
        self.0.to_num()
    }

    /// Its distance from zero.
    #[must_use]
    pub const fn abs(self) -> Self {
        Self(self.0.saturating_abs())
    }

    /// -1, 0 or 1.
    #[must_use]
    pub const fn signum(self) -> Self {
        Self(self.0.signum())
    }

    /// Rounds down to a whole number.
    #[must_use]
    pub const fn floor(self) -> Self {
        Self(self.0.saturating_floor())
    }

    /// Rounds up to a whole number.
    #[must_use]
    pub const fn ceil(self) -> Self {
        Self(self.0.saturating_ceil())
    }

    /// Rounds to the nearest whole number, and halves away from zero.
    #[must_use]
    pub const fn round(self) -> Self {
        Self(self.0.saturating_round())
    }

    /// The nearest number in `low..=high`, or `high` if that is below `low`.
    #[must_use]
    pub fn clamp(self, low: Self, high: Self) -> Self {
        self.max(low).min(high)
    }

    /// The remainder that is never negative, as for a world that wraps. Zero if `divisor` is.
    #[must_use]
    pub const fn rem_euclid(self, divisor: Self) -> Self {
        match self.wide().checked_rem_euclid(divisor.wide()) {
            Some(rest) => Self::saturate(rest),
            None => Self::ZERO,
        }
    }

    /// The square root, rounded down. Zero for a negative number.
    #[must_use]
    pub const fn sqrt(self) -> Self {
        match self.0.checked_sqrt() {
            Some(root) => Self(root),
            None => Self::ZERO,
        }
    }

    /// The number that lies `share` of the way to `end`: itself at 0, and `end` at 1.
    #[must_use]
    pub const fn lerp(self, end: Self, share: Self) -> Self {
        let way = (end.wide() - self.wide()).saturating_mul(share.wide());
        Self::saturate(self.wide() + way / UNIT)
    }

    /// Its bits, with room for a product.
    pub(super) const fn wide(self) -> i128 {
        self.to_bits() as i128
    }

    pub(super) const fn saturate(bits: i128) -> Self {
        if bits > Self::MAX.wide() {
            Self::MAX
        } else if bits < Self::MIN.wide() {
            Self::MIN
        } else {
            Self::from_bits(bits as i64)
        }
    }

    /// `dividend / divisor`, for two values in one unit that fit 65 bits.
    pub(super) const fn quotient(dividend: i128, divisor: i128) -> Self {
        Self::saturate(match (dividend * UNIT).checked_div(divisor) {
            Some(bits) => bits,
            None => dividend.signum() * i128::MAX,
        })
    }
}

macro_rules! operator {
    ($trait:ident $method:ident, $assign_trait:ident $assign:ident, |$a:ident, $b:ident| $result:expr) => {
        impl $trait for Fixed {
            type Output = Self;

            #[inline]
            fn $method(self, other: Self) -> Self {
                let ($a, $b) = (self.wide(), other.wide());
                $result
            }
        }

        impl $assign_trait for Fixed {
            #[inline]
            fn $assign(&mut self, other: Self) {
                *self = $trait::$method(*self, other);
            }
        }
    };
}

operator!(Add add, AddAssign add_assign, |a, b| Self::saturate(a + b));
operator!(Sub sub, SubAssign sub_assign, |a, b| Self::saturate(a - b));
operator!(Mul mul, MulAssign mul_assign, |a, b| Self::saturate(a * b / UNIT));
operator!(Div div, DivAssign div_assign, |a, b| Self::quotient(a, b));
operator!(Rem rem, RemAssign rem_assign, |a, b| Self::saturate(a.checked_rem(b).unwrap_or(0)));

impl Neg for Fixed {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        Self(self.0.saturating_neg())
    }
}

impl Sum for Fixed {
    fn sum<I: Iterator<Item = Self>>(numbers: I) -> Self {
        numbers.fold(Self::ZERO, Add::add)
    }
}

impl From<i32> for Fixed {
    fn from(value: i32) -> Self {
        Self::from_int(value)
    }
}

impl From<I32F32> for Fixed {
    fn from(value: I32F32) -> Self {
        Self(value)
    }
}

impl From<Fixed> for I32F32 {
    fn from(value: Fixed) -> Self {
        value.0
    }
}

impl fmt::Display for Fixed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl fmt::Debug for Fixed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Fixed {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "{=f64}", self.to_f64());
    }
}

impl<F> Encode<F> for Fixed
where
    I32F32: Encode<F>,
{
    const MAX_BITS: usize = <I32F32 as Encode<F>>::MAX_BITS;
    const SHAPE: Shape = <I32F32 as Encode<F>>::SHAPE;

    #[inline]
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        self.0.encode(writer)
    }
}

impl<'de, F> Decode<'de, F> for Fixed
where
    I32F32: Decode<'de, F>,
{
    #[inline]
    fn decode(reader: &mut Reader<'de>) -> Result<Self, DecodeError> {
        I32F32::decode(reader).map(Self)
    }
}

impl<F> Delta<F> for Fixed
where
    I32F32: Delta<F>,
{
    #[inline]
    fn unchanged(&self, baseline: &Self) -> bool {
        self.0.unchanged(&baseline.0)
    }
}
