//! A time that all machines agree on, and ticks at a fixed rate.
//!
//! One machine's [`Clock`] leads and the others follow it. A [`TickTimer`] runs on either local or
//! shared time. `docs/clock.md` has an example, the method and the wire format.

mod filter;
mod message;
mod sync;
mod tick;
mod track;

pub use senet_transport::Handled;
pub use sync::Clock;
pub use tick::TickTimer;
