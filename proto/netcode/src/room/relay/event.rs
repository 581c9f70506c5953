//! What a relay tells its program.

use crate::room::{Label, LeaveReason, Listing, MemberId, Refusal};
use senet_transport::Identity;

/// A change in a relay's rooms. `user` is the one that a token names.
///
/// All but `Occupancy` are for a log, and come from [`poll_event`](super::Relay::poll_event). One
/// room's worth waits, which is enough if that is drained after each event of the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are explained with their variants")]
pub enum RelayEvent {
    /// A room has a new number of members. With none, it is gone.
    Occupancy(Listing),
    /// A member joined, or came from a draining relay.
    #[non_exhaustive]
    Joined {
        room: Label,
        member: MemberId,
        user: Option<u64>,
    },
    /// A member went. There is no `reason` if its whole room closed or moved.
    #[non_exhaustive]
    Left {
        room: Label,
        member: MemberId,
        user: Option<u64>,
        reason: Option<LeaveReason>,
    },
    /// A newcomer was turned away, by the relay or by the room's authority.
    #[non_exhaustive]
    Refused {
        room: Label,
        user: Option<u64>,
        reason: Refusal,
    },
}

impl RelayEvent {
    pub(super) fn refused(room: Label, who: Option<Identity>, reason: Refusal) -> Self {
        let user = who.map(|identity| identity.user());
        Self::Refused { room, user, reason }
    }
}
