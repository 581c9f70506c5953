//! The one place in a room that orders its changes and forwards its messages.

mod admission;
mod forwarding;
mod handover;
mod seat;

use core::net::SocketAddr;
use core::time::Duration;

pub(super) use forwarding::Parcel;
use seat::{Seat, millis};

use super::io::{Io, earliest};
use super::message::{Card, Entry, Goodbye, Manifest, Message, Order, Reply, Settlement, Venue};
use super::state::SharedState;
use super::terms::Terms;
use super::{LeaveReason, Listing, MemberId};
use senet_transport::{DisconnectReason, Instant, PeerId};

/// How often the members' round trips are looked at.
const SURVEY_MILLIS: u64 = 1000;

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
    terms: Terms,
    venue: Venue,
    phase: Phase,
    timeout: Duration,
    /// In the order of their ids.
    seats: heapless::Vec<Seat, MEMBERS>,
    authority: MemberId,
    next_id: MemberId,
    state: SharedState<STATE>,
    applicants: heapless::Vec<admission::Applicant, MEMBERS>,
    requests: u32,
    /// Set while draining, with the successor if there is one.
    draining: Option<Option<SocketAddr>>,
    /// What the last server said of the room, if it came from one.
    inheritance: Option<Manifest>,
    next_survey: Instant,
    next_backlog_check: Option<Instant>,
}

impl<const MEMBERS: usize, const STATE: usize> Hub<MEMBERS, STATE> {
    fn new(terms: Terms, venue: Venue, timeout: Duration) -> Self {
        Self {
            terms,
            venue,
            phase: Phase::Open,
            timeout,
            seats: heapless::Vec::new(),
            authority: MemberId::FIRST,
            next_id: MemberId::FIRST,
            state: SharedState::default(),
            applicants: heapless::Vec::new(),
            requests: 0,
            draining: None,
            inheritance: None,
            next_survey: Instant::ZERO,
            next_backlog_check: None,
        }
    }

    /// Opens a room with its first member, which is the resident unless it has a `peer`.
    pub fn found(
        io: &mut Io<'_>,
        terms: Terms,
        venue: Venue,
        timeout: Duration,
        card: Card,
        peer: Option<PeerId>,
    ) -> Self {
        let mut hub = Self::new(terms, venue, timeout);
        hub.admit(io, card, peer);
        hub
    }

    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    pub fn listing(&self) -> Listing {
        Listing {
            name: self.terms.name,
            members: self.seats.len() as u32,
            capacity: self.terms.limits.members,
        }
    }

    pub fn is_listed_for(&self, game: u32) -> bool {
        self.terms.listed
            && self.terms.game == game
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
                .applicants
                .iter()
                .any(|applicant| applicant.peer == peer)
    }

    fn announce(&mut self, io: &mut Io<'_>, entry: Entry) {
        self.seats
            .iter_mut()
            .for_each(|seat| seat.post(io, entry, &[]));
    }

    /// Sends `reply` to every remote member but `except`.
    fn tell_others(&self, io: &mut Io<'_>, except: MemberId, reply: Reply, tail: &[u8]) {
        for peer in self
            .seats
            .iter()
            .filter(|seat| seat.id != except)
            .filter_map(|seat| seat.peer)
        {
            io.tell(peer, Message::Reply(reply), tail);
        }
    }

    /// Gives the member at `index` a full account of the room.
    fn settle(&mut self, io: &mut Io<'_>, index: usize) {
        for other in 0..self.seats.len() {
            let introduction = self.seats[other].introduce(&self.seats[index], self.venue);
            self.seats[index].post(io, Entry::Listed(introduction), &[]);
        }
        let Self {
            authority,
            next_id,
            venue,
            terms,
            ..
        } = *self;
        let seat = &mut self.seats[index];
        seat.post(io, Entry::State(self.state.version()), self.state.bytes());
        seat.post(
            io,
            Entry::Settled(Settlement {
                you: seat.id,
                authority,
                next_id,
                venue,
                terms,
            }),
            &[],
        );
    }

    /// Carries out an order from `peer`, if that is the authority.
    pub fn handle_order(&mut self, io: &mut Io<'_>, peer: PeerId, order: Order, tail: &[u8]) {
        if self.member_at(peer) == Some(self.authority) {
            self.obey(io, order, tail);
        }
    }

    pub fn obey(&mut self, io: &mut Io<'_>, order: Order, tail: &[u8]) {
        if self.is_gathering() {
            return;
        }
        match order {
            Order::Accept(request) => self.answer(io, request, Ok(())),
            Order::Refuse(request, reason) => self.answer(io, request, Err(reason)),
            Order::Kick(member, reason) => {
                if let Some(peer) = self.peer_of(member) {
                    io.reply(peer, Reply::Kicked(reason));
                    io.host.close(peer, Goodbye::NotAMember);
                    self.remove(io, peer, LeaveReason::Kicked);
                }
            }
            Order::Share(version) => {
                if tail.len() <= self.terms.limits.state as usize
                    && self.state.update(version, tail)
                {
                    self.tell_others(io, self.authority, Reply::State(version), tail);
                }
            }
            Order::Close => self.close(io, Goodbye::Closed),
        }
    }

    pub fn handle_disconnect(
        &mut self,
        io: &mut Io<'_>,
        peer: PeerId,
        reason: DisconnectReason,
        data: u32,
    ) {
        let reason = match (reason, Goodbye::from_data(data)) {
            (DisconnectReason::Remote, _) => LeaveReason::Left,
            (DisconnectReason::Local, Goodbye::TooSlow) => LeaveReason::TooSlow,
            (DisconnectReason::Local, _) => LeaveReason::Kicked,
            _ => LeaveReason::Lost,
        };
        self.remove(io, peer, reason);
    }

    /// Ends the connection of a peer that misbehaves, and its membership with it.
    pub fn expel(&mut self, io: &mut Io<'_>, peer: PeerId, goodbye: Goodbye) {
        io.host.abort(peer, goodbye);
        self.handle_disconnect(io, peer, DisconnectReason::Local, goodbye as u32);
    }

    fn remove(&mut self, io: &mut Io<'_>, peer: PeerId, reason: LeaveReason) {
        self.applicants.retain(|applicant| applicant.peer != peer);
        let Some(index) = self.seat_at(peer) else {
            return;
        };
        let seat = self.seats.remove(index);
        if self.is_gathering() {
            return;
        }
        self.announce(io, Entry::Left(seat.id, reason));
        if seat.id == self.authority && self.elect(io) {
            // The newest state may still be on its way to some, on one channel only.
            for seat in &mut self.seats {
                seat.post(io, Entry::State(self.state.version()), self.state.bytes());
            }
            self.announce(io, Entry::Authority(self.authority));
            self.ask_applicants_again(io);
        }
        self.finish_move_if_all_departed(io);
    }

    /// Puts the oldest member that can host in charge, or closes the room and returns false.
    fn elect(&mut self, io: &mut Io<'_>) -> bool {
        let heir = self
            .seats
            .iter()
            .find(|seat| seat.card.can_host)
            .map(|seat| seat.id);
        match heir {
            Some(heir) => self.authority = heir,
            None => self.close(io, Goodbye::Closed),
        }
        heir.is_some()
    }

    /// The resident goes, and leaves the room to the others.
    pub fn abdicate(&mut self, io: &mut Io<'_>) {
        if !self.is_gathering() {
            self.announce(io, Entry::Left(self.authority, LeaveReason::Left));
        }
        self.close(io, Goodbye::Done);
    }

    pub fn close(&mut self, io: &mut Io<'_>, goodbye: Goodbye) {
        let seated = self.seats.iter().filter_map(|seat| seat.peer);
        for peer in seated.chain(self.applicants.iter().map(|applicant| applicant.peer)) {
            io.host.close(peer, goodbye);
        }
        self.seats.clear();
        self.applicants.clear();
        self.phase = Phase::Closed;
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        let phase = match self.phase {
            Phase::Gathering { deadline } => return Some(deadline),
            Phase::Moving { deadline } => Some(deadline),
            _ => None,
        };
        let applicant = self.applicants.first().map(|applicant| applicant.deadline);
        let survey = (self.seats.len() > 1).then_some(self.next_survey);
        earliest([phase, applicant, survey, self.next_backlog_check])
    }

    pub fn handle_timeout(&mut self, io: &mut Io<'_>) {
        match self.phase {
            Phase::Gathering { deadline } if deadline <= io.now => self.open(io, []),
            Phase::Gathering { .. } => return,
            Phase::Moving { deadline } if deadline <= io.now => self.end_move(io),
            _ => {}
        }
        self.expire_applicants(io);
        if self.next_backlog_check.is_some_and(|check| check <= io.now) {
            self.check_backlogs(io);
        }
        if self.next_survey <= io.now {
            self.survey(io);
        }
    }

    /// Tells the members of each round trip that has moved by more than an eighth and 2 ms.
    fn survey(&mut self, io: &mut Io<'_>) {
        // On the beat, so that a relay wakes once for all its rooms.
        self.next_survey =
            Instant::from_millis((io.now.as_millis() + 1).next_multiple_of(SURVEY_MILLIS));
        for index in 0..self.seats.len() {
            let seat = &mut self.seats[index];
            let Some(status) = seat.peer.and_then(|peer| io.host.status(peer)) else {
                continue;
            };
            let (member, millis) = (seat.id, millis(status.round_trip));
            if millis.abs_diff(seat.distance) > (seat.distance / 8).max(2) {
                seat.distance = millis;
                self.tell_others(io, member, Reply::Distance { member, millis }, &[]);
            }
        }
    }
}
