//! Every connection's coder and its sums.

use core::fmt;

use bytemuck::Zeroable;

use crate::config::Config;
use crate::error::EnableError;
use crate::fec::{Decoder, Encoder, Fec, MAX_GROUP, MAX_REPAIRS, OPEN_GROUPS};
use crate::storage::Table;
use crate::time::Instant;
use crate::wire::envelope::{Label, Repair};

/// One group is being sent, and the others received.
const GROUPS: usize = 1 + OPEN_GROUPS;

#[derive(Clone, Copy, Zeroable)]
struct Coder {
    encoder: Encoder,
    decoder: Decoder,
}

/// The storage for error correction with `PEERS` connections, `REPAIRS` repairs a group, and
/// datagrams of `MTU` bytes. It starts as all zeros, so as a static it costs no flash.
#[derive(Zeroable)]
pub struct FecMemory<const PEERS: usize, const REPAIRS: usize, const MTU: usize = 1200> {
    coders: [Coder; PEERS],
    sums: [[[[u8; MTU]; REPAIRS]; GROUPS]; PEERS],
}

impl<const PEERS: usize, const REPAIRS: usize, const MTU: usize> FecMemory<PEERS, REPAIRS, MTU> {
    /// Storage for [`Host::lend_fec`](crate::Host::lend_fec).
    pub const fn new() -> Self {
        bytemuck::zeroed()
    }
}

impl<const PEERS: usize, const REPAIRS: usize, const MTU: usize> Default
    for FecMemory<PEERS, REPAIRS, MTU>
{
    fn default() -> Self {
        Self::new()
    }
}

impl<const PEERS: usize, const REPAIRS: usize, const MTU: usize> fmt::Debug
    for FecMemory<PEERS, REPAIRS, MTU>
{
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "FecMemory<{PEERS}, {REPAIRS}, {MTU}>")
    }
}

pub(crate) struct Repairs<'m> {
    fec: Fec,
    coders: Table<'m, Coder>,
    sums: Table<'m, u8>,
    /// The bytes of one group's sums.
    group_len: usize,
}

impl<'m> Repairs<'m> {
    #[cfg(feature = "alloc")]
    pub(crate) fn allocate(fec: Fec, config: &Config) -> Result<Self, EnableError> {
        let group_len = group_len(fec, config)?;
        let coders = Table::zeroed(config.peers).ok_or(EnableError::OutOfMemory)?;
        let sums =
            Table::zeroed(config.peers * GROUPS * group_len).ok_or(EnableError::OutOfMemory)?;
        Ok(Self {
            fec,
            coders,
            sums,
            group_len,
        })
    }

    pub(crate) fn lent<const PEERS: usize, const REPAIRS: usize, const MTU: usize>(
        fec: Fec,
        config: &Config,
        memory: &'m mut FecMemory<PEERS, REPAIRS, MTU>,
    ) -> Result<Self, EnableError> {
        let group_len = group_len(fec, config)?;
        if PEERS < config.peers || REPAIRS * MTU < group_len {
            return Err(EnableError::MemoryTooSmall);
        }
        bytemuck::fill_zeroes(&mut memory.coders);
        let sums = memory
            .sums
            .as_flattened_mut()
            .as_flattened_mut()
            .as_flattened_mut();
        Ok(Self {
            fec,
            coders: Table::Lent(&mut memory.coders),
            sums: Table::Lent(sums),
            group_len,
        })
    }

    pub(crate) fn most(&self) -> u8 {
        self.fec.repairs
    }

    pub(super) fn clear(&mut self, slot: u16) {
        self.coders[usize::from(slot)] = Coder::zeroed();
    }

    /// A slot's coder, and the sums that it sends and receives.
    fn parts(&mut self, slot: u16) -> (&mut Coder, &mut [u8], &mut [u8]) {
        let len = GROUPS * self.group_len;
        let (sending, receiving) =
            self.sums[usize::from(slot) * len..][..len].split_at_mut(self.group_len);
        (&mut self.coders[usize::from(slot)], sending, receiving)
    }

    /// Adds `datagram` to the open group toward a peer that takes `most` repairs. A group that
    /// it begins gets repairs only if they are `wanted`.
    pub(crate) fn protect(
        &mut self,
        slot: u16,
        most: u8,
        wanted: bool,
        now: Instant,
        datagram: &[u8],
    ) -> Label {
        let (fec, (coder, sums, _)) = (self.fec.limited_to(most), self.parts(slot));
        coder.encoder.set_paused(!wanted);
        coder.encoder.protect(&fec, sums, now, datagram)
    }

    pub(crate) fn poll_repair(&mut self, slot: u16, most: u8, now: Instant) -> Option<Repair<'_>> {
        let (fec, (coder, sums, _)) = (self.fec.limited_to(most), self.parts(slot));
        coder.encoder.poll_repair(&fec, sums, now)
    }

    pub(crate) fn poll_timeout(&self, slot: u16) -> Option<Instant> {
        self.coders[usize::from(slot)].encoder.poll_timeout()
    }

    /// What to tell the peer of its datagrams' fate.
    pub(crate) fn loss(&self, slot: u16) -> u8 {
        self.coders[usize::from(slot)].decoder.loss()
    }

    pub(crate) fn handle_datagram(
        &mut self,
        slot: u16,
        datagram: &[u8],
        label: Option<Label>,
        loss: u8,
    ) {
        let (rows, (coder, _, sums)) = (self.most(), self.parts(slot));
        coder.encoder.handle_loss_report(loss);
        if let Some(label) = label {
            coder.decoder.handle_datagram(sums, rows, label, datagram);
        }
    }

    pub(crate) fn handle_repair(&mut self, slot: u16, repair: Repair<'_>) {
        let (rows, (coder, _, sums)) = (self.most(), self.parts(slot));
        coder.decoder.handle_repair(sums, rows, repair);
    }

    pub(crate) fn poll_rebuilt(&mut self, slot: u16) -> Option<&[u8]> {
        let (rows, (coder, _, sums)) = (self.most(), self.parts(slot));
        coder.decoder.poll_rebuilt(sums, rows)
    }
}

/// A sum fits an envelope, so it is shorter than the MTU.
fn group_len(fec: Fec, config: &Config) -> Result<usize, EnableError> {
    let is_valid = (1..=MAX_GROUP).contains(&fec.group) && (1..=MAX_REPAIRS).contains(&fec.repairs);
    is_valid
        .then_some(usize::from(fec.repairs) * config.mtu)
        .ok_or(EnableError::GroupSize)
}
