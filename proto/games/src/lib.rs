//! The rules of the games in `senet demo`, with no screen, keyboard or socket.

#![no_std]
#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "sample code, to be read as source")]

#[cfg(feature = "arena")]
extern crate alloc;

#[cfg(feature = "arena")]
pub mod arena;
#[cfg(feature = "sumo")]
pub mod sumo;
