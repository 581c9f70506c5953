//! Events that wait for the game to take them.

use core::net::SocketAddr;

use super::{LeaveReason, MemberId, Profile, RoomEvent};

/// A [`RoomEvent`] that borrows nothing.
#[derive(Clone, Copy, Debug)]
pub(super) enum Notice {
    Entered { you: MemberId, authority: MemberId },
    Joined(MemberId, Profile),
    Left(MemberId, Profile, LeaveReason),
    Migrating,
    AuthorityChanged(MemberId),
    Moved(SocketAddr),
    StateShared,
    Writable,
    PathChanged { member: MemberId, direct: bool },
}

impl<A> From<Notice> for RoomEvent<'_, A> {
    fn from(notice: Notice) -> Self {
        match notice {
            Notice::Entered { you, authority } => Self::Entered { you, authority },
            Notice::Joined(member, profile) => Self::Joined { member, profile },
            Notice::Left(member, profile, reason) => Self::Left {
                member,
                profile,
                reason,
            },
            Notice::Migrating => Self::Migrating,
            Notice::AuthorityChanged(authority) => Self::AuthorityChanged { authority },
            Notice::Moved(server) => Self::Moved { server },
            Notice::Writable => Self::Writable,
            Notice::StateShared => Self::StateShared,
            Notice::PathChanged { member, direct } => Self::PathChanged { member, direct },
        }
    }
}

/// A room takes no input while a notice waits. Between two inputs each member can leave, be
/// replaced by a waiting applicant that leaves too, and change its path; the room's own few
/// notices take the fifth share.
const PER_MEMBER: usize = 5;

#[derive(Debug)]
pub(super) struct Notices<const MEMBERS: usize> {
    ring: [[Option<Notice>; PER_MEMBER]; MEMBERS],
    first: usize,
    len: usize,
}

impl<const MEMBERS: usize> Notices<MEMBERS> {
    pub fn new() -> Self {
        Self {
            ring: [[None; PER_MEMBER]; MEMBERS],
            first: 0,
            len: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn push(&mut self, notice: Notice) {
        let ring = self.ring.as_flattened_mut();
        assert!(
            self.len < ring.len(),
            "PER_MEMBER bounds the notices between two inputs"
        );
        ring[(self.first + self.len) % ring.len()] = Some(notice);
        self.len += 1;
    }

    pub fn pop(&mut self) -> Option<Notice> {
        let ring = self.ring.as_flattened_mut();
        let notice = ring[self.first].take()?;
        self.first = (self.first + 1) % ring.len();
        self.len -= 1;
        Some(notice)
    }
}
