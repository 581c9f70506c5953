//! A host without type parameters: it keeps the connections, and decides which one acts next.
//!
//! Every slot that has work is in a queue for that work, so nothing here scans idle slots.

mod accept;
mod audit;
mod chance;
#[cfg(any(feature = "encryption", feature = "fec"))]
mod envelopes;
mod events;
mod handshakes;
mod inbound;
mod messages;
mod outbound;
#[cfg(feature = "encryption")]
mod roaming;
mod sessions;
mod slots;
mod tables;

use core::ops::Range;

pub(super) use accept::Filter;
pub use tables::Memory;
pub(super) use tables::Tables;

use self::chance::Chance;
use self::handshakes::Handshakes;
use self::sessions::Departed;
use self::slots::{Adopt, Parting};
use super::budget::Budget;
use super::clock::Alarm;
use super::connection::{Connection, Patience, Peer, State, Step};
use super::context::{Context, Shared};
use super::layers::Layers;
use super::path::Meter;
use super::receive::{AckRuns, Inbound};
use super::send::Outbound;
use super::stats::Counters;
use super::store::{Index, Ledger, Pool, Queue, Table, Timers};
use super::{Config, SendOptions};
use crate::Instant;
use crate::store::Slots;

pub(super) struct Engine<'m> {
    pub(super) shared: Shared<'m>,
    pub(super) connections: Slots<'m, Connection>,
    outbound: Table<'m, Outbound>,
    inbound: Table<'m, Inbound>,
    partings: Slots<'m, Parting>,
    handshakes: Handshakes<'m>,
    timers: Timers<'m>,
    by_label: Index<'m>,
    /// Kept only while connections from one machine are capped.
    by_machine: Index<'m>,
    departed: Departed,

    /// Slots that have something to send.
    sending: Queue<'m>,
    /// Slots that may have an event.
    eventful: Queue<'m>,
    /// Slots that wait for room in the pool.
    waiting: Queue<'m>,
    /// Slots that wait for the host's outgoing bandwidth.
    rationed: Queue<'m>,
    /// Slots whose parting has not been sent.
    parting: Queue<'m>,
    free: Queue<'m>,
    /// No slot from this one on has been touched.
    slots_used: u16,

    /// Set by the first dial, so that a program that never dials does not link it.
    adopt: Option<Adopt>,
    uplink: Meter,
    chance: Chance,
    /// What belongs to no present connection.
    pub(super) counters: Counters,
    pub(super) accepting: bool,
    /// An event has arisen that the program has not looked for.
    news: bool,
}

impl<'m> Engine<'m> {
    #[inline(always)]
    pub(super) fn new(config: Config, budget: Budget, tables: Tables<'m>, seed: u64) -> Self {
        let mut chance = Chance::new(seed);
        let [sending, eventful, waiting, rationed, parting, free] = tables.queues;
        let mut shared = Shared {
            config,
            budget,
            clock: bytemuck::zeroed(),
            pool: Pool::new(tables.cells, budget.geometry, chance.next()),
            incoming: Ledger::new(budget.incoming),
            outgoing: Ledger::new(budget.outgoing),
            ack_runs: AckRuns::new(tables.ack_runs),
            layers: Layers::default(),
            dialler: None,
            next_turn: None,
            room_freed: false,
            live: 0,
            advertised: bytemuck::zeroed(),
            patience: Patience::new(config.timeout, config.keep_alive),
            unreliable_lifetime: config.unreliable_lifetime.map(SendOptions::lifetime_micros),
        };
        shared.share_bandwidth();
        Self {
            shared,
            connections: tables.connections,
            outbound: tables.outbound,
            inbound: tables.inbound,
            partings: tables.partings,
            handshakes: Handshakes::new(
                tables.handshakes,
                Index::new(tables.handshake_index),
                Queue::new(tables.handshake_queue),
            ),
            timers: Timers::new(tables.timers),
            by_label: Index::new(tables.by_label),
            by_machine: Index::new(tables.by_machine),
            departed: Departed::new(),
            sending: Queue::new(sending),
            eventful: Queue::new(eventful),
            waiting: Queue::new(waiting),
            rationed: Queue::new(rationed),
            parting: Queue::new(parting),
            free: Queue::new(free),
            slots_used: 0,
            adopt: None,
            uplink: bytemuck::zeroed(),
            chance,
            counters: bytemuck::zeroed(),
            accepting: true,
            news: false,
        }
    }

    #[inline]
    fn channels_of(&self, slot: u16) -> Range<usize> {
        let first = usize::from(slot) * usize::from(self.shared.config.channels);
        first..first + usize::from(self.connections[usize::from(slot)].terms.channels)
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn peer(&mut self, slot: u16) -> Peer<'_, 'm> {
        let channels = self.channels_of(slot);
        let Connection {
            history,
            terms,
            session,
            sender,
            receiver,
            path,
            counters,
        } = &mut self.connections[usize::from(slot)];
        Peer {
            cx: Context {
                shared: &mut self.shared,
                terms,
                counters,
                slot,
            },
            history,
            session,
            path,
            sender,
            receiver,
            outbound: &mut self.outbound[channels.clone()],
            inbound: &mut self.inbound[channels],
        }
    }

    /// Every slot that is not free.
    pub(super) fn occupied(&self) -> impl Iterator<Item = (u16, &Connection)> {
        (0..self.slots_used)
            .zip(self.connections.iter())
            .filter(|(_, connection)| connection.session.state != State::Free)
    }

    #[inline]
    fn advance(&mut self, now: Instant) {
        if now > self.shared.clock.now {
            self.shared
                .clock
                .advance(now, self.timers.first().map(|(due, _)| due));
        }
    }

    /// Puts a slot that has been acted on into the queues where it now belongs.
    pub(super) fn settle(&mut self, slot: u16) {
        let step = self.peer(slot).next_step();
        self.take_step(slot, step);
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn take_step(&mut self, slot: u16, step: Step) {
        match step {
            Step::Nothing => {}
            Step::Send => self.sending.push(slot),
            Step::Wait(deadline) => self.timers.set(slot, deadline.time()),
            Step::End(ending) => self.end(slot, &ending),
        }
        self.announce(slot);
    }

    fn reschedule(&mut self, slot: u16) {
        let deadline = self.peer(slot).deadline();
        self.timers.set(slot, deadline.time());
    }

    pub(super) fn handle_timeout(&mut self, now: Instant) {
        self.advance(now);
        self.news = false;
        while let Some((due, slot)) = self.timers.first()
            && due <= self.shared.clock.now
        {
            let mut peer = self.peer(slot);
            let step = peer
                .on_timer()
                .map_or_else(Step::End, |()| peer.next_step());
            if matches!(step, Step::Send) {
                // It may be a while before the program asks for that datagram.
                let deadline = peer.deadline();
                self.timers.set(slot, deadline.time());
            }
            self.take_step(slot, step);
        }
        self.wake_writers();
    }

    #[cfg(any(feature = "encryption", feature = "fec"))]
    pub(super) fn has_connections(&self) -> bool {
        self.shared.live > 0 || self.handshakes.has_unfinished()
    }

    pub(super) fn has_datagrams(&self) -> bool {
        !self.sending.is_empty() || !self.parting.is_empty() || self.handshakes.owes_answers()
    }

    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        let clock = &self.shared.clock;
        if self.news || self.has_datagrams() || self.shared.room_freed && !self.waiting.is_empty() {
            return Some(clock.now);
        }
        let mut alarm = self
            .timers
            .first()
            .map_or(Alarm::NEVER, |(due, _)| Alarm::at(due));
        if cfg!(feature = "adaptive") && !self.rationed.is_empty() {
            alarm = alarm.or_sooner(self.uplink.until(clock).unwrap_or(Alarm::at(clock.now)));
        }
        alarm.is_set().then(|| alarm.time())
    }

    #[cfg(feature = "adaptive")]
    pub(super) fn set_bandwidth(&mut self, incoming: u32, outgoing: u32) {
        (
            self.shared.config.incoming_bandwidth,
            self.shared.config.outgoing_bandwidth,
        ) = (incoming, outgoing);
        self.shared.share_bandwidth();
        self.uplink = bytemuck::zeroed();
        for slot in 0..self.slots_used {
            self.settle(slot);
        }
    }
}
