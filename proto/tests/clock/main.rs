//! Clock synchronisation and the tick timer, on virtual time.

mod accuracy;
mod messages;
#[path = "../support/outbox.rs"]
mod outbox;
mod pair;
mod ticks;
