//! All the storage of a host, from a static or from the allocator.

use core::fmt;

use super::Parting;
use super::handshakes::Handshake;
use crate::connection::Connection;
use crate::receive::{AckRun, Inbound, RUNS_PER_PEER};
use crate::send::Outbound;
use crate::store::SCALE;
use crate::store::Slots;
use crate::store::{Cell, IndexEntry, RECORD_LEN, Table, Timer};

/// How many queues of slots an engine keeps.
pub(super) const QUEUES: usize = 6;
const DEFAULT_HANDSHAKES: usize = if SCALE { 2 } else { 1 };

pub(crate) struct Tables<'m> {
    pub(super) cells: Table<'m, Cell>,
    pub(super) connections: Slots<'m, Connection>,
    pub(super) outbound: Table<'m, Outbound>,
    pub(super) inbound: Table<'m, Inbound>,
    pub(super) partings: Slots<'m, Parting>,
    pub(super) timers: Table<'m, Timer>,
    pub(super) ack_runs: Table<'m, AckRun>,
    pub(super) queues: [Table<'m, u16>; QUEUES],
    pub(super) by_label: Table<'m, IndexEntry>,
    pub(super) by_machine: Table<'m, IndexEntry>,
    pub(super) handshakes: Slots<'m, Handshake>,
    pub(super) handshake_index: Table<'m, IndexEntry>,
    pub(super) handshake_queue: Table<'m, u16>,
}

#[cfg(feature = "alloc")]
impl Tables<'static> {
    pub(crate) fn allocate(
        config: &crate::Config,
        pool_bytes: u32,
    ) -> Result<Self, crate::ConfigError> {
        let (peers, channels) = (config.peers, config.peers * usize::from(config.channels));
        let queue = || Table::allocate(peers);
        // A few peers get as many runs as a burst on many channels needs.
        let ack_runs = (peers * RUNS_PER_PEER).max(4096);
        Ok(Self {
            cells: Table::allocate(pool_bytes as usize / RECORD_LEN)?,
            connections: Table::allocate(peers)?,
            outbound: Table::allocate(channels)?,
            inbound: Table::allocate(channels)?,
            partings: Table::allocate(peers)?,
            timers: Table::allocate(peers)?,
            ack_runs: Table::allocate(ack_runs)?,
            queues: [queue()?, queue()?, queue()?, queue()?, queue()?, queue()?],
            by_label: Table::allocate(peers)?,
            by_machine: Table::allocate(peers)?,
            handshakes: Table::allocate(config.handshakes)?,
            handshake_index: Table::allocate(config.handshakes)?,
            handshake_queue: Table::allocate(config.handshakes)?,
        })
    }
}

/// The storage of a host with `PEERS` connections of `CHANNELS` channels, a pool of `POOL` bytes,
/// and room for `HANDSHAKES` unfinished handshakes.
///
/// It starts as all zeros, so as a static it costs no flash. `HANDSHAKES` is 2 by default.
///
/// Without the feature `scale`, `PEERS` and `HANDSHAKES` are 1 and `POOL` is at most 64 KiB.
#[derive(bytemuck::Zeroable)]
#[repr(C)]
pub struct Memory<
    const PEERS: usize,
    const CHANNELS: usize,
    const POOL: usize,
    const HANDSHAKES: usize = DEFAULT_HANDSHAKES,
> {
    /// First, so that it has the alignment of the whole.
    pool: [u8; POOL],
    connections: [Connection; PEERS],
    outbound: [[Outbound; CHANNELS]; PEERS],
    inbound: [[Inbound; CHANNELS]; PEERS],
    partings: [Parting; PEERS],
    timers: [Timer; PEERS],
    handshakes: [Handshake; HANDSHAKES],
    ack_runs: [[AckRun; RUNS_PER_PEER]; PEERS],
    queues: [[u16; PEERS]; QUEUES],
    by_label: [IndexEntry; PEERS],
    by_machine: [IndexEntry; PEERS],
    handshake_index: [IndexEntry; HANDSHAKES],
    handshake_queue: [u16; HANDSHAKES],
}

impl<const PEERS: usize, const CHANNELS: usize, const POOL: usize, const HANDSHAKES: usize>
    Memory<PEERS, CHANNELS, POOL, HANDSHAKES>
{
    /// Storage for [`Host::with_memory`](crate::Host::with_memory).
    pub const fn new() -> Self {
        const {
            assert!(
                1 <= PEERS && PEERS <= 4095,
                "a host has from 1 to 4095 peers"
            );
            assert!(
                1 <= CHANNELS && CHANNELS <= 255,
                "a host has from 1 to 255 channels"
            );
            assert!(
                SCALE || PEERS == 1 && HANDSHAKES == 1 && POOL <= 64 << 10,
                "this size needs the feature `scale`"
            );
        }
        bytemuck::zeroed()
    }

    /// Wipes what an earlier host left here.
    #[inline(always)]
    pub(crate) fn lend(&mut self) -> Tables<'_> {
        bytemuck::write_zeroes(self);
        let cells = bytemuck::try_cast_slice_mut(
            self.pool.as_chunks_mut::<RECORD_LEN>().0.as_flattened_mut(),
        );
        Tables {
            cells: Table::Lent(cells.unwrap_or_default()),
            connections: Slots::lend(&mut self.connections),
            outbound: Table::Lent(self.outbound.as_flattened_mut()),
            inbound: Table::Lent(self.inbound.as_flattened_mut()),
            partings: Slots::lend(&mut self.partings),
            timers: Table::Lent(&mut self.timers),
            ack_runs: Table::Lent(self.ack_runs.as_flattened_mut()),
            queues: self
                .queues
                .each_mut()
                .map(|links| Table::Lent(&mut links[..])),
            by_label: Table::Lent(&mut self.by_label),
            by_machine: Table::Lent(&mut self.by_machine),
            handshakes: Slots::lend(&mut self.handshakes),
            handshake_index: Table::Lent(&mut self.handshake_index),
            handshake_queue: Table::Lent(&mut self.handshake_queue),
        }
    }
}

impl<const PEERS: usize, const CHANNELS: usize, const POOL: usize, const HANDSHAKES: usize> Default
    for Memory<PEERS, CHANNELS, POOL, HANDSHAKES>
{
    fn default() -> Self {
        Self::new()
    }
}

impl<const PEERS: usize, const CHANNELS: usize, const POOL: usize, const HANDSHAKES: usize>
    fmt::Debug for Memory<PEERS, CHANNELS, POOL, HANDSHAKES>
{
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "Memory<{PEERS}, {CHANNELS}, {POOL}, {HANDSHAKES}>"
        )
    }
}
