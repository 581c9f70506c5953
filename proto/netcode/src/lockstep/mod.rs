//! Lockstep and rollback: only inputs travel, and every machine computes the same world.
//!
//! A [`Session`] runs in a [`Room`](crate::room::Room). It never calls the game: each
//! [`poll`](Session::poll) returns the next [`Step`] for the game to take. *State N* is the world
//! after N ticks, so tick N turns state N into state N + 1.
//!
//! `docs/lockstep.md` is the guide, and `docs/lockstep-wire.md` has the protocol.

// Each player's inputs form a *stream*. A *frame* holds everyone's input for one tick, and the *log*
// holds the frames that are final. A member fills its log from the streams, or from another member's
// log through a *feed*. The *roster* says whose streams count from which tick, and only the room's
// authority, the *leader*, changes it.

mod config;
mod digest;
mod frame_timer;
mod hash;
mod input;
pub mod math;
mod pacer;
mod player;
pub mod replay;
mod roster;
mod seat_key;
mod session;
mod step;
mod store;
mod votes;
mod wire;

pub use config::{ConfigError, InputDelay, Missing, Mode, Role, SessionConfig};
pub use digest::Secret;
pub use hash::{HashWriter, combine_hashes};
pub use input::{Commands, InputWriter, Inputs};
pub use player::{Player, Players};
pub use seat_key::SeatKey;
pub use session::Session;
pub use step::{Desync, DropReason, EndReason, Evidence, Foul, Stats, Step, TooLong};
pub use store::StateWriter;

/// The number of a tick, or of the state before it. A match has fewer than 2³¹.
pub type Tick = u32;

/// The most seats in a match.
pub const MAX_PLAYERS: usize = 16;

/// The most members of a session's room: players, spectators and a server.
pub const MAX_MEMBERS: usize = 64;

/// The most that [`SessionConfig::max_input`] can be.
pub const MAX_INPUT: usize = 1024;

/// The most parts of a state that have a hash of their own.
const MAX_PARTS: usize = 8;

/// The greatest tick that a message can name. Adding any span to it cannot overflow.
const LAST_TICK: Tick = i32::MAX as Tick;
