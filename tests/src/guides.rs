//! Compiles and runs the code samples in `docs/`.
//!
//! Each page is an empty module under `#[cfg(doctest)]` whose documentation is that page. The test
//! `manual` fails if a page with a sample is missing here.

#[cfg(doctest)]
#[doc = include_str!("../../docs/core.md")]
mod core_guide {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/std.md")]
mod std_guide {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/tokio.md")]
mod tokio_guide {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/from-c-enet.md")]
mod from_c_enet {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/fuzzing.md")]
mod fuzzing {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/simulator.md")]
mod simulator {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/embedded.md")]
mod embedded {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/clock.md")]
mod clock {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/codec.md")]
mod codec {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/rooms.md")]
mod rooms {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/rpc.md")]
mod rpc {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/godot.md")]
mod godot {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/error-correction.md")]
mod error_correction {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/security.md")]
mod security {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/lockstep.md")]
mod lockstep {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/determinism.md")]
mod determinism {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/replays.md")]
mod replays {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/replication.md")]
mod replication {}

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
mod readme {}

#[cfg(all(doctest, feature = "window"))]
#[doc = include_str!("../../docs/first-game.md")]
mod first_game {}
