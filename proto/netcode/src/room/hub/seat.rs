//! A member as its hub knows it.

use core::net::SocketAddr;
use core::time::Duration;

use crate::room::io::Io;
use crate::room::keys::Destination;
use crate::room::message::{Contact, Entry, HubKind, Introduction, Member, MemberInfo, Message};
use crate::room::params::RoomParams;
use crate::room::{Label, LeaveReason, MemberId, RelayEvent};
use senet_transport::{Instant, PeerId};

#[derive(Debug)]
pub(super) struct Seat {
    pub id: MemberId,
    pub info: MemberInfo,
    /// None for the local member.
    pub peer: Option<PeerId>,
    address: Option<SocketAddr>,
    /// The round trip that the others were last told, in milliseconds.
    pub round_trip_millis: u16,
    entries_sent: u32,
    /// While it is congested: its backlog at the last look, and when that last fell.
    pub congestion: Option<(usize, Instant)>,
    pub behind_since: Option<Instant>,
    /// What it has sent to members that are behind, in bytes.
    pub excess: usize,
    /// That was too much, and it waits until nobody is behind.
    pub held: bool,
    /// On how many channels it has said `Departed`.
    pub departures: u8,
}

impl Seat {
    pub fn new(io: &Io<'_>, id: MemberId, info: MemberInfo, peer: Option<PeerId>) -> Self {
        let status = peer.and_then(|peer| io.host.status(peer));
        Self {
            id,
            info,
            peer,
            address: status.map(|status| status.address),
            round_trip_millis: status.map_or(0, |status| millis(status.round_trip)),
            entries_sent: 0,
            congestion: None,
            behind_since: None,
            excess: 0,
            held: false,
            departures: 0,
        }
    }

    pub fn log_join(&self, io: &mut Io<'_>, room: Label) {
        let (member, user) = (self.id, self.info.identity.map(|it| it.user()));
        io.log(RelayEvent::Joined { room, member, user });
    }

    pub fn log_leave(&self, io: &mut Io<'_>, room: Label, reason: Option<LeaveReason>) {
        let (member, user) = (self.id, self.info.identity.map(|it| it.user()));
        io.log(RelayEvent::Left {
            room,
            member,
            user,
            reason,
        });
    }

    pub fn send_entry(&mut self, io: &mut Io<'_>, entry: Entry, tail: &[u8]) {
        if let Some(peer) = self.peer {
            io.send_on_every_channel(
                peer,
                Message::Entry {
                    number: self.entries_sent,
                    entry,
                },
                tail,
            );
            self.entries_sent = self.entries_sent.wrapping_add(1);
        } else if let Some(local) = &mut io.local {
            local.apply(entry, tail);
        }
    }

    /// What `listener` is told of this member. Addresses go only to those who have a use for them.
    pub fn introduce(
        &self,
        listener: &Self,
        hub_kind: HubKind,
        params: &RoomParams,
    ) -> Introduction {
        let mesh = self.info.mesh && listener.info.mesh && params.forwarding;
        let contact = self
            .address
            .zip(listener.address)
            .filter(|_| self.id != listener.id)
            .and_then(|(public, theirs)| {
                // Few NATs turn a datagram for their own address back inside.
                let local = self
                    .info
                    .local_address
                    .filter(|_| public.ip() == theirs.ip());
                let contact = Contact {
                    destination: Destination {
                        address: local.unwrap_or(public),
                        key: self.info.link_key,
                    },
                    pass: self.info.key.pass(listener.id),
                    mesh,
                };
                (mesh || hub_kind == HubKind::Listen).then_some(contact)
            });
        let member = Member {
            id: self.id,
            profile: self.info.profile,
            can_host: self.info.can_host,
            identity: self.info.identity,
            former: self.info.former,
        };
        Introduction {
            member,
            contact,
            round_trip_millis: self.round_trip_millis,
        }
    }
}

pub(super) fn millis(round_trip: Duration) -> u16 {
    u16::try_from(senet_transport::internal::micros(round_trip) / 1000).unwrap_or(u16::MAX)
}
