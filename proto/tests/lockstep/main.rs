//! Lockstep sessions on the simulator.

mod game;
mod machine;
mod modes;
mod table;
