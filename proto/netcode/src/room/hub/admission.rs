//! From a join to a seat.

use super::{Hub, Owner, Phase, Seat};
use crate::room::io::Io;
use crate::room::message::{CloseCode, Entry, Join, MemberInfo, Message, Reply};
use crate::room::{JoinRequest, LeaveReason, MAX_JOIN_DATA, MemberId, Refusal};
use senet_transport::{Identity, Instant, PeerId};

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
    /// and who makes it, if that is the local member.
    pub fn handle_join(
        &mut self,
        io: &mut Io<'_>,
        peer: PeerId,
        join: &Join,
        data: &[u8],
        deadline: Instant,
    ) -> Option<(JoinRequest, MemberInfo)> {
        if self.knows(peer) || !io.host.status(peer)?.open {
            return None;
        }
        if data.len() > MAX_JOIN_DATA {
            io.host.abort(peer, CloseCode::Malformed);
            return None;
        }
        // On the channel that it listens to, which may be the very thing that differs.
        let answer = &mut Io::new(io.now, io.host, join.offer.params.channels);
        if let Some(successor) = self
            .draining
            .filter(|successor| !join.rejoin || successor.is_some())
        {
            answer.redirect(peer, successor);
            let successor = successor.map(|successor| successor.address);
            self.last_refusal = Some((answer.host.identity(peer), Refusal::Draining { successor }));
            return None;
        }
        let screened = self.screen(answer, peer, join);
        let info = screened
            .map_err(|refusal| self.refuse(answer, peer, refusal))
            .ok()?;
        let request = JoinRequest(self.requests);
        let pending = PendingJoin {
            peer,
            deadline,
            request,
            info,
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
        let MemberInfo {
            profile,
            identity,
            former,
            ..
        } = info;
        let Some(authority) = self.peer_of(self.authority) else {
            return Some((request, info));
        };
        io.send(
            authority,
            Message::Reply(Reply::Ask {
                request,
                profile,
                identity,
                former,
            }),
            data,
        );
        None
    }

    fn refuse(&mut self, io: &mut Io<'_>, peer: PeerId, refusal: Refusal) {
        self.last_refusal = Some((io.host.identity(peer), refusal));
        io.refuse(peer, refusal);
    }

    pub fn take_refusal(&mut self) -> Option<(Option<Identity>, Refusal)> {
        self.last_refusal.take()
    }

    /// Refuses what needs no authority to refuse, and otherwise says who the newcomer is.
    fn screen(&self, io: &mut Io<'_>, peer: PeerId, join: &Join) -> Result<MemberInfo, Refusal> {
        join.offer.suits(&self.params)?;
        if !io.has_channels(peer, self.params.channels) {
            return Err(Refusal::OtherChannels);
        }
        let identity = if join.rejoin {
            let owner = self
                .owners(io.now)
                .find(|owner| owner.has_key(&join.info.key));
            owner.ok_or(Refusal::NoSeat)?.identity
        } else if io.may_join(peer) {
            io.host.identity(peer)
        } else {
            return Err(Refusal::NoSeat);
        };
        let info = MemberInfo {
            identity,
            ..join.info
        };
        if self.is_full_for(io.now, &info) {
            return Err(Refusal::Full);
        }
        let former = self.former_self(io.now, &info).map(|owner| owner.id);
        Ok(MemberInfo { former, ..info })
    }

    /// Those whose seats a newcomer could claim.
    fn owners(&self, now: Instant) -> impl Iterator<Item = Owner> {
        let remote = self.seats.iter().filter(|seat| seat.peer.is_some());
        let seated = remote.map(|seat| Owner::new(seat.id, &seat.info));
        seated.chain(self.reserved.owners(now))
    }

    fn former_self(&self, now: Instant, info: &MemberInfo) -> Option<Owner> {
        self.owners(now).find(|owner| match info.identity {
            Some(identity) => owner.is_user(identity.user()),
            None => self.params.reconnect_millis > 0 && owner.has_key(&info.key),
        })
    }

    fn is_full_for(&self, now: Instant, info: &MemberInfo) -> bool {
        let ids_spent = self.next_id == self.next_id.next();
        let taken = self.seats.len() + self.reserved.owners(now).count();
        let own = usize::from(self.former_self(now, info).is_some());
        taken - own >= MEMBERS.min(self.params.limits.members as usize) || ids_spent
    }

    pub(super) fn answer(
        &mut self,
        io: &mut Io<'_>,
        request: JoinRequest,
        verdict: Result<(), Refusal>,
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
            Err(reason) => self.refuse(io, peer, reason),
            Ok(()) if self.is_full_for(io.now, &info) => self.refuse(io, peer, Refusal::Full),
            Ok(()) => self.admit(io, info, Some(peer)),
        }
    }

    pub(super) fn admit(&mut self, io: &mut Io<'_>, info: MemberInfo, peer: Option<PeerId>) {
        let former = self.former_self(io.now, &info);
        let authority = self.authority;
        former.inspect(|former| self.vacate(io, former, &info));
        if let (true, Some(peer)) = (self.is_over(), peer) {
            return io.host.close(peer, CloseCode::Closed);
        }
        let inherits = self.authority != authority && self.authority == self.next_id;
        let info = MemberInfo {
            former: former.map(|former| former.id),
            ..info
        };
        let newcomer = Seat::new(io, self.next_id, info, peer);
        newcomer.log_join(io, self.params.name);
        self.next_id = self.next_id.next();
        for seat in &mut self.seats {
            seat.send_entry(
                io,
                Entry::Joined(newcomer.introduce(seat, self.hub_kind, &self.params)),
                &[],
            );
        }
        if self.authority == MemberId::NOBODY && info.can_host {
            self.authority = newcomer.id;
            self.announce(io, Entry::Authority(newcomer.id));
        }
        self.seats.push(newcomer).expect("the room is not full");
        self.settle(io, self.seats.len() - 1);
        if inherits {
            self.announce(io, Entry::Authority(self.authority));
        }
    }

    /// Frees the seat of `former` for the newcomer with `info`, who is the same player.
    fn vacate(&mut self, io: &mut Io<'_>, former: &Owner, info: &MemberInfo) {
        if let Some(peer) = self.peer_of(former.id) {
            let heir = |seat: &Seat| seat.id != former.id && seat.info.can_host;
            if former.id == self.authority && info.can_host && !self.seats.iter().any(heir) {
                self.authority = self.next_id;
            }
            let reason = if former.has_key(&info.key) {
                LeaveReason::Lost
            } else {
                LeaveReason::Replaced
            };
            io.host.abort(peer, CloseCode::Replaced);
            self.remove(io, peer, reason);
        }
        self.reserved.remove(former.id);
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
