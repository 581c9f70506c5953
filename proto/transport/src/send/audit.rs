//! Checks a sender's books against its records.

use super::broadcast::SharedPayload;
use super::record::{Outgoing, flag};
use super::{Outbound, Sender};
use crate::InvariantError;
use crate::audit::{Audit, ensure};
use crate::store::Pool;

impl Sender {
    pub(crate) fn audit(
        &self,
        channels: &[Outbound],
        pool: &Pool<'_>,
        audit: &mut Audit,
    ) -> Result<(), InvariantError> {
        let channels = &channels[..usize::from(self.channels_used)];
        let held = channels.iter().flat_map(|channel| {
            let filling = channel
                .stream
                .get()
                .and_then(|stream| stream.filling.some());
            channel
                .queue
                .iter(pool)
                .chain(channel.commands(pool))
                .chain(filling)
        });
        let (mut charged, mut pinned, mut messages, mut bytes) = (0, 0, 0, 0);
        for block in held.chain(self.receipts.iter(pool)) {
            let record: &Outgoing = pool.record(block);
            if record.is(flag::BORROWED) {
                audit.hold(1);
                continue;
            }
            let stream = channels
                .get(usize::from(record.node.key.channel))
                .and_then(|channel| channel.stream.get());
            let unwritten = stream
                .filter(|stream| stream.filling == block)
                .map_or(0, |stream| stream.lacking(record));
            let blocks = pool.blocks_for(record.stored_len() - unwritten);
            if record.is(flag::SHARED) {
                audit.hold(1);
                pinned += SharedPayload::pinned_blocks(pool, record.link);
                let references = SharedPayload::references(pool, record.link);
                audit.hold_part(blocks, references, !record.is(flag::RESERVE));
            } else {
                audit.hold(blocks);
            }
            audit.outgoing_reserve_used |= record.is(flag::RESERVE);
            (charged, messages) = (charged + record.charge, messages + record.messages());
            bytes += u64::from(record.queued_len());
        }
        let account = &self.account;
        ensure(
            (charged, pinned) == (account.used, account.pinned),
            "a peer is charged for its outgoing records",
        )?;
        ensure(
            (messages, bytes) == (account.messages, account.bytes),
            "a peer's queue depth is that of its records",
        )?;
        let dry = channels.iter().filter(|channel| channel.has_dry_stream());
        ensure(
            dry.count() == usize::from(account.dry_streams),
            "room is kept for each dry stream",
        )?;

        let weight = |block| pool.record::<Outgoing>(block).weight();
        let commands = channels.iter().flat_map(|channel| channel.commands(pool));
        let unacked: u32 = commands
            .filter(|&block| !pool.record::<Outgoing>(block).is(flag::ACKED))
            .map(weight)
            .sum();
        let (logged, lost): (u32, u32) = (
            self.flight.log.iter(pool).map(weight).sum(),
            self.flight.lost.iter(pool).map(weight).sum(),
        );
        ensure(
            logged == self.flight.bytes && unacked == self.flight.unacked_bytes,
            "the flight weighs what its commands do",
        )?;
        ensure(
            logged + lost == unacked,
            "every unacked command is in flight or lost",
        )?;
        ensure(
            channels
                .iter()
                .all(|channel| channel.scheduled || !channel.has_backlog()),
            "every channel with a backlog is scheduled",
        )
    }
}
