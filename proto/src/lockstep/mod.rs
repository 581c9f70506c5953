//! Lockstep and rollback: only inputs travel, and every machine computes the same world.

pub mod math;
pub mod replay;
