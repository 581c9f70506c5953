//! What a game tells its program.

use alloc::string::String;

use super::PlayerId;
use crate::replication::ViewEvent;
use crate::room::{EndReason, LeaveReason, Refusal};
use crate::rpc;

/// Something that happened. `local` is the index of one of this machine's players.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are explained with their variants")]
pub enum GameEvent {
    /// A player here has its seat: at first, and again after `Reconnecting` or a change of host.
    Seated { local: u8, player: PlayerId },
    /// The server is on another level. Load it, and call [`ready`](super::LocalPlayer::ready).
    Level { local: u8, level: u32 },
    /// A view changed, if [`view_events`](super::GameConfig::view_events) are on.
    View { local: u8, event: ViewEvent },
    /// One-shot actions were [given up](ViewEvent::ActionsDropped).
    ActionsDropped { local: u8, count: u64 },
    /// The server has been silent for 2 s, and is being dialled again.
    Reconnecting,
    /// The connection works again, after `Reconnecting`.
    Reconnected,
    /// The host is gone, and another machine is about to take over.
    Migrating,
    /// This machine is out of the game. It is the last event.
    Ended(EndReason),

    /// On the authority: a player has a seat.
    Joined { player: PlayerId, user: Option<u64> },
    /// On the authority: a newcomer was turned away.
    Refused { user: Option<u64>, reason: Refusal },
    /// On the authority: a player lost its connection, and its seat is kept.
    Away { player: PlayerId, user: Option<u64> },
    /// On the authority: it is back, or its user has logged in again.
    Returned { player: PlayerId, user: Option<u64> },
    /// On the authority: a player is gone for good.
    Left {
        player: PlayerId,
        user: Option<u64>,
        reason: LeaveReason,
    },
    /// This machine has taken over, and had no copy of the world. The match has started afresh.
    WorldLost,

    /// A call from `from` did not run.
    CallRefused {
        from: PlayerId,
        method: Option<&'static str>,
        reason: rpc::Refusal,
    },
    /// A rule returned an error, or the codec refused an object, a reply or the saved world.
    Failed(String),
}

impl GameEvent {
    /// What a program should hear of an endpoint's event.
    pub(super) fn from_call(event: rpc::Event<'_, PlayerId>) -> Option<Self> {
        match event {
            rpc::Event::Refused {
                peer,
                method,
                reason,
            } => Some(Self::CallRefused {
                from: peer,
                method: method.map(rpc::Method::name),
                reason,
            }),
            rpc::Event::ReplyFailed { method, error, .. } => Some(Self::Failed(alloc::format!(
                "the reply to {} was not sent: {error}",
                method.name()
            ))),
            _ => None,
        }
    }
}
