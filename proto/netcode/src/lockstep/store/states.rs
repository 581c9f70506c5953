//! Saved states.

use super::{Arena, Table};
use crate::codec::{self, Encode, EncodeError};
use crate::lockstep::{Tick, TooLong};

/// A row starts with its tick plus one, or 0 if it is unused, and its length, in 4 bytes each.
const HEADER: usize = 8;

/// A ring of states whose ticks are `interval` apart.
#[derive(Debug)]
pub(in crate::lockstep) struct States<'m> {
    table: Table<'m>,
    interval: u32,
}

impl<'m> States<'m> {
    pub fn new(arena: &mut Arena<'m>, count: u32, interval: u32, max_state: usize) -> Self {
        Self {
            table: arena.table(count, HEADER + max_state),
            interval,
        }
    }

    pub fn get(&self, tick: Tick) -> Option<&[u8]> {
        let (held, state) = self.at(tick / self.interval)?;
        (held == tick).then_some(state)
    }

    /// The tick of the newest state that is no later than `limit`.
    pub fn latest(&self, limit: Tick) -> Option<Tick> {
        let ticks = (0..self.table.rows()).filter_map(|row| Some(self.at(row)?.0));
        ticks.filter(|&tick| tick <= limit).max()
    }

    /// Stores a state that is known to fit.
    pub fn put(&mut self, tick: Tick, state: &[u8]) {
        self.put_from(tick, 0, state);
    }

    /// Replaces the state of `tick` from `offset` on, with bytes that are known to fit.
    pub fn put_from(&mut self, tick: Tick, offset: usize, bytes: &[u8]) {
        let row = self.table.row_mut(tick / self.interval);
        let len = offset + bytes.len();
        row[..4].copy_from_slice(&(tick + 1).to_le_bytes());
        row[4..HEADER].copy_from_slice(&(len as u32).to_le_bytes());
        row[HEADER..][offset..len].copy_from_slice(bytes);
    }

    pub fn writer<'a>(&'a mut self, tick: Tick, overflowed: &'a mut bool) -> StateWriter<'a> {
        self.put(tick, &[]);
        let (header, space) = self
            .table
            .row_mut(tick / self.interval)
            .split_at_mut(HEADER);
        StateWriter {
            tick,
            stored_len: &mut header[4..],
            space,
            len: 0,
            overflowed,
        }
    }

    pub fn clear(&mut self) {
        for row in 0..self.table.rows() {
            self.table.row_mut(row)[..HEADER].fill(0);
        }
    }

    fn at(&self, row: u32) -> Option<(Tick, &[u8])> {
        let (tag, rest) = self.table.row(row).split_first_chunk()?;
        let (len, state) = rest.split_first_chunk()?;
        let tick = u32::from_le_bytes(*tag).checked_sub(1)?;
        Some((tick, &state[..u32::from_le_bytes(*len) as usize]))
    }
}

/// Takes the game's present state, in as many chunks as it likes.
///
/// A state that exceeds [`max_state`](crate::lockstep::SessionConfig::max_state) ends the session.
#[derive(Debug)]
pub struct StateWriter<'a> {
    tick: Tick,
    stored_len: &'a mut [u8],
    space: &'a mut [u8],
    len: usize,
    overflowed: &'a mut bool,
}

impl StateWriter<'_> {
    /// The number of the state.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// Appends `bytes`.
    pub fn write(&mut self, bytes: &[u8]) -> Result<(), TooLong> {
        let limit = self.space.len();
        let Some(space) = self.space[self.len..].get_mut(..bytes.len()) else {
            *self.overflowed = true;
            return Err(TooLong { limit });
        };
        space.copy_from_slice(bytes);
        self.grow(bytes.len());
        Ok(())
    }

    /// Appends `value` in the codec's format, padded to a whole byte.
    pub fn encode<T: Encode + ?Sized>(&mut self, value: &T) -> Result<(), EncodeError> {
        let written = codec::encode(value, &mut self.space[self.len..]).map(<[u8]>::len);
        *self.overflowed |= written == Err(EncodeError::Full);
        written.map(|len| self.grow(len))
    }

    fn grow(&mut self, len: usize) {
        self.len += len;
        self.stored_len
            .copy_from_slice(&(self.len as u32).to_le_bytes());
    }
}
