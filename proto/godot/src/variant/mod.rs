//! Godot's dynamically typed values.

mod convert;
mod decode;
mod encode;
mod kind;
mod list;
mod node_path;
#[cfg(feature = "alloc")]
mod value;

pub use convert::{ConvertError, FromArguments, FromVariant};
pub(super) use decode::Decoder;
pub(super) use encode::Encoder;
pub use kind::{ElementType, Type};
pub use list::List;
pub use node_path::NodePath;
#[cfg(feature = "alloc")]
pub use value::Value;

use super::bytes::Writer;
use super::{DecodeError, EncodeError, Version};

/// A header's flag for 64-bit numbers, and for an object that is sent as its id.
const WIDE: u32 = 1 << 16;
/// Where a container's header says how its elements or keys, and its values, are typed.
const KEY_TYPE_SHIFT: u32 = 16;
const VALUE_TYPE_SHIFT: u32 = 18;
/// Where the first byte of a compact value keeps a boolean, or the width of an integer.
const COMPACT_SHIFT: u32 = 6;
const COMPACT_TRUE: u8 = 0x80;

/// Any Godot value, borrowed from a packet or from the program.
///
/// Decoding checks the whole value and allocates nothing; containers are read as they are iterated.
/// Vectors from a double-precision build of Godot are narrowed to `f32`.
///
/// ```
/// # mod senet_proto { pub use {senet_godot as godot, senet_transport::*}; }
/// use senet_proto::godot::{Variant, Version};
///
/// let items = [Variant::from(7), "seven".into()];
/// let mut buffer = [0; 64];
/// let len = Variant::from(&items[..]).encode(Version::V4, &mut buffer)?;
///
/// let Variant::Array(_, items) = Variant::decode(Version::V4, &buffer[..len])? else { panic!() };
/// assert_eq!(items.to::<(u8, &str)>()?, (7, "seven"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Variant<'a> {
    /// `null`.
    #[default]
    Nil,
    /// A boolean.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// A real number.
    Float(f64),
    /// Text.
    String(&'a str),
    /// An interned name. Godot 3 is sent a `String`.
    StringName(&'a str),
    /// x and y.
    Vector2([f32; 2]),
    /// x and y.
    Vector2i([i32; 2]),
    /// x, y and z.
    Vector3([f32; 3]),
    /// x, y and z.
    Vector3i([i32; 3]),
    /// x, y, z and w.
    Vector4([f32; 4]),
    /// x, y, z and w.
    Vector4i([i32; 4]),
    /// Position and size.
    Rect2([[f32; 2]; 2]),
    /// Position and size.
    Rect2i([[i32; 2]; 2]),
    /// Position and size.
    Aabb([[f32; 3]; 2]),
    /// The normal, then the distance from the origin.
    Plane([f32; 4]),
    /// x, y, z and w.
    Quaternion([f32; 4]),
    /// The x axis, the y axis and the origin.
    Transform2D([[f32; 2]; 3]),
    /// Three rows. GDScript's `x`, `y` and `z` are the columns.
    Basis([[f32; 3]; 3]),
    /// The three rows of the basis, then the origin.
    Transform3D([[f32; 3]; 4]),
    /// Four columns.
    Projection([[f32; 4]; 4]),
    /// Red, green, blue and alpha.
    Color([f32; 4]),
    /// A path such as `../Player:position:x`.
    NodePath(NodePath<'a>),
    /// A resource id. Godot 3 sends none, which reads as 0.
    Rid(u64),
    /// An object's instance id, which means something only to its sender.
    Object(u64),
    /// A callable. Godot sends nothing of it but its type.
    Callable,
    /// A signal's name, and the instance id of its object.
    Signal(&'a str, u64),
    /// The type of the keys, the type of the values, and the entries in order of insertion.
    Dictionary(
        ElementType<&'a str>,
        ElementType<&'a str>,
        List<'a, (Variant<'a>, Variant<'a>)>,
    ),
    /// The type of the elements, and the elements.
    Array(ElementType<&'a str>, List<'a, Variant<'a>>),
    /// Packed bytes.
    Bytes(&'a [u8]),
    /// Packed 32-bit integers.
    Int32Array(List<'a, i32>),
    /// Packed 64-bit integers.
    Int64Array(List<'a, i64>),
    /// Packed 32-bit reals.
    Float32Array(List<'a, f32>),
    /// Packed 64-bit reals.
    Float64Array(List<'a, f64>),
    /// Packed strings.
    StringArray(List<'a, &'a str>),
    /// Packed 2D vectors.
    Vector2Array(List<'a, [f32; 2]>),
    /// Packed 3D vectors.
    Vector3Array(List<'a, [f32; 3]>),
    /// Packed 4D vectors.
    Vector4Array(List<'a, [f32; 4]>),
    /// Packed colours.
    ColorArray(List<'a, [f32; 4]>),
}

impl<'a> Variant<'a> {
    /// How deeply arrays and dictionaries may nest.
    pub const MAX_DEPTH: usize = 64;

    /// How many elements a decoded value, or a call's arguments, may hold in all.
    /// Packed numbers do not count.
    pub const MAX_ELEMENTS: usize = 1 << 20;

    /// Reads what Godot's `var_to_bytes` wrote. Like Godot, ignores any bytes after the value.
    pub fn decode(version: Version, bytes: &'a [u8]) -> Result<Self, DecodeError> {
        Decoder::new(version, bytes).variant()
    }

    /// Writes what Godot's `bytes_to_var` reads, and returns its length.
    pub fn encode(&self, version: Version, buffer: &mut [u8]) -> Result<usize, EncodeError> {
        let mut writer = Writer::new(buffer);
        Encoder::new(version, &mut writer).variant(self)?;
        writer.finish()
    }

    /// As [`Self::encode`], into a new vector.
    #[cfg(feature = "alloc")]
    pub fn to_bytes(&self, version: Version) -> Result<alloc::vec::Vec<u8>, EncodeError> {
        super::bytes::to_vec(|writer| Encoder::new(version, writer).variant(self))
    }

    /// The value as a Rust type.
    pub fn to<T: FromVariant<'a>>(self) -> Result<T, ConvertError> {
        T::from_variant(self)
    }

    /// The value's type.
    pub const fn kind(&self) -> Type {
        match self {
            Self::Nil => Type::Nil,
            Self::Bool(_) => Type::Bool,
            Self::Int(_) => Type::Int,
            Self::Float(_) => Type::Float,
            Self::String(_) => Type::String,
            Self::StringName(_) => Type::StringName,
            Self::Vector2(_) => Type::Vector2,
            Self::Vector2i(_) => Type::Vector2i,
            Self::Vector3(_) => Type::Vector3,
            Self::Vector3i(_) => Type::Vector3i,
            Self::Vector4(_) => Type::Vector4,
            Self::Vector4i(_) => Type::Vector4i,
            Self::Rect2(_) => Type::Rect2,
            Self::Rect2i(_) => Type::Rect2i,
            Self::Aabb(_) => Type::Aabb,
            Self::Plane(_) => Type::Plane,
            Self::Quaternion(_) => Type::Quaternion,
            Self::Transform2D(_) => Type::Transform2D,
            Self::Basis(_) => Type::Basis,
            Self::Transform3D(_) => Type::Transform3D,
            Self::Projection(_) => Type::Projection,
            Self::Color(_) => Type::Color,
            Self::NodePath(_) => Type::NodePath,
            Self::Rid(_) => Type::Rid,
            Self::Object(_) => Type::Object,
            Self::Callable => Type::Callable,
            Self::Signal(..) => Type::Signal,
            Self::Dictionary(..) => Type::Dictionary,
            Self::Array(..) => Type::Array,
            Self::Bytes(_) => Type::Bytes,
            Self::Int32Array(_) => Type::Int32Array,
            Self::Int64Array(_) => Type::Int64Array,
            Self::Float32Array(_) => Type::Float32Array,
            Self::Float64Array(_) => Type::Float64Array,
            Self::StringArray(_) => Type::StringArray,
            Self::Vector2Array(_) => Type::Vector2Array,
            Self::Vector3Array(_) => Type::Vector3Array,
            Self::Vector4Array(_) => Type::Vector4Array,
            Self::ColorArray(_) => Type::ColorArray,
        }
    }
}
