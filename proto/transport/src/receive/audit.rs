//! Checks a receiver's books against its records.

use super::account::has_separate_reserve;
use super::record::{Incoming, flag};
use super::{Inbound, Receiver};
use crate::InvariantError;
use crate::audit::{Audit, ensure};
use crate::context::Shared;
use crate::store::Block;

impl Receiver {
    pub(crate) fn audit(
        &self,
        channels: &[Inbound],
        shared: &Shared<'_>,
        audit: &mut Audit,
    ) -> Result<(), InvariantError> {
        let (pool, channels) = (&shared.pool, &channels[..usize::from(self.channels_used)]);
        let with_companions = |block: Block| {
            pool.record::<Incoming>(block)
                .companions
                .iter(pool)
                .chain([block])
        };
        let stuck = self.early.iter(pool).flat_map(with_companions).chain(
            channels
                .iter()
                .filter_map(|channel| channel.assembly.some()),
        );
        let partials = channels
            .iter()
            .filter_map(|channel| channel.partial.some())
            .flat_map(with_companions);
        let others = self.ready.iter(pool).chain(partials);

        let (mut used, mut stuck_blocks) = (0, 0);
        for (block, is_stuck) in stuck
            .map(|block| (block, true))
            .chain(others.map(|block| (block, false)))
        {
            let record: &Incoming = pool.record(block);
            let (blocks, in_reserve) = (pool.blocks_for(record.len), record.is(flag::RESERVE));
            audit.hold(blocks);
            if in_reserve {
                ensure(
                    !audit.incoming_reserve_used,
                    "one message at a time has the incoming reserve",
                )?;
                audit.incoming_reserve_used = true;
            }
            used += if in_reserve && has_separate_reserve(shared) {
                0
            } else {
                blocks
            };
            stuck_blocks += if is_stuck && !in_reserve { blocks } else { 0 };
        }
        ensure(
            (used, stuck_blocks) == (self.account.used, self.account.stuck),
            "a peer is charged for its incoming records",
        )?;
        ensure(
            used <= shared.incoming.quota().cap,
            "a peer stays within its cap",
        )?;
        ensure(
            stuck_blocks <= shared.budget.stuck_limit,
            "stuck data leaves room for the next command",
        )?;

        let early: usize = channels
            .iter()
            .map(|channel| usize::from(channel.early))
            .sum();
        let findable = self
            .early
            .iter(pool)
            .filter(|&block| self.find_early(pool, pool.node(block).key) == Some(block));
        ensure(findable.count() == early, "every early record can be found")
    }
}
