//! The end of a match as its spectators see it.
//!
//! Where players host, the frames that are held back from spectators would leave with the last of
//! them. So a player's leave waits until its seat is empty, and if that was the last seat, until the
//! spectators have every frame. They run those at the usual rate, with or without the room.

use core::time::Duration;

use super::Session;
use super::leader::STATUS_GRACE;
use super::peer::Peer;
use crate::lockstep::{EndReason, Role};
use crate::room::{self, Room};
use senet_transport::Instant;

/// A game that has not polled for this much more than a period does not hold up its own leave.
const HOLD: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Presence {
    #[default]
    InRoom,
    /// The game has asked to leave, and the room has yet to end.
    Leaving,
    /// The room has ended, and there are frames left to run.
    PlayingOut,
}

impl Session<'_> {
    pub(super) fn mind_leave<const MEMBERS: usize, const STATE: usize>(
        &mut self,
        now: Instant,
        room: &mut Room<MEMBERS, STATE>,
    ) {
        if room.is_leave_held() {
            self.presence = Presence::Leaving;
        }
        room.hold_leave(match !room.is_dedicated() && self.may_owe_frames() {
            true => now + HOLD + self.config.period(),
            false => Instant::ZERO,
        });
    }

    fn may_owe_frames(&self) -> bool {
        let mut unseated =
            (self.peers.iter()).filter(|peer| peer.seat.is_none() && peer.member != self.me);
        if !self.has_started() || !self.is_synced() || unseated.clone().next().is_none() {
            return false;
        }
        let Some(lead) = &self.lead else {
            return self.seat.is_some();
        };
        let lacks_frames = |peer: &Peer| match (peer.status, self.visible_end(peer)) {
            (None, _) => self.now < lead.since + STATUS_GRACE,
            (_, end) => end.is_some_and(|end| peer.frames.is_none_or(|cursor| cursor.acked < end)),
        };
        self.presence != Presence::Leaving
            || !lead.established
            || self.seat.is_some()
            || self.is_deserted() && unseated.any(lacks_frames)
    }

    /// Whether this player asks to be dropped. It waits for a new leader to have counted its log.
    pub(super) fn gives_up_seat(&self) -> bool {
        self.presence == Presence::Leaving
            && (self.lead.is_some() || self.established_leader().is_some())
    }

    /// Whether every player has gone.
    pub(super) fn is_deserted(&self) -> bool {
        self.roster
            .as_ref()
            .is_some_and(|roster| roster.started && roster.is_empty())
    }

    /// Whether the frames in hand are the end of the match, and so no backlog to catch up on.
    pub(super) fn is_watching_the_end(&self) -> bool {
        self.presence == Presence::PlayingOut
            || self.config.role == Role::Spectator && self.is_deserted()
    }

    pub(super) fn handle_room_end(&mut self, reason: room::EndReason) {
        let watches = self.lead.take().is_none() && self.seat.is_none() && self.simulates();
        self.peers.retain(|_| false);
        if watches && reason != room::EndReason::Left && self.is_synced() && self.has_started() {
            self.presence = Presence::PlayingOut;
        } else {
            self.presence = Presence::InRoom;
            self.end(EndReason::RoomEnded);
        }
    }

    pub(super) fn end_if_played_out(&mut self) {
        if self.presence == Presence::PlayingOut && self.runner.verified == self.stores.log.end() {
            self.end(EndReason::RoomEnded);
        }
    }
}
