//! Values that own their contents.

use alloc::collections::BTreeMap;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use super::list::Owned;
use super::{ConvertError, ElementType, FromVariant, List, NodePath, Variant};

/// A [`Variant`] that owns its contents, to keep or to build at leisure.
///
/// Whatever takes a `Variant` takes `(&value).into()`, which copies nothing.
///
/// ```
/// # mod senet_proto { pub use {senet_godot as godot, senet_transport::*}; }
/// use senet_proto::godot::Value;
/// use std::collections::BTreeMap;
///
/// let scores: Value = [("ada", 3), ("bo", 5)].into_iter().collect();
/// assert_eq!(scores.to::<BTreeMap<&str, u32>>()?["bo"], 5);
/// # Ok::<(), senet_proto::godot::ConvertError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Value {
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
    String(String),
    /// An interned name. Godot 3 is sent a `String`.
    StringName(String),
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
    NodePath(String),
    /// A resource id. Godot 3 sends none, which reads as 0.
    Rid(u64),
    /// An object's instance id, which means something only to its sender.
    Object(u64),
    /// A callable. Godot sends nothing of it but its type.
    Callable,
    /// A signal's name, and the instance id of its object.
    Signal(String, u64),
    /// The type of the keys, the type of the values, and the entries in order of insertion.
    Dictionary(
        ElementType<String>,
        ElementType<String>,
        Vec<(Value, Value)>,
    ),
    /// The type of the elements, and the elements.
    Array(ElementType<String>, Vec<Value>),
    /// Packed bytes.
    Bytes(Vec<u8>),
    /// Packed 32-bit integers.
    Int32Array(Vec<i32>),
    /// Packed 64-bit integers.
    Int64Array(Vec<i64>),
    /// Packed 32-bit reals.
    Float32Array(Vec<f32>),
    /// Packed 64-bit reals.
    Float64Array(Vec<f64>),
    /// Packed strings.
    StringArray(Vec<String>),
    /// Packed 2D vectors.
    Vector2Array(Vec<[f32; 2]>),
    /// Packed 3D vectors.
    Vector3Array(Vec<[f32; 3]>),
    /// Packed 4D vectors.
    Vector4Array(Vec<[f32; 4]>),
    /// Packed colours.
    ColorArray(Vec<[f32; 4]>),
}

impl Value {
    /// The value as a Rust type.
    pub fn to<'a, T: FromVariant<'a>>(&'a self) -> Result<T, ConvertError> {
        Variant::from(self).to()
    }
}

impl From<Variant<'_>> for Value {
    fn from(variant: Variant<'_>) -> Self {
        let own = |label: ElementType<&str>| label.map(|&text| text.into());
        match variant {
            Variant::Nil => Self::Nil,
            Variant::Callable => Self::Callable,
            Variant::Bool(value) => Self::Bool(value),
            Variant::Int(value) => Self::Int(value),
            Variant::Float(value) => Self::Float(value),
            Variant::Vector2(value) => Self::Vector2(value),
            Variant::Vector2i(value) => Self::Vector2i(value),
            Variant::Vector3(value) => Self::Vector3(value),
            Variant::Vector3i(value) => Self::Vector3i(value),
            Variant::Vector4(value) => Self::Vector4(value),
            Variant::Vector4i(value) => Self::Vector4i(value),
            Variant::Rect2(value) => Self::Rect2(value),
            Variant::Rect2i(value) => Self::Rect2i(value),
            Variant::Aabb(value) => Self::Aabb(value),
            Variant::Plane(value) => Self::Plane(value),
            Variant::Quaternion(value) => Self::Quaternion(value),
            Variant::Transform2D(value) => Self::Transform2D(value),
            Variant::Basis(value) => Self::Basis(value),
            Variant::Transform3D(value) => Self::Transform3D(value),
            Variant::Projection(value) => Self::Projection(value),
            Variant::Color(value) => Self::Color(value),
            Variant::Rid(value) => Self::Rid(value),
            Variant::Object(value) => Self::Object(value),
            Variant::String(text) => Self::String(text.into()),
            Variant::StringName(name) => Self::StringName(name.into()),
            Variant::NodePath(path) => Self::NodePath(path.to_string()),
            Variant::Signal(name, object) => Self::Signal(name.into(), object),
            Variant::Dictionary(keys, values, entries) => {
                let entries = entries
                    .iter()
                    .map(|(key, value)| (key.into(), value.into()));
                Self::Dictionary(own(keys), own(values), entries.collect())
            }
            Variant::Array(label, items) => {
                Self::Array(own(label), items.iter().map(Self::from).collect())
            }
            Variant::Bytes(bytes) => Self::Bytes(bytes.into()),
            Variant::StringArray(items) => {
                Self::StringArray(items.iter().map(String::from).collect())
            }
            Variant::Int32Array(items) => Self::Int32Array(items.iter().collect()),
            Variant::Int64Array(items) => Self::Int64Array(items.iter().collect()),
            Variant::Float32Array(items) => Self::Float32Array(items.iter().collect()),
            Variant::Float64Array(items) => Self::Float64Array(items.iter().collect()),
            Variant::Vector2Array(items) => Self::Vector2Array(items.iter().collect()),
            Variant::Vector3Array(items) => Self::Vector3Array(items.iter().collect()),
            Variant::Vector4Array(items) => Self::Vector4Array(items.iter().collect()),
            Variant::ColorArray(items) => Self::ColorArray(items.iter().collect()),
        }
    }
}

impl<'a> From<&'a Value> for Variant<'a> {
    fn from(value: &'a Value) -> Self {
        let lend = |label: &'a ElementType<String>| label.map(String::as_str);
        match value {
            Value::Nil => Self::Nil,
            Value::Callable => Self::Callable,
            Value::Bool(value) => Self::Bool(*value),
            Value::Int(value) => Self::Int(*value),
            Value::Float(value) => Self::Float(*value),
            Value::Vector2(value) => Self::Vector2(*value),
            Value::Vector2i(value) => Self::Vector2i(*value),
            Value::Vector3(value) => Self::Vector3(*value),
            Value::Vector3i(value) => Self::Vector3i(*value),
            Value::Vector4(value) => Self::Vector4(*value),
            Value::Vector4i(value) => Self::Vector4i(*value),
            Value::Rect2(value) => Self::Rect2(*value),
            Value::Rect2i(value) => Self::Rect2i(*value),
            Value::Aabb(value) => Self::Aabb(*value),
            Value::Plane(value) => Self::Plane(*value),
            Value::Quaternion(value) => Self::Quaternion(*value),
            Value::Transform2D(value) => Self::Transform2D(*value),
            Value::Basis(value) => Self::Basis(*value),
            Value::Transform3D(value) => Self::Transform3D(*value),
            Value::Projection(value) => Self::Projection(*value),
            Value::Color(value) => Self::Color(*value),
            Value::Rid(value) => Self::Rid(*value),
            Value::Object(value) => Self::Object(*value),
            Value::String(text) => Self::String(text),
            Value::StringName(name) => Self::StringName(name),
            Value::NodePath(path) => Self::NodePath(NodePath::new(path)),
            Value::Signal(name, object) => Self::Signal(name, *object),
            Value::Dictionary(keys, values, entries) => Self::Dictionary(
                lend(keys),
                lend(values),
                List::owned(Owned::Entries(entries)),
            ),
            Value::Array(label, items) => {
                Self::Array(lend(label), List::owned(Owned::Values(items)))
            }
            Value::Bytes(bytes) => Self::Bytes(bytes),
            Value::StringArray(items) => Self::StringArray(List::owned(Owned::Strings(items))),
            Value::Int32Array(items) => Self::Int32Array(List::new(items)),
            Value::Int64Array(items) => Self::Int64Array(List::new(items)),
            Value::Float32Array(items) => Self::Float32Array(List::new(items)),
            Value::Float64Array(items) => Self::Float64Array(List::new(items)),
            Value::Vector2Array(items) => Self::Vector2Array(List::new(items)),
            Value::Vector3Array(items) => Self::Vector3Array(List::new(items)),
            Value::Vector4Array(items) => Self::Vector4Array(List::new(items)),
            Value::ColorArray(items) => Self::ColorArray(List::new(items)),
        }
    }
}

macro_rules! value_from {
    ($($rust:ty => $godot:ident,)*) => {$(
        impl From<$rust> for Value {
            fn from(value: $rust) -> Self {
                Self::$godot(value.into())
            }
        }
    )*};
}

value_from! {
    bool => Bool,
    i8 => Int, i16 => Int, i32 => Int, i64 => Int, u8 => Int, u16 => Int, u32 => Int,
    f32 => Float, f64 => Float,
    &str => String, String => String,
    [f32; 2] => Vector2, [f32; 3] => Vector3, [f32; 4] => Vector4,
    [i32; 2] => Vector2i, [i32; 3] => Vector3i, [i32; 4] => Vector4i,
    &[u8] => Bytes, Vec<u8> => Bytes,
    Vec<i32> => Int32Array, Vec<i64> => Int64Array,
    Vec<f32> => Float32Array, Vec<f64> => Float64Array,
    Vec<String> => StringArray,
    Vec<[f32; 2]> => Vector2Array, Vec<[f32; 3]> => Vector3Array, Vec<[f32; 4]> => Vector4Array,
}

impl From<Vec<Value>> for Value {
    fn from(items: Vec<Value>) -> Self {
        Self::Array(ElementType::Any, items)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Nil, T::into)
    }
}

impl<K: Into<Value>, V: Into<Value>> From<BTreeMap<K, V>> for Value {
    fn from(map: BTreeMap<K, V>) -> Self {
        map.into_iter().collect()
    }
}

/// Values collect into an array.
impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::Array(ElementType::Any, items.into_iter().map(T::into).collect())
    }
}

/// Pairs collect into a dictionary.
impl<K: Into<Value>, V: Into<Value>> FromIterator<(K, V)> for Value {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let entries = entries
            .into_iter()
            .map(|(key, value)| (key.into(), value.into()));
        Self::Dictionary(ElementType::Any, ElementType::Any, entries.collect())
    }
}

impl FromVariant<'_> for Value {
    fn from_variant(variant: Variant<'_>) -> Result<Self, ConvertError> {
        Ok(variant.into())
    }
}

impl FromVariant<'_> for String {
    fn from_variant(variant: Variant<'_>) -> Result<Self, ConvertError> {
        variant.to::<&str>().map(Self::from)
    }
}

/// From an array or any packed array.
impl<'a, T: FromVariant<'a>> FromVariant<'a> for Vec<T> {
    fn from_variant(variant: Variant<'a>) -> Result<Self, ConvertError> {
        fn each<'a, T: FromVariant<'a>>(
            items: impl IntoIterator<Item: Into<Variant<'a>>>,
        ) -> Result<Vec<T>, ConvertError> {
            items.into_iter().map(|item| item.into().to()).collect()
        }
        match variant {
            Variant::Array(_, items) => each(items),
            Variant::Bytes(bytes) => each(bytes.iter().copied()),
            Variant::Int32Array(items) => each(items),
            Variant::Int64Array(items) => each(items),
            Variant::Float32Array(items) => each(items),
            Variant::Float64Array(items) => each(items),
            Variant::StringArray(items) => each(items),
            Variant::Vector2Array(items) => each(items),
            Variant::Vector3Array(items) => each(items),
            Variant::Vector4Array(items) => each(items),
            Variant::ColorArray(items) => each(items.iter().map(Variant::Color)),
            other => Err(ConvertError::wrong_type("an array", other)),
        }
    }
}

impl<'a, K: FromVariant<'a> + Ord, V: FromVariant<'a>> FromVariant<'a> for BTreeMap<K, V> {
    fn from_variant(variant: Variant<'a>) -> Result<Self, ConvertError> {
        let Variant::Dictionary(_, _, entries) = variant else {
            return Err(ConvertError::wrong_type("a dictionary", variant));
        };
        entries
            .iter()
            .map(|(key, value)| Ok((key.to()?, value.to()?)))
            .collect()
    }
}
