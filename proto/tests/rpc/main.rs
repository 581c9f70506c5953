//! RPC between endpoints whose messages the tests carry by hand.

mod calls;
mod game;
mod interfaces;
#[path = "../support/outbox.rs"]
mod outbox;
mod party;
mod registry;
mod requests;
mod wire;
