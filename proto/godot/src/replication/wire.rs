//! The messages of spawners and synchronizers. A state is compact values, back to back.

use alloc::vec::Vec;

use super::Source;
use crate::bytes::{self, Reader, Writer};
use crate::packet::{DESPAWN, SPAWN, SYNC, command};
use crate::variant::{Decoder, Encoder};
use crate::{DecodeError, EncodeError, Variant, Version};

const DELTA_FLAG: u8 = 1 << 4;
/// In place of a scene's index.
const CUSTOM: u8 = 255;

/// Set in the id of a synchronizer that no spawn announced. The rest is the cache id of its path.
pub const BY_PATH: u32 = 1 << 31;

#[derive(Clone, Debug, PartialEq)]
pub enum Update<'a> {
    Spawn(Spawn<'a>),
    Despawn {
        net_id: u32,
    },
    /// Unreliable, with every "always" property.
    Sync {
        counter: u16,
        entries: Vec<Entry<'a>>,
    },
    /// Reliable, with the "on change" properties that each entry's mask names.
    Delta(Vec<Entry<'a>>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Spawn<'a> {
    /// The cache id of the spawner's path.
    pub spawner: u32,
    pub net_id: u32,
    /// The ids of the synchronizers that the sender owns.
    pub synchronizers: Vec<u32>,
    pub name: &'a str,
    pub source: Source<'a>,
    pub state: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry<'a> {
    pub synchronizer: u32,
    /// In a delta only.
    pub mask: Option<u64>,
    pub state: &'a [u8],
}

impl<'a> Update<'a> {
    /// The most bytes that come before the first entry.
    pub const HEADER_LEN: usize = 3;

    pub fn parse(bytes: &'a [u8]) -> Result<Self, DecodeError> {
        let mut reader = Reader::new(bytes);
        let first = reader.get()?;
        Ok(match command(first) {
            SPAWN => Self::Spawn(Spawn::parse(reader)?),
            DESPAWN => Self::Despawn {
                net_id: reader.get()?,
            },
            SYNC if first & DELTA_FLAG != 0 => Self::Delta(Entry::parse_all(reader, true)?),
            SYNC => Self::Sync {
                counter: reader.get()?,
                entries: Entry::parse_all(reader, false)?,
            },
            _ => return Err(DecodeError::Invalid("command")),
        })
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>, EncodeError> {
        bytes::to_vec(|writer| {
            match self {
                Self::Spawn(spawn) => spawn.emit(writer)?,
                Self::Despawn { net_id } => {
                    writer.put(DESPAWN);
                    writer.put(*net_id);
                }
                Self::Sync { counter, entries } => {
                    writer.put(SYNC);
                    writer.put(*counter);
                    entries.iter().for_each(|entry| entry.emit(writer));
                }
                Self::Delta(entries) => {
                    writer.put(SYNC | DELTA_FLAG);
                    entries.iter().for_each(|entry| entry.emit(writer));
                }
            }
            Ok(())
        })
    }
}

impl<'a> Spawn<'a> {
    fn parse(mut reader: Reader<'a>) -> Result<Self, DecodeError> {
        let scene = reader.get()?;
        let [spawner, net_id, count] = reader.get::<[u32; 3]>()?;
        let name_len = reader.count()?;
        let synchronizers = (0..count).map(|_| reader.get()).collect::<Result<_, _>>()?;
        let name = bytes::until_nul(reader.bytes(name_len)?)?;
        let source = match scene {
            CUSTOM => Source::Custom(next_value(&mut reader.sized()?)?.0),
            index => Source::Listed(index),
        };
        Ok(Self {
            spawner,
            net_id,
            synchronizers,
            name,
            source,
            state: reader.rest(),
        })
    }

    fn emit(&self, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
        let scene = match self.source {
            Source::Listed(index) => index,
            Source::Custom(_) => CUSTOM,
        };
        writer.put([SPAWN, scene]);
        writer.put([self.spawner, self.net_id]);
        writer.count(self.synchronizers.len());
        writer.count(self.name.len() + 1);
        self.synchronizers.iter().for_each(|&id| writer.put(id));
        writer.terminated(self.name)?;
        if let Source::Custom(argument) = self.source {
            let argument = compact(argument)?;
            writer.count(argument.len());
            writer.bytes(&argument);
        }
        writer.bytes(self.state);
        Ok(())
    }
}

impl<'a> Entry<'a> {
    fn parse_all(mut reader: Reader<'a>, masked: bool) -> Result<Vec<Self>, DecodeError> {
        let mut entries = Vec::new();
        while !reader.rest().is_empty() {
            entries.push(Self {
                synchronizer: reader.get()?,
                mask: masked.then(|| reader.get()).transpose()?,
                state: reader.sized()?,
            });
        }
        Ok(entries)
    }

    fn emit(&self, writer: &mut Writer<'_>) {
        writer.put(self.synchronizer);
        self.mask.into_iter().for_each(|mask| writer.put(mask));
        writer.count(self.state.len());
        writer.bytes(self.state);
    }

    pub fn wire_len(&self) -> usize {
        let mut counter = Writer::new(&mut []);
        self.emit(&mut counter);
        counter.position()
    }
}

pub fn compact(value: Variant<'_>) -> Result<Vec<u8>, EncodeError> {
    bytes::to_vec(|writer| Encoder::new(Version::V4, writer).compact(&value))
}

/// Takes the first value off `state`, along with its bytes.
pub fn next_value<'a>(state: &mut &'a [u8]) -> Result<(Variant<'a>, &'a [u8]), DecodeError> {
    let mut decoder = Decoder::new(Version::V4, state);
    let value = decoder.compact()?;
    let (bytes, rest) = state.split_at(state.len() - decoder.reader.rest().len());
    *state = rest;
    Ok((value, bytes))
}
