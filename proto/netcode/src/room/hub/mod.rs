//! The one place in a room that orders its changes and forwards its messages.

mod admission;
mod forwarding;
mod handover;
mod reserved;
mod seat;

use core::time::Duration;

pub(super) use forwarding::Packet;
use reserved::{Owner, Reservations};
use seat::{Seat, millis};

use super::io::{AnyHost, Io, earliest};
use super::keys::Destination;
use super::message::{
    CloseCode, Entry, HubKind, Manifest, MemberInfo, Membership, Message, Order, Reply,
};
use super::params::RoomParams;
use super::state::SharedState;
use super::{LeaveReason, Listing, MemberId, Refusal};
use senet_transport::{DisconnectReason, Identity, Instant, PeerId};

/// How often the members' round trips are looked at.
const REPORT_MILLIS: u64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    /// Waiting for the members of a room that had another hub. Nobody has been told anything.
    Gathering {
        deadline: Instant,
    },
    Open,
    /// The members have been sent to a successor.
    Moving {
        deadline: Instant,
    },
    HandedOver,
    Closed,
}

#[derive(Debug)]
pub(super) struct Hub<const MEMBERS: usize, const STATE: usize> {
    params: RoomParams,
    hub_kind: HubKind,
    phase: Phase,
    timeout: Duration,
    /// In the order of their ids.
    seats: heapless::Vec<Seat, MEMBERS>,
    authority: MemberId,
    next_id: MemberId,
    state: SharedState<STATE>,
    pending_joins: heapless::Vec<admission::PendingJoin, MEMBERS>,
    reserved: Reservations<MEMBERS>,
    requests: u32,
    last_refusal: Option<(Option<Identity>, Refusal)>,
    /// Set while draining, with the successor if there is one.
    draining: Option<Option<Destination>>,
    /// What the last server said of the room, if it came from one.
    handover: Option<Manifest>,
    next_report: Instant,
    next_backlog_check: Option<Instant>,
}

impl<const MEMBERS: usize, const STATE: usize> Hub<MEMBERS, STATE> {
    fn new(params: RoomParams, hub_kind: HubKind, timeout: Duration) -> Self {
        Self {
            params,
            hub_kind,
            phase: Phase::Open,
            timeout,
            seats: heapless::Vec::new(),
            authority: MemberId::FIRST,
            next_id: MemberId::FIRST,
            state: SharedState::default(),
            pending_joins: heapless::Vec::new(),
            reserved: Reservations::default(),
            requests: 0,
            last_refusal: None,
            draining: None,
            handover: None,
            next_report: Instant::ZERO,
            next_backlog_check: None,
        }
    }

    /// Opens a room with its first member, which is the local member unless it has a `peer`.
    pub fn found(
        io: &mut Io<'_>,
        params: RoomParams,
        hub_kind: HubKind,
        timeout: Duration,
        info: MemberInfo,
        peer: Option<PeerId>,
    ) -> Self {
        let forwarding = params.forwarding || hub_kind != HubKind::Dedicated;
        let mut hub = Self::new(
            RoomParams {
                forwarding,
                ..params
            },
            hub_kind,
            timeout,
        );
        if hub_kind == HubKind::Relay && !info.can_host {
            hub.authority = MemberId::NOBODY;
        }
        hub.admit(io, info, peer);
        hub
    }

    pub fn params(&self) -> &RoomParams {
        &self.params
    }

    pub fn listing(&self) -> Listing {
        Listing {
            name: self.params.name,
            members: self.seats.len() as u32,
            capacity: self.params.limits.members,
        }
    }

    pub fn is_listed_for(&self, game: u32) -> bool {
        self.params.listed
            && self.params.game == game
            && self.phase == Phase::Open
            && self.draining.is_none()
    }

    pub fn is_gathering(&self) -> bool {
        matches!(self.phase, Phase::Gathering { .. })
    }

    pub fn is_moving(&self) -> bool {
        matches!(self.phase, Phase::Moving { .. })
    }

    pub fn is_handed_over(&self) -> bool {
        self.phase == Phase::HandedOver
    }

    pub fn is_over(&self) -> bool {
        matches!(self.phase, Phase::HandedOver | Phase::Closed)
    }

    fn seat_at(&self, peer: PeerId) -> Option<usize> {
        self.seats.iter().position(|seat| seat.peer == Some(peer))
    }

    fn seat_of(&self, member: MemberId) -> Option<usize> {
        self.seats
            .binary_search_by_key(&member, |seat| seat.id)
            .ok()
    }

    pub fn member_at(&self, peer: PeerId) -> Option<MemberId> {
        self.seat_at(peer).map(|index| self.seats[index].id)
    }

    pub fn peer_of(&self, member: MemberId) -> Option<PeerId> {
        self.seats[self.seat_of(member)?].peer
    }

    /// Whether `peer` is a member or has asked to be one.
    pub fn knows(&self, peer: PeerId) -> bool {
        self.seat_at(peer).is_some()
            || self
                .pending_joins
                .iter()
                .any(|pending| pending.peer == peer)
    }

    fn announce(&mut self, io: &mut Io<'_>, entry: Entry) {
        self.seats
            .iter_mut()
            .for_each(|seat| seat.send_entry(io, entry, &[]));
    }

    /// Sends `reply` to every remote member but `except`.
    fn send_to_others(&self, io: &mut Io<'_>, except: MemberId, reply: Reply, tail: &[u8]) {
        for peer in self
            .seats
            .iter()
            .filter(|seat| seat.id != except)
            .filter_map(|seat| seat.peer)
        {
            io.send(peer, Message::Reply(reply), tail);
        }
    }

    /// Gives the member at `index` a full account of the room.
    fn settle(&mut self, io: &mut Io<'_>, index: usize) {
        for other in 0..self.seats.len() {
            let introduction =
                self.seats[other].introduce(&self.seats[index], self.hub_kind, &self.params);
            self.seats[index].send_entry(io, Entry::Listed(introduction), &[]);
        }
        let Self {
            authority,
            next_id,
            hub_kind,
            params,
            ..
        } = *self;
        let hub_key = (params.reconnect_millis > 0)
            .then(|| io.host.link_key())
            .flatten();
        let seat = &mut self.seats[index];
        seat.send_entry(io, Entry::State(self.state.version()), self.state.bytes());
        seat.send_entry(
            io,
            Entry::Settled(Membership {
                you: seat.id,
                authority,
                next_id,
                hub_kind,
                params,
                hub_key,
            }),
            &[],
        );
    }

    /// Carries out an order from `peer`, if that is the authority.
    pub fn handle_order(&mut self, io: &mut Io<'_>, peer: PeerId, order: Order, tail: &[u8]) {
        if self.member_at(peer) == Some(self.authority) {
            self.execute(io, order, tail);
        }
    }

    pub fn execute(&mut self, io: &mut Io<'_>, order: Order, tail: &[u8]) {
        if self.is_gathering() {
            return;
        }
        match order {
            Order::Accept(request) => self.answer(io, request, Ok(())),
            Order::Refuse(request, reason) => self.answer(io, request, Err(reason)),
            Order::Kick(member, reason) => {
                if let Some(peer) = self.peer_of(member) {
                    io.reply(peer, Reply::Kicked(reason));
                    io.host.close(peer, CloseCode::NotAMember);
                    self.remove(io, peer, LeaveReason::Kicked);
                }
            }
            Order::Share(version) => {
                if tail.len() <= self.params.limits.state as usize
                    && self.state.update(version, tail)
                {
                    self.send_to_others(io, self.authority, Reply::State(version), tail);
                }
            }
            Order::Close => self.close(io, CloseCode::Closed),
            Order::Expel(member) => {
                if let Some(peer) = self.peer_of(member) {
                    self.drop_peer(io, peer, CloseCode::TooSlow);
                }
            }
        }
    }

    pub fn handle_disconnect(
        &mut self,
        io: &mut Io<'_>,
        peer: PeerId,
        reason: DisconnectReason,
        data: u32,
    ) {
        let reason = match (reason, CloseCode::from_data(data)) {
            (DisconnectReason::Remote, _) => LeaveReason::Left,
            (DisconnectReason::Local, CloseCode::TooSlow) => LeaveReason::TooSlow,
            (DisconnectReason::Local, CloseCode::Replaced) => LeaveReason::Replaced,
            (DisconnectReason::Local, _) => LeaveReason::Kicked,
            _ => LeaveReason::Lost,
        };
        self.remove(io, peer, reason);
    }

    /// Closes the connection of `user`, who has logged in to another room. Its `Left` follows.
    pub fn log_out(&self, host: &mut dyn AnyHost, user: u64) {
        let seats = self.seats.iter();
        let own = seats.filter(|seat| Owner::new(seat.id, &seat.info).is_user(user));
        own.filter_map(|seat| seat.peer)
            .for_each(|peer| host.abort(peer, CloseCode::Replaced));
    }

    pub fn has_remote_members(&self) -> bool {
        self.seats.iter().any(|seat| seat.peer.is_some())
    }

    /// Ends the connection of a peer that misbehaves, and its membership with it.
    pub fn drop_peer(&mut self, io: &mut Io<'_>, peer: PeerId, code: CloseCode) {
        io.host.abort(peer, code);
        self.handle_disconnect(io, peer, DisconnectReason::Local, code as u32);
    }

    fn remove(&mut self, io: &mut Io<'_>, peer: PeerId, reason: LeaveReason) {
        self.pending_joins.retain(|pending| pending.peer != peer);
        let Some(index) = self.seat_at(peer) else {
            return;
        };
        let seat = self.seats.remove(index);
        seat.log_leave(io, self.params.name, Some(reason));
        if self.is_gathering() {
            return;
        }
        if reason == LeaveReason::Lost {
            let until = io.now + self.params.reconnect();
            self.reserved
                .add(io.now, Owner::new(seat.id, &seat.info), until);
        }
        self.announce(io, Entry::Left(seat.id, reason));
        if seat.id == self.authority && self.elect(io) {
            // The newest state may still be on its way to some, on one channel only.
            for seat in &mut self.seats {
                seat.send_entry(io, Entry::State(self.state.version()), self.state.bytes());
            }
            self.announce(io, Entry::Authority(self.authority));
            self.retry_pending_joins(io);
        }
        self.finish_move_if_all_departed(io);
    }

    /// Puts the oldest member that can host in charge, or closes the room and returns false.
    fn elect(&mut self, io: &mut Io<'_>) -> bool {
        let successor = self
            .seats
            .iter()
            .find(|seat| seat.info.can_host)
            .map(|seat| seat.id);
        match successor {
            Some(successor) => self.authority = successor,
            None => self.close(io, CloseCode::Closed),
        }
        successor.is_some()
    }

    /// The local member goes, and leaves the room to the others.
    pub fn step_down(&mut self, io: &mut Io<'_>) {
        if !self.is_gathering() {
            self.announce(io, Entry::Left(self.authority, LeaveReason::Left));
        }
        self.close(io, CloseCode::Done);
    }

    pub fn close(&mut self, io: &mut Io<'_>, code: CloseCode) {
        let seated = self.seats.iter().filter_map(|seat| seat.peer);
        for peer in seated.chain(self.pending_joins.iter().map(|pending| pending.peer)) {
            io.host.close(peer, code);
        }
        for seat in self.seats.drain(..) {
            seat.log_leave(io, self.params.name, None);
        }
        self.pending_joins.clear();
        self.phase = Phase::Closed;
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        let phase = match self.phase {
            Phase::Gathering { deadline } => return Some(deadline),
            Phase::Moving { deadline } => Some(deadline),
            _ => None,
        };
        let pending = self.pending_joins.first().map(|pending| pending.deadline);
        let report = (self.seats.len() > 1).then_some(self.next_report);
        earliest([phase, pending, report, self.next_backlog_check])
    }

    pub fn handle_timeout(&mut self, io: &mut Io<'_>) {
        match self.phase {
            Phase::Gathering { deadline } if deadline <= io.now => self.open(io, []),
            Phase::Gathering { .. } => return,
            Phase::Moving { deadline } if deadline <= io.now => self.end_move(io),
            _ => {}
        }
        self.expire_pending_joins(io);
        if self.next_backlog_check.is_some_and(|check| check <= io.now) {
            self.check_backlogs(io);
        }
        if self.next_report <= io.now {
            self.report_round_trips(io);
        }
    }

    /// Tells the members of each round trip that has moved by more than an eighth and 2 ms.
    fn report_round_trips(&mut self, io: &mut Io<'_>) {
        // On the beat, so that a relay wakes once for all its rooms.
        self.next_report =
            Instant::from_millis((io.now.as_millis() + 1).next_multiple_of(REPORT_MILLIS));
        for index in 0..self.seats.len() {
            let seat = &mut self.seats[index];
            let Some(status) = seat.peer.and_then(|peer| io.host.status(peer)) else {
                continue;
            };
            let (member, millis) = (seat.id, millis(status.round_trip));
            if millis.abs_diff(seat.round_trip_millis) > (seat.round_trip_millis / 8).max(2) {
                seat.round_trip_millis = millis;
                self.send_to_others(io, member, Reply::RoundTrip { member, millis }, &[]);
            }
        }
    }
}
