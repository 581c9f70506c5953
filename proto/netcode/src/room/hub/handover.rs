//! A room passing from one hub to the next: sent by a draining server, or after a host was lost.

use core::net::SocketAddr;
use core::time::Duration;

use super::{Hub, Phase, Seat};
use crate::room::io::Io;
use crate::room::keys::Destination;
use crate::room::message::{
    Arrival, Change, CloseCode, Entry, HubKind, Manifest, MemberInfo, Membership, Reply, Voucher,
};
use crate::room::{DrainError, HandoverKey, MemberId};
use senet_transport::{Instant, PeerId};

impl Arrival {
    /// Whether a server with `key` vouched for this member and for the `state` that it carries.
    pub(in crate::room) fn is_vouched_for(&self, key: &HandoverKey, state: &[u8]) -> bool {
        let Voucher { manifest, seal } = &self.voucher;
        *seal == key.seal(manifest, self.member, &self.info)
            && manifest
                .state
                .is_none_or(|(_, digest)| digest == key.digest(state))
    }
}

/// Members notice a loss up to one timeout apart, and then have to connect. Some may also spend a
/// timeout on each of the `skipped` candidates, which others find gone at once.
fn gathering(now: Instant, timeout: Duration, skipped: u32) -> Phase {
    let deadline = now + timeout.saturating_mul(skipped + 1) + timeout / 2;
    Phase::Gathering { deadline }
}

impl<const MEMBERS: usize, const STATE: usize> Hub<MEMBERS, STATE> {
    /// The hub of a member that succeeds a lost one, after `skipped` older candidates failed.
    pub fn succeed(now: Instant, membership: &Membership, timeout: Duration, skipped: u32) -> Self {
        Self {
            phase: gathering(now, timeout, skipped),
            authority: membership.you,
            next_id: membership.next_id,
            ..Self::new(membership.params, HubKind::Listen, timeout)
        }
    }

    /// The hub of a room that a draining server sends over.
    pub fn from_handover(
        now: Instant,
        manifest: &Manifest,
        hub_kind: HubKind,
        timeout: Duration,
    ) -> Self {
        Self {
            phase: gathering(now, timeout, 0),
            authority: manifest.authority,
            next_id: manifest.next_id,
            handover: Some(*manifest),
            ..Self::new(manifest.params, hub_kind, timeout)
        }
    }

    pub fn is_handover_of(&self, manifest: &Manifest) -> bool {
        self.handover.as_ref() == Some(manifest)
    }

    pub fn has_seat_for(&self, member: MemberId) -> bool {
        self.seat_of(member).is_some()
    }

    /// Gives a member its old id while the hub gathers, and says whether it could.
    pub fn reseat(
        &mut self,
        io: &mut Io<'_>,
        member: MemberId,
        info: MemberInfo,
        peer: Option<PeerId>,
    ) -> bool {
        let Err(index) = self.seats.binary_search_by_key(&member, |seat| seat.id) else {
            return false;
        };
        let usable = peer
            .is_none_or(|peer| !self.knows(peer) && io.has_channels(peer, self.params.channels));
        let seat = Seat::new(io, member, info, peer);
        let is_seated = usable && self.is_gathering() && self.seats.insert(index, seat).is_ok();
        if is_seated {
            self.seats[index].log_join(io, self.params.name);
        }
        is_seated
    }

    /// Notes that the ids below `next_id` are spent.
    pub fn learn_ids(&mut self, next_id: MemberId) {
        self.next_id = self.next_id.max(next_id);
    }

    /// Keeps a returning member's copy of the state if it is the newest so far.
    pub fn learn_state(&mut self, version: u32, state: &[u8]) {
        if state.len() <= self.params.limits.state as usize {
            self.state.update(version, state);
        }
    }

    /// Seats a member whose voucher has been checked, and opens the room once all have come.
    pub fn handle_arrival(
        &mut self,
        io: &mut Io<'_>,
        peer: PeerId,
        arrival: &Arrival,
        state: &[u8],
    ) {
        let manifest = &arrival.voucher.manifest;
        if !self.is_handover_of(manifest)
            || !self.reseat(io, arrival.member, arrival.info, Some(peer))
        {
            return io.host.close(peer, CloseCode::NotAMember);
        }
        if let Some((version, _)) = manifest.state {
            self.state.replace(version, state);
        }
        if self.seats.iter().filter(|seat| seat.peer.is_some()).count() >= manifest.members as usize
        {
            self.open(io, []);
        }
    }

    /// Gives up the seats of members that turn out to have left before the last hub was lost.
    pub fn unseat(&mut self, io: &mut Io<'_>, has_left: impl Fn(MemberId) -> bool) {
        self.seats.retain(|seat| match seat.peer {
            Some(peer) if has_left(seat.id) => {
                io.host.close(peer, CloseCode::NotAMember);
                false
            }
            _ => true,
        });
    }

    /// Ends the gathering. Replaying `history` first brings everyone to the same point, so that
    /// the absent are then seen to leave in the same order.
    pub fn open(&mut self, io: &mut Io<'_>, history: impl IntoIterator<Item = Change>) {
        self.phase = Phase::Open;
        if let Some(last) = self.seats.last() {
            self.next_id = self.next_id.max(last.id.next());
        }
        let has_lost_authority =
            self.authority != MemberId::NOBODY && !self.has_seat_for(self.authority);
        if has_lost_authority && !self.elect(io) {
            return;
        }
        if self.handover.is_some() {
            self.announce(io, Entry::Gathered);
        }
        for change in history {
            self.announce(io, change.into());
        }
        for index in 0..self.seats.len() {
            self.settle(io, index);
        }
    }

    /// Refuses joins from now on, and sends the members to `successor` if there is one.
    pub fn drain(
        &mut self,
        io: &mut Io<'_>,
        successor: Option<(SocketAddr, HandoverKey)>,
    ) -> Result<(), DrainError> {
        if self.phase != Phase::Open {
            return Err(DrainError::Moving);
        }
        let successor = successor.map(|(address, key)| {
            let destination = io.successor(address, &key);
            self.start_move(io, destination, &key).map(|()| destination)
        });
        let successor = successor.transpose()?;
        self.draining = Some(successor);
        for pending in self.pending_joins.drain(..) {
            io.redirect(pending.peer, successor);
        }
        Ok(())
    }

    fn start_move(
        &mut self,
        io: &mut Io<'_>,
        successor: Destination,
        key: &HandoverKey,
    ) -> Result<(), DrainError> {
        let movers = || {
            self.seats
                .iter()
                .filter_map(|seat| Some((seat.peer?, seat)))
        };
        let (_, first) = movers().next().ok_or(DrainError::Empty)?;
        let manifest = Manifest {
            params: self.params,
            hub_kind: self.hub_kind,
            authority: self.authority,
            next_id: self.next_id,
            members: movers().count() as u32,
            fingerprint: key.fingerprint(&first.info.key),
            // On a relay the authority moves too, and shares its state again.
            state: (self.hub_kind != HubKind::Relay)
                .then(|| (self.state.version(), key.digest(self.state.bytes()))),
        };
        for (peer, seat) in movers() {
            let voucher = Voucher {
                manifest,
                seal: key.seal(&manifest, seat.id, &seat.info),
            };
            io.reply(peer, Reply::Move { successor, voucher });
        }
        // Time to connect, and for the successor to give up on those who do not.
        self.phase = Phase::Moving {
            deadline: io.now + self.timeout.saturating_mul(3),
        };
        Ok(())
    }

    pub fn handle_departure(&mut self, io: &mut Io<'_>, peer: PeerId) {
        let (Phase::Moving { deadline }, Some(index)) = (self.phase, self.seat_at(peer)) else {
            return;
        };
        // The successor has opened, and those who moved hear nothing from it until this hub closes.
        self.phase = Phase::Moving {
            deadline: deadline.min(io.now + self.timeout),
        };
        self.seats[index].departures = self.seats[index].departures.saturating_add(1);
        self.finish_move_if_all_departed(io);
    }

    pub(super) fn finish_move_if_all_departed(&mut self, io: &mut Io<'_>) {
        let departed =
            |seat: &Seat| seat.peer.is_none() || seat.departures >= self.params.channels.count;
        if self.is_moving() && self.seats.iter().all(departed) {
            self.end_move(io);
        }
    }

    /// Lets go of the room, unless nobody reached the successor: then the game goes on here.
    pub(super) fn end_move(&mut self, io: &mut Io<'_>) {
        if self.seats.iter().any(|seat| seat.departures > 0) {
            self.close(io, CloseCode::NotAMember);
            self.phase = Phase::HandedOver;
            return;
        }
        self.phase = Phase::Open;
        self.draining = Some(None);
        for peer in self.seats.iter().filter_map(|seat| seat.peer) {
            io.reply(peer, Reply::Stay);
        }
    }
}
