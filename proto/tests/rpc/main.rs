//! RPC between endpoints whose messages the tests carry by hand.

mod calls;
mod interfaces;
mod party;
mod registry;
mod requests;
mod wire;

use senet_fixtures::{outbox, rpc as game};
