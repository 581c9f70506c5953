//! A hub's half of the rule that only a majority goes on after a partition.
//!
//! Members who lose their hub choose another if they are more than half of the room. So a hub that
//! loses as many at once must take it that they have, and give way.

use core::time::Duration;

use super::{Hub, Phase, Seat};
use crate::room::MemberId;
use crate::room::io::Io;
use crate::room::message::{CloseCode, HubKind};
use senet_transport::Instant;

/// In a room that keeps seats, how long a member has to rejoin a hub that timed out.
pub(in crate::room) const REJOIN_GRACE: Duration = Duration::from_secs(2);

/// Members who could go on together, and were lost at about the same time.
#[derive(Debug, Default)]
pub(super) struct Outage<const MEMBERS: usize> {
    /// With whether each can host.
    lost: heapless::Vec<(MemberId, bool), MEMBERS>,
    last_loss: Option<Instant>,
    /// When those who are not back will have chosen another hub.
    pub deadline: Option<Instant>,
}

impl<const MEMBERS: usize> Outage<MEMBERS> {
    pub fn forget(&mut self, member: MemberId) {
        self.lost.retain(|&(id, _)| id != member);
    }

    fn outnumbers(&self, remaining: usize) -> bool {
        self.lost.len() > remaining && self.lost.iter().any(|&(_, can_host)| can_host)
    }
}

impl<const MEMBERS: usize, const STATE: usize> Hub<MEMBERS, STATE> {
    /// Notes the loss of `seat`, which has been removed.
    pub(super) fn note_loss(&mut self, now: Instant, seat: &Seat) {
        let could_go_on = match self.hub_kind {
            HubKind::Dedicated => false,
            HubKind::Listen => true,
            HubKind::Relay => seat.info.mesh,
        };
        if !could_go_on {
            return;
        }
        let outage = &mut self.outage;
        let last = outage.last_loss.replace(now);
        let is_new = last.is_none_or(|last| now - last > self.timeout / 2);
        if is_new && !outage.outnumbers(self.seats.len() + 1) {
            outage.lost.clear();
        }
        outage.lost.push((seat.id, seat.info.can_host)).ok();
        outage.deadline = Some(match self.params.reconnect_millis {
            0 => now,
            _ => now + self.timeout + REJOIN_GRACE,
        });
    }

    pub(super) fn judge_outage(&mut self, io: &mut Io<'_>) {
        let is_due = self.outage.deadline.take_if(|at| *at <= io.now).is_some();
        if is_due && !self.seats.is_empty() && self.outage.outnumbers(self.seats.len()) {
            self.give_way(io);
        }
    }

    /// Closes a room that is the smaller part of one. Its members end as lost.
    pub fn give_way(&mut self, io: &mut Io<'_>) {
        self.close(io, CloseCode::NotAMember);
        self.phase = Phase::Outnumbered;
    }

    pub fn is_outnumbered(&self) -> bool {
        self.phase == Phase::Outnumbered
    }
}
