//! Lockstep sessions on the simulator.

mod bad_input;
mod desync;
mod drops;
mod fairness;
mod forgery;
mod holdups;
mod joins;
mod modes;
mod seats;
mod spectators;
mod waiting;

use senet_fixtures::lockstep::{game, machine, script, table};
