//! A seeded bad network on virtual time.
//!
//! A [`Link`] carries datagrams one way under given [`Conditions`]. It reads no clock, so the same
//! seed and calls always give the same result.

mod conditions;
mod link;
mod rng;

pub use conditions::Conditions;
pub use link::{Arrival, Fate, Link, LinkStats};
pub use rng::Rng;
