//! What a server's process needs in production: metrics for Prometheus, signals, and Agones.
//!
//! `GameServer::with_operations` turns on all three. They work for a server with a loop of its own too.

mod agones;
mod prometheus;
mod signals;

pub use agones::Agones;
pub use prometheus::serve_metrics;
pub use signals::on_termination;

pub use crate::telemetry::HostMetrics;
