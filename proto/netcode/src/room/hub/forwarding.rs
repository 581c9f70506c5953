//! Carrying messages between members, at a pace that each can take.
//!
//! Senders are told when a member is *congested*, and keep back their bulk for it alone. A member
//! that gets *behind* all the same holds back whoever floods it, so the hub does not fill, except
//! that the authority's broadcasts go at the pace of the fastest. One that stays behind is dropped.

use core::mem;

use super::{Hub, Seat};
use crate::room::io::{BACKLOG_CHECK_INTERVAL, Io, MESSAGE_COST};
use crate::room::message::{CloseCode, MAX_ENVELOPE, Reply};
use crate::room::{MemberId, Target};
use senet_transport::{Delivery, PeerId};

/// A message from one member to others, with its head.
#[derive(Clone, Copy)]
pub(in crate::room) struct Packet<'a> {
    pub from: MemberId,
    pub to: Target,
    pub channel: u8,
    pub delivery: Delivery,
    pub head: &'a [u8],
    pub payload: &'a [u8],
    /// The room's own, which carries nothing.
    pub is_signal: bool,
}

impl<'a> Packet<'a> {
    pub fn parts(&self) -> [&'a [u8]; 2] {
        [self.head, self.payload]
    }

    pub fn len(&self) -> usize {
        self.head.len() + self.payload.len()
    }
}

impl<const MEMBERS: usize, const STATE: usize> Hub<MEMBERS, STATE> {
    /// Forwards what `peer` sent, and says whether it is for the local member too.
    pub fn handle_packet(&mut self, io: &mut Io<'_>, peer: PeerId, packet: &Packet<'_>) -> bool {
        let Some(sender) = self.seat_at(peer).filter(|_| !self.is_gathering()) else {
            return false;
        };
        if self.seats[sender].id != packet.from
            || packet.head.len() > MAX_ENVELOPE
            || packet.payload.len() > self.params.limits.message as usize
            || (packet.is_signal && !packet.payload.is_empty())
            || !(packet.is_signal || self.params.forwarding || packet.to == self.authority.into())
            || !self.params.channels.contains(packet.channel)
        {
            self.drop_peer(io, peer, CloseCode::Malformed);
            return false;
        }
        self.forward(io, packet);
        if self.seats[sender].held {
            io.host.hold(peer, true);
        }
        self.seats
            .iter()
            .any(|seat| seat.peer.is_none() && packet.to.includes(seat.id, packet.from))
    }

    pub fn is_congested(&self, member: MemberId) -> bool {
        self.seat_of(member)
            .is_some_and(|index| self.seats[index].congestion.is_some())
    }

    /// Sends `packet` to its remote recipients. If it adds to a backlog, charges the sender.
    pub fn forward(&mut self, io: &mut Io<'_>, packet: &Packet<'_>) {
        let (mut allowance, mut one_keeps_up) = (None, false);
        for index in 0..self.seats.len() {
            let seat = &mut self.seats[index];
            let Some(peer) = seat
                .peer
                .filter(|_| packet.to.includes(seat.id, packet.from))
            else {
                continue;
            };
            io.pass(peer, packet.channel, packet.delivery, &packet.parts());
            let Some(status) = io.host.status(peer).filter(|status| status.is_congested()) else {
                one_keeps_up = true;
                continue;
            };
            self.next_backlog_check
                .get_or_insert(io.now + BACKLOG_CHECK_INTERVAL);
            if status.is_behind() {
                seat.behind_since.get_or_insert(io.now);
                allowance = Some(status.allowance());
            }
            if seat.congestion.is_none() {
                seat.congestion = Some((status.backlog, io.now));
                self.report_congestion(io, index);
            }
        }
        // In a mesh, a broadcast comes here as a copy for each member that has no direct link.
        let is_in_mesh = |index: usize| self.seats[index].info.mesh;
        let exempt = packet.from == self.authority
            && (one_keeps_up || self.seat_of(packet.from).is_some_and(is_in_mesh));
        if let Some((allowance, index)) =
            allowance.filter(|_| !exempt).zip(self.seat_of(packet.from))
        {
            let sender = &mut self.seats[index];
            sender.excess = sender.excess.saturating_add(packet.len() + MESSAGE_COST);
            sender.held |= sender.excess > allowance;
        }
    }

    fn report_congestion(&self, io: &mut Io<'_>, index: usize) {
        let (member, congested) = (self.seats[index].id, self.seats[index].congestion.is_some());
        if self.params.forwarding {
            self.send_to_others(io, member, Reply::Congested { member, congested }, &[]);
        }
    }

    pub(super) fn check_backlogs(&mut self, io: &mut Io<'_>) {
        for index in 0..self.seats.len() {
            let seat = &mut self.seats[index];
            let Some((backlog, fell)) = seat.congestion else {
                continue;
            };
            let status = seat.peer.and_then(|peer| io.host.status(peer));
            seat.behind_since
                .take_if(|_| !status.is_some_and(|status| status.is_behind()));
            seat.congestion = status.filter(|status| !status.has_recovered()).map(|now| {
                (
                    now.backlog,
                    if now.backlog < backlog { io.now } else { fell },
                )
            });
            if seat.congestion.is_none() {
                self.report_congestion(io, index);
            }
        }
        let (now, timeout) = (io.now, self.timeout);
        let overdue = |seat: &&Seat| {
            let stuck_since = seat.congestion.map(|(_, fell)| fell);
            (seat.behind_since.into_iter().chain(stuck_since)).any(|since| now >= since + timeout)
        };
        while let Some(peer) = self.seats.iter().find(overdue).and_then(|seat| seat.peer) {
            self.drop_peer(io, peer, CloseCode::TooSlow);
        }
        let congested = self.seats.iter().any(|seat| seat.congestion.is_some());
        let lagging = self.seats.iter().any(|seat| seat.behind_since.is_some());
        self.next_backlog_check = congested.then_some(io.now + BACKLOG_CHECK_INTERVAL);
        if !lagging {
            for seat in &mut self.seats {
                seat.excess = 0;
                if let (true, Some(peer)) = (mem::take(&mut seat.held), seat.peer) {
                    io.host.hold(peer, false);
                }
            }
        }
    }
}
