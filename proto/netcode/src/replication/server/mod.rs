//! The end that owns the world.
//!
//! When a tick ends, the `World` publishes what the game changed. Then, for each `Connection`, a `Relevancy`
//! decides what the client may see and updates its `ViewSlot`s, and the connection sends the most urgent.

mod allocator;
mod budget;
mod clients;
mod connection;
mod grid;
mod history;
mod inputs;
mod memory;
mod objects;
mod receive;
mod relevancy;
mod save;
mod sent_packets;
mod view_slot;
mod world;

use core::fmt;

pub use connection::ServerStats;
#[cfg(feature = "alloc")]
pub use memory::Capacity;
pub use memory::ServerMemory;
pub use relevancy::Candidate;

use super::hash_index::HashIndex;
use super::rates::Rates;
use super::table::Table;
use super::wire::{self, Level, Restart, ToClient};
use super::{ConfigError, Object, ServerConfig, ServerEvent, Unsendable};
use crate::clock::TickTimer;
use crate::room::MemberId;
use allocator::SlotAllocator;
use connection::{Connection, SendContext};
use grid::Grid;
use history::History;
use memory::Tables;
use relevancy::{Relevancy, Viewer};
use senet_transport::{Instant, Transport};
use view_slot::ViewSlot;
use world::World;

/// Holds a world of objects `O`, runs its ticks, and keeps the clients, named by `P`, up to date.
///
/// Pass the events of a room or a host to [`handle`](Self::handle), and drain
/// [`poll_event`](Self::poll_event). For each tick that [`poll_tick`](Self::poll_tick)
/// gives, apply the inputs, change the world, and call [`end_tick`](Self::end_tick).
pub struct Server<'m, O: Object, P = MemberId> {
    config: ServerConfig,
    rates: Rates,
    timer: TickTimer,
    /// Ticks that the timer has given and the game has yet to run.
    overdue: u64,
    tick: u64,
    /// The last tick that has ended.
    ended: u64,
    level: Level,
    /// Differs from that of any world that its clients have had before.
    epoch: u16,
    world: World<'m, O, P>,
    connections: Table<'m, Option<Connection<O, P>>>,
    /// For each connection, the `Left` that the game has yet to poll.
    departures: Table<'m, Option<ServerEvent<P>>>,
    /// `view` for each connection.
    view_slots: Table<'m, Option<ViewSlot>>,
    view: usize,
    relevancy: Relevancy<'m>,
}

impl<'m, O: Object, P: Copy + Eq> Server<'m, O, P> {
    /// A server that allocates its tables now. Its first tick is due one period after `now`.
    #[cfg(feature = "alloc")]
    pub fn new(
        now: Instant,
        config: ServerConfig,
        capacity: Capacity,
    ) -> Result<Self, ConfigError> {
        Self::with_tables(now, config, Tables::allocate(capacity)?)
    }

    /// Like `new`, over tables that the caller lends.
    pub fn with_memory<
        const OBJECTS: usize,
        const CLIENTS: usize,
        const VIEW: usize,
        const HISTORY: usize,
    >(
        now: Instant,
        config: ServerConfig,
        memory: &'m mut ServerMemory<O, OBJECTS, CLIENTS, VIEW, HISTORY, P>,
    ) -> Result<Self, ConfigError> {
        Self::with_tables(now, config, memory.lend()?)
    }

    fn with_tables(
        now: Instant,
        config: ServerConfig,
        tables: Tables<'m, O, P>,
    ) -> Result<Self, ConfigError> {
        let grid = Grid::new(config.interest, HashIndex(tables.nodes));
        let history = History::new(tables.history);
        Ok(Self {
            config,
            rates: config.check()?,
            timer: TickTimer::new(config.tick_rate.into(), now),
            overdue: 0,
            tick: config.start_tick.into(),
            ended: config.start_tick.into(),
            level: Level::default(),
            epoch: wire::identifier([now.as_micros(), config.start_tick.into(), 0]) as u16,
            world: World::new(
                tables.slots,
                SlotAllocator::new(tables.runs),
                tables.touched,
                grid,
                history,
            ),
            connections: tables.connections,
            departures: tables.departures,
            view_slots: tables.view_slots,
            view: tables.queue.len(),
            relevancy: Relevancy::new(tables.marks, tables.queue, config.tick_rate.into()),
        })
    }

    /// The tick that is being run, or was run last.
    pub fn tick(&self) -> u64 {
        self.tick
    }

    /// Starts a new world in the same room: every object is destroyed, and no id comes back.
    ///
    /// Each client, and each later one, gets [`ViewEvent::Level`](super::ViewEvent::Level) with this
    /// number. It is [`loading`](Self::loading) until it is [`Ready`](ServerEvent::Ready) again.
    pub fn change_level(&mut self, level: u32) {
        self.retain(|_, _| false);
        self.level = Level {
            number: level,
            changes: self.level.changes.wrapping_add(1),
        };
        self.begin_epoch(self.epoch.wrapping_add(1));
        for connection in self.connections.iter_mut().flatten() {
            connection.unsent = Some(ToClient::Restart(Restart::Level(self.level)));
        }
    }

    /// The number that [`change_level`](Self::change_level) was last given, or 0.
    pub fn level(&self) -> u32 {
        self.level.number
    }

    /// Cuts every client off from the world that it had.
    fn begin_epoch(&mut self, epoch: u16) {
        self.epoch = epoch;
        for (connection, view_slots) in
            (self.connections.iter_mut()).zip(self.view_slots.chunks_mut(self.view))
        {
            if let Some(connection) = connection {
                connection.end_session(view_slots);
                (connection.avatar, connection.viewpoint) = (None, None);
            }
        }
    }

    /// The present moment, to [stamp calls with](super::Timestamp::on).
    #[cfg(feature = "rpc")]
    pub fn timestamp(&self) -> super::Timestamp {
        super::Timestamp {
            epoch: self.epoch,
            tick: self.tick as u32,
        }
    }

    /// Begins the next tick if it is due, and takes each client's [`input`](Self::input) for it.
    ///
    /// A server that has fallen more than 8 ticks behind drops the time, and no number.
    pub fn poll_tick(&mut self, now: Instant) -> Option<u64> {
        if self.overdue == 0 {
            let due = self.timer.poll_ticks(now);
            self.overdue = due.end - due.start;
        }
        self.overdue = self.overdue.checked_sub(1)?;
        self.tick += 1;
        for connection in self.connections.iter_mut().flatten() {
            if !connection.inputs.advance(self.tick) && connection.inputs.has_begun() {
                connection.stats.inputs_missed += 1;
            }
        }
        Some(self.tick)
    }

    /// When the next tick is due.
    pub fn poll_timeout(&self) -> Option<Instant> {
        match self.overdue {
            0 => self.timer.poll_timeout(),
            _ => Some(Instant::ZERO),
        }
    }

    /// Ends the tick, and sends a snapshot if one is due. It does nothing if the tick has ended.
    ///
    /// An error names an object whose change was held back. All else is sent as usual.
    pub fn end_tick<T>(&mut self, transport: &mut T) -> Result<(), Unsendable>
    where
        T: Transport<Peer = P> + ?Sized,
    {
        self.end_tick_with(transport, |_| true)
    }

    /// Like [`end_tick`](Self::end_tick), but a client sees an object only while `rule` says so.
    ///
    /// The rule is asked at each snapshot about all that the [`Interest`](super::Interest) lets
    /// through, except the client's own avatar.
    pub fn end_tick_with<T>(
        &mut self,
        transport: &mut T,
        rule: impl FnMut(&Candidate<'_, O, P>) -> bool,
    ) -> Result<(), Unsendable>
    where
        T: Transport<Peer = P> + ?Sized,
    {
        if core::mem::replace(&mut self.ended, self.tick) == self.tick {
            return Ok(());
        }
        let outcome = self.world.publish(self.tick);
        if self.rates.sends_at(self.tick) {
            self.send_snapshots(transport, rule);
        }
        outcome
    }

    fn send_snapshots<T: Transport<Peer = P> + ?Sized>(
        &mut self,
        transport: &mut T,
        mut rule: impl FnMut(&Candidate<'_, O, P>) -> bool,
    ) {
        let (world, channel) = (&self.world, self.config.channel);
        let mut context = SendContext {
            transport,
            channel,
            world,
            tick: self.tick,
        };
        for (connection, view_slots) in self
            .connections
            .iter_mut()
            .zip(self.view_slots.chunks_mut(self.view))
        {
            let Some(connection) = connection else {
                continue;
            };
            let may_send = connection.flush(context.transport, channel)
                && connection.session.is_some()
                && connection.budget.refill(self.rates.send_rate())
                && connection.sent_packets.begin_snapshot();
            if !may_send {
                continue;
            }
            let avatar = connection.avatar(world);
            let mut viewer = Viewer {
                world,
                peer: connection.peer,
                avatar,
                viewpoint: connection
                    .viewpoint
                    .or(avatar.and_then(|(_, entry)| entry.position)),
                rule: &mut rule,
                tick: self.tick,
                reviewed: core::mem::replace(&mut connection.reviewed, self.tick),
            };
            let view_slots = &mut view_slots[..connection.view];
            connection.stats.left_out = self.relevancy.run(
                &mut viewer,
                view_slots,
                &mut connection.used,
                &connection.sent_packets,
            );
            let entering = self.relevancy.entering;
            connection.send_snapshot(&mut context, view_slots, self.relevancy.due(), entering);
        }
    }
}

impl<O: Object, P> fmt::Debug for Server<'_, O, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server")
            .field("config", &self.config)
            .field("tick", &self.tick)
            .finish_non_exhaustive()
    }
}
