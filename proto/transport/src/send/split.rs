//! Sends a record again that no longer fits a datagram, because the path's MTU has fallen.
//!
//! Its commands have their numbers, and cannot be cut anew. So they go one by one, and toward a senet
//! peer one that is itself too long goes in parts.

use super::emit::write_command;
use super::record::{Commands, SentFlags, Source};
use crate::store::{Block, Cursor, Kind, Pool};
use crate::wire::extension::{self, Extension};
use crate::wire::{BufferFull, Carrier, Fragment, Sequence, Writer};

/// What a part has besides its payload.
const PART_OVERHEAD: usize = Extension::OVERHEAD + 1 + Fragment::OVERHEAD;
/// A shorter part waits for the next datagram.
const SHORTEST_PART: usize = 32;

/// Why a record was not written to its end.
pub(super) enum Unfinished {
    DatagramFull,
    /// Its next command is too long, and the peer takes no parts.
    Oversize,
}

impl From<BufferFull> for Unfinished {
    fn from(_: BufferFull) -> Self {
        Self::DatagramFull
    }
}

/// How far the first lost record has been written.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Split {
    /// The bytes of the next command's payload.
    offset: u16,
    commands: u8,
}

impl Split {
    /// Writes more of `block`. `room` is that of an empty datagram.
    #[cold]
    pub(super) fn write(
        &mut self,
        pool: &Pool<'_>,
        block: Block,
        room: u32,
        takes_parts: bool,
        writer: &mut Writer<'_>,
    ) -> Result<(), Unfinished> {
        let record = &pool[block];
        let (key, commands): (_, &Commands) = (record.node.key, record.tail());
        let (first, unordered) = (
            key.number.minus(commands.acked.into()),
            commands.is(SentFlags::UNORDERED),
        );
        for (index, (data, len, fragment)) in
            payloads(pool, block).enumerate().skip(self.commands.into())
        {
            let (carrier, sequence) = (
                fragment.map_or(Carrier::Reliable, Carrier::Fragment),
                first.plus(index as u16),
            );
            let whole = carrier.header(key.channel, sequence, unordered, len);
            if self.offset == 0 && whole.command_len() <= room as usize {
                write_command(pool, whole, data, writer)?;
            } else if !takes_parts {
                return Err(Unfinished::Oversize);
            } else {
                let message = fragment.unwrap_or(Fragment {
                    start: Sequence(0),
                    count: 1,
                    number: 0,
                    total: len.into(),
                    offset: 0,
                });
                while self.offset < len {
                    let left = usize::from(len - self.offset);
                    let part = left.min(writer.room().saturating_sub(PART_OVERHEAD));
                    if part < left.min(SHORTEST_PART) {
                        return Err(Unfinished::DatagramFull);
                    }
                    let carrier = Carrier::Fragment(Fragment {
                        offset: message.offset + u32::from(self.offset),
                        ..message
                    });
                    let mut fields = extension::begin(
                        Extension::PART,
                        PART_OVERHEAD - Extension::OVERHEAD + part,
                        writer,
                    )?;
                    fields.array([u8::from(part == left)]);
                    let payload = carrier
                        .header(key.channel, sequence, unordered, part as u16)
                        .write(fields.into_rest());
                    pool.read(pool.skip(data, self.offset.into()), payload);
                    self.offset += part as u16;
                }
            }
            (self.commands, self.offset) = (self.commands + 1, 0);
        }
        Ok(())
    }
}

/// Where each command of a record has its payload, how long that is, and its place in its message.
fn payloads(
    pool: &Pool<'_>,
    block: Block,
) -> impl Iterator<Item = (Cursor, u16, Option<Fragment>)> {
    let record = &pool[block];
    let (commands, mut header): (&Commands, _) = (record.tail(), Cursor::payload_of(block));
    (0..commands.count).map(move |_| {
        if record.node.kind == Kind::SLICE {
            let source: &Source = record.head();
            return (source.data, commands.payload_len, source.fragment());
        }
        let mut bytes = [0; Carrier::whole_overhead(true)];
        let data = pool.read(header, &mut bytes);
        let [.., high, low] = bytes;
        let len = u16::from_be_bytes([high, low]);
        header = pool.skip(data, len.into());
        (data, len, None)
    })
}
