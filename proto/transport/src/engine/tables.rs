//! All the storage of a host, from a static or from the allocator.

use core::fmt;

use super::handshakes::Handshake;
use super::outbox::ShortDatagram;
use super::slots::Slot;
use crate::connection::Cold;
use crate::features::{IfStreaming, SCALE};
use crate::memory::{AckRun, RUNS_PER_PEER};
use crate::receive::Inbound;
use crate::send::{Outbound, Stream};
use crate::storage::Table;
use crate::store::{Cell, HeapEntry, IndexEntry, PerSlot, RECORD_LEN, lend_per_slot};

/// How many queues of slots an engine keeps.
const QUEUES: usize = 6;
/// The unfinished handshakes and the short datagrams that lent memory has room for.
const FEW: usize = if SCALE { 2 } else { 1 };

pub(crate) struct Tables<'m> {
    pub(super) cells: Table<'m, Cell>,
    pub(super) slots: PerSlot<'m, Slot>,
    pub(super) cold: PerSlot<'m, Cold>,
    pub(super) outbound: Table<'m, Outbound>,
    pub(super) streams: Table<'m, IfStreaming<Stream>>,
    pub(super) inbound: Table<'m, Inbound>,
    pub(super) outbox: Table<'m, ShortDatagram>,
    pub(super) timers: Table<'m, HeapEntry>,
    pub(super) ack_runs: Table<'m, AckRun>,
    pub(super) queues: [Table<'m, u16>; QUEUES],
    pub(super) by_wire_id: Table<'m, IndexEntry>,
    pub(super) by_origin: Table<'m, IndexEntry>,
    pub(super) handshakes: PerSlot<'m, Handshake>,
    pub(super) handshake_index: Table<'m, IndexEntry>,
    pub(super) handshake_queue: Table<'m, u16>,
}

#[cfg(feature = "alloc")]
impl Tables<'static> {
    /// Gives `None` if the system will not reserve that much.
    pub(crate) fn allocate(config: &crate::config::Config, pool_bytes: u32) -> Option<Self> {
        let (peers, channels) = (config.peers, config.peers * usize::from(config.channels));
        let queue = || Table::zeroed(peers);
        Some(Self {
            cells: Table::zeroed(pool_bytes as usize / RECORD_LEN)?,
            slots: Table::zeroed(peers)?,
            cold: Table::zeroed(peers)?,
            outbound: Table::zeroed(channels)?,
            streams: Table::zeroed(channels)?,
            inbound: Table::zeroed(channels)?,
            outbox: Table::zeroed(super::outbox::Outbox::CAPACITY)?,
            timers: Table::zeroed(peers)?,
            // As many as links can name. Only those that a burst needs are ever touched.
            ack_runs: Table::zeroed(if peers > 256 { u16::MAX.into() } else { 4096 })?,
            queues: [queue()?, queue()?, queue()?, queue()?, queue()?, queue()?],
            by_wire_id: Table::zeroed(peers)?,
            by_origin: Table::zeroed(peers)?,
            handshakes: Table::zeroed(config.handshakes)?,
            handshake_index: Table::zeroed(config.handshakes)?,
            handshake_queue: Table::zeroed(config.handshakes)?,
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
    const HANDSHAKES: usize = FEW,
> {
    /// First, so that it has the alignment of the whole.
    pool: [u8; POOL],
    slots: [Slot; PEERS],
    timers: [HeapEntry; PEERS],
    cold: [Cold; PEERS],
    outbound: [[Outbound; CHANNELS]; PEERS],
    streams: [[IfStreaming<Stream>; CHANNELS]; PEERS],
    inbound: [[Inbound; CHANNELS]; PEERS],
    handshakes: [Handshake; HANDSHAKES],
    outbox: [ShortDatagram; FEW],
    ack_runs: [[AckRun; RUNS_PER_PEER]; PEERS],
    queues: [[u16; PEERS]; QUEUES],
    by_wire_id: [IndexEntry; PEERS],
    by_origin: [IndexEntry; PEERS],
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
            slots: lend_per_slot(&mut self.slots),
            cold: lend_per_slot(&mut self.cold),
            outbound: Table::Lent(self.outbound.as_flattened_mut()),
            streams: Table::Lent(self.streams.as_flattened_mut()),
            inbound: Table::Lent(self.inbound.as_flattened_mut()),
            outbox: Table::Lent(&mut self.outbox),
            timers: Table::Lent(&mut self.timers),
            ack_runs: Table::Lent(self.ack_runs.as_flattened_mut()),
            queues: self
                .queues
                .each_mut()
                .map(|links| Table::Lent(&mut links[..])),
            by_wire_id: Table::Lent(&mut self.by_wire_id),
            by_origin: Table::Lent(&mut self.by_origin),
            handshakes: lend_per_slot(&mut self.handshakes),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_idle_slot_with_two_channels_takes_a_kibibyte_at_most() {
        let all = (size_of::<Memory<9, 2, 0>>() - size_of::<Memory<1, 2, 0>>()) / 8;
        let cold = size_of::<Cold>() + 2 * size_of::<IfStreaming<Stream>>();
        // Like the pool, these are lent to whoever needs them.
        let shared = RUNS_PER_PEER * size_of::<AckRun>();
        assert!(all - cold - shared <= 1024, "{all} - {cold} - {shared}");
        assert!(cold <= 256, "{cold}");
    }
}
