//! Bandwidth, staleness and server time of replication.

fn main() {}
