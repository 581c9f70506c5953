//! Writes the commands that a record stands for.

use super::channel::Outbound;
use super::record::{Commands, Queued, QueuedFlags, SentFlags, Source};
use crate::options::Delivery;
use crate::store::{Block, Cursor, Pool};
use crate::wire::{BufferFull, Carrier, DataHeader, Sequence, Writer, run};

/// Copies the `len` bytes of the run `block`, and returns them to be numbered.
pub(super) fn copy_run<'w>(
    pool: &Pool<'_>,
    block: Block,
    len: u16,
    writer: &'w mut Writer<'_>,
) -> Result<&'w mut [u8], BufferFull> {
    let bytes = writer.claim(len.into())?;
    let is_contiguous = pool[block].head::<Queued>().is(QueuedFlags::CONTIGUOUS);
    pool.read_known(Cursor::payload_of(block), is_contiguous, bytes);
    Ok(bytes)
}

/// Numbers and writes the unreliable run `block`, and returns its length. `group` is the last number of
/// an unsequenced message.
pub(super) fn write_unreliable_run(
    pool: &Pool<'_>,
    block: Block,
    channel: &mut Outbound,
    group: &mut Sequence,
    writer: &mut Writer<'_>,
) -> Result<u32, BufferFull> {
    let commands: &Commands = pool[block].tail();
    let (len, count) = (commands.len, commands.count);
    let (follows, first) = match pool[block].head::<Queued>().delivery() {
        Delivery::Unsequenced => (
            Sequence(0),
            core::mem::replace(group, group.plus(count.into())).plus(1),
        ),
        _ => (channel.reliable(), channel.number_unreliable(count)),
    };
    run::number_unreliable(copy_run(pool, block, len, writer)?, count, follows, first);
    Ok(len.into())
}

/// Writes one command whose payload lies at `data`, and returns the position after that.
pub(super) fn write_command(
    pool: &Pool<'_>,
    header: DataHeader,
    data: Cursor,
    writer: &mut Writer<'_>,
) -> Result<Cursor, BufferFull> {
    Ok(pool.read(data, header.write(writer.claim(header.command_len())?)))
}

/// Writes the reliable commands of a run, or of a slice that has one, with their numbers.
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
    let Commands {
        flags, payload_len, ..
    } = *commands;
    write_slice(
        pool,
        key.channel,
        key.number,
        flags,
        record.head(),
        payload_len,
        writer,
    )
    .map(drop)
}

/// Writes the reliable command with the `len` bytes at `source`, and returns the position after those.
pub(super) fn write_slice(
    pool: &Pool<'_>,
    channel: u8,
    sequence: Sequence,
    flags: SentFlags,
    source: &Source,
    len: u16,
    writer: &mut Writer<'_>,
) -> Result<Cursor, BufferFull> {
    let carrier = source
        .fragment()
        .map_or(Carrier::Reliable, Carrier::Fragment);
    let header = carrier.header(channel, sequence, flags.contains(SentFlags::UNORDERED), len);
    let is_contiguous = pool[source.message]
        .head::<Queued>()
        .is(QueuedFlags::CONTIGUOUS);
    let payload = header.write(writer.claim(header.command_len())?);
    Ok(pool.read_known(source.data, is_contiguous, payload))
}
