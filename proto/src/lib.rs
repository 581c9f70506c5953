//! ENet's reliable UDP as a state machine: datagrams and time in, datagrams and events out.
//!
//! [`Host`] is the place to start. It does no I/O and reads no clock; the crates `senet-std`,
//! `senet-tokio` and `senet-embedded` put it on sockets and serial lines, and re-export this one.
//!
//! | module | feature | holds |
//! |---|---|---|
//! | [`wire`] | | ENet's datagrams and commands, for tools; the range coder |
//! | `sim` | `sim` | a seeded bad network on virtual time, for a game's tests |
//! | `secure` | `encryption` | keys and connect tokens |
//! | `codec`, `rpc`, `clock` | the same | typed messages, remote calls and shared time |
//! | `room` | the same | members, relays, meshes and host migration |
//! | `lockstep`, `replication` | the same | games that exchange inputs, and games that exchange state |
//! | `game` | the same | all of those as one: write the rules, and run them on any topology |
//! | `godot` | the same | Godot's high-level multiplayer |
//!
//! The netcode modules do no I/O either. They take a host's events and the time, and send through
//! the host or any other [`Transport`].

#![no_std]
#![forbid(unsafe_code)]

#[cfg(feature = "godot")]
#[doc(inline)]
pub use senet_godot as godot;
#[cfg(any(feature = "clock", feature = "codec"))]
#[doc(inline)]
pub use senet_netcode::*;
#[doc(inline)]
pub use senet_transport::*;
