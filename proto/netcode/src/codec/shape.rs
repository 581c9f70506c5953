//! Digests of layouts, computed at compile time.

/// A digest of how a type is laid out on the wire: its fields' names, order and formats.
///
/// RPC compares these to tell that two programs disagree. It is 64-bit FNV-1a, which catches
/// accidents and is no defence against intent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Shape(u64);

impl Shape {
    /// The shape of a type that does not describe itself.
    pub const OPAQUE: Self = Self(0xcbf2_9ce4_8422_2325);

    /// A shape that starts with `name`.
    pub const fn named(name: &str) -> Self {
        Self::OPAQUE.with_name(name)
    }

    /// Adds a name.
    #[must_use]
    pub const fn with_name(self, name: &str) -> Self {
        // No string holds 0xff, so "ab", "c" differs from "a", "bc".
        self.with_bytes(name.as_bytes()).with_bytes(&[0xff])
    }

    /// Adds a number, such as a bound or a version.
    #[must_use]
    pub const fn with_number(self, number: u64) -> Self {
        self.with_bytes(&number.to_le_bytes())
    }

    /// Adds a part's shape.
    #[must_use]
    pub const fn with(self, part: Self) -> Self {
        self.with_number(part.0)
    }

    /// The digest as a number.
    pub const fn to_bits(self) -> u64 {
        self.0
    }

    const fn with_bytes(mut self, mut bytes: &[u8]) -> Self {
        while let [byte, rest @ ..] = bytes {
            self.0 = (self.0 ^ *byte as u64).wrapping_mul(0x0100_0000_01b3);
            bytes = rest;
        }
        self
    }
}
