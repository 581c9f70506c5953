//! The arena: a top-down shooter whose server replicates its world.

pub mod game;
pub mod rules;
pub mod things;
