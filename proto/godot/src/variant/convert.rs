//! Conversions between Variants and Rust's own types.

use super::{ElementType, List, NodePath, Type, Variant};

/// Why a value is not the Rust type that was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ConvertError {
    /// The value is of another type.
    #[error("expected {expected}, found {found:?}")]
    WrongType {
        /// What was asked for.
        expected: &'static str,
        /// What is there.
        found: Type,
    },
    /// The integer does not fit.
    #[error("{0} is out of range")]
    OutOfRange(i64),
    /// The list is longer or shorter than the tuple.
    #[error("expected {expected} values, found {found}")]
    WrongCount {
        /// The length of the tuple.
        expected: usize,
        /// The length of the list.
        found: usize,
    },
}

impl ConvertError {
    pub(super) fn wrong_type(expected: &'static str, found: Variant<'_>) -> Self {
        Self::WrongType {
            expected,
            found: found.kind(),
        }
    }
}

/// A Rust type that [`Variant::to`] can give.
pub trait FromVariant<'a>: Sized {
    /// Converts `variant`.
    fn from_variant(variant: Variant<'a>) -> Result<Self, ConvertError>;
}

/// A tuple that [`List::to`] can give: up to twelve types that are each [`FromVariant`].
pub trait FromArguments<'a>: Sized {
    /// Converts every element of `arguments`.
    fn from_arguments(arguments: List<'a, Variant<'a>>) -> Result<Self, ConvertError>;
}

macro_rules! variant_from {
    ($($rust:ty => $godot:ident,)*) => {$(
        impl<'a> From<$rust> for Variant<'a> {
            fn from(value: $rust) -> Self {
                Self::$godot(value.into())
            }
        }
    )*};
}

variant_from! {
    bool => Bool,
    i8 => Int, i16 => Int, i32 => Int, i64 => Int, u8 => Int, u16 => Int, u32 => Int,
    f32 => Float, f64 => Float,
    &'a str => String,
    [f32; 2] => Vector2, [f32; 3] => Vector3, [f32; 4] => Vector4,
    [i32; 2] => Vector2i, [i32; 3] => Vector3i, [i32; 4] => Vector4i,
    NodePath<'a> => NodePath,
    &'a [u8] => Bytes,
}

impl<'a> From<&'a [Variant<'a>]> for Variant<'a> {
    fn from(items: &'a [Variant<'a>]) -> Self {
        Self::Array(ElementType::Any, List::new(items))
    }
}

impl<'a> From<&'a [(Variant<'a>, Variant<'a>)]> for Variant<'a> {
    fn from(entries: &'a [(Variant<'a>, Variant<'a>)]) -> Self {
        Self::Dictionary(ElementType::Any, ElementType::Any, List::new(entries))
    }
}

impl<'a, T: Into<Variant<'a>>> From<Option<T>> for Variant<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Nil, T::into)
    }
}

macro_rules! from_variant {
    ($($($rust:ty),+ : $expected:literal { $($pattern:pat => $value:expr),+ })*) => {$(
        from_variant!(@each [$($rust),+] $expected { $($pattern => $value),+ });
    )*};
    (@each [$($rust:ty),+] $expected:literal $arms:tt) => {$(
        from_variant!(@one $rust, $expected $arms);
    )+};
    (@one $rust:ty, $expected:literal { $($pattern:pat => $value:expr),+ }) => {
        impl<'a> FromVariant<'a> for $rust {
            fn from_variant(variant: Variant<'a>) -> Result<Self, ConvertError> {
                match variant {
                    $($pattern => Ok($value),)+
                    other => Err(ConvertError::wrong_type($expected, other)),
                }
            }
        }
    };
}

from_variant! {
    bool: "a bool" { Variant::Bool(value) => value }
    i64: "an int" { Variant::Int(int) => int }
    i8, i16, i32, u8, u16, u32, u64, usize: "an int" {
        Variant::Int(int) => int.try_into().map_err(|_| ConvertError::OutOfRange(int))?
    }
    // GDScript passes an int wherever a float is wanted.
    f32, f64: "a float" { Variant::Float(real) => real as Self, Variant::Int(int) => int as Self }
    &'a str: "a string" { Variant::String(text) | Variant::StringName(text) => text }
    &'a [u8]: "a byte array" { Variant::Bytes(bytes) => bytes }
    [f32; 2]: "a Vector2" { Variant::Vector2(parts) => parts }
    [f32; 3]: "a Vector3" { Variant::Vector3(parts) => parts }
    [f32; 4]: "a Vector4, Quaternion, Plane or Color" {
        Variant::Vector4(parts) | Variant::Quaternion(parts) => parts,
        Variant::Plane(parts) | Variant::Color(parts) => parts
    }
    [i32; 2]: "a Vector2i" { Variant::Vector2i(parts) => parts }
    [i32; 3]: "a Vector3i" { Variant::Vector3i(parts) => parts }
    [i32; 4]: "a Vector4i" { Variant::Vector4i(parts) => parts }
    NodePath<'a>: "a node path" { Variant::NodePath(path) => path }
    List<'a, Variant<'a>>: "an array" { Variant::Array(_, items) => items }
}

impl<'a> FromVariant<'a> for Variant<'a> {
    fn from_variant(variant: Variant<'a>) -> Result<Self, ConvertError> {
        Ok(variant)
    }
}

impl<'a, T: FromVariant<'a>> FromVariant<'a> for Option<T> {
    fn from_variant(variant: Variant<'a>) -> Result<Self, ConvertError> {
        match variant {
            Variant::Nil => Ok(None),
            other => other.to().map(Some),
        }
    }
}

fn expect_count<'a>(list: List<'a, Variant<'a>>, expected: usize) -> Result<(), ConvertError> {
    match list.len() {
        found if found == expected => Ok(()),
        found => Err(ConvertError::WrongCount { expected, found }),
    }
}

impl<'a> FromArguments<'a> for () {
    fn from_arguments(arguments: List<'a, Variant<'a>>) -> Result<Self, ConvertError> {
        expect_count(arguments, 0)
    }
}

/// Implements the trait for a tuple of these types, and for each shorter one.
macro_rules! from_arguments {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<'a, $first: FromVariant<'a>, $($rest: FromVariant<'a>),*> FromArguments<'a>
            for ($first, $($rest,)*)
        {
            fn from_arguments(arguments: List<'a, Variant<'a>>) -> Result<Self, ConvertError> {
                expect_count(arguments, [stringify!($first), $(stringify!($rest)),*].len())?;
                let mut arguments = arguments.iter();
                let mut next = || arguments.next().unwrap_or_default();
                Ok((next().to::<$first>()?, $(next().to::<$rest>()?,)*))
            }
        }
        from_arguments!($($rest)*);
    };
}

from_arguments!(A B C D E F G H I J K L);
