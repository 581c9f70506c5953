//! The file's layout: blocks of bytes, each followed by its CRC-32.

use super::{Cue, RecordError, ReplayError};
use crate::lockstep::{Commands, Inputs, MAX_INPUT, MAX_PLAYERS, Player, Tick};
use senet_transport::internal::CRC_32;

/// The bytes that every replay starts with. Whatever converts text changes some of them.
pub const MAGIC: [u8; 10] = *b"\x89senet\r\n\x1a\n";
/// The version of the format that is written, and the newest that is read.
pub const VERSION: u16 = 1;

/// The kinds of record.
pub(super) mod kind {
    pub const MATCH: u8 = 1;
    pub const KEYFRAME: u8 = 2;
    pub const TICK: u8 = 3;
    pub const END: u8 = 4;
}

const CRC_LEN: usize = 4;
const HEAD_LEN: usize = 9;

const _: () = assert!(MAX_PLAYERS <= u16::BITS as usize, "a seat is one bit of 16");
const _: () = assert!(
    MAX_INPUT <= u16::MAX as usize,
    "an input's length has 16 bits"
);

/// Where bytes go.
pub(super) type Sink<'s> = &'s mut dyn FnMut(&[u8]);

/// What the first record says.
#[derive(Clone, Copy, Debug)]
pub(super) struct Match<'a> {
    pub seed: u64,
    pub rate: u32,
    pub game: &'a str,
}

/// Writes the preamble and the first record.
pub(super) fn write_match(about: Match<'_>, out: Sink<'_>) -> Result<(), RecordError> {
    let game = about.game.as_bytes();
    u16::try_from(game.len()).map_err(|_| RecordError::TooLong)?;
    write_block(out, |out| {
        out(&MAGIC);
        out(&VERSION.to_le_bytes());
    });
    write_record(kind::MATCH, 0, out, |out| {
        out(&about.seed.to_le_bytes());
        out(&about.rate.to_le_bytes());
        out(game);
    })
}

pub(super) fn write_keyframe(
    tick: Tick,
    state: &[u8],
    hash: u64,
    out: Sink<'_>,
) -> Result<(), RecordError> {
    write_record(kind::KEYFRAME, tick, out, |out| {
        out(&hash.to_le_bytes());
        out(state);
    })
}

pub(super) fn write_tick(inputs: &Inputs<'_>, hash: u64, out: Sink<'_>) -> Result<(), RecordError> {
    let (mut present, mut acting) = (0u16, 0u16);
    for (player, commands) in inputs.iter() {
        present |= 1 << player.index();
        acting |= u16::from(!commands.is_empty()) << player.index();
    }
    write_record(kind::TICK, inputs.tick(), out, |out| {
        out(&hash.to_le_bytes());
        out(&present.to_le_bytes());
        out(&acting.to_le_bytes());
        for (_, commands) in inputs.iter().filter(|(_, commands)| !commands.is_empty()) {
            out(&(commands.as_bytes().len() as u16).to_le_bytes());
            out(commands.as_bytes());
        }
    })
}

pub(super) fn write_end(tick: Tick, out: Sink<'_>) {
    write_head(kind::END, tick, 0, out);
    write_block(out, |_| {});
}

/// Runs `body` twice: to measure it, and to write it.
fn write_record(
    kind: u8,
    tick: Tick,
    out: Sink<'_>,
    body: impl Fn(Sink<'_>),
) -> Result<(), RecordError> {
    let mut len = 0;
    body(&mut |bytes| len += bytes.len());
    let len = u32::try_from(len).map_err(|_| RecordError::TooLong)?;
    write_head(kind, tick, len, out);
    write_block(out, body);
    Ok(())
}

/// A block of its own, so that a damaged length is not taken for a file that was cut short.
fn write_head(kind: u8, tick: Tick, len: u32, out: Sink<'_>) {
    write_block(out, |out| {
        out(&[kind]);
        out(&tick.to_le_bytes());
        out(&len.to_le_bytes());
    });
}

fn write_block(out: Sink<'_>, content: impl Fn(Sink<'_>)) {
    let mut digest = CRC_32.digest();
    content(&mut |bytes| {
        digest.update(bytes);
        out(bytes);
    });
    out(&digest.finalize().to_le_bytes());
}

/// Why the next block cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum BlockError {
    /// The writer never got to its end.
    CutShort,
    Corrupt,
}

/// Checks the preamble, and returns the records that follow it.
pub(super) fn read_preamble(bytes: &[u8]) -> Result<&[u8], ReplayError> {
    let mut rest = bytes;
    let block = take_checked_block(&mut rest, MAGIC.len() + size_of_val(&VERSION));
    if !bytes.starts_with(&MAGIC) && !MAGIC.starts_with(before_zeros(bytes)) {
        return Err(if was_converted(bytes) {
            ReplayError::Converted
        } else {
            ReplayError::NotAReplay
        });
    }
    match block.map(|block| block.last_chunk().copied().map(u16::from_le_bytes)) {
        Ok(Some(VERSION)) => Ok(rest),
        Ok(Some(version)) if version > VERSION => Err(ReplayError::Newer { version }),
        Err(BlockError::CutShort) => Err(ReplayError::Empty),
        _ => Err(ReplayError::Corrupt {
            offset: 0,
            tick: None,
        }),
    }
}

/// Whether the magic's name, a line end and Ctrl-Z are near the start, in any encoding.
fn was_converted(bytes: &[u8]) -> bool {
    let start = bytes.iter().take(4 * MAGIC.len());
    let kept = start.filter(|byte| byte.is_ascii_lowercase() || **byte == 0x1a);
    kept.take(6).eq(b"senet\x1a")
}

/// A record whose body has yet to be understood.
#[derive(Clone, Copy, Debug)]
pub(super) struct Record<'a> {
    pub kind: u8,
    pub tick: Tick,
    pub body: &'a [u8],
}

impl<'a> Record<'a> {
    /// Takes the next record off `rest`, and checks its CRCs.
    pub fn take_checked(rest: &mut &'a [u8]) -> Result<Self, BlockError> {
        Self::take_with(rest, take_checked_block)
    }

    /// Takes the next record off bytes that were checked before, without reading its body.
    pub fn take(rest: &mut &'a [u8]) -> Option<Self> {
        Self::take_with(rest, |rest, len| Ok(take_block(rest, len)?.0)).ok()
    }

    fn take_with(
        rest: &mut &'a [u8],
        block: impl Fn(&mut &'a [u8], usize) -> Result<&'a [u8], BlockError>,
    ) -> Result<Self, BlockError> {
        let mut head = block(rest, HEAD_LEN)?;
        let mut fields = || Some((take(&mut head)?, take(&mut head)?, take(&mut head)?));
        let ([kind], tick, len) = fields().ok_or(BlockError::Corrupt)?;
        let len = usize::try_from(u32::from_le_bytes(len)).map_err(|_| BlockError::CutShort)?;
        Ok(Self {
            kind,
            tick: Tick::from_le_bytes(tick),
            body: block(rest, len)?,
        })
    }

    /// What it says, if it is a valid first record.
    pub fn to_match(self) -> Option<Match<'a>> {
        let mut body = self.body;
        let about = Match {
            seed: u64::from_le_bytes(take(&mut body)?),
            rate: u32::from_le_bytes(take(&mut body)?),
            game: str::from_utf8(body).ok()?,
        };
        let is_first = (self.kind, self.tick) == (kind::MATCH, 0);
        (is_first && u16::try_from(body.len()).is_ok()).then_some(about)
    }

    /// What it tells the game, if it is a valid keyframe or tick.
    pub fn to_cue(self, seed: u64) -> Option<Cue<'a>> {
        let (tick, mut body) = (self.tick, self.body);
        let hash = u64::from_le_bytes(take(&mut body)?);
        match self.kind {
            kind::KEYFRAME => Some(Cue::Load {
                tick,
                state: body,
                hash,
            }),
            kind::TICK => {
                let inputs = read_inputs(Inputs::new(tick, seed), body)?;
                Some(Cue::Advance { inputs, hash })
            }
            _ => None,
        }
    }
}

fn read_inputs<'a>(mut inputs: Inputs<'a>, mut body: &'a [u8]) -> Option<Inputs<'a>> {
    let present = u16::from_le_bytes(take(&mut body)?);
    let acting = u16::from_le_bytes(take(&mut body)?);
    for seat in (0..u16::BITS as usize).filter(|seat| present >> seat & 1 == 1) {
        let mut commands = Commands::EMPTY;
        if acting >> seat & 1 == 1 {
            let len = u16::from_le_bytes(take(&mut body)?);
            commands = Commands::from_bytes(body.split_off(..usize::from(len))?)
                .filter(|commands| !commands.is_empty())?;
        }
        inputs = inputs.with(Player::new(seat)?, commands);
    }
    (body.is_empty() && acting & !present == 0).then_some(inputs)
}

fn take<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    rest.split_off(..N)?.try_into().ok()
}

fn take_block<'a>(
    rest: &mut &'a [u8],
    len: usize,
) -> Result<(&'a [u8], [u8; CRC_LEN]), BlockError> {
    let content = rest.split_off(..len).ok_or(BlockError::CutShort)?;
    Ok((content, take(rest).ok_or(BlockError::CutShort)?))
}

fn take_checked_block<'a>(rest: &mut &'a [u8], len: usize) -> Result<&'a [u8], BlockError> {
    let (content, stored) = take_block(rest, len)?;
    let expected = CRC_32.checksum(content).to_le_bytes();
    if stored == expected {
        return Ok(content);
    }
    if expected.starts_with(before_zeros(&stored)) && before_zeros(rest).is_empty() {
        Err(BlockError::CutShort)
    } else {
        Err(BlockError::Corrupt)
    }
}

/// `bytes` without the zeros at their end. After a power cut a file can be longer than what reached
/// the disk, and the rest reads as zeros.
pub(super) fn before_zeros(mut bytes: &[u8]) -> &[u8] {
    while let [start @ .., 0] = bytes {
        bytes = start;
    }
    bytes
}
