//! Why a value could not be written or read.

/// Why a value could not be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum EncodeError {
    /// The buffer has no more room.
    #[error("the value does not fit the buffer")]
    Full,
    /// A number lies outside its declared range or is NaN, or a quaternion is not of unit length.
    #[error("a number lies outside its declared range")]
    OutOfRange,
    /// A string, collection or serde value exceeds its `max_len`.
    #[error("a string or collection is longer than its limit")]
    TooLong,
    /// Nesting exceeds [`MAX_DEPTH`](super::MAX_DEPTH).
    #[error("the value is nested too deeply")]
    TooDeep,
    /// A hand-written or serde implementation refused the value.
    #[error("the value cannot be represented")]
    Invalid,
}

/// Why a value could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum DecodeError {
    /// The input ends inside the value.
    #[error("the input ends inside a value")]
    Truncated,
    /// The input goes on after the value.
    #[error("the input goes on after the value")]
    Trailing,
    /// A number lies outside its declared range or its type.
    #[error("a number lies outside its range")]
    OutOfRange,
    /// An enum's tag names no variant.
    #[error("an enum has no such variant")]
    UnknownVariant,
    /// A string is not UTF-8.
    #[error("a string is not UTF-8")]
    NotUtf8,
    /// A string or collection exceeds its `max_len` or capacity.
    #[error("a string or collection is longer than its limit")]
    TooLong,
    /// Nesting exceeds [`MAX_DEPTH`](super::MAX_DEPTH).
    #[error("the value is nested too deeply")]
    TooDeep,
    /// The value needs more heap than [`Reader::with_budget`](super::Reader::with_budget) allows.
    #[error("the value needs more memory than its budget")]
    OverBudget,
    /// No encoder writes these bits: a repeated key, say, or padding that is not zero.
    #[error("the input is not a valid encoding")]
    Invalid,
}
