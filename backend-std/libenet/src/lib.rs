//! `libenet.so.7` on senet. `docs/libenet.md` is the manual, and `include/enet` the interface.
//!
//! | module | job |
//! |---|---|
//! | `abi` | the structures that programs read and write, as they lie in memory |
//! | `ffi` | the exported functions, raw pointers, callbacks and system calls. All `unsafe` is here |
//! | `host` | C ENet's hosts and peers, as a state machine around senet's |
//!
//! A program may change any public field from inside a callback, so each is a `Cell`, and nothing
//! holds a `&mut` to a structure that the program can see.

#![cfg(target_os = "linux")]
#![deny(clippy::undocumented_unsafe_blocks)]

mod abi;
mod capture;
mod clock;
mod environment;
#[allow(unsafe_code)]
mod ffi;
mod host;
