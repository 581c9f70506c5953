//! What a server and a client tell the game.

use core::convert::Infallible;

use super::{ObjectId, Refusal};
use crate::room::MemberId;
use senet_transport::ChannelClash;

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
    /// A member is ready for this level, and can be given an avatar.
    #[non_exhaustive]
    Ready {
        /// The member.
        member: P,
        /// The avatar that it has already, as in a restored world.
        avatar: Option<ObjectId>,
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
    /// Another module claims the server's channel, so a message on it was not read.
    Clash(ChannelClash),
}

/// A change to what a client has in view.
///
/// Events are not queued: those that are not polled merge, so that an object which comes and goes
/// between two polls causes none. Of those about predicted spawns, the last 64 are kept.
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
    /// The view shows a [predicted spawn](super::Object::spawns). `Confirmed` or `Rejected` follows.
    Predicted {
        /// Its id until then.
        provisional: ObjectId,
    },
    /// The server has spawned the predicted object too, and the view shows it under that id.
    Confirmed {
        /// Its id until now.
        provisional: ObjectId,
        /// The server's, which also has an `Entered`.
        id: ObjectId,
    },
    /// The server has not spawned the predicted object, which is gone from the view.
    Rejected {
        /// Its id until now.
        provisional: ObjectId,
    },
    /// Frames' [actions](super::Object::ACTIONS) were given up: 16 others waited for a tick, there was no
    /// world to act on, or that ended first. In the last case they may have run.
    ActionsDropped {
        /// How many frames'.
        count: u64,
    },
    /// The server has [another level](super::Server::change_level), and the view is empty. Load that
    /// level, and then call [`ready`](super::Client::ready).
    Level {
        /// The game's number for it.
        level: u32,
    },
}
