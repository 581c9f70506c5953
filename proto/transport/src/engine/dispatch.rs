//! The engine, and the one place that reschedules a connection after anything has acted on it.

mod calls;
mod input;
mod output;

use super::agenda::Agenda;
use super::handshakes::Handshakes;
use super::listener::Listener;
use super::outbox::Outbox;
use super::slots::{SlotTables, Slots};
use super::tables::Tables;
use super::uplink::Uplink;
use crate::address::PackedRoute;
use crate::config::Config;
use crate::connection::{Peer, State, read_answer, write_connect};
use crate::context::Resources;
use crate::counters::{Counters, LossCounters};
use crate::features::{FAST_PATHS, IfAdaptive, IfScale};
use crate::framing::Opened;
use crate::layers::Layers;
use crate::memory::{AckRuns, Arena, Budget, Ledger};
use crate::rng::{AddressHasher, Rng};
use crate::send::StreamTable;
use crate::settings::Settings;
use crate::stats::{DropCause, Stats};
use crate::store::{Index, Pool, Queue, TimerHeap};
use crate::time::Instant;
use crate::wire::{BufferFull, Writer};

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
    losses: LossCounters,
}

impl<'m> Engine<'m> {
    #[inline(always)]
    pub(crate) fn new(config: Config, budget: Budget, tables: Tables<'m>, seed: u64) -> Self {
        let mut rng = Rng::new(seed);
        let [sending, eventful, free, rate_limited, incoming, outgoing] =
            tables.queues.map(Queue::new);
        let slot_tables = SlotTables {
            slots: tables.slots,
            cold: tables.cold,
            outbound: tables.outbound,
            streams: StreamTable(tables.streams),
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
            losses: bytemuck::zeroed(),
        }
    }

    pub(crate) fn slots(&self) -> &Slots<'m> {
        &self.slots
    }

    /// The counts of all connections, past and present, and of what belonged to none.
    pub(crate) fn stats(&self) -> Stats {
        let (mut counters, mut losses) = (self.counters, self.losses);
        for (slot, connection) in self.slots.occupied() {
            counters.add(connection.counters());
            losses.add(self.slots.losses(slot));
        }
        counters.with(&losses)
    }

    pub(crate) fn has_connections(&self) -> bool {
        self.slots.live() > 0 || self.listener.handshakes.has_unfinished()
    }

    fn advance(&mut self, given: Instant) {
        if !self.resources.clock.is_at(given) {
            self.follow_clock(given);
        }
    }

    // Out of line, so that a call with nothing to do is small enough to be inlined.
    #[inline(never)]
    fn follow_clock(&mut self, given: Instant) {
        self.resources
            .clock
            .follow(given, || self.agenda.first_timer().map(|(due, _)| due));
    }

    /// Acts on the connection in `slot`. Every change goes through here, but for adding to or starting a run.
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
    fn reschedule(&mut self, slot: u16) {
        if FAST_PATHS && !self.resources.arena.has_waiters() && self.slots.is_routine(slot) {
            self.agenda.update(slot, self.slots.get_mut(slot));
        } else {
            self.reschedule_unusual(slot);
        }
    }

    /// As [`reschedule`](Self::reschedule), after a change that leaves the state and the events as they were.
    // Saves 25 instructions a message.
    #[inline(always)]
    fn reschedule_output(&mut self, slot: u16) {
        let connection = self.slots.get_mut(slot);
        match connection.is_routine() && !self.resources.arena.has_waiters() {
            true => self.agenda.update_output(slot, connection),
            false => self.reschedule_unusual(slot),
        }
    }

    #[cold]
    fn reschedule_unusual(&mut self, slot: u16) {
        self.update(slot);
        self.grant_reservations();
    }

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
        self.counters.add(self.slots.get(slot).counters());
        self.losses.add(self.slots.losses(slot));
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
