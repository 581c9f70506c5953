//! What a call can refuse.

use senet_transport::ConnectError;

/// More bytes than fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[error("is longer than {limit} bytes")]
#[non_exhaustive]
pub struct TooLong {
    /// The most that fit.
    pub limit: usize,
}

/// Why a room or a lobby could not be opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum OpenError {
    /// A setting does not fit the room's storage or its host.
    #[error("`{setting}` must be from {min} to {max}")]
    OutOfRange {
        /// Its name.
        setting: &'static str,
        /// The least that works.
        min: usize,
        /// The most that works.
        max: usize,
    },
    /// Another room takes every join that comes to the host.
    #[error(
        "the host already serves a room; leave that one, or make a `Router` for the host first"
    )]
    HostTaken,
    /// The host has no slot for another connection.
    #[error("the host has no free slot to dial from")]
    NoFreeSlot,
    /// The connection to join over has ended.
    #[error("no such peer")]
    NoSuchPeer,
    /// The member never got in, or its room keeps no seats.
    #[error("there is no seat to return to")]
    NoSeat,
    /// The dial needs a key that the host lacks, or the other way round.
    #[error(transparent)]
    Connect(ConnectError),
    /// A successor cannot check who comes to it without the handover key.
    #[error("a successor needs a handover key")]
    NoHandoverKey,
}

impl From<ConnectError> for OpenError {
    fn from(error: ConnectError) -> Self {
        match error {
            ConnectError::NoFreeSlot => Self::NoFreeSlot,
            error => Self::Connect(error),
        }
    }
}

/// The call is for the room's authority, and this member is not it at present.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[error("only the room's authority may do this")]
#[non_exhaustive]
pub struct NotAuthority;

/// Why a state was not shared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ShareError {
    /// This member is not the authority.
    #[error(transparent)]
    NotAuthority(#[from] NotAuthority),
    /// The state is larger than the room holds.
    #[error("the state {0}")]
    TooLong(#[from] TooLong),
    /// The members are already carrying the last state to a successor.
    #[error("the room is moving to its successor")]
    Moving,
}

/// Why a server did not start to drain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum DrainError {
    /// This member is not the room's server.
    #[error("only the room's server can drain it")]
    NotServer,
    /// A successor was named, but no member is here to carry the room to it.
    #[error("the room has nobody to move")]
    Empty,
    /// The room is in the middle of a move.
    #[error("the room is already moving")]
    Moving,
}
