//! Writes the commands that a record stands for.

use super::record::{Commands, SentFlags, Source};
use crate::store::{Block, Cursor, Pool};
use crate::wire::{BufferFull, Carrier, DataHeader, Writer, run};

/// Copies the `len` bytes of the run `block`, and returns them to be numbered.
// Saves 10 instructions a run.
#[inline(always)]
pub(super) fn copy_run<'w>(
    pool: &Pool<'_>,
    block: Block,
    len: u16,
    writer: &'w mut Writer<'_>,
) -> Result<&'w mut [u8], BufferFull> {
    let bytes = writer.claim(len.into())?;
    pool.read(Cursor::payload_of(block), bytes);
    Ok(bytes)
}

/// Writes one command whose payload lies at `data`, and returns the position after that.
// Saves 40 instructions a fragment.
#[cfg_attr(not(target_os = "none"), inline(always))]
pub(super) fn write_command(
    pool: &Pool<'_>,
    header: DataHeader,
    data: Cursor,
    writer: &mut Writer<'_>,
) -> Result<Cursor, BufferFull> {
    Ok(pool.read(data, header.write(writer.claim(header.command_len())?)))
}

/// Writes the reliable commands of a run or a slice that has its numbers.
pub(super) fn write_reliable(
    pool: &Pool<'_>,
    block: Block,
    writer: &mut Writer<'_>,
) -> Result<(), BufferFull> {
    let record = &pool[block];
    let (key, commands): (_, &Commands) = (record.node.key, record.tail());
    if record.node.kind.is_run() {
        run::number_reliable(
            copy_run(pool, block, commands.len, writer)?,
            commands.count,
            key.number.minus(commands.acked.into()),
        );
        return Ok(());
    }
    let source: &Source = record.head();
    let carrier = source
        .fragment()
        .map_or(Carrier::Reliable, Carrier::Fragment);
    let header = carrier.header(
        key.channel,
        key.number,
        commands.is(SentFlags::UNORDERED),
        commands.payload_len,
    );
    write_command(pool, header, source.data, writer).map(drop)
}
