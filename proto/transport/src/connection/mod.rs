//! One connection: its state, its life, and the commands that it reads and writes.
//!
//! It knows nothing of other connections, or of what its commands are wrapped in.

mod close;
mod cold;
mod control;
mod dial;
mod liveness;
mod mtu;
mod negotiation;
mod peer;
mod reader;
mod session;
mod slot;
mod writer;

pub(crate) use close::Close;
pub(crate) use cold::Cold;
pub(crate) use control::Control;
pub(crate) use negotiation::Agreement;
pub(crate) use peer::{Notice, Peer};
pub(crate) use reader::{
    Front, Lead, read_answer, read_commands, read_lone_ack, read_rest, read_routine,
};
pub(crate) use session::{Identity, State};
pub(crate) use slot::{Channels, Connection};
pub(crate) use writer::{Draft, Holds, Written, write_commands, write_connect};
