//! Inputs by tick and seat.

use core::ops::Range;

use super::{Arena, Table};
use crate::lockstep::{Commands, Inputs, MAX_PLAYERS, Player, Tick};

/// How many records a stream holds.
pub(in crate::lockstep) const STREAM_WINDOW: u32 = 256;

/// A slot starts with its length plus one, or 0 for an empty seat, in 2 bytes, and its lag in 4.
const HEADER: usize = 6;

/// One seat's part of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::lockstep) struct Record<'a> {
    /// The salt, under commit and reveal, and then the commands.
    pub bytes: &'a [u8],
    /// How many inputs meant for this bucket or an earlier one are in neither. It tells a new leader
    /// where the old one stopped.
    pub lag: u32,
}

impl<'a> From<&'a [u8]> for Record<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self { bytes, lag: 0 }
    }
}

/// A ring of frames.
#[derive(Debug)]
pub(in crate::lockstep) struct Records<'m> {
    table: Table<'m>,
    seats: usize,
    slot: usize,
    salt: usize,
}

impl<'m> Records<'m> {
    pub fn new(arena: &mut Arena<'m>, rows: u32, seats: usize, record: usize, salt: usize) -> Self {
        let slot = HEADER + record;
        Self {
            table: arena.table(rows, seats * slot),
            seats,
            slot,
            salt,
        }
    }

    pub fn seats(&self) -> impl Iterator<Item = Player> + use<> {
        Player::first(self.seats)
    }

    /// The bytes before the commands in each record.
    pub fn salt(&self) -> usize {
        self.salt
    }

    #[inline]
    pub fn get(&self, tick: Tick, player: Player) -> Option<Record<'_>> {
        let slot = self.table.row(tick).get(player.index() * self.slot..)?;
        let (&[low, high, lag @ ..], bytes) = slot.split_first_chunk::<HEADER>()?;
        let len = u16::from_le_bytes([low, high]).checked_sub(1)?;
        Some(Record {
            bytes: &bytes[..len.into()],
            lag: u32::from_le_bytes(lag),
        })
    }

    pub fn set(&mut self, tick: Tick, player: Player, record: Option<Record<'_>>) {
        let Some(Record { bytes, lag }) = record else {
            return self.slot_mut(tick, player)[..HEADER].fill(0);
        };
        self.space(tick, player)[..bytes.len()].copy_from_slice(bytes);
        self.seal(tick, player, bytes.len(), lag);
    }

    /// Room for a record, which still holds the last one. Follow with [`seal`](Self::seal).
    pub fn space(&mut self, tick: Tick, player: Player) -> &mut [u8] {
        &mut self.slot_mut(tick, player)[HEADER..]
    }

    pub fn seal(&mut self, tick: Tick, player: Player, len: usize, lag: u32) {
        let slot = self.slot_mut(tick, player);
        slot[..2].copy_from_slice(&(len as u16 + 1).to_le_bytes());
        slot[2..HEADER].copy_from_slice(&lag.to_le_bytes());
    }

    pub fn copy_frame(&mut self, tick: Tick, source: &Records<'_>) {
        for player in self.seats() {
            self.set(tick, player, source.get(tick, player));
        }
    }

    pub fn inputs(&self, tick: Tick, seed: u64) -> Inputs<'_> {
        self.seats()
            .fold(Inputs::new(tick, seed), |inputs, player| {
                match self.get(tick, player) {
                    Some(record) => {
                        inputs.with(player, Commands::checked(&record.bytes[self.salt..]))
                    }
                    None => inputs,
                }
            })
    }

    #[inline]
    fn slot_mut(&mut self, tick: Tick, player: Player) -> &mut [u8] {
        let start = player.index() * self.slot;
        &mut self.table.row_mut(tick)[start..start + self.slot]
    }
}

/// The frames that are final.
#[derive(Debug)]
pub(in crate::lockstep) struct Log<'m> {
    /// The row after the last is free, for making the next frame in.
    pub frames: Records<'m>,
    held: Range<Tick>,
    capacity: u32,
}

impl<'m> Log<'m> {
    pub fn new(frames: Records<'m>, capacity: u32) -> Self {
        Self {
            frames,
            held: 0..0,
            capacity,
        }
    }

    pub fn start(&self) -> Tick {
        self.held.start
    }

    pub fn end(&self) -> Tick {
        self.held.end
    }

    pub fn holds(&self, tick: Tick) -> bool {
        self.held.contains(&tick)
    }

    pub fn last(&self, player: Player) -> Option<Record<'_>> {
        self.frames.get(self.held.clone().next_back()?, player)
    }

    pub fn restart(&mut self, tick: Tick) {
        self.held = tick..tick;
    }

    /// Makes the frame after the last one final.
    pub fn extend(&mut self) {
        self.held.end += 1;
        self.held.start = self.start().max(self.end().saturating_sub(self.capacity));
    }
}

/// The last [`STREAM_WINDOW`] records that each player made.
#[derive(Debug)]
pub(in crate::lockstep) struct Streams<'m> {
    records: Records<'m>,
    held: [Range<Tick>; MAX_PLAYERS],
}

impl<'m> Streams<'m> {
    pub fn new(arena: &mut Arena<'m>, seats: usize, record: usize) -> Self {
        Self {
            records: Records::new(arena, STREAM_WINDOW, seats, record, 0),
            held: [const { 0..0 }; MAX_PLAYERS],
        }
    }

    pub fn start(&self, player: Player) -> Tick {
        self.held[player.index()].start
    }

    pub fn end(&self, player: Player) -> Tick {
        self.held[player.index()].end
    }

    #[inline]
    pub fn get(&self, player: Player, tick: Tick) -> Option<&[u8]> {
        let held = &self.held[player.index()];
        if tick < held.start || tick >= held.end {
            return None;
        }
        Some(self.records.get(tick, player)?.bytes)
    }

    pub fn last(&self, player: Player) -> Option<&[u8]> {
        self.get(player, self.end(player).checked_sub(1)?)
    }

    pub fn push(&mut self, player: Player, bytes: &[u8]) {
        let held = &mut self.held[player.index()];
        self.records.set(held.end, player, Some(bytes.into()));
        held.end += 1;
        held.start = held.start.max(held.end.saturating_sub(STREAM_WINDOW));
    }

    pub fn restart(&mut self, player: Player, tick: Tick) {
        self.held[player.index()] = tick..tick;
    }

    /// Stops waiting for the records before `tick`.
    pub fn skip_to(&mut self, player: Player, tick: Tick) {
        if self.end(player) < tick {
            self.restart(player, tick);
        }
    }
}
