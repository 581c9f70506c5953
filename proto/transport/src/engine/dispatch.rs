//! Routes each datagram, timer and call to its connection, and then reschedules that.

use super::agenda::Agenda;
use super::handshakes::Handshakes;
use super::listener::{Filter, Listener, Surroundings};
use super::outbox::Outbox;
use super::slots::{SlotTables, Slots};
use super::tables::Tables;
use super::uplink::Uplink;
use crate::address::{Address, PackedAddress, PackedRoute, Received};
use crate::audit::{Audit, ensure};
use crate::clock::Deadline;
use crate::config::Config;
use crate::connection::{
    Close, Identity, Notice, Peer, State, Written, read_answer, write_connect,
};
use crate::context::Resources;
use crate::error::{ConnectError, InboxTooSmall, InvariantError, NoSuchPeer, SendError};
use crate::event::{DisconnectReason, Event};
use crate::features::{BATCHING, EXTENSIONS, IfAdaptive, IfScale, SCALE};
use crate::framing::{Framing, Opened};
use crate::id::{MessageId, PeerId};
use crate::layers::{Layers, Outcome};
use crate::log::note;
use crate::memory::{AckRuns, Arena, Budget, Ledger};
use crate::options::{ConnectOptions, Delivery, SendOptions};
use crate::receive::{Sink, Take};
use crate::rng::{AddressHasher, Rng};
use crate::send::{Request, SharedPayload};
use crate::settings::Settings;
use crate::stats::{Counters, DropCause};
use crate::store::{Index, Pool, Queue, TimerHeap};
use crate::time::Instant;
use crate::wakeups::Due;
use crate::wire::envelope::Content;
use crate::wire::reset::Query;
use crate::wire::{BufferFull, Header, MAX_MTU, MAX_WINDOW, NO_SLOT, Parameters, Writer};

/// Stock ENet with a checksum can overshoot its MTU by four bytes.
const LONGEST_DATAGRAM: usize = MAX_MTU + 4;
/// What one system call takes with segmentation offload.
const MOST_SEGMENTS: usize = if SCALE { 64 } else { 1 };
const MOST_BYTES: usize = 65_000;

/// Datagrams at the front of the caller's buffer.
pub(crate) struct Batch<'a> {
    pub(crate) route: &'a PackedRoute,
    pub(crate) len: usize,
    pub(crate) segment_size: usize,
}

/// The steps that only a dial takes.
pub(crate) struct Dialler {
    pub(crate) write_connect: fn(&mut Peer<'_, '_>, &mut Writer<'_>) -> Result<(), BufferFull>,
    pub(crate) read_answer: fn(&mut Peer<'_, '_>, &Opened<'_>),
    adopt: fn(&mut Engine<'_>, &PackedRoute, u16, &[u8]) -> Result<u16, DropCause>,
}

const DIALLER: Dialler = Dialler {
    write_connect,
    read_answer,
    adopt: |engine, route, wire_id, datagram| engine.adopt(route, wire_id, datagram),
};

pub(crate) struct Engine<'m> {
    pub(crate) resources: Resources<'m>,
    pub(crate) layers: Layers<'m>,
    slots: Slots<'m>,
    agenda: Agenda<'m>,
    listener: Listener<'m>,
    outbox: Outbox<'m>,
    uplink: IfAdaptive<Uplink<'m>>,
    rng: Rng,
    /// What belongs to no present connection.
    counters: Counters,
}

impl<'m> Engine<'m> {
    #[inline(always)]
    pub(crate) fn new(config: Config, budget: Budget, tables: Tables<'m>, seed: u64) -> Self {
        let mut rng = Rng::new(seed);
        let [sending, eventful, free, rate_limited, incoming, outgoing] =
            tables.queues.map(Queue::new);
        let slot_tables = SlotTables {
            slots: tables.slots,
            outbound: tables.outbound,
            inbound: tables.inbound,
            by_wire_id: Index::new(tables.by_wire_id),
            by_origin: IfScale::new(Index::new(tables.by_origin)),
            free,
        };
        let slots = Slots::new(slot_tables, AddressHasher::new(&mut rng), config.channels);
        let arena = Arena {
            pool: Pool::new(tables.cells, budget.geometry, rng.next()),
            incoming: Ledger::new(budget.incoming, incoming),
            outgoing: Ledger::new(budget.outgoing, outgoing),
            ack_runs: AckRuns::new(tables.ack_runs),
        };
        Self {
            resources: Resources {
                arena,
                clock: bytemuck::zeroed(),
                settings: Settings::new(config, budget),
            },
            layers: Layers::new(),
            slots,
            agenda: Agenda::new(sending, eventful, TimerHeap::new(tables.timers)),
            listener: Listener::new(Handshakes::new(
                tables.handshakes,
                Index::new(tables.handshake_index),
                Queue::new(tables.handshake_queue),
            )),
            outbox: Outbox::new(tables.outbox),
            uplink: IfAdaptive::new(Uplink::new(rate_limited)),
            rng,
            counters: bytemuck::zeroed(),
        }
    }

    pub(crate) fn slots(&self) -> &Slots<'m> {
        &self.slots
    }

    pub(crate) fn counters(&self) -> &Counters {
        &self.counters
    }

    pub(crate) fn has_connections(&self) -> bool {
        self.slots.live() > 0 || self.listener.handshakes.has_unfinished()
    }

    #[inline]
    fn advance(&mut self, given: Instant) {
        let clock = &mut self.resources.clock;
        let now = clock.import(given);
        if now > clock.now {
            clock.advance(now, self.agenda.first_timer().map(|(due, _)| due));
        } else if now < clock.now {
            clock.follow_step_back(given);
        }
    }

    /// Acts on the connection in `slot`. Every change to one goes through here.
    #[inline]
    pub(crate) fn with_peer<T>(
        &mut self,
        slot: u16,
        act: impl FnOnce(&mut Peer<'_, 'm>, &mut Layers<'m>) -> T,
    ) -> T {
        let outcome = act(
            &mut self.slots.peer(slot, &mut self.resources),
            &mut self.layers,
        );
        self.reschedule(slot);
        outcome
    }

    /// Sees to all that follows from a change to the connection in `slot`.
    #[inline]
    fn reschedule(&mut self, slot: u16) {
        self.update(slot);
        let Arena {
            incoming, outgoing, ..
        } = &self.resources.arena;
        if incoming.first_waiter().is_some() || outgoing.first_waiter().is_some() {
            self.grant_reservations();
        }
    }

    #[inline]
    fn update(&mut self, slot: u16) {
        if !self.slots.is_routine(slot) {
            self.review(slot);
        }
        self.agenda.update(slot, self.slots.get_mut(slot));
    }

    /// Follows up a connection that is opening, closing or waiting for room.
    #[inline(never)]
    fn review(&mut self, slot: u16) {
        self.slots.peer(slot, &mut self.resources).review();
        let (state, identity) = (
            self.slots.get(slot).state(),
            *self.slots.get(slot).identity(),
        );
        if self.slots.relist(&self.resources.settings.config, slot) {
            self.resources.settings.share_bandwidth(self.slots.live());
            if state == State::Closed && !identity.dialled {
                self.listener.note_departure(&self.slots, &identity);
            }
        }
        if state != State::Closed {
            return;
        }
        // While the outbox is full, the last datagram and the last event wait.
        if self.slots.get(slot).owes_close_frame() {
            let peer = &mut self.slots.peer(slot, &mut self.resources);
            self.outbox.push(&identity.route, |buffer| {
                Some(self.layers.write(peer, buffer, false)?.len)
            });
        }
        if !self.slots.get(slot).owes_close_frame() {
            self.layers.clear(slot);
            if !self.slots.get(slot).is_known() {
                self.vacate(slot);
            }
        }
    }

    fn vacate(&mut self, slot: u16) {
        self.agenda.remove(slot);
        self.counters
            .update(|total| total.add(&self.slots.get(slot).counters().get()));
        self.slots.vacate(slot);
    }

    /// Serves the peers that wait for a reservation, in the order of asking, as far as there is room.
    #[inline(never)]
    fn grant_reservations(&mut self) {
        while let Some(slot) = self.resources.arena.incoming.first_waiter()
            && self.slots.peer(slot, &mut self.resources).grant_incoming()
        {
            self.resources.arena.incoming.remove_first_waiter();
            self.update(slot);
        }
        while let Some(slot) = self.resources.arena.outgoing.first_waiter()
            && self.slots.peer(slot, &mut self.resources).grant_outgoing()
        {
            self.resources.arena.outgoing.remove_first_waiter();
            self.update(slot);
        }
    }
}

/// Datagrams in.
impl<'m> Engine<'m> {
    #[inline]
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
                    None => self.slots.find(&route.remote, wire_id),
                };
                match slot.map(|slot| (slot, self.read(slot, route, datagram, take))) {
                    Some((_, Outcome::Read)) => return Received::Enet,
                    found => self.on_unusual(route, wire_id, datagram, found, filter),
                }
            }
        };
        outcome
            .inspect_err(|&cause| self.counters.dropped(cause))
            .map_or(Received::Foreign, |()| Received::Enet)
    }

    fn read(
        &mut self,
        slot: u16,
        route: &PackedRoute,
        datagram: &[u8],
        take: Option<Take<'_>>,
    ) -> Outcome {
        let mut sink = Sink {
            peer: self.slots.id(slot),
            take,
        };
        self.with_peer(slot, |peer, layers| {
            let outcome = layers.read(peer, route, datagram, &mut sink);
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
            counters,
            ..
        } = self;
        (
            listener,
            Surroundings {
                slots,
                settings: &resources.settings,
                compression: &mut layers.compression,
                rng,
                counters,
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
                slot.is_some_and(|slot| self.with_peer(slot, |peer, _| peer.on_reset(&reset)))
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
                self.challenge(slot, route, &number);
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
            Some(slot) => _ = self.read(slot, route, datagram, None),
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
                self.counters.dropped(DropCause::Refused);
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
            self.counters.dropped(DropCause::HandshakeEvicted);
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
    fn adopt(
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
            return self.with_peer(slot, |peer, _| peer.cx.counters.dropped(DropCause::Refused));
        };
        self.slots.reroute(config, slot, route, wire_id);
        note!(info, "peer {} moved to a new address", slot);
        // Its ack shows at once what was lost on the old path.
        self.with_peer(slot, |peer, _| peer.ping());
    }
}

/// Time, and datagrams out.
impl Engine<'_> {
    #[inline]
    pub(crate) fn handle_timeout(&mut self, now: Instant) {
        self.advance(now);
        self.agenda.age_news();
        while let Some((due, slot)) = self.agenda.first_timer()
            && due <= self.resources.clock.now
        {
            self.on_timer(slot);
        }
    }

    #[inline(never)]
    fn on_timer(&mut self, slot: u16) {
        self.with_peer(slot, |peer, _| peer.on_timer());
    }

    pub(crate) fn has_datagrams(&self) -> bool {
        self.agenda.has_senders()
            || !self.outbox.is_empty()
            || self.listener.handshakes.owes_answers()
    }

    pub(crate) fn poll_timeout(&self) -> Option<Instant> {
        let clock = &self.resources.clock;
        if self.agenda.has_news() || self.has_datagrams() {
            return Some(clock.given());
        }
        let timer = self
            .agenda
            .first_timer()
            .map_or(Deadline::NEVER, |(due, _)| Deadline::at(due));
        let deadline = timer.or_sooner(
            self.uplink
                .get()
                .map_or(Deadline::NEVER, |uplink| uplink.deadline(clock)),
        );
        deadline.is_set().then(|| clock.export(deadline.time()))
    }

    pub(crate) fn next_timer(&self) -> Option<Instant> {
        let (due, _) = self.agenda.first_timer()?;
        Some(self.resources.clock.export(due))
    }

    /// `buffer` holds at least the MTU.
    #[inline]
    pub(crate) fn poll_transmit(&mut self, now: Instant, buffer: &mut [u8]) -> Option<Batch<'_>> {
        self.advance(now);
        (self.has_datagrams() || self.uplink.get().is_some_and(Uplink::has_waiters))
            .then(|| self.transmit(buffer))?
    }

    fn transmit(&mut self, buffer: &mut [u8]) -> Option<Batch<'_>> {
        // A connection's last datagram goes before the first of its slot's next.
        while self.outbox.is_empty()
            && let Some((slot, may_send_data)) = self.next_sender()
        {
            if let Some((len, segment_size)) = self.write_batch(slot, buffer, may_send_data) {
                return Some(Batch {
                    route: &self.slots.get(slot).identity().route,
                    len,
                    segment_size,
                });
            }
        }
        // Handshakes go last, so that a flood of them delays no connection.
        let (route, len) = match self.outbox.pop(buffer) {
            Some(datagram) => datagram,
            None => self
                .listener
                .handshakes
                .write_answer(&self.resources, &mut self.layers.compression, buffer)
                .inspect(|&(_, len)| self.counters.sent(len))?,
        };
        Some(Batch {
            route,
            len,
            segment_size: len,
        })
    }

    /// The next slot to serve, and whether the host's bandwidth limit lets it send messages.
    #[inline]
    fn next_sender(&mut self) -> Option<(u16, bool)> {
        let is_limited = |uplink: &&mut Uplink<'_>| {
            self.resources.settings.config.outgoing_bandwidth != 0 || uplink.has_waiters()
        };
        let Some(uplink) = self.uplink.get_mut().filter(is_limited) else {
            return self.agenda.next_sender().map(|slot| (slot, true));
        };
        let has_bandwidth = uplink.has_bandwidth(&self.resources.clock);
        if has_bandwidth && let Some(slot) = uplink.next_waiter() {
            self.slots.peer(slot, &mut self.resources).mark_sendable();
            return Some((slot, true));
        }
        self.agenda.next_sender().map(|slot| (slot, has_bandwidth))
    }

    /// Returns the length of all the datagrams, and of each.
    #[inline]
    fn write_batch(
        &mut self,
        slot: u16,
        buffer: &mut [u8],
        may_send_data: bool,
    ) -> Option<(usize, usize)> {
        if !self.slots.get(slot).wants_to_send() {
            return None;
        }
        let (layers, peer) = (
            &mut self.layers,
            &mut self.slots.peer(slot, &mut self.resources),
        );
        let config = &peer.cx.settings.config;
        let (limit, mut len, mut segment) = (config.bandwidth().outgoing, 0, buffer.len());
        // A last datagram goes by the outbox, which is empty now, since it may free its slot.
        if peer.state() == State::Closed {
            self.reschedule(slot);
            return None;
        } else if EXTENSIONS && peer.cx.wakeups.take(Due::QUERY) {
            len = peer
                .query(layers.remote_id(peer), &mut self.rng)
                .emit(buffer)?;
            peer.cx.counters.sent(len);
        } else {
            while let Some(Written {
                len: written,
                has_data,
                ..
            }) = layers.write(peer, &mut buffer[len..][..segment], may_send_data)
            {
                if let Some(uplink) = self.uplink.get_mut().filter(|_| has_data) {
                    uplink.spend(peer.cx.clock, written, limit);
                }
                (segment, len) = (if len == 0 { written } else { segment }, len + written);
                // After a short datagram the next might be cut shorter than it need be.
                let goes_on = peer.cx.wakeups.is_due(Due::all())
                    && written == segment
                    && segment > usize::from(peer.cx.params.mtu()) * 3 / 4
                    && len + segment <= buffer.len().min(MOST_BYTES).min(MOST_SEGMENTS * segment)
                    && buffer.len() >= 2 * config.mtu
                    && limit == 0
                    && !layers.compression.is_on();
                if !goes_on {
                    break;
                }
            }
        }
        if let Some(uplink) = self
            .uplink
            .get_mut()
            .filter(|_| !may_send_data && peer.cx.wakeups.is_due(Due::DATA))
        {
            peer.defer_data();
            uplink.add_waiter(slot);
        }
        self.reschedule(slot);
        (len > 0).then_some((len, segment.min(len)))
    }
}

/// The program's calls.
impl<'m> Engine<'m> {
    pub(crate) fn connect(
        &mut self,
        now: Instant,
        route: &PackedRoute,
        options: &ConnectOptions,
    ) -> Result<PeerId, ConnectError> {
        self.advance(now);
        if !self.layers.suit(options) {
            return Err(ConnectError::NoKey);
        }
        self.resources.settings.dialler = Some(&DIALLER);
        let framing = Framing::new(
            options.dialect,
            self.resources.settings.config.checksum,
            options.connect_id.unwrap_or_else(|| self.rng.next()),
        );
        // As in stock ENet the id is the slot, which lets a server see that we have restarted.
        let slot = self.slots.occupy(|slots, slot| {
            let wire_id = self.listener.free_id(slots, &route.remote, slot)?;
            Some(Identity {
                connect_data: options.data,
                route: *route,
                framing,
                wire_id,
                dialled: true,
            })
        });
        let slot = slot.ok_or(ConnectError::NoFreeSlot)?;
        self.with_peer(slot, |peer, layers| {
            peer.dial(options.channels);
            layers.on_dial(slot, options);
        });
        Ok(self.slots.id(slot))
    }

    /// Points a dial that has had no answer at another address.
    pub(crate) fn redirect(&mut self, slot: u16, route: &PackedRoute) -> Result<(), NoSuchPeer> {
        let (connection, remote) = (self.slots.get(slot), &route.remote);
        let Identity {
            route: old,
            wire_id,
            ..
        } = *connection.identity();
        let is_free = old.remote == *remote
            || self.listener.free_id(&self.slots, remote, wire_id) == Some(wire_id);
        if connection.state() != State::Dialling || !is_free {
            return Err(NoSuchPeer);
        }
        self.slots
            .reroute(&self.resources.settings.config, slot, route, wire_id);
        Ok(())
    }

    pub(crate) fn end(&mut self, slot: u16, close: Close) {
        self.with_peer(slot, |peer, _| peer.end(close));
    }

    /// Queues a message without options.
    #[inline]
    pub(crate) fn send_plain(
        &mut self,
        id: PeerId,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<MessageId, SendError> {
        let slot = self.slots.slot_of(id)?;
        match self.slots.get_mut(slot).join_run(
            slot,
            &mut self.resources,
            channel,
            delivery,
            payload,
        ) {
            Some(message) => Ok(message),
            None => self.start_run(id, channel, delivery, payload),
        }
    }

    // Out of line, so that a message which joins a run saves no registers for this.
    #[inline(never)]
    fn start_run(
        &mut self,
        id: PeerId,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<MessageId, SendError> {
        if BATCHING
            && let Ok((queue, channels, cx)) = self.slots.peer(id.slot, &mut self.resources).queue()
            && let Some(message) = queue.start_run(channels, cx, channel, delivery, payload)
        {
            // It has set no timer, raised no event and freed nothing.
            self.agenda.add_sender(id.slot);
            return Ok(message);
        }
        self.send(id, channel, delivery, &[payload], SendOptions::new())
    }

    pub(crate) fn send(
        &mut self,
        id: PeerId,
        channel: u8,
        delivery: Delivery,
        parts: &[&[u8]],
        options: SendOptions,
    ) -> Result<MessageId, SendError> {
        let len = parts
            .iter()
            .fold(0, |len: usize, part| len.saturating_add(part.len()));
        self.with_peer(self.slots.slot_of(id)?, |peer, _| {
            let (queue, channels, cx) = peer.queue()?;
            queue.send(
                channels,
                cx,
                &Request::new(channels, cx, channel, delivery, len, options)?,
                parts,
            )
        })
    }

    pub(crate) fn broadcast(
        &mut self,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
        except: Option<PeerId>,
        refused: &mut dyn FnMut(PeerId, SendError),
    ) -> usize {
        let shared =
            SharedPayload::store(&mut self.resources.arena, &self.resources.settings, payload);
        let mut queued = 0;
        for slot in self.slots.touched() {
            let id = self.slots.id(slot);
            if self.slots.get(slot).state() != State::Open || Some(id) == except {
                continue;
            }
            let is_shared = shared.is_some_and(|shared| {
                self.with_peer(slot, |peer, _| {
                    let (queue, channels, cx) = peer.queue()?;
                    Request::new(
                        channels,
                        cx,
                        channel,
                        delivery,
                        payload.len(),
                        SendOptions::new(),
                    )
                    .map(|request| queue.share(channels, cx, &request, shared))
                }) == Ok(true)
            });
            match if is_shared {
                Ok(())
            } else {
                self.send_plain(id, channel, delivery, payload).map(drop)
            } {
                Ok(()) => queued += 1,
                Err(error) => refused(id, error),
            }
        }
        if let Some(shared) = shared {
            SharedPayload::release(&mut self.resources.arena, shared);
            self.grant_reservations();
        }
        queued
    }

    /// The slot whose event is next.
    #[inline]
    pub(crate) fn next_eventful(&mut self) -> Option<u16> {
        self.agenda
            .next_eventful(|slot| self.slots.get(slot).has_event())
    }

    /// Takes the event of the [next](Self::next_eventful) slot. Peers take turns.
    pub(crate) fn take_event<'b, A: Address>(
        &mut self,
        slot: u16,
        inbox: &'b mut [u8],
    ) -> Result<Option<Event<'b, A>>, InboxTooSmall> {
        if self.slots.get(slot).state() == State::Closed && !self.shed_unreadable(slot, inbox.len())
        {
            return Ok(None);
        }
        let connection = self.slots.get(slot);
        let event = match connection.has_notice() || !connection.receiver().has_ready() {
            true => Some(self.take_notice(slot).map(A::unpack, |payload| payload)),
            false => self.take_message(slot, inbox)?,
        };
        self.agenda.on_event_taken();
        Ok(event)
    }

    /// Keeps a message that the program cannot take from holding the slot of a connection that has
    /// ended. Returns whether that still has an event.
    #[cold]
    fn shed_unreadable(&mut self, slot: u16, inbox_len: usize) -> bool {
        let id = self.slots.id(slot);
        self.with_peer(slot, |peer, _| peer.shed_unreadable(id, inbox_len));
        self.slots.get(slot).has_event()
    }

    #[inline]
    pub(crate) fn take_message<'b, A>(
        &mut self,
        slot: u16,
        inbox: &'b mut [u8],
    ) -> Result<Option<Event<'b, A>>, InboxTooSmall> {
        let id = self.slots.id(slot);
        self.with_peer(slot, |peer, _| peer.take_message(id, inbox))
    }

    #[inline(never)]
    fn take_notice(&mut self, slot: u16) -> Event<'static, PackedAddress> {
        let (
            peer,
            Identity {
                route,
                dialled,
                connect_data,
                ..
            },
        ) = (self.slots.id(slot), *self.slots.get(slot).identity());
        match self.with_peer(slot, |peer, _| peer.take_notice()) {
            Notice::Connected => Event::Connected {
                peer,
                address: route.remote,
                data: if dialled { 0 } else { connect_data },
                dialled,
            },
            Notice::Delivered(message) => Event::Delivered { peer, message },
            Notice::Writable => Event::Writable { peer },
            Notice::Disconnected(reason, data) => {
                self.vacate(slot);
                Event::Disconnected {
                    peer,
                    address: route.remote,
                    reason,
                    data,
                }
            }
        }
    }

    #[cfg(feature = "adaptive")]
    pub(crate) fn set_bandwidth(&mut self, incoming: u32, outgoing: u32) {
        let settings = &mut self.resources.settings;
        (
            settings.config.incoming_bandwidth,
            settings.config.outgoing_bandwidth,
        ) = (incoming, outgoing);
        settings.share_bandwidth(self.slots.live());
        self.uplink.get_mut().map(Uplink::reset);
        for slot in self.slots.touched() {
            self.with_peer(slot, |peer, _| peer.on_bandwidth_changed());
        }
    }

    pub(crate) fn audit(&self) -> Result<(), InvariantError> {
        let (arena, mut audit) = (&self.resources.arena, Audit::default());
        self.slots.audit(&self.resources, &mut audit)?;
        self.slots
            .occupied()
            .try_for_each(|(slot, connection)| self.agenda.audit(slot, connection))?;
        ensure(
            audit.held() == u64::from(arena.pool.count_used()),
            "every block is free or belongs to one record",
        )?;
        for (ledger, usage) in [
            (&arena.incoming, audit.incoming),
            (&arena.outgoing, audit.outgoing),
        ] {
            let ((common, reserved), quota) = (ledger.usage(), ledger.quota());
            ensure(
                usage.total() == (common, reserved),
                "the common and the reserved blocks are those that peers have",
            )?;
            ensure(
                common <= quota.common && common + reserved <= quota.common + quota.reserve,
                "no ledger is overdrawn",
            )?;
        }
        Ok(())
    }
}
