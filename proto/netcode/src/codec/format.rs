//! The formats that come with the codec. They are names for the type system, and have no values.

use core::marker::PhantomData;

/// A type's own format. Integers wider than a byte are varints; floats keep all their bits.
#[derive(Debug)]
pub enum Plain {}

/// Every bit of an integer, for hashes and random ids. The attribute `full_width`.
#[derive(Debug)]
pub enum FullWidth {}

/// An integer or fixed-point number in `MIN..=MAX`, exactly, in as few bits as that takes.
///
/// A value outside is an error, or with `CLAMP` becomes the nearer bound. The attribute `range`.
#[derive(Debug)]
pub enum Ranged<const MIN: i128, const MAX: i128, const CLAMP: bool = false> {}

/// A float or fixed-point number, rounded to a [`Scale`]. The attributes `range` and `precision`.
#[derive(Debug)]
pub struct Quantized<S>(PhantomData<S>);

/// The values that [`Quantized`] can carry: the multiples of `PRECISION` in `MIN..=MAX`.
pub trait Scale {
    /// The least value.
    const MIN: f64;
    /// The greatest value.
    const MAX: f64;
    /// The distance between neighbouring values.
    const PRECISION: f64;
    /// Whether a value outside becomes the nearer bound, rather than an error.
    const CLAMP: bool = false;
}

/// A unit quaternion, `[f32; 4]`, as its three smallest components of `BITS` (4 to 18) bits each.
///
/// It may come back negated, which is the same rotation. The attribute `quaternion`.
#[derive(Debug)]
pub enum SmallestThree<const BITS: u32 = 10> {}
