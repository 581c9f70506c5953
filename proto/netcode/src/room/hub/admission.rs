//! From a join to a seat.

use super::{Hub, Phase, Seat};
use crate::room::io::Io;
use crate::room::message::{CloseCode, Entry, Join, MemberInfo, Message, Reply};
use crate::room::{JoinRequest, Label, MAX_JOIN_DATA, MemberId, Refusal};
use senet_transport::{Instant, PeerId};

/// A join that waits for the authority.
#[derive(Debug)]
pub(super) struct PendingJoin {
    pub peer: PeerId,
    pub deadline: Instant,
    request: JoinRequest,
    info: MemberInfo,
}

impl<const MEMBERS: usize, const STATE: usize> Hub<MEMBERS, STATE> {
    /// Puts a join to the authority, which has until `deadline` to answer. Returns the request
    /// if that is the local member.
    pub fn handle_join(
        &mut self,
        io: &mut Io<'_>,
        peer: PeerId,
        join: &Join,
        data: &[u8],
        deadline: Instant,
    ) -> Option<JoinRequest> {
        if self.knows(peer) || !io.host.status(peer)?.open {
            return None;
        }
        if data.len() > MAX_JOIN_DATA {
            io.host.abort(peer, CloseCode::Malformed);
            return None;
        }
        if let Err(refusal) = self.screen(io, peer, join) {
            // On the channel that it listens to, which may be the very thing that differs.
            Io::new(io.now, io.host, join.offer.params.channels).refuse(peer, refusal);
            return None;
        }
        let request = JoinRequest(self.requests);
        let pending = PendingJoin {
            peer,
            deadline,
            request,
            info: join.info,
        };
        if self.phase != Phase::Open || self.pending_joins.push(pending).is_err() {
            io.reply(peer, Reply::NotYet { settled: false });
            return None;
        }
        self.requests = self.requests.wrapping_add(1);
        if self.authority == MemberId::NOBODY {
            self.answer(io, request, Ok(()));
            return None;
        }
        let profile = join.info.profile;
        let Some(authority) = self.peer_of(self.authority) else {
            return Some(request);
        };
        io.send(
            authority,
            Message::Reply(Reply::Ask { request, profile }),
            data,
        );
        None
    }

    /// Refuses what needs no authority to refuse.
    fn screen(&self, io: &Io<'_>, peer: PeerId, join: &Join) -> Result<(), Refusal> {
        if let Some(successor) = self.draining {
            return Err(Refusal::Draining { successor });
        }
        join.offer.suits(&self.params)?;
        if !io.has_channels(peer, self.params.channels) {
            return Err(Refusal::OtherChannels);
        }
        if self.is_full() {
            Err(Refusal::Full)
        } else {
            Ok(())
        }
    }

    pub(super) fn is_full(&self) -> bool {
        let ids_spent = self.next_id == self.next_id.next();
        self.seats.len() >= MEMBERS.min(self.params.limits.members as usize) || ids_spent
    }

    pub(super) fn answer(
        &mut self,
        io: &mut Io<'_>,
        request: JoinRequest,
        verdict: Result<(), Label>,
    ) {
        let Some(index) = self
            .pending_joins
            .iter()
            .position(|pending| pending.request == request)
        else {
            return;
        };
        let PendingJoin { peer, info, .. } = self.pending_joins.remove(index);
        match verdict {
            Err(reason) => io.refuse(peer, Refusal::Denied(reason)),
            Ok(()) if self.is_full() => io.refuse(peer, Refusal::Full),
            Ok(()) => self.admit(io, info, Some(peer)),
        }
    }

    pub(super) fn admit(&mut self, io: &mut Io<'_>, info: MemberInfo, peer: Option<PeerId>) {
        let newcomer = Seat::new(io, self.next_id, info, peer);
        self.next_id = self.next_id.next();
        for seat in &mut self.seats {
            seat.send_entry(
                io,
                Entry::Joined(newcomer.introduce(seat, self.hub_kind)),
                &[],
            );
        }
        if self.authority == MemberId::NOBODY && info.can_host {
            self.authority = newcomer.id;
            self.announce(io, Entry::Authority(newcomer.id));
        }
        self.seats.push(newcomer).expect("the room is not full");
        self.settle(io, self.seats.len() - 1);
    }

    /// A new authority has not seen the waiting joins, and only their senders still have the data.
    pub(super) fn retry_pending_joins(&mut self, io: &mut Io<'_>) {
        for pending in self.pending_joins.drain(..) {
            io.reply(pending.peer, Reply::NotYet { settled: false });
        }
    }

    pub(super) fn expire_pending_joins(&mut self, io: &mut Io<'_>) {
        self.pending_joins.retain(|pending| {
            let waits = io.now < pending.deadline;
            if !waits {
                io.host.close(pending.peer, CloseCode::Done);
            }
            waits
        });
    }
}
