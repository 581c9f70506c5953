//! Keeping the direct links in step with the roster, and leaving over every path.

use core::mem;

use super::{Phase, Room};
use crate::room::event_queue::QueuedEvent;
use crate::room::io::Io;
use crate::room::message::{CloseCode, Signal};
use crate::room::params::Channels;
use crate::room::{EndReason, MemberId};
use senet_transport::{Address, DisconnectReason, Host, Instant, PeerId};

impl<const MEMBERS: usize, const STATE: usize> Room<MEMBERS, STATE> {
    /// Takes each link one step on: dialled, held back for the switch, in use, or closed.
    pub(super) fn update_links(&mut self, io: &mut Io<'_>) {
        // A hub that leaves closes the uplink itself, and how it does says what to do next.
        let hub = self
            .uplink_peer()
            .and_then(|peer| self.mesh.member_at(peer));
        self.mesh.close_where(io, CloseCode::NotAMember, |link| {
            self.view.has_left(link.member) && Some(link.member) != hub
        });
        if self.uplink.is_none() || self.leaving.is_some() {
            return;
        }
        for index in 0..self.view.roster.len() {
            let known = &mut self.view.roster[index];
            let member = known.member.id;
            let Some(contact) = known
                .contact
                .filter(|contact| contact.mesh && self.config.mesh)
            else {
                continue;
            };
            if !mem::replace(&mut known.dialled, true) {
                self.mesh.dial(io, member, contact);
            }
            let Some(link) = self
                .mesh
                .get_mut(member)
                .filter(|link| link.chosen().is_some())
            else {
                continue;
            };
            let (invite, invited) = (link.start_switch(io), mem::take(&mut link.invited));
            if invited && !mem::replace(&mut link.outbound, true) {
                self.view.events.push(QueuedEvent::PathChanged {
                    member,
                    direct: true,
                });
            }
            if invite {
                self.signal_through_hub(
                    io,
                    member,
                    Signal::Switch,
                    Channels::only(io.channels.first),
                );
            }
            if invited {
                self.signal_through_hub(io, member, Signal::Fence, io.channels);
            }
        }
    }

    /// Returns the member whose link `peer` was, if it was one.
    pub(super) fn handle_link_loss(
        &mut self,
        peer: PeerId,
        reason: DisconnectReason,
        code: CloseCode,
    ) -> Option<MemberId> {
        let link = self.mesh.handle_disconnect(peer, code)?;
        let on_purpose = reason == DisconnectReason::Remote
            && matches!(code, CloseCode::Done | CloseCode::NotAMember);
        if let Some(known) = self
            .view
            .get_mut(link.member)
            .filter(|_| link.outbound && !on_purpose)
        {
            // Both ends notice at about the same time, so both dial again.
            known.dialled = false;
            self.view.events.push(QueuedEvent::PathChanged {
                member: link.member,
                direct: false,
            });
        }
        Some(link.member)
    }

    pub(super) fn handle_signal(&mut self, io: &mut Io<'_>, from: MemberId, signal: Signal) {
        match (signal, self.mesh.get_mut(from), self.view.get_mut(from)) {
            (Signal::Switch, Some(link), _) => link.invited = true,
            (Signal::Fence, Some(link), _) => link.handle_fence(io),
            (Signal::Flush, ..) => {
                self.signal(io, from, Signal::Flushed, Channels::only(io.channels.first))
            }
            (Signal::Flushed, _, Some(known)) => {
                known.unflushed = known.unflushed.saturating_sub(1);
                self.stall.is_in_doubt = false;
            }
            _ => {}
        }
    }

    /// Leaves the room. The others get what was sent reliably before they hear of it, which takes
    /// a round trip, or the timeout if one of them does not answer.
    ///
    /// [`Ended`](crate::room::RoomEvent::Ended) follows. Let the host run a moment longer, so that
    /// its disconnects get out.
    pub fn leave<A: Address>(&mut self, now: Instant, host: &mut Host<'_, A>) {
        self.now = self.now.max(now);
        self.leave_requested.get_or_insert(self.now);
        self.resume_held_leave(&mut self.io(host));
    }

    /// Has a leave wait until `until`, but for no longer than the timeout.
    #[cfg(feature = "lockstep")]
    pub(crate) fn hold_leave(&mut self, until: Instant) {
        self.leave_held_until = until;
    }

    /// Whether a leave is waiting for that.
    #[cfg(feature = "lockstep")]
    pub(crate) fn is_leave_held(&self) -> bool {
        self.leave_requested.is_some()
    }

    pub(super) fn held_leave_deadline(&self) -> Option<Instant> {
        Some(
            self.leave_held_until
                .min(self.leave_requested? + self.config.timeout),
        )
    }

    pub(super) fn resume_held_leave(&mut self, io: &mut Io<'_>) {
        if self
            .held_leave_deadline()
            .is_none_or(|deadline| io.now < deadline)
        {
            return;
        }
        self.leave_requested = None;
        if !self.is_attached() {
            return self.end(io, EndReason::Left);
        }
        if self.leaving.is_some() {
            return;
        }
        self.leaving = Some(io.now + self.config.timeout);
        for index in 0..self.view.roster.len() {
            let member = self.view.roster[index].member.id;
            if Some(member) != self.me() {
                self.view.roster[index].unflushed = io.channels.count;
                self.signal(io, member, Signal::Flush, io.channels);
            }
        }
        self.finish_leaving(io);
    }

    pub(super) fn finish_leaving(&mut self, io: &mut Io<'_>) {
        let flushed = || self.view.roster.iter().all(|known| known.unflushed == 0);
        if self.leaving.is_some_and(|deadline| {
            deadline <= io.now || flushed() || !matches!(self.phase, Phase::Settled)
        }) {
            self.end(io, EndReason::Left);
        }
    }
}
