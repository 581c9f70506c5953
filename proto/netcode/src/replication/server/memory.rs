//! The tables of a server, lent or allocated.

use core::fmt;

use super::connection::Connection;
use super::history::Version;
use super::view_slot::ViewSlot;
use super::world::Slot;
use crate::replication::hash_index::Node;
use crate::replication::table::{self, Table, empty};
use crate::replication::{ConfigError, MAX_VIEW, Object, ServerEvent};
use crate::room::MemberId;

/// How much a [`Server::new`](super::Server::new) has room for.
#[cfg(feature = "alloc")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Capacity {
    /// Objects in the world.
    pub objects: usize,
    /// Clients.
    pub clients: usize,
    /// Objects in one client's view. Default: all of them.
    pub view: usize,
    /// Earlier states, of all objects together: those that change in a tick, times the ticks in a
    /// round trip or in [`max_rewind`](crate::replication::ServerConfig::max_rewind). With too few,
    /// whole states are sent and less is rewound. Default: 16 for each object.
    pub history: usize,
}

#[cfg(feature = "alloc")]
impl Capacity {
    /// Room for this many objects and clients.
    pub const fn new(objects: usize, clients: usize) -> Self {
        Self {
            objects,
            clients,
            view: if objects < MAX_VIEW {
                objects
            } else {
                MAX_VIEW
            },
            history: objects.saturating_mul(16),
        }
    }

    /// Sets [`view`](Self::view).
    pub const fn with_view(mut self, view: usize) -> Self {
        self.view = view;
        self
    }

    /// Sets [`history`](Self::history).
    pub const fn with_history(mut self, history: usize) -> Self {
        self.history = history;
        self
    }
}

/// Room for a [`Server`](super::Server) without an allocator: `OBJECTS` in the world, `CLIENTS` that
/// each have up to `VIEW` of them in view, and `HISTORY` earlier states of all objects together.
pub struct ServerMemory<
    O: Object,
    const OBJECTS: usize,
    const CLIENTS: usize,
    const VIEW: usize,
    const HISTORY: usize,
    P = MemberId,
> {
    slots: [Slot<O, P>; OBJECTS],
    runs: [u32; OBJECTS],
    touched: [u32; OBJECTS],
    nodes: [Node; OBJECTS],
    marks: [u64; OBJECTS],
    history: [Option<Version<O>>; HISTORY],
    connections: [Option<Connection<O, P>>; CLIENTS],
    departures: [Option<ServerEvent<P>>; CLIENTS],
    view_slots: [[Option<ViewSlot>; VIEW]; CLIENTS],
    queue: [u64; VIEW],
}

impl<
    O: Object,
    const OBJECTS: usize,
    const CLIENTS: usize,
    const VIEW: usize,
    const HISTORY: usize,
    P,
> ServerMemory<O, OBJECTS, CLIENTS, VIEW, HISTORY, P>
{
    /// Empty tables.
    pub const fn new() -> Self {
        Self {
            slots: empty(),
            runs: empty(),
            touched: empty(),
            nodes: empty(),
            marks: empty(),
            history: empty(),
            connections: empty(),
            departures: empty(),
            view_slots: [const { empty() }; CLIENTS],
            queue: empty(),
        }
    }

    pub(super) fn lend(&mut self) -> Result<Tables<'_, O, P>, ConfigError> {
        check(OBJECTS, CLIENTS, VIEW)?;
        Ok(Tables {
            slots: table::lent(&mut self.slots),
            runs: table::lent(&mut self.runs),
            touched: table::lent(&mut self.touched),
            nodes: table::lent(&mut self.nodes),
            marks: table::lent(&mut self.marks),
            history: table::lent(&mut self.history),
            connections: table::lent(&mut self.connections),
            departures: table::lent(&mut self.departures),
            view_slots: table::lent(self.view_slots.as_flattened_mut()),
            queue: table::lent(&mut self.queue),
        })
    }
}

impl<
    O: Object,
    const OBJECTS: usize,
    const CLIENTS: usize,
    const VIEW: usize,
    const HISTORY: usize,
    P,
> Default for ServerMemory<O, OBJECTS, CLIENTS, VIEW, HISTORY, P>
{
    fn default() -> Self {
        Self::new()
    }
}

impl<
    O: Object,
    const OBJECTS: usize,
    const CLIENTS: usize,
    const VIEW: usize,
    const HISTORY: usize,
    P,
> fmt::Debug for ServerMemory<O, OBJECTS, CLIENTS, VIEW, HISTORY, P>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerMemory").finish_non_exhaustive()
    }
}

pub(super) struct Tables<'m, O: Object, P> {
    pub slots: Table<'m, Slot<O, P>>,
    pub runs: Table<'m, u32>,
    pub touched: Table<'m, u32>,
    pub nodes: Table<'m, Node>,
    pub marks: Table<'m, u64>,
    pub history: Table<'m, Option<Version<O>>>,
    pub connections: Table<'m, Option<Connection<O, P>>>,
    pub departures: Table<'m, Option<ServerEvent<P>>>,
    pub view_slots: Table<'m, Option<ViewSlot>>,
    pub queue: Table<'m, u64>,
}

#[cfg(feature = "alloc")]
impl<O: Object, P> Tables<'_, O, P> {
    pub fn allocate(capacity: Capacity) -> Result<Self, ConfigError> {
        let Capacity {
            objects,
            clients,
            view,
            history,
        } = capacity;
        check(objects, clients, view)?;
        Ok(Self {
            slots: table::owned(objects),
            runs: table::owned(objects),
            touched: table::owned(objects),
            nodes: table::owned(objects),
            marks: table::owned(objects),
            history: table::owned(history),
            connections: table::owned(clients),
            departures: table::owned(clients),
            view_slots: table::owned(clients * view),
            queue: table::owned(view),
        })
    }
}

fn check(objects: usize, clients: usize, view: usize) -> Result<(), ConfigError> {
    let valid = (1..=u32::MAX as usize).contains(&objects)
        && (1..=MAX_VIEW).contains(&view)
        && clients
            .checked_mul(view)
            .is_some_and(|view_slots| view_slots > 0);
    valid.then_some(()).ok_or(ConfigError::Capacity)
}
