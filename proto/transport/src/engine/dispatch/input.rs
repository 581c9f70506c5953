//! Finds the connection or handshake that a datagram is for, and has it read.

use super::Engine;
use crate::address::{PackedRoute, Received};
use crate::connection::{Close, Front, Lead, Peer, read_lone_ack, read_rest, read_routine};
use crate::engine::listener::{Filter, Listener, Surroundings};
use crate::error::NoSuchPeer;
use crate::event::DisconnectReason;
use crate::features::BATCHING;
use crate::hint::unusual;
use crate::layers::{Layers, Outcome};
use crate::log::note;
use crate::receive::{Sink, Take};
use crate::stats::DropCause;
use crate::time::Instant;
use crate::wire::envelope::Content;
use crate::wire::reset::Query;
use crate::wire::{Header, MAX_MTU, MAX_WINDOW, NO_SLOT, Parameters};

/// Stock ENet with a checksum can overshoot its MTU by four bytes.
const LONGEST_DATAGRAM: usize = MAX_MTU + 4;

impl<'m> Engine<'m> {
    pub(crate) fn handle_datagram(
        &mut self,
        now: Instant,
        route: &PackedRoute,
        datagram: &[u8],
        filter: Filter<'_>,
        take: Option<Take<'_>>,
    ) -> Received {
        self.advance(now);
        let outcome = match Header::slot_of(datagram).filter(|_| datagram.len() <= LONGEST_DATAGRAM)
        {
            None => Err(DropCause::Foreign),
            Some(NO_SLOT) => self.on_unaddressed(route, datagram, filter),
            Some(wire_id) => {
                let slot = match self.layers.slot_named_by(datagram) {
                    Some(slot) => self.slots.get_live(slot).map(|_| slot),
                    None => self.slots.find_sender(&route.remote, wire_id),
                };
                match slot.map(|slot| (slot, self.read(slot, route, datagram, take))) {
                    Some((_, Outcome::Read)) => return Received::Enet,
                    found => self.on_unusual(route, wire_id, datagram, found, filter),
                }
            }
        };
        outcome
            .inspect_err(|&cause| self.losses.dropped(cause))
            .map_or(Received::Foreign, |()| Received::Enet)
    }

    fn read(
        &mut self,
        slot: u16,
        route: &PackedRoute,
        datagram: &[u8],
        mut take: Option<Take<'_>>,
    ) -> Outcome {
        let read = match datagram.get(Header::MAX_LEN..).and_then(Lead::of) {
            Some(Lead::ReliableRun) => {
                self.read_routine(slot, datagram, &mut take, || Lead::ReliableRun)
            }
            Some(Lead::UnreliableRun) => {
                self.read_routine(slot, datagram, &mut take, || Lead::UnreliableRun)
            }
            Some(Lead::Fragment) => self.read_routine(slot, datagram, &mut take, || Lead::Fragment),
            Some(Lead::KeepAlive) => {
                self.read_routine(slot, datagram, &mut take, || Lead::KeepAlive)
            }
            None if BATCHING => self
                .read_lone_ack(slot, datagram)
                .ok_or_else(Front::default),
            None => Err(Front::default()),
        };
        match read {
            Ok(()) => Outcome::Read,
            Err(front) => self.read_any(slot, route, datagram, front, take),
        }
    }

    /// `take` is gone afterwards if it has declined a message.
    // Each `lead` has a function of its own, which keeps the peer's parts in registers.
    #[inline(never)]
    fn read_routine(
        &mut self,
        slot: u16,
        datagram: &[u8],
        take: &mut Option<Take<'_>>,
        lead: impl Fn() -> Lead,
    ) -> Result<(), Front> {
        let mut sink = Sink {
            peer: self.slots.id(slot),
            take: take.take(),
        };
        let peer = &mut self.slots.receiving_peer(slot, &mut self.resources);
        if let Err(front) = read_routine(peer, lead(), datagram, &mut sink) {
            *take = sink.take;
            return Err(unusual(front));
        }
        peer.cx.counters.received(datagram.len());
        self.reschedule_output(slot);
        Ok(())
    }

    // Out of line for the same reason.
    #[inline(never)]
    fn read_lone_ack(&mut self, slot: u16, datagram: &[u8]) -> Option<()> {
        let peer = &mut self.slots.sending_peer(slot, &mut self.resources);
        read_lone_ack(peer, datagram).or_else(|| unusual(None))?;
        peer.cx.counters.received(datagram.len());
        self.reschedule(slot);
        Some(())
    }

    /// Reads a datagram of any kind, but for its `front`.
    fn read_any(
        &mut self,
        slot: u16,
        route: &PackedRoute,
        datagram: &[u8],
        front: Front,
        take: Option<Take<'_>>,
    ) -> Outcome {
        let sink = &mut Sink {
            peer: self.slots.id(slot),
            take,
        };
        self.with_peer(slot, |peer, layers| {
            let outcome = match BATCHING && read_rest(peer, front, datagram, sink) {
                true => Outcome::Read,
                false => layers.read(peer, route, datagram, sink),
            };
            if !matches!(outcome, Outcome::OtherSession | Outcome::Foreign) {
                peer.cx.counters.received(datagram.len());
            }
            outcome
        })
    }

    fn surroundings(&mut self) -> (&mut Listener<'m>, Surroundings<'_, 'm>) {
        let Self {
            listener,
            slots,
            resources,
            layers,
            rng,
            losses,
            ..
        } = self;
        (
            listener,
            Surroundings {
                slots,
                settings: &resources.settings,
                compression: &mut layers.compression,
                rng,
                losses,
            },
        )
    }

    /// Handles a datagram that names no connection.
    #[cold]
    fn on_unaddressed(
        &mut self,
        route: &PackedRoute,
        datagram: &[u8],
        filter: Filter<'_>,
    ) -> Result<(), DropCause> {
        match self
            .resources
            .settings
            .config
            .offers_extensions()
            .then(|| Query::parse(datagram))
            .flatten()
        {
            Some(reset) if reset.is_reset => {
                let slot = self.slots.find(&route.remote, reset.client_id);
                // A query has no checksum, so the server may have been asked about another slot.
                let take = |peer: &mut Peer<'_, '_>, layers: &mut Layers<'_>| {
                    layers.remote_id(peer) == reset.server_id && peer.on_reset(&reset)
                };
                slot.is_some_and(|slot| self.with_peer(slot, take))
                    .then_some(())
                    .ok_or(DropCause::NotConnected)?;
            }
            Some(query) => self.on_query(route, query),
            None => {
                let (listener, mut host) = self.surroundings();
                listener.on_connect(&mut host, route, datagram, filter)?;
            }
        }
        self.counters.received(datagram.len());
        Ok(())
    }

    /// Tells a client if this host knows nothing of its connection.
    fn on_query(&mut self, route: &PackedRoute, query: Query) {
        let slot = if self.layers.names_slots() {
            Some(query.server_id)
        } else {
            self.slots.find(&route.remote, query.server_id)
        };
        let connected = slot
            .and_then(|slot| self.slots.get_live(slot))
            .map(|connection| connection.identity());
        let pending = self
            .listener
            .find(&self.slots, &route.remote, query.server_id)
            .map(|entry| &self.listener.handshakes.get(entry).identity);
        let is_known = connected
            .into_iter()
            .chain(pending)
            .any(|identity| identity.framing.connect_id == query.connect_id);
        if !is_known && !self.listener.remembers(query.connect_id) {
            self.outbox.push(route, |buffer| {
                self.counters.sent(Query::LEN);
                Query {
                    is_reset: true,
                    ..query
                }
                .emit(buffer)
            });
        }
    }

    /// Handles a datagram that no connection has simply read. `found` is the one that it names, and what
    /// came of that.
    #[cold]
    fn on_unusual(
        &mut self,
        route: &PackedRoute,
        wire_id: u16,
        datagram: &[u8],
        found: Option<(u16, Outcome)>,
        filter: Filter<'_>,
    ) -> Result<(), DropCause> {
        let predecessor = match found {
            Some((slot, Outcome::Challenge(number))) if self.layers.names_slots() => {
                self.challenge(slot, route, &number.to_le_bytes());
                return Ok(());
            }
            Some((slot, Outcome::Verified)) if self.layers.names_slots() => {
                self.follow(slot, route, filter);
                return Ok(());
            }
            // A client that has restarted has the same id, and another session.
            Some((slot, Outcome::OtherSession)) => Some(slot),
            None if self.layers.slot_named_by(datagram).is_none() => None,
            _ => return Err(DropCause::Foreign),
        };
        let slot = match self.listener.find(&self.slots, &route.remote, wire_id) {
            Some(entry) => {
                let (listener, mut host) = self.surroundings();
                listener
                    .on_datagram(&mut host, entry, datagram, predecessor)?
                    .then(|| self.accept(entry, predecessor))
                    .flatten()
            }
            None if predecessor.is_some() => return Err(DropCause::WrongSession),
            None => {
                let dialler = self.resources.settings.dialler.ok_or(DropCause::Foreign)?;
                Some((dialler.adopt)(self, route, wire_id, datagram)?)
            }
        };
        match slot {
            Some(slot) => _ = self.read_any(slot, route, datagram, Front::default(), None),
            None => self.counters.received(datagram.len()),
        }
        Ok(())
    }

    /// Gives a slot to the client of the handshake `entry`. If none is free yet, the client asks again.
    // Out of line, so that its copy of the handshake is off the stack before the datagram is read.
    #[inline(never)]
    fn accept(&mut self, entry: u16, predecessor: Option<u16>) -> Option<u16> {
        if let Some(slot) = predecessor {
            if self.with_peer(slot, |peer, layers| layers.vouches_for(peer)) {
                self.losses.dropped(DropCause::Refused);
                return None;
            }
            self.end(slot, Close::abrupt(DisconnectReason::Replaced, 0));
        }
        // Otherwise clients without a key could hold every slot, unseen by the program.
        if self.resources.settings.has_admission() && self.slots.fullness().0 {
            let applicants = self.slots.occupied().filter_map(|(slot, connection)| {
                Some((connection.admission_deadline()?.time(), slot))
            });
            let (_, oldest) = applicants.min()?;
            self.losses.dropped(DropCause::HandshakeEvicted);
            self.end(oldest, Close::abrupt(DisconnectReason::ServerFull, 0));
        }
        let handshakes = &mut self.listener.handshakes;
        let slot = self
            .slots
            .occupy(|_, _| Some(handshakes.get(entry).identity))?;
        handshakes.forget(entry);
        let (application, round_trip) = (
            *handshakes.get(entry),
            handshakes
                .only_answer(entry)
                .map(|sent| self.resources.clock.age(sent)),
        );
        let theirs = Parameters {
            bandwidth: application.bandwidth,
            throttle: application.throttle,
            window: MAX_WINDOW,
            ..bytemuck::zeroed()
        };
        self.with_peer(slot, |peer, _| {
            peer.open(
                &application.agreement,
                &theirs,
                application.told,
                round_trip,
            )
        });
        Some(slot)
    }

    /// A dial to the broadcast address adopts the first that answers.
    pub(super) fn adopt(
        &mut self,
        route: &PackedRoute,
        wire_id: u16,
        datagram: &[u8],
    ) -> Result<u16, DropCause> {
        let slot = self
            .slots
            .find(&route.remote.broadcast(), wire_id)
            .ok_or(DropCause::Foreign)?;
        self.slots.get(slot).identity().framing.open(
            datagram,
            &self.resources.settings.checksum_function,
            &mut self.layers.compression,
        )?;
        self.redirect(slot, route)
            .map(|()| slot)
            .map_err(|NoSuchPeer| DropCause::Foreign)
    }

    /// Asks `route` to prove that the peer in `slot` receives there.
    fn challenge(&mut self, slot: u16, route: &PackedRoute, number: &[u8; 8]) {
        let peer = &mut self.slots.peer(slot, &mut self.resources);
        self.outbox.push(route, |buffer| {
            let len = self
                .layers
                .write_content(peer, Content::Challenge(number), buffer);
            peer.cx.counters.sent(len);
            Some(len)
        });
    }

    /// Moves a connection to its peer's new `route`, unless that would have refused its dial.
    fn follow(&mut self, slot: u16, route: &PackedRoute, filter: Filter<'_>) {
        let (identity, config) = (
            *self.slots.get(slot).identity(),
            &self.resources.settings.config,
        );
        let is_welcome = identity.dialled
            || filter(route.remote, identity.connect_data).is_ok()
                && !self
                    .slots
                    .is_crowded_for(config, &route.remote, &identity.route.remote);
        let Some(wire_id) = self
            .listener
            .free_id(&self.slots, &route.remote, identity.wire_id)
            .filter(|_| is_welcome)
        else {
            return self.with_peer(slot, |peer, _| peer.cx.losses.dropped(DropCause::Refused));
        };
        self.slots.reroute(config, slot, route, wire_id);
        note!(info, "peer {} moved to a new address", slot);
        // Its ack shows at once what was lost on the old path.
        self.with_peer(slot, |peer, _| peer.ping());
    }
}
