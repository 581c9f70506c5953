//! What the layers made of a datagram.

/// What is left for the engine to do.
#[derive(Clone, Copy, PartialEq, Eq)]

pub(crate) enum Outcome {
    /// It was the connection's, and has been dealt with.
    Read,
    /// The same, but it came from a new address, which is to be challenged with this number.
    Challenge(u64),
    /// That address has answered, so the connection may move there.
    Verified,
    /// It names the connection, but is of an earlier or later one.
    OtherSession,
    Foreign,
}
