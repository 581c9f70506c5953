//! The Variant types, and the numbers that each version gives them.

use crate::{DecodeError, Version};

/// The type of a [`Variant`](super::Variant).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Type {
    /// `null`.
    Nil,
    /// `bool`.
    Bool,
    /// `int`.
    Int,
    /// `float`.
    Float,
    /// `String`.
    String,
    /// `Vector2`.
    Vector2,
    /// `Vector2i`.
    Vector2i,
    /// `Rect2`.
    Rect2,
    /// `Rect2i`.
    Rect2i,
    /// `Vector3`.
    Vector3,
    /// `Vector3i`.
    Vector3i,
    /// `Transform2D`.
    Transform2D,
    /// `Vector4`.
    Vector4,
    /// `Vector4i`.
    Vector4i,
    /// `Plane`.
    Plane,
    /// `Quaternion`, or Godot 3's `Quat`.
    Quaternion,
    /// `AABB`.
    Aabb,
    /// `Basis`.
    Basis,
    /// `Transform3D`, or Godot 3's `Transform`.
    Transform3D,
    /// `Projection`.
    Projection,
    /// `Color`.
    Color,
    /// `StringName`.
    StringName,
    /// `NodePath`.
    NodePath,
    /// `RID`.
    Rid,
    /// `Object`.
    Object,
    /// `Callable`.
    Callable,
    /// `Signal`.
    Signal,
    /// `Dictionary`.
    Dictionary,
    /// `Array`.
    Array,
    /// `PackedByteArray`, or Godot 3's `PoolByteArray`.
    Bytes,
    /// `PackedInt32Array`, or Godot 3's `PoolIntArray`.
    Int32Array,
    /// `PackedInt64Array`.
    Int64Array,
    /// `PackedFloat32Array`, or Godot 3's `PoolRealArray`.
    Float32Array,
    /// `PackedFloat64Array`.
    Float64Array,
    /// `PackedStringArray`, or Godot 3's `PoolStringArray`.
    StringArray,
    /// `PackedVector2Array`, or Godot 3's `PoolVector2Array`.
    Vector2Array,
    /// `PackedVector3Array`, or Godot 3's `PoolVector3Array`.
    Vector3Array,
    /// `PackedColorArray`, or Godot 3's `PoolColorArray`.
    ColorArray,
    /// `PackedVector4Array`.
    Vector4Array,
}

/// Each version's types, in the order of their numbers.
#[rustfmt::skip]
const fn numbered(version: Version) -> &'static [Type] {
    use Type::*;
    const GODOT_3: &[Type] = &[
        Nil, Bool, Int, Float, String, Vector2, Rect2, Vector3, Transform2D, Plane, Quaternion,
        Aabb, Basis, Transform3D, Color, NodePath, Rid, Object, Dictionary, Array, Bytes,
        Int32Array, Float32Array, StringArray, Vector2Array, Vector3Array, ColorArray,
    ];
    const GODOT_4: &[Type] = &[
        Nil, Bool, Int, Float, String, Vector2, Vector2i, Rect2, Rect2i, Vector3, Vector3i,
        Transform2D, Vector4, Vector4i, Plane, Quaternion, Aabb, Basis, Transform3D, Projection,
        Color, StringName, NodePath, Rid, Object, Callable, Signal, Dictionary, Array, Bytes,
        Int32Array, Int64Array, Float32Array, Float64Array, StringArray, Vector2Array,
        Vector3Array, ColorArray, Vector4Array,
    ];
    match version {
        Version::V3 => GODOT_3,
        Version::V4 => GODOT_4,
    }
}

impl Type {
    pub(super) fn from_number(version: Version, number: u32) -> Result<Self, DecodeError> {
        let kind = numbered(version).get(number as usize);
        kind.copied().ok_or(DecodeError::UnknownType(number))
    }

    pub(super) fn number(self, version: Version) -> Option<u32> {
        let number = numbered(version).iter().position(|&kind| kind == self)?;
        Some(number as u32)
    }
}

/// What a Godot 4 container is declared to hold, as `int` in `Array[int]`.
///
/// It is a label: elements are not checked against it. Godot 3 is sent the container without it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ElementType<Text> {
    /// An untyped container.
    #[default]
    Any,
    /// A built-in type.
    Builtin(Type),
    /// Objects of the class of this name.
    Class(Text),
    /// Objects with the script at this path.
    Script(Text),
}

#[cfg(feature = "alloc")]
impl<Text> ElementType<Text> {
    pub(super) fn map<'a, New>(&'a self, convert: impl Fn(&'a Text) -> New) -> ElementType<New> {
        match self {
            Self::Any => ElementType::Any,
            Self::Builtin(kind) => ElementType::Builtin(*kind),
            Self::Class(name) => ElementType::Class(convert(name)),
            Self::Script(path) => ElementType::Script(convert(path)),
        }
    }
}
