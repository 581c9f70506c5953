//! Vectors of fixed-point numbers.

use core::iter::Sum;
use core::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

use super::Fixed;
use crate::codec::{Decode, DecodeError, Delta, Encode, EncodeError, Reader, Shape, Writer};

/// A point or a direction in the plane. In the codec, a format applies to each coordinate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Vec2 {
    /// The first coordinate.
    pub x: Fixed,
    /// The second coordinate.
    pub y: Fixed,
}

/// A point or a direction in space. In the codec, a format applies to each coordinate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Vec3 {
    /// The first coordinate.
    pub x: Fixed,
    /// The second coordinate.
    pub y: Fixed,
    /// The third coordinate.
    pub z: Fixed,
}

impl Vec2 {
    /// The direction that lies `angle` radians from the x axis, toward the y axis.
    pub fn from_angle(angle: Fixed) -> Self {
        let (y, x) = angle.sin_cos();
        Self { x, y }
    }

    /// Its angle from the x axis, from -π to π. Zero for the zero vector.
    pub fn angle(self) -> Fixed {
        self.y.atan2(self.x)
    }

    /// Turned by `angle` radians, from the x axis toward the y axis.
    #[must_use]
    pub fn rotate(self, angle: Fixed) -> Self {
        let (sin, cos) = angle.sin_cos();
        self * cos + self.perp() * sin
    }

    /// Turned by exactly a quarter of a turn.
    #[must_use]
    pub fn perp(self) -> Self {
        Self::new(-self.y, self.x)
    }

    /// The cross product's z: positive if the shorter turn to `other` is by a positive angle.
    pub fn perp_dot(self, other: Self) -> Fixed {
        self.perp().dot(other)
    }
}

impl Vec3 {
    /// The cross product.
    #[must_use]
    pub fn cross(self, other: Self) -> Self {
        Self {
            x: self.y * other.z - self.z * other.y,
            y: self.z * other.x - self.x * other.z,
            z: self.x * other.y - self.y * other.x,
        }
    }
}

macro_rules! vector {
    ($vector:ident, $len:literal, $($axis:ident),+) => {
        impl $vector {
            /// The origin.
            pub const ZERO: Self = Self { $($axis: Fixed::ZERO),+ };

            /// The vector with these coordinates.
            pub const fn new($($axis: Fixed),+) -> Self {
                Self { $($axis),+ }
            }

            /// The vector with these whole coordinates.
            pub const fn from_ints($($axis: i32),+) -> Self {
                Self { $($axis: Fixed::from_int($axis)),+ }
            }

            /// The dot product.
            pub fn dot(self, other: Self) -> Fixed {
                Fixed::ZERO $(+ self.$axis * other.$axis)+
            }

            /// The square of its length. That saturates for a length above 46,340.
            pub fn length_squared(self) -> Fixed {
                self.dot(self)
            }

            /// Its length, rounded down. It is right even where the square would not fit.
            pub fn length(self) -> Fixed {
                Fixed::saturate(self.wide_length())
            }

            /// How far it is from `other`.
            pub fn distance(self, other: Self) -> Fixed {
                (other - self).length()
            }

            /// The same direction at length 1. The zero vector stays as it is.
            #[must_use]
            pub fn normalize(self) -> Self {
                // The length of a tiny vector has too few bits to divide by, so scale it up first.
                let spare = (0 $(| self.$axis.to_bits().unsigned_abs())+).leading_zeros();
                let shift = spare.saturating_sub(1);
                let large = Self { $($axis: Fixed::from_bits(self.$axis.to_bits() << shift)),+ };
                let length = large.wide_length();
                Self { $($axis: Fixed::quotient(large.$axis.wide(), length)),+ }
            }

            /// The same direction, shortened to `most` if it is longer.
            #[must_use]
            pub fn clamp_length(self, most: Fixed) -> Self {
                if self.length() > most {
                    self.normalize() * most.max(Fixed::ZERO)
                } else {
                    self
                }
            }

            /// The point that lies `share` of the way to `end`.
            #[must_use]
            pub const fn lerp(self, end: Self, share: Fixed) -> Self {
                Self { $($axis: self.$axis.lerp(end.$axis, share)),+ }
            }

            fn wide_length(self) -> i128 {
                (0 $(+ self.$axis.wide().unsigned_abs().pow(2))+).isqrt() as i128
            }
        }

        impl From<[Fixed; $len]> for $vector {
            fn from([$($axis),+]: [Fixed; $len]) -> Self {
                Self { $($axis),+ }
            }
        }

        impl From<$vector> for [Fixed; $len] {
            fn from(vector: $vector) -> Self {
                [$(vector.$axis),+]
            }
        }

        impl Add for $vector {
            type Output = Self;

            fn add(self, other: Self) -> Self {
                Self { $($axis: self.$axis + other.$axis),+ }
            }
        }

        impl Sub for $vector {
            type Output = Self;

            fn sub(self, other: Self) -> Self {
                Self { $($axis: self.$axis - other.$axis),+ }
            }
        }

        impl Mul<Fixed> for $vector {
            type Output = Self;

            fn mul(self, factor: Fixed) -> Self {
                Self { $($axis: self.$axis * factor),+ }
            }
        }

        impl Div<Fixed> for $vector {
            type Output = Self;

            fn div(self, divisor: Fixed) -> Self {
                Self { $($axis: self.$axis / divisor),+ }
            }
        }

        impl Neg for $vector {
            type Output = Self;

            fn neg(self) -> Self {
                Self { $($axis: -self.$axis),+ }
            }
        }

        impl AddAssign for $vector {
            fn add_assign(&mut self, other: Self) {
                *self = *self + other;
            }
        }

        impl SubAssign for $vector {
            fn sub_assign(&mut self, other: Self) {
                *self = *self - other;
            }
        }

        impl MulAssign<Fixed> for $vector {
            fn mul_assign(&mut self, factor: Fixed) {
                *self = *self * factor;
            }
        }

        impl DivAssign<Fixed> for $vector {
            fn div_assign(&mut self, divisor: Fixed) {
                *self = *self / divisor;
            }
        }

        impl Sum for $vector {
            fn sum<I: Iterator<Item = Self>>(vectors: I) -> Self {
                vectors.fold(Self::ZERO, Add::add)
            }
        }

        impl<F> Encode<F> for $vector
        where
            Fixed: Encode<F>,
        {
            const MAX_BITS: usize = <[Fixed; $len] as Encode<F>>::MAX_BITS;
            const SHAPE: Shape = <[Fixed; $len] as Encode<F>>::SHAPE;

            fn encode(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
                writer.write_as::<F, [Fixed; $len]>(&(*self).into())
            }
        }

        impl<'de, F> Decode<'de, F> for $vector
        where
            Fixed: Decode<'de, F>,
        {
            fn decode(reader: &mut Reader<'de>) -> Result<Self, DecodeError> {
                reader.read_as::<F, [Fixed; $len]>().map(Self::from)
            }
        }

        impl<F> Delta<F> for $vector
        where
            Fixed: Delta<F>,
        {
            fn unchanged(&self, baseline: &Self) -> bool {
                $(self.$axis.unchanged(&baseline.$axis))&&+
            }
        }
    };
}

vector!(Vec2, 2, x, y);
vector!(Vec3, 3, x, y, z);
