//! A member as its hub knows it.

use core::net::SocketAddr;
use core::time::Duration;

use crate::room::MemberId;
use crate::room::io::Io;
use crate::room::message::{Card, Contact, Entry, Introduction, Member, Message, Venue};
use senet_transport::{Instant, PeerId};

#[derive(Debug)]
pub(super) struct Seat {
    pub id: MemberId,
    pub card: Card,
    /// None for the resident.
    pub peer: Option<PeerId>,
    address: Option<SocketAddr>,
    /// The round trip that the others were last told, in milliseconds.
    pub distance: u16,
    entries_sent: u32,
    pub behind_since: Option<Instant>,
    /// What it has sent to members that are behind, in bytes.
    pub overdraft: usize,
    /// That was too much, and it waits until nobody is behind.
    pub held: bool,
    /// On how many channels it has said `Departed`.
    pub departures: u8,
}

impl Seat {
    pub fn new(io: &Io<'_>, id: MemberId, card: Card, peer: Option<PeerId>) -> Self {
        let status = peer.and_then(|peer| io.host.status(peer));
        Self {
            id,
            card,
            peer,
            address: status.map(|status| status.address),
            distance: status.map_or(0, |status| millis(status.round_trip)),
            entries_sent: 0,
            behind_since: None,
            overdraft: 0,
            held: false,
            departures: 0,
        }
    }

    pub fn post(&mut self, io: &mut Io<'_>, entry: Entry, tail: &[u8]) {
        if let Some(peer) = self.peer {
            io.tell_on_every_channel(
                peer,
                Message::Entry {
                    number: self.entries_sent,
                    entry,
                },
                tail,
            );
            self.entries_sent = self.entries_sent.wrapping_add(1);
        } else if let Some(resident) = &mut io.resident {
            resident.apply(entry, tail);
        }
    }

    /// What `listener` is told of this member. Addresses go only to those who have a use for them.
    pub fn introduce(&self, listener: &Self, venue: Venue) -> Introduction {
        let mesh = self.card.mesh && listener.card.mesh;
        let contact = self
            .address
            .zip(listener.address)
            .filter(|_| self.id != listener.id)
            .and_then(|(public, theirs)| {
                // Few NATs turn a datagram for their own address back inside.
                let local = self
                    .card
                    .local_address
                    .filter(|_| public.ip() == theirs.ip());
                let contact = Contact {
                    address: local.unwrap_or(public),
                    pass: self.card.key.pass(listener.id),
                    mesh,
                };
                (mesh || venue == Venue::Listen).then_some(contact)
            });
        let member = Member {
            id: self.id,
            profile: self.card.profile,
            can_host: self.card.can_host,
        };
        Introduction {
            member,
            contact,
            distance: self.distance,
        }
    }
}

pub(super) fn millis(round_trip: Duration) -> u16 {
    u16::try_from(senet_transport::internal::micros(round_trip) / 1000).unwrap_or(u16::MAX)
}
