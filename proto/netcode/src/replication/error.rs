//! What can go wrong.

use super::ObjectId;
use crate::codec::{Decode, Encode, EncodeError};

/// Why a server or a client cannot be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ConfigError {
    /// A rate is 0, the tick rate is above 1000, or the send rate is above the tick rate.
    #[error("the tick rate must be from 1 to 1000, and the send rate from 1 to the tick rate")]
    Rate,
    /// The grid's radius or margin is out of range.
    #[error("the radius must be above 0 and the margin at least 0, and both finite")]
    Interest,
    /// The byte budget is 0.
    #[error("a budget must be above 0; give `None` for no limit")]
    Budget,
    /// The batch or the redundancy is out of range.
    #[error("a batch must be 1 to 8 inputs, and at most 32 with its repeats")]
    Batch,
    /// There is no room for objects or clients, or more than can be numbered.
    #[error("there must be room for a client, 1 to 2^32 - 1 objects, and 1 to 2^20 in a view")]
    Capacity,
}

/// Why a server does not serve a client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Refusal {
    /// The two ends differ in their version of the replication protocol.
    #[error("the two ends speak different versions of the replication protocol")]
    OtherVersion,
    /// The two ends declare their objects or their input differently.
    #[error("the two ends declare their objects or their input differently")]
    OtherClasses,
    /// The server has as many clients as it has room for.
    #[error("the server has no room for another client")]
    Full,
}

/// Why an object was not made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum SpawnError {
    /// The server has as many objects as it has room for.
    #[error("the server has no room for another object")]
    Full,
    /// The codec refuses its state, or that is longer than [`MAX_OBJECT_SIZE`](super::MAX_OBJECT_SIZE).
    #[error("the object cannot be sent: {0}")]
    Unsendable(EncodeError),
}

/// An object was given a state that cannot be sent. Clients keep its last one that could.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[error("object {id} cannot be sent: {cause}")]
#[non_exhaustive]
pub struct Unsendable {
    /// The object; one of them, if there are several.
    pub id: ObjectId,
    /// What the codec said.
    pub cause: EncodeError,
}

/// A call named something that the server does not have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum NotFound {
    /// The object has been destroyed.
    #[error("no such object")]
    Object,
    /// The peer has not said that it is ready, or has been removed.
    #[error("no such client")]
    Client,
}

/// Why a saved world was not restored. The server is as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum RestoreError {
    /// The bytes do not start as a saved world does.
    #[error("this is not a saved world")]
    NotAWorld,
    /// It has this version of the format.
    #[error("the world was saved in version {0} of the format, which this program cannot read")]
    Version(u8),
    /// It was cut short or changed, or sealed with another key.
    #[error("the saved world is damaged, or sealed with another key")]
    Damaged,
    /// Its objects or their owners are declared differently.
    #[error("the world was saved with other classes of object")]
    OtherClasses,
    /// The server's capacity is too small.
    #[error("the world needs room for {objects} objects and {clients} clients")]
    TooLarge {
        /// The least capacity for objects that would do.
        objects: usize,
        /// The least for clients.
        clients: usize,
    },
}
