//! How the pool is shared among peers. `docs/architecture.md` argues why it cannot deadlock.

mod ack_runs;
mod arena;
mod budget;
mod ledger;
mod reservation;

pub(crate) use ack_runs::{AckRun, AckRuns, RUNS_PER_PEER};
pub(crate) use arena::Arena;
pub(crate) use budget::{Budget, prepaid_slices};
pub(crate) use ledger::Ledger;
pub(crate) use reservation::Reservation;
