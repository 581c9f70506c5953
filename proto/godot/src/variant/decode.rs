//! Bytes to values.

use super::list::{Element, Layout};
use super::{
    COMPACT_SHIFT, COMPACT_TRUE, ElementType, KEY_TYPE_SHIFT, List, NodePath, Type,
    VALUE_TYPE_SHIFT, Variant, WIDE,
};
use crate::bytes::{FixedSize, Reader};
use crate::{DecodeError, Version};

/// Godot keeps a flag, which means nothing to a reader, in the top bit of some counts.
const COUNT_MASK: u32 = u32::MAX >> 1;

/// Reads values, within one budget of depth and of elements.
#[derive(Debug)]
pub struct Decoder<'a> {
    pub reader: Reader<'a>,
    version: Version,
    depth_left: usize,
    elements_left: usize,
}

impl<'a> Decoder<'a> {
    pub fn new(version: Version, bytes: &'a [u8]) -> Self {
        Self {
            reader: Reader::new(bytes),
            version,
            depth_left: Variant::MAX_DEPTH,
            elements_left: Variant::MAX_ELEMENTS,
        }
    }

    /// `len` values as calls and synchronizers hold them: compact in Godot 4, else in full.
    pub fn values(&mut self, len: usize) -> Result<List<'a, Variant<'a>>, DecodeError> {
        match self.version {
            Version::V3 => self.list(len, Layout::Full),
            Version::V4 => self.list(len, Layout::Compact),
        }
    }

    pub fn compact(&mut self) -> Result<Variant<'a>, DecodeError> {
        let mut reader = self.reader;
        let first = reader.get::<u8>()?;
        let number = first & ((1 << COMPACT_SHIFT) - 1);
        let value = match Type::from_number(self.version, number.into())? {
            Type::Bool => Variant::Bool(first & COMPACT_TRUE != 0),
            Type::Int => Variant::Int(match first >> COMPACT_SHIFT {
                0 => reader.get::<i8>()?.into(),
                1 => reader.get::<i16>()?.into(),
                2 => reader.get::<i32>()?.into(),
                _ => reader.get()?,
            }),
            _ => return self.variant(),
        };
        self.reader = reader;
        Ok(value)
    }

    pub fn variant(&mut self) -> Result<Variant<'a>, DecodeError> {
        let header = self.reader.get::<u32>()?;
        // Containers recurse, so they stay out of the large stack frame that the other types need.
        match Type::from_number(self.version, header & 0xFF)? {
            Type::Array => {
                let label = self.element_type(header >> KEY_TYPE_SHIFT)?;
                Ok(Variant::Array(label, self.container()?))
            }
            Type::Dictionary => {
                let keys = self.element_type(header >> KEY_TYPE_SHIFT)?;
                let values = self.element_type(header >> VALUE_TYPE_SHIFT)?;
                Ok(Variant::Dictionary(keys, values, self.container()?))
            }
            kind => self.leaf(kind, header & WIDE != 0),
        }
    }

    #[inline(never)]
    fn leaf(&mut self, kind: Type, wide: bool) -> Result<Variant<'a>, DecodeError> {
        let real = match self.version {
            Version::V4 if wide => Layout::Wide,
            _ => Layout::Full,
        };
        Ok(match kind {
            Type::Nil => Variant::Nil,
            Type::Bool => Variant::Bool(self.reader.get::<u32>()? != 0),
            Type::Int if wide => Variant::Int(self.reader.get()?),
            Type::Int => Variant::Int(self.reader.get::<i32>()?.into()),
            Type::Float if wide => Variant::Float(self.reader.get()?),
            Type::Float => Variant::Float(self.reader.get::<f32>()?.into()),
            Type::String => Variant::String(self.reader.text()?),
            Type::StringName => Variant::StringName(self.reader.text()?),
            Type::Vector2 => Variant::Vector2(Element::read(self, real)?),
            Type::Vector3 => Variant::Vector3(Element::read(self, real)?),
            Type::Vector4 => Variant::Vector4(Element::read(self, real)?),
            Type::Rect2 => Variant::Rect2(Element::read(self, real)?),
            Type::Aabb => Variant::Aabb(Element::read(self, real)?),
            Type::Plane => Variant::Plane(Element::read(self, real)?),
            Type::Quaternion => Variant::Quaternion(Element::read(self, real)?),
            Type::Transform2D => Variant::Transform2D(Element::read(self, real)?),
            Type::Basis => Variant::Basis(Element::read(self, real)?),
            Type::Transform3D => Variant::Transform3D(Element::read(self, real)?),
            Type::Projection => Variant::Projection(Element::read(self, real)?),
            Type::Vector2i => Variant::Vector2i(self.reader.get()?),
            Type::Vector3i => Variant::Vector3i(self.reader.get()?),
            Type::Vector4i => Variant::Vector4i(self.reader.get()?),
            Type::Rect2i => Variant::Rect2i(self.reader.get()?),
            Type::Color => Variant::Color(self.reader.get()?),
            Type::NodePath => Variant::NodePath(self.node_path()?),
            Type::Rid if self.version == Version::V3 => Variant::Rid(0),
            Type::Rid => Variant::Rid(self.reader.get()?),
            Type::Object if wide => Variant::Object(self.reader.get()?),
            Type::Object => return Err(DecodeError::FullObject),
            Type::Callable => Variant::Callable,
            Type::Signal => Variant::Signal(self.reader.text()?, self.reader.get()?),
            Type::Bytes => Variant::Bytes(self.reader.padded()?),
            Type::Int32Array => Variant::Int32Array(self.packed(Layout::Full)?),
            Type::Int64Array => Variant::Int64Array(self.packed(Layout::Full)?),
            Type::Float32Array => Variant::Float32Array(self.packed(Layout::Full)?),
            Type::Float64Array => Variant::Float64Array(self.packed(Layout::Full)?),
            Type::ColorArray => Variant::ColorArray(self.packed(Layout::Full)?),
            Type::Vector2Array => Variant::Vector2Array(self.packed(real)?),
            Type::Vector3Array => Variant::Vector3Array(self.packed(real)?),
            Type::Vector4Array => Variant::Vector4Array(self.packed(real)?),
            Type::StringArray => {
                let len = self.reader.count()?;
                Variant::StringArray(self.list(len, Layout::Full)?)
            }
            Type::Array | Type::Dictionary => unreachable!("`variant` reads containers"),
        })
    }

    fn element_type(&mut self, bits: u32) -> Result<ElementType<&'a str>, DecodeError> {
        Ok(match (self.version, bits & 3) {
            (Version::V3, _) | (_, 0) => ElementType::Any,
            (_, 1) => ElementType::Builtin(Type::from_number(self.version, self.reader.get()?)?),
            (_, 2) => ElementType::Class(self.reader.text()?),
            (_, _) => ElementType::Script(self.reader.text()?),
        })
    }

    fn container<T: Element<'a>>(&mut self) -> Result<List<'a, T>, DecodeError> {
        let len = self.reader.get::<u32>()? & COUNT_MASK;
        self.depth_left = self.depth_left.checked_sub(1).ok_or(DecodeError::TooDeep)?;
        let list = self.list(len as usize, Layout::Full)?;
        self.depth_left += 1;
        Ok(list)
    }

    /// Checks every element now, so that iterating over them later cannot fail.
    fn list<T: Element<'a>>(
        &mut self,
        len: usize,
        layout: Layout,
    ) -> Result<List<'a, T>, DecodeError> {
        let left = self.elements_left.checked_sub(len);
        self.elements_left = left.ok_or(DecodeError::TooManyElements)?;
        let bytes = self.reader.rest();
        for _ in 0..len {
            T::read(self, layout)?;
        }
        Ok(List::encoded(bytes, len, self.version, layout))
    }

    fn packed<T: FixedSize>(&mut self, layout: Layout) -> Result<List<'a, T>, DecodeError> {
        let len = self.reader.count()?;
        let size = if layout == Layout::Wide {
            2 * T::SIZE
        } else {
            T::SIZE
        };
        let bytes = self.reader.bytes(len.saturating_mul(size))?;
        Ok(List::encoded(bytes, len, self.version, layout))
    }

    fn node_path(&mut self) -> Result<NodePath<'a>, DecodeError> {
        let [names, subnames, flags] = self.reader.get::<[u32; 3]>()?;
        // Without the top bit, or with another flag, it is one of Godot 2's layouts.
        if names <= COUNT_MASK || flags > 1 {
            return Err(DecodeError::Invalid("node path layout"));
        }
        let names = self.list((names & COUNT_MASK) as usize, Layout::Full)?;
        let subnames = self.list(subnames as usize, Layout::Full)?;
        NodePath::from_parts(flags == 1, names, subnames)
    }
}
