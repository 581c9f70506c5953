//! Lockstep sessions on the simulator.

mod bad_input;
mod desync;
mod drops;
mod fairness;
mod forgery;
mod game;
mod holdups;
mod joins;
mod machine;
mod modes;
mod script;
mod table;
