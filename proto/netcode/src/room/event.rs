//! What a room tells the game.

use core::net::SocketAddr;

use super::{JoinRequest, Label, MemberId, Profile};
use crate::codec::{Decode, Encode};
use senet_transport::{Delivery, DisconnectReason, Event, Identity, Input, Instant};

/// Something that happened in a room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum RoomEvent<'a, A = SocketAddr> {
    /// This member is in. `Joined` follows for every member in the order of their ids, this one
    /// included, and then `StateShared` if there is a state.
    #[non_exhaustive]
    Entered {
        /// This member's id.
        you: MemberId,
        /// The member in charge, or [`MemberId::NOBODY`].
        authority: MemberId,
    },
    /// A member came. No message from it comes earlier.
    #[non_exhaustive]
    Joined {
        /// Its id.
        member: MemberId,
        /// What it says of itself.
        profile: Profile,
        /// Who its token says that it is.
        identity: Option<Identity>,
        /// The id that it had before, if it has [rejoined](super::Room::rejoin) or is a new login of
        /// the same user. That member has left.
        former: Option<MemberId>,
    },
    /// A member went. No message from it comes later.
    #[non_exhaustive]
    Left {
        /// Its id.
        member: MemberId,
        /// What it said of itself.
        profile: Profile,
        /// Why.
        reason: LeaveReason,
    },
    /// A member sent a message.
    #[non_exhaustive]
    Message {
        /// The sender. One member cannot pass for another.
        from: MemberId,
        /// The channel that it was sent on.
        channel: u8,
        /// How it travelled.
        delivery: Delivery,
        /// Its bytes.
        payload: &'a [u8],
        /// When it reached this host.
        arrived: Instant,
    },
    /// Someone asks to join. Only an authority with [`screening`](super::RoomConfig::screening)
    /// hears it, and answers with [`accept`](super::Room::accept) or
    /// [`refuse`](super::Room::refuse).
    #[non_exhaustive]
    JoinRequested {
        /// What to answer.
        request: JoinRequest,
        /// What the newcomer says of itself.
        profile: Profile,
        /// Who its token says that it is.
        identity: Option<Identity>,
        /// The member whose seat it has proved to be its own.
        former: Option<MemberId>,
        /// What it sent for the authority alone, such as a password.
        data: &'a [u8],
    },
    /// This server turned a newcomer away. It is for a log, and is left out when many events wait.
    #[non_exhaustive]
    JoinRefused {
        /// Who its token says that it is.
        identity: Option<Identity>,
        /// Why.
        reason: Refusal,
    },
    /// The room's server is gone, and the members are agreeing on a successor. Until
    /// `AuthorityChanged`, a reliable send may find the room full.
    Migrating,
    /// Another member is in charge, or the same one after a migration or on a new dedicated server.
    /// [`Room::state`](super::Room::state) holds the last state that was shared.
    ///
    /// Messages that were on their way through a server when it went are lost.
    #[non_exhaustive]
    AuthorityChanged {
        /// The member in charge.
        authority: MemberId,
    },
    /// The room has followed a draining server to its successor.
    #[non_exhaustive]
    Moved {
        /// The successor.
        server: SocketAddr,
    },
    /// The authority shared a new [`Room::state`](super::Room::state).
    StateShared,
    /// Messages to a member of a mesh take another way from now on.
    #[non_exhaustive]
    PathChanged {
        /// The member.
        member: MemberId,
        /// False when the direct link broke, which loses what was on its way over it.
        direct: bool,
    },
    /// A send that found the room full is worth trying again.
    Writable,
    /// This member is out, or never got in. It is the room's last event.
    #[non_exhaustive]
    Ended {
        /// Why.
        reason: EndReason,
    },
    /// An event of the host other than a message on the room's channels.
    Transport(Event<'a, A>),
}

impl<'a, A> From<RoomEvent<'a, A>> for Input<'a, MemberId> {
    fn from(event: RoomEvent<'a, A>) -> Self {
        match event {
            RoomEvent::Joined { member, .. } => Self::Connected(member),
            RoomEvent::Left { member, .. } => Self::Disconnected(member),
            RoomEvent::Message {
                from,
                channel,
                delivery,
                payload,
                arrived,
            } => Self::Message {
                peer: from,
                channel,
                delivery,
                payload,
                arrived,
            },
            _ => Self::Other,
        }
    }
}

/// Why a member went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum LeaveReason {
    /// It chose to.
    Left,
    /// It stopped answering.
    Lost,
    /// The authority removed it, or it broke the protocol.
    Kicked,
    /// It did not keep up with what was sent to it.
    TooSlow,
    /// Its user logged in again.
    Replaced,
}

/// Why a join was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Refusal {
    /// The authority said no, for this reason.
    #[error("{0}")]
    Denied(Label),
    /// The room has no free seat, or the server no free room or connection.
    #[error("the room or its server is full")]
    Full,
    /// The server has no such room.
    #[error("there is no such room")]
    NoSuchRoom,
    /// The room to be created is there already.
    #[error("a room of that name exists")]
    NameTaken,
    /// The server is shutting down. A room follows a successor by itself, three times at most.
    #[error("the server is draining")]
    Draining {
        /// Where to go instead.
        successor: Option<SocketAddr>,
    },
    /// The two ends differ in their game or in their version of the room protocol.
    #[error("the room is of another game or version")]
    OtherGame,
    /// The room uses channels that this end has not given it.
    #[error("the room uses other channels")]
    OtherChannels,
    /// The room allows more members, a larger state or larger messages than this end can hold.
    #[error("the room allows more members, state or message bytes than this end holds")]
    TooLarge,
    /// The seat to return to is no longer kept, or the newcomer has no token.
    #[error("there is no seat for this player")]
    NoSeat,
}

/// Why a member is out of its room.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum EndReason {
    /// It called [`leave`](super::Room::leave).
    #[error("left the room")]
    Left,
    /// The join was refused.
    #[error("refused: {0}")]
    Refused(Refusal),
    /// The server turned the connect token away.
    #[cfg(feature = "encryption")]
    #[error("refused: {0}")]
    Token(senet_transport::secure::TokenError),
    /// Its user logged in again, here or elsewhere.
    #[error("the same user logged in again")]
    Replaced,
    /// The server could not be reached.
    #[error("could not connect: {0}")]
    Unreachable(DisconnectReason),
    /// The server was reached, but did not answer the join in time.
    #[error("the join was not answered in time")]
    Unanswered,
    /// The authority removed it, for this reason.
    #[error("removed: {0}")]
    Kicked(Label),
    /// The room was closed, or has no member left who can host it.
    #[error("the room was closed")]
    Closed,
    /// The server stopped answering, or the others went on without this member.
    #[error("lost contact with the room")]
    Lost,
    /// It did not keep up with what was sent to it.
    #[error("fell too far behind")]
    TooSlow,
    /// This server's members have gone on to its successor.
    #[error("handed the room over")]
    HandedOver,
    /// One end sent what the other could not read.
    #[error("the room protocol was broken")]
    ProtocolViolation,
}
