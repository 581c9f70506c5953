//! What a server and a client tell the game.

use core::convert::Infallible;

use super::{ObjectId, Refusal};
use crate::room::MemberId;

/// What a [`Server`](super::Server) or a [`Client`](super::Client) made of an event.
///
/// `Synchronised` tells a server that a new client is ready for the world, and a client that the
/// server has begun to send it. Both ends hear of a [`Refusal`].
pub type Handled<E = Infallible> = senet_transport::Handled<E, Refusal>;

/// What the game on a server must act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ServerEvent<P = MemberId> {
    /// A member has become a client, and can be given an avatar.
    #[non_exhaustive]
    Ready {
        /// The member.
        member: P,
    },
    /// A client has left the room, and is forgotten. Its objects stay.
    #[non_exhaustive]
    Left {
        /// The member.
        member: P,
        /// The object that it played, to be destroyed or given to another.
        avatar: Option<ObjectId>,
    },
    /// A member is not served, and is told so. It is still in the room.
    #[non_exhaustive]
    Refused {
        /// The member.
        member: P,
        /// Why.
        refusal: Refusal,
    },
    /// A member sent a message that breaks the protocol. It is still in the room.
    #[non_exhaustive]
    Malformed {
        /// The member.
        member: P,
    },
}

/// A change to what a client has in view.
///
/// Events are not queued: those that are not polled merge, so that an object which comes and goes
/// between two polls causes none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ViewEvent {
    /// An object was made, or came into view.
    Entered {
        /// The object.
        id: ObjectId,
        /// The server's tick of its newest state.
        tick: u64,
    },
    /// An object's state changed, or whether this client owns it.
    Updated {
        /// The object.
        id: ObjectId,
        /// The server's tick of its newest state.
        tick: u64,
    },
    /// An object is no longer in view.
    Left {
        /// The object.
        id: ObjectId,
        /// Whether it was destroyed. Otherwise it may enter again.
        destroyed: bool,
    },
}
