//! Replication on the simulator.
