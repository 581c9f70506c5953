//! Values to bytes, in the form that Godot itself would choose.

use super::{
    COMPACT_SHIFT, COMPACT_TRUE, ElementType, KEY_TYPE_SHIFT, List, NodePath, Type,
    VALUE_TYPE_SHIFT, Variant, WIDE,
};
use crate::bytes::{FixedSize, Writer};
use crate::{EncodeError, Version};

pub struct Encoder<'w, 'b> {
    writer: &'w mut Writer<'b>,
    version: Version,
    depth_left: usize,
}

impl<'w, 'b> Encoder<'w, 'b> {
    pub fn new(version: Version, writer: &'w mut Writer<'b>) -> Self {
        Self {
            writer,
            version,
            depth_left: Variant::MAX_DEPTH,
        }
    }

    /// A call's arguments, behind their count.
    pub fn arguments<'a>(&mut self, arguments: List<'a, Variant<'a>>) -> Result<(), EncodeError> {
        let count = u8::try_from(arguments.len()).map_err(|_| EncodeError::TooManyArguments)?;
        self.writer.put(count);
        arguments
            .iter()
            .try_for_each(|argument| match self.version {
                Version::V3 => self.variant(&argument),
                Version::V4 => self.compact(&argument),
            })
    }

    pub fn compact(&mut self, value: &Variant<'_>) -> Result<(), EncodeError> {
        let number = self.number(value.kind())? as u8;
        match *value {
            Variant::Bool(false) => self.writer.put(number),
            Variant::Bool(true) => self.writer.put(number | COMPACT_TRUE),
            Variant::Int(int) => {
                let fits = [
                    i8::try_from(int).is_ok(),
                    i16::try_from(int).is_ok(),
                    i32::try_from(int).is_ok(),
                ];
                let width = fits.into_iter().filter(|fits| !fits).count() as u8;
                self.writer.put(number | width << COMPACT_SHIFT);
                self.writer.bytes(&int.to_le_bytes()[..1 << width]);
            }
            _ => self.variant(value)?,
        }
        Ok(())
    }

    pub fn variant(&mut self, value: &Variant<'_>) -> Result<(), EncodeError> {
        let kind = value.kind();
        match *value {
            Variant::Nil | Variant::Callable => self.header(kind, 0),
            Variant::Bool(value) => self.plain(kind, 0, u32::from(value)),
            Variant::Int(int) => match i32::try_from(int) {
                Ok(narrow) => self.plain(kind, 0, narrow),
                Err(_) => self.plain(kind, WIDE, int),
            },
            Variant::Float(real) if f64::from(real as f32) == real => {
                self.plain(kind, 0, real as f32)
            }
            Variant::Float(real) => self.plain(kind, WIDE, real),
            Variant::StringName(text) if self.version == Version::V3 => {
                self.text(Type::String, text)
            }
            Variant::String(text) | Variant::StringName(text) => self.text(kind, text),
            Variant::Vector2(parts) => self.plain(kind, 0, parts),
            Variant::Vector3(parts) => self.plain(kind, 0, parts),
            Variant::Vector4(parts)
            | Variant::Plane(parts)
            | Variant::Quaternion(parts)
            | Variant::Color(parts) => self.plain(kind, 0, parts),
            Variant::Vector2i(parts) => self.plain(kind, 0, parts),
            Variant::Vector3i(parts) => self.plain(kind, 0, parts),
            Variant::Vector4i(parts) => self.plain(kind, 0, parts),
            Variant::Rect2(parts) => self.plain(kind, 0, parts),
            Variant::Rect2i(parts) => self.plain(kind, 0, parts),
            Variant::Aabb(parts) => self.plain(kind, 0, parts),
            Variant::Transform2D(parts) => self.plain(kind, 0, parts),
            Variant::Basis(parts) => self.plain(kind, 0, parts),
            Variant::Transform3D(parts) => self.plain(kind, 0, parts),
            Variant::Projection(parts) => self.plain(kind, 0, parts),
            Variant::NodePath(path) => self.node_path(path),
            Variant::Rid(_) if self.version == Version::V3 => self.header(kind, 0),
            Variant::Rid(id) => self.plain(kind, 0, id),
            Variant::Object(id) => self.plain(kind, WIDE, id),
            Variant::Signal(name, object) => {
                self.text(kind, name).map(|()| self.writer.put(object))
            }
            Variant::Dictionary(keys, values, entries) => {
                let labels = [(keys, KEY_TYPE_SHIFT), (values, VALUE_TYPE_SHIFT)];
                let contents = entries.iter().flat_map(|(key, value)| [key, value]);
                self.container(kind, &labels, entries.len(), contents)
            }
            Variant::Array(label, items) => {
                self.container(kind, &[(label, KEY_TYPE_SHIFT)], items.len(), items.iter())
            }
            Variant::Bytes(bytes) => self.header(kind, 0).map(|()| self.writer.padded(bytes)),
            Variant::Int32Array(items) => self.packed(kind, items),
            Variant::Int64Array(items) => self.packed(kind, items),
            Variant::Float32Array(items) => self.packed(kind, items),
            Variant::Float64Array(items) => self.packed(kind, items),
            Variant::Vector2Array(items) => self.packed(kind, items),
            Variant::Vector3Array(items) => self.packed(kind, items),
            Variant::Vector4Array(items) | Variant::ColorArray(items) => self.packed(kind, items),
            Variant::StringArray(items) => self.strings(items),
        }
    }

    fn number(&self, kind: Type) -> Result<u32, EncodeError> {
        kind.number(self.version)
            .ok_or(EncodeError::NotInGodot3(kind))
    }

    fn header(&mut self, kind: Type, flags: u32) -> Result<(), EncodeError> {
        self.writer.put(self.number(kind)? | flags);
        Ok(())
    }

    fn plain(&mut self, kind: Type, flags: u32, value: impl FixedSize) -> Result<(), EncodeError> {
        self.header(kind, flags)?;
        self.writer.put(value);
        Ok(())
    }

    fn text(&mut self, kind: Type, text: &str) -> Result<(), EncodeError> {
        self.header(kind, 0)?;
        self.writer.text(text)
    }

    fn packed<T: FixedSize>(&mut self, kind: Type, items: List<'_, T>) -> Result<(), EncodeError> {
        self.header(kind, 0)?;
        self.writer.count(items.len());
        items.iter().for_each(|item| self.writer.put(item));
        Ok(())
    }

    /// Unlike any other text, these count a closing NUL in their length.
    fn strings<'a>(&mut self, items: List<'a, &'a str>) -> Result<(), EncodeError> {
        self.header(Type::StringArray, 0)?;
        self.writer.count(items.len());
        for text in items {
            self.writer.count(text.len() + 1);
            self.writer.terminated(text)?;
            self.writer.pad(text.len() + 1);
        }
        Ok(())
    }

    fn node_path(&mut self, path: NodePath<'_>) -> Result<(), EncodeError> {
        let names = path.names().count() as u32 | 1 << 31;
        let subnames = path.subnames().count() as u32;
        self.plain(
            Type::NodePath,
            0,
            [names, subnames, path.is_absolute().into()],
        )?;
        path.names()
            .chain(path.subnames())
            .try_for_each(|name| self.writer.text(name))
    }

    fn container<'a>(
        &mut self,
        kind: Type,
        labels: &[(ElementType<&str>, u32)],
        len: usize,
        mut contents: impl Iterator<Item = Variant<'a>>,
    ) -> Result<(), EncodeError> {
        let start = self.writer.position();
        let mut header = self.number(kind)?;
        self.writer.put(header);
        if self.version == Version::V4 {
            for &(label, shift) in labels {
                header |= self.element_type(label)? << shift;
            }
            self.writer.patch(start, header);
        }
        self.writer.count(len);
        self.depth_left = self.depth_left.checked_sub(1).ok_or(EncodeError::TooDeep)?;
        contents.try_for_each(|item| self.variant(&item))?;
        self.depth_left += 1;
        Ok(())
    }

    /// Writes the label, and returns the two header bits that announce it.
    fn element_type(&mut self, label: ElementType<&str>) -> Result<u32, EncodeError> {
        match label {
            ElementType::Any => Ok(0),
            ElementType::Builtin(kind) => self.header(kind, 0).map(|()| 1),
            ElementType::Class(name) => self.writer.text(name).map(|()| 2),
            ElementType::Script(path) => self.writer.text(path).map(|()| 3),
        }
    }
}
