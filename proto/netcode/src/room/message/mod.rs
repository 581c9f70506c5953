//! What members and hubs say to one another; see `docs/rooms-wire.md`.
//!
//! A message is a head in the bit codec, and then from the next whole byte a tail of raw bytes.
//! The order of variants and fields here *is* the format.

#[cfg(test)]
mod tests;

use core::net::SocketAddr;

use super::keys::{Destination, LinkKey};
use super::params::{Offer, RoomParams};
use super::secret::{Key, LinkProof, Tag};
use super::{
    JoinMode, JoinRequest, Label, LeaveReason, Listing, MemberId, Profile, Refusal, Target,
};
use crate::codec::{self, Decode, DecodeError, Encode, Reader};
use senet_transport::Identity;

/// The version of this format. The messages that open a conversation carry it.
pub(super) const VERSION: u8 = 2;

/// Bounds the head of any message.
pub(super) const MAX_HEAD: usize = codec::max_size::<Message>();

/// Bounds the head of [`Message::Game`].
pub(super) const MAX_ENVELOPE: usize = 11;

#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub(super) enum Message {
    /// The tail is the game's payload. A hub checks `from` and forwards the bytes as they are.
    Game {
        from: MemberId,
        to: Target,
    },
    /// Travels as a game message does, so it keeps its place among them.
    Signal {
        from: MemberId,
        to: MemberId,
        signal: Signal,
    },
    Request(Request),
    Reply(Reply),
    /// Goes on every channel, so that no message overtakes it. The first copy counts.
    Entry {
        number: u32,
        entry: Entry,
    },
    LinkHandshake(LinkHandshake),
}

impl Message {
    /// The head and the tail of `bytes`.
    pub fn parse(bytes: &[u8]) -> Result<(Self, &[u8]), DecodeError> {
        let mut reader = Reader::new(bytes);
        if Self::opens_with_other_version(bytes) == Ok(true) {
            return Ok((Self::Request(Request::OtherVersion), &[]));
        }
        Ok((reader.read()?, reader.read_rest()?))
    }

    /// Every version starts a join, a list and an arrival alike, and what follows may differ.
    fn opens_with_other_version(bytes: &[u8]) -> Result<bool, DecodeError> {
        const REQUEST: u64 = 2;
        let mut reader = Reader::new(bytes);
        Ok(reader.read_bits(3)? == REQUEST
            && reader.read_bits(3)? < 3
            && reader.read::<u8>()? != VERSION)
    }

    pub fn emit<'b>(&self, buffer: &'b mut [u8; MAX_HEAD]) -> &'b [u8] {
        codec::encode(self, buffer).expect("MAX_HEAD bounds every head")
    }
}

/// From one member to another.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub(super) enum Signal {
    /// "I hold back our direct link until your fences come: switch to it."
    Switch,
    /// "This channel has nothing more from me through the hub."
    Fence,
    /// "I am leaving: say when you have all that I sent on this channel."
    Flush,
    Flushed,
}

/// To a hub.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub(super) enum Request {
    /// The tail is the data for the authority.
    Join {
        version: u8,
        join: Join,
    },
    List {
        version: u8,
        game: u32,
    },
    /// From a member that a draining server sent. The tail is the state that the voucher covers.
    Arrive {
        version: u8,
        arrival: Arrival,
    },
    /// From a member that lost its hub, over a direct link. The tail is its copy of the state.
    Resume {
        info: MemberInfo,
        next_id: MemberId,
        state: u32,
    },
    /// A recent change, ahead of `Resume`, in case the successor missed it.
    History(Change),
    /// "This channel has nothing more from me: I send to your successor."
    Departed,
    /// For the authority alone.
    Order(Order),
    /// Never sent. It stands for a request in a version that this end cannot read.
    OtherVersion,
}

#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub(super) enum Order {
    Accept(JoinRequest),
    Refuse(JoinRequest, Refusal),
    Kick(MemberId, Label),
    /// The tail is this version of the state.
    Share(u32),
    Close,
    /// The member does not keep up with its direct link.
    Expel(MemberId),
}

/// From a hub, on the first channel.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub(super) enum Reply {
    Refused(Refusal),
    /// "Ask again." `settled` says that the speaker has a hub, and is not looking for one.
    NotYet {
        settled: bool,
    },
    Kicked(Label),
    /// To the authority. The tail is the join's data.
    Ask {
        request: JoinRequest,
        profile: Profile,
        identity: Option<Identity>,
        former: Option<MemberId>,
    },
    /// The tail is this version of the state.
    State(u32),
    /// The round trip between the hub and a member has changed.
    RoundTrip {
        member: MemberId,
        millis: u16,
    },
    Move {
        successor: Destination,
        voucher: Voucher,
    },
    /// The move is called off.
    Stay,
    Listing(Listing),
    /// "I am draining: join there."
    Redirect(Destination),
    /// Whether the hub has so much waiting for a member that bulk for it should wait.
    Congested {
        member: MemberId,
        congested: bool,
    },
}

/// A step in a room's history, as a hub tells it to one member.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub(super) enum Entry {
    Joined(Introduction),
    Left(MemberId, LeaveReason),
    Authority(MemberId),
    /// Opens what a draining server's successor has to say.
    Gathered,
    /// One of the members that the next `Settled` speaks of.
    Listed(Introduction),
    /// The tail is this version of the state.
    State(u32),
    /// Ends a full account of the room. Whoever was not listed is gone.
    Settled(Membership),
}

/// Between two members, to open a direct link.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub(super) enum LinkHandshake {
    Call {
        from: MemberId,
        call: Tag,
    },
    Response(Tag),
    /// Both members dial. The one with the lower id says which connection stays.
    Chosen,
}

/// What a member tells its hub of itself.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub(super) struct MemberInfo {
    pub profile: Profile,
    pub can_host: bool,
    pub mesh: bool,
    pub local_address: Option<SocketAddr>,
    pub key: Key,
    pub link_key: Option<LinkKey>,
    /// A hub sets these two itself, and takes them from a member only under a voucher.
    pub identity: Option<Identity>,
    pub former: Option<MemberId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub(super) struct Join {
    pub mode: JoinMode,
    pub offer: Offer,
    pub info: MemberInfo,
    /// It asks for the seat that has the key in `info`.
    pub rejoin: bool,
}

/// What everyone knows of a member.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub(super) struct Member {
    pub id: MemberId,
    pub profile: Profile,
    pub can_host: bool,
    pub identity: Option<Identity>,
    pub former: Option<MemberId>,
}

/// How one member can dial another.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub(super) struct Contact {
    pub destination: Destination,
    pub pass: LinkProof,
    /// Whether to do so now, rather than only when the hub is lost.
    pub mesh: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub(super) struct Introduction {
    pub member: Member,
    pub contact: Option<Contact>,
    /// Its round trip to the hub, in milliseconds.
    pub round_trip_millis: u16,
}

impl From<Member> for Introduction {
    fn from(member: Member) -> Self {
        Self {
            member,
            contact: None,
            round_trip_millis: 0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub(super) enum Change {
    Joined(Member),
    Left(MemberId, LeaveReason),
}

impl From<Change> for Entry {
    fn from(change: Change) -> Self {
        match change {
            Change::Joined(member) => Self::Joined(member.into()),
            Change::Left(member, reason) => Self::Left(member, reason),
        }
    }
}

/// Where a hub runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(super) enum HubKind {
    /// In the authority, which does not play and is not succeeded.
    Dedicated,
    /// In the authority, which plays.
    Listen,
    /// Outside the room.
    Relay,
}

#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub(super) struct Membership {
    pub you: MemberId,
    pub authority: MemberId,
    pub next_id: MemberId,
    pub hub_kind: HubKind,
    pub params: RoomParams,
    /// The hub's link key, if it keeps seats.
    pub hub_key: Option<LinkKey>,
}

/// A room as its draining server describes it to the successor.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub(super) struct Manifest {
    pub params: RoomParams,
    pub hub_kind: HubKind,
    pub authority: MemberId,
    pub next_id: MemberId,
    /// How many members are coming.
    pub members: u32,
    /// Tells this room from any other that is alike in all the rest.
    pub fingerprint: Tag,
    /// The version and digest of the state, when its owner stays behind.
    pub state: Option<(u32, Tag)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub(super) struct Voucher {
    pub manifest: Manifest,
    pub seal: Tag,
}

#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub(super) struct Arrival {
    pub member: MemberId,
    pub info: MemberInfo,
    pub voucher: Voucher,
}

/// The data with which a room closes a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CloseCode {
    /// Nothing more to say. A hub that says it leaves the room to its members.
    Done = 0,
    Closed = 0x524f_0001,
    TooSlow,
    Malformed,
    NotAMember,
    Crowded,
    Replaced,
}

impl CloseCode {
    pub fn from_data(data: u32) -> Self {
        [
            Self::Closed,
            Self::TooSlow,
            Self::Malformed,
            Self::NotAMember,
            Self::Crowded,
            Self::Replaced,
        ]
        .into_iter()
        .find(|&code| code as u32 == data)
        .unwrap_or(Self::Done)
    }
}
