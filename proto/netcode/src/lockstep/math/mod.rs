//! Arithmetic, chance and hashing that give the same bits on every machine.
//!
//! Nothing here panics or differs between debug and release builds, and no result changes from one
//! version of senet to the next. `docs/determinism.md` is the guide.
//!
//! ```
//! # mod senet_proto { pub use {senet_netcode::*, senet_transport::*}; }
//! use senet_proto::lockstep::math::{Fixed, Rng, Vec2};
//!
//! let mut rng = Rng::new(7);
//! let velocity = Vec2::from_angle(rng.fraction() * Fixed::TAU) * Fixed::ratio(3, 2);
//! assert_eq!(format!("{:.6}", velocity.length()), "1.500000");
//! ```

mod hash;
mod number;
mod rng;
mod trigonometry;
mod vector;

pub use hash::{Hasher, hash};
pub use number::Fixed;
pub use rng::Rng;
pub use vector::{Vec2, Vec3};
