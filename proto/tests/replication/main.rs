//! A server and its clients in a room of the simulator, and with messages carried by hand.

mod stage;

mod budget;
mod calls;
mod convergence;
mod declarations;
mod golden;
mod handshake;
mod hostile;
mod inputs;
mod interest;
mod interpolation;
mod objects;
mod play;
mod prediction;
mod rewind;

use senet_fixtures::outbox;
use senet_fixtures::replication::{game, pair};
