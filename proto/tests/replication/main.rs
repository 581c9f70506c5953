//! A server and its clients in a room of the simulator, and with messages carried by hand.

mod game;
#[path = "../support/outbox.rs"]
mod outbox;
mod pair;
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
mod prediction;
mod rewind;
