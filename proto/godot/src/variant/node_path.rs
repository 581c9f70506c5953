//! Node paths as values. They travel in parts, and programs write them as text.

use core::fmt;

use super::List;
use crate::DecodeError;

/// A path to a node, and perhaps on to a property: `/root/Game:position:x`.
#[derive(Clone, Copy)]
pub struct NodePath<'a> {
    absolute: bool,
    names: Parts<'a>,
    subnames: Parts<'a>,
}

#[derive(Clone, Copy)]
enum Parts<'a> {
    Joined(&'a str),
    Listed(List<'a, &'a str>),
}

impl<'a> Parts<'a> {
    fn iter(self, separator: char) -> impl Iterator<Item = &'a str> + Clone {
        let (joined, listed) = match self {
            Self::Joined(text) => (text, List::new(&[])),
            Self::Listed(list) => ("", list),
        };
        joined
            .split(separator)
            .filter(|part| !part.is_empty())
            .chain(listed)
    }
}

impl<'a> NodePath<'a> {
    /// The path that GDScript's `NodePath(text)` makes.
    pub fn new(text: &'a str) -> Self {
        let (names, subnames) = text.split_once(':').unwrap_or((text, ""));
        Self {
            absolute: names.starts_with('/'),
            names: Parts::Joined(names),
            subnames: Parts::Joined(subnames),
        }
    }

    /// Refuses parts that would read as another path once they are joined.
    pub(super) fn from_parts(
        absolute: bool,
        names: List<'a, &'a str>,
        subnames: List<'a, &'a str>,
    ) -> Result<Self, DecodeError> {
        let all_plain = |parts: List<'a, &'a str>, separators: &[char]| {
            parts
                .iter()
                .all(|part| !part.is_empty() && !part.contains(separators))
        };
        if !all_plain(names, &['/', ':']) || !all_plain(subnames, &[':']) {
            return Err(DecodeError::Invalid("name in a node path"));
        }
        Ok(Self {
            absolute,
            names: Parts::Listed(names),
            subnames: Parts::Listed(subnames),
        })
    }

    /// Whether the path starts with a slash.
    pub fn is_absolute(&self) -> bool {
        self.absolute
    }

    /// The names of the nodes along the path.
    pub fn names(&self) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
        self.names.iter('/')
    }

    /// The names that follow a colon.
    pub fn subnames(&self) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
        self.subnames.iter(':')
    }
}

impl PartialEq for NodePath<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.absolute == other.absolute
            && self.names().eq(other.names())
            && self.subnames().eq(other.subnames())
    }
}

impl fmt::Display for NodePath<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.absolute {
            f.write_str("/")?;
        }
        for (index, name) in self.names().enumerate() {
            write!(f, "{}{name}", if index == 0 { "" } else { "/" })?;
        }
        self.subnames()
            .try_for_each(|subname| write!(f, ":{subname}"))
    }
}

/// Escapes the names, which may be a peer's.
impl fmt::Debug for NodePath<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        struct Escaped<'f, 'g>(&'f mut fmt::Formatter<'g>);

        impl fmt::Write for Escaped<'_, '_> {
            fn write_str(&mut self, text: &str) -> fmt::Result {
                write!(self.0, "{}", text.escape_debug())
            }
        }

        f.write_str("^\"")?;
        fmt::write(&mut Escaped(f), format_args!("{self}"))?;
        f.write_str("\"")
    }
}
