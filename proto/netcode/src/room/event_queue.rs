//! Events that wait for the game to take them.

use core::net::SocketAddr;

use super::message::Member;
use super::{LeaveReason, MemberId, Profile, Refusal, RoomEvent};
use senet_transport::Identity;

/// A [`RoomEvent`] that borrows nothing.
#[derive(Clone, Copy, Debug)]
pub(super) enum QueuedEvent {
    Entered { you: MemberId, authority: MemberId },
    Joined(Member),
    Left(MemberId, Profile, LeaveReason),
    JoinRefused(Option<Identity>, Refusal),
    Migrating,
    AuthorityChanged(MemberId),
    Moved(SocketAddr),
    StateShared,
    Writable,
    PathChanged { member: MemberId, direct: bool },
}

impl<A> From<QueuedEvent> for RoomEvent<'_, A> {
    fn from(event: QueuedEvent) -> Self {
        match event {
            QueuedEvent::Entered { you, authority } => Self::Entered { you, authority },
            QueuedEvent::Joined(member) => Self::Joined {
                member: member.id,
                profile: member.profile,
                identity: member.identity,
                former: member.former,
            },
            QueuedEvent::Left(member, profile, reason) => Self::Left {
                member,
                profile,
                reason,
            },
            QueuedEvent::JoinRefused(identity, reason) => Self::JoinRefused { identity, reason },
            QueuedEvent::Migrating => Self::Migrating,
            QueuedEvent::AuthorityChanged(authority) => Self::AuthorityChanged { authority },
            QueuedEvent::Moved(server) => Self::Moved { server },
            QueuedEvent::Writable => Self::Writable,
            QueuedEvent::StateShared => Self::StateShared,
            QueuedEvent::PathChanged { member, direct } => Self::PathChanged { member, direct },
        }
    }
}

/// A room takes no input while an event waits. Between two inputs each member can leave, be
/// replaced by a pending join that leaves too, and change its path; the room's own few
/// events take the fifth share.
const PER_MEMBER: usize = 5;

#[derive(Debug)]
pub(super) struct EventQueue<const MEMBERS: usize> {
    ring: [[Option<QueuedEvent>; PER_MEMBER]; MEMBERS],
    first: usize,
    len: usize,
}

impl<const MEMBERS: usize> EventQueue<MEMBERS> {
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

    pub fn push(&mut self, event: QueuedEvent) {
        let ring = self.ring.as_flattened_mut();
        assert!(
            self.len < ring.len(),
            "PER_MEMBER bounds the events between two inputs"
        );
        ring[(self.first + self.len) % ring.len()] = Some(event);
        self.len += 1;
    }

    /// For an event that is only news, and that the bound on the queue does not count.
    pub fn push_unless_crowded(&mut self, event: QueuedEvent) {
        if self.len < MEMBERS / 2 {
            self.push(event);
        }
    }

    pub fn pop(&mut self) -> Option<QueuedEvent> {
        let ring = self.ring.as_flattened_mut();
        let event = ring[self.first].take()?;
        self.first = (self.first + 1) % ring.len();
        self.len -= 1;
        Some(event)
    }
}
