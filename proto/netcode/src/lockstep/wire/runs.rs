//! Runs of records or frames, each coded against the one before it. A repeat is one bit.

use core::ops::Range;

use super::PACKET_BUDGET;
use crate::codec::{DecodeError, EncodeError, Reader, Writer};
use crate::lockstep::store::{Records, STREAM_WINDOW, Streams};
use crate::lockstep::{Commands, Player, Tick};

/// The most frames in a run.
const MAX_FRAMES: u32 = 1024;

/// The bytes that the codec moves in one step.
const WORD: usize = 7;

fn is_spent(writer: &Writer<'_>) -> bool {
    writer.bit_len() >= PACKET_BUDGET * 8
}

/// Writes the records of `ticks`, or as many as the packet takes. Returns the first one left out.
pub(in crate::lockstep) fn write_records(
    writer: &mut Writer<'_>,
    streams: &Streams<'_>,
    player: Player,
    ticks: Range<Tick>,
) -> Result<Tick, EncodeError> {
    let (mut next, mut previous) = (ticks.start, &[][..]);
    while next < ticks.end && (next == ticks.start || !is_spent(writer)) {
        let record = streams.get(player, next).ok_or(EncodeError::Invalid)?;
        if record == previous {
            writer.write_bool(false)?;
        } else {
            writer.write_bits(0b01, 2)?;
            write_change(writer, previous, record)?;
        }
        (next, previous) = (next + 1, record);
    }
    writer.write_bits(0b11, 2)?;
    Ok(next)
}

/// Writes the frames of `ticks`, or as many as the packet takes. Returns the first one left out.
pub(in crate::lockstep) fn write_frames(
    writer: &mut Writer<'_>,
    frames: &Records<'_>,
    ticks: Range<Tick>,
) -> Result<Tick, EncodeError> {
    let (mut next, end) = (ticks.start, ticks.end.min(ticks.start + MAX_FRAMES));
    while next < end && (next == ticks.start || !is_spent(writer)) {
        let pair = |player| {
            let previous = (next > ticks.start).then(|| frames.get(next - 1, player));
            (previous.flatten(), frames.get(next, player))
        };
        if frames.seats().map(pair).all(|(old, new)| old == new) {
            writer.write_bool(false)?;
        } else {
            writer.write_bits(0b01, 2)?;
            for (old, new) in frames.seats().map(pair) {
                writer.write_bool(old != new)?;
                if old == new {
                    continue;
                }
                writer.write_bool(new.is_some())?;
                if let Some(new) = new {
                    write_gamma(writer, new.lag)?;
                    write_change(writer, old.map_or(&[], |old| old.bytes), new.bytes)?;
                }
            }
        }
        next += 1;
    }
    writer.write_bits(0b11, 2)?;
    Ok(next)
}

/// What comes next in a run.
enum Item {
    Repeat,
    Change,
    End,
}

#[inline]
fn read_item(reader: &mut Reader<'_>, allowance: &mut u32) -> Result<Item, DecodeError> {
    let item = match reader.read_bool()? {
        false => Item::Repeat,
        true if reader.read_bool()? => return Ok(Item::End),
        true => Item::Change,
    };
    *allowance = allowance.checked_sub(1).ok_or(DecodeError::TooLong)?;
    Ok(item)
}

/// Reads a run of records, each over the last in `space`.
pub(in crate::lockstep) struct RecordReader {
    len: usize,
    allowance: u32,
}

impl RecordReader {
    pub fn new() -> Self {
        Self {
            len: 0,
            allowance: STREAM_WINDOW,
        }
    }

    #[inline]
    pub fn next<'s>(
        &mut self,
        reader: &mut Reader<'_>,
        space: &'s mut [u8],
    ) -> Result<Option<&'s [u8]>, DecodeError> {
        match read_item(reader, &mut self.allowance)? {
            Item::End => return Ok(None),
            Item::Change => self.len = read_change(reader, space, self.len)?,
            Item::Repeat => {}
        }
        Ok(Some(&space[..self.len]))
    }
}

/// Reads a run of frames, each over the last in a ring of one.
pub(in crate::lockstep) struct FrameReader {
    allowance: u32,
}

impl FrameReader {
    pub fn new(frame: &mut Records<'_>) -> Self {
        for player in frame.seats() {
            frame.set(0, player, None);
        }
        Self {
            allowance: MAX_FRAMES,
        }
    }

    /// Whether there was another frame.
    pub fn next(
        &mut self,
        reader: &mut Reader<'_>,
        frame: &mut Records<'_>,
    ) -> Result<bool, DecodeError> {
        match read_item(reader, &mut self.allowance)? {
            Item::End => return Ok(false),
            Item::Repeat => return Ok(true),
            Item::Change => {}
        }
        for player in frame.seats() {
            if !reader.read_bool()? {
                continue;
            }
            if !reader.read_bool()? {
                frame.set(0, player, None);
                continue;
            }
            let (lag, salt) = (read_gamma(reader)?, frame.salt());
            let old_len = frame.get(0, player).map_or(0, |old| old.bytes.len());
            let space = frame.space(0, player);
            let len = read_change(reader, space, old_len)?;
            let commands = space[..len].get(salt..).and_then(Commands::from_bytes);
            commands.ok_or(DecodeError::Invalid)?;
            frame.seal(0, player, len, lag);
        }
        Ok(true)
    }
}

/// Writes `new` as the bytes that differ from `old`, or whole if that is no longer.
fn write_change(writer: &mut Writer<'_>, old: &[u8], new: &[u8]) -> Result<(), EncodeError> {
    let pairs = || old.iter().zip(new);
    let patch = old.len() == new.len() && pairs().filter(|(a, b)| a == b).count() * 8 >= new.len();
    writer.write_bool(patch)?;
    if patch {
        return pairs().try_for_each(|(&old, &new)| match old == new {
            true => writer.write_bool(false),
            false => writer.write_bits(u64::from(new) << 1 | 1, 9),
        });
    }
    write_gamma(writer, new.len() as u32)?;
    new.chunks(WORD).try_for_each(|chunk| {
        let mut word = [0; 8];
        word[..chunk.len()].copy_from_slice(chunk);
        writer.write_bits(u64::from_le_bytes(word), chunk.len() as u32 * 8)
    })
}

/// Changes the first `len` bytes of `space` into the next record, and returns its length.
fn read_change(
    reader: &mut Reader<'_>,
    space: &mut [u8],
    len: usize,
) -> Result<usize, DecodeError> {
    if reader.read_bool()? {
        for byte in &mut space[..len] {
            if reader.read_bool()? {
                *byte = reader.read_bits(8)? as u8;
            }
        }
        return Ok(len);
    }
    let len = read_gamma(reader)? as usize;
    for chunk in space
        .get_mut(..len)
        .ok_or(DecodeError::TooLong)?
        .chunks_mut(WORD)
    {
        let word = reader.read_bits(chunk.len() as u32 * 8)?.to_le_bytes();
        chunk.copy_from_slice(&word[..chunk.len()]);
    }
    Ok(len)
}

/// Elias's gamma code of `value + 1`: one bit for 0, three for 1 and 2, and so on.
fn write_gamma(writer: &mut Writer<'_>, value: u32) -> Result<(), EncodeError> {
    let number = u64::from(value) + 1;
    let width = number.ilog2();
    writer.write_bits(1 << width, width + 1)?;
    writer.write_bits(number - (1 << width), width)
}

fn read_gamma(reader: &mut Reader<'_>) -> Result<u32, DecodeError> {
    for width in 0..=u32::BITS {
        if reader.read_bool()? {
            let number = (1 << width) + reader.read_bits(width)?;
            return u32::try_from(number - 1).map_err(|_| DecodeError::OutOfRange);
        }
    }
    Err(DecodeError::OutOfRange)
}
