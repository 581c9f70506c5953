//! Who is who.

use core::fmt;

use crate::codec::{Decode, Delta, Encode};

/// A member of a room. Ids rise in the order of joining, and a room never gives one out twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode, Delta)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct MemberId(u32);

impl MemberId {
    /// The founder of a room, and its authority until it goes.
    pub const FIRST: Self = Self(1);

    /// No member has this id. It is the authority of a relay's room until a member who can host joins.
    pub const NOBODY: Self = Self(0);

    /// The member with this number.
    pub const fn new(number: u32) -> Self {
        Self(number)
    }

    /// The member's number.
    pub const fn get(self) -> u32 {
        self.0
    }

    pub(super) const fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

impl From<MemberId> for u32 {
    fn from(member: MemberId) -> Self {
        member.0
    }
}

impl fmt::Display for MemberId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Whom a message is for. The sender is never among them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Target {
    /// One member.
    Member(MemberId),
    /// Every other member.
    All,
    /// Every other member but this one.
    AllBut(MemberId),
}

impl Target {
    pub(super) fn includes(self, member: MemberId, sender: MemberId) -> bool {
        member != sender
            && match self {
                Self::Member(one) => member == one,
                Self::All => true,
                Self::AllBut(one) => member != one,
            }
    }
}

impl From<MemberId> for Target {
    fn from(member: MemberId) -> Self {
        Self::Member(member)
    }
}

/// A join that waits for the authority's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct JoinRequest(pub(super) u32);
