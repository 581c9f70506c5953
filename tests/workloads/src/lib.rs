//! What the benchmarks measure. Tests run short forms of the rows whose results are exact.

#![allow(
    missing_docs,
    missing_debug_implementations,
    clippy::new_without_default,
    reason = "only tests and benchmarks use it"
)]

pub mod codec;
pub mod peers;
pub mod replication;
