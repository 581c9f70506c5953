//! Carrying messages between members, at a pace that each can take.
//!
//! Whoever sends much to a member that is behind is held back until that member catches up, so
//! a flood slows its sender rather than filling the hub. A member that stays behind is dropped.

use core::mem;

use super::Hub;
use crate::room::io::{BACKLOG_CHECK_INTERVAL, Io, MESSAGE_COST, Status};
use crate::room::message::{CloseCode, MAX_ENVELOPE};
use crate::room::{MemberId, Target};
use senet_transport::{Delivery, PeerId};

/// Lets ordinary play go on beside a large transfer.
const ALLOWANCES_PER_BACKLOG: usize = 64;

/// A message from one member to others, with its head.
#[derive(Clone, Copy)]
pub(in crate::room) struct Packet<'a> {
    pub from: MemberId,
    pub to: Target,
    pub channel: u8,
    pub delivery: Delivery,
    pub head: &'a [u8],
    pub payload: &'a [u8],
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

    /// Whether `member` has used up what it may send to those who are behind.
    pub fn is_holding(&self, member: MemberId) -> bool {
        self.seat_of(member)
            .is_some_and(|index| self.seats[index].held)
    }

    /// Sends `packet` to its remote recipients. If one of them is behind, charges the sender.
    pub fn forward(&mut self, io: &mut Io<'_>, packet: &Packet<'_>) {
        let mut allowance = None;
        for seat in self
            .seats
            .iter_mut()
            .filter(|seat| packet.to.includes(seat.id, packet.from))
        {
            let Some(peer) = seat.peer else { continue };
            io.pass(peer, packet.channel, packet.delivery, &packet.parts());
            if let Some(status) = io.host.status(peer).filter(Status::is_behind) {
                seat.behind_since.get_or_insert(io.now);
                self.next_backlog_check
                    .get_or_insert(io.now + BACKLOG_CHECK_INTERVAL);
                allowance = Some(status.backlog_limit / ALLOWANCES_PER_BACKLOG);
            }
        }
        if let Some((allowance, index)) = allowance.zip(self.seat_of(packet.from)) {
            let sender = &mut self.seats[index];
            sender.excess = sender.excess.saturating_add(packet.len() + MESSAGE_COST);
            sender.held |= sender.excess > allowance;
        }
    }

    pub(super) fn check_backlogs(&mut self, io: &mut Io<'_>) {
        for seat in &mut self.seats {
            seat.behind_since
                .take_if(|_| !seat.peer.is_some_and(|peer| io.is_behind(peer)));
        }
        let overdue = |hub: &Self, io: &Io<'_>| {
            let late = |since| io.now >= since + hub.timeout;
            hub.seats
                .iter()
                .find(|seat| seat.behind_since.is_some_and(late))?
                .peer
        };
        while let Some(peer) = overdue(self, io) {
            self.drop_peer(io, peer, CloseCode::TooSlow);
        }
        let lagging = self.seats.iter().any(|seat| seat.behind_since.is_some());
        self.next_backlog_check = lagging.then_some(io.now + BACKLOG_CHECK_INTERVAL);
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
