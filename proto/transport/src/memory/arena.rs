//! The memory that a host's connections share.

use super::ack_runs::AckRuns;
use super::ledger::Ledger;
use crate::store::Pool;

pub(crate) struct Arena<'m> {
    pub(crate) pool: Pool<'m>,
    pub(crate) incoming: Ledger<'m>,
    pub(crate) outgoing: Ledger<'m>,
    pub(crate) ack_runs: AckRuns<'m>,
}

impl Arena<'_> {
    /// Whether a peer may be waiting for a reservation.
    pub(crate) fn has_waiters(&self) -> bool {
        self.incoming.first_waiter().is_some() || self.outgoing.first_waiter().is_some()
    }
}
