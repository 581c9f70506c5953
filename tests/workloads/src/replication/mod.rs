//! A replicated world on the simulator.

pub mod ends;
pub mod scenario;
pub mod world;
