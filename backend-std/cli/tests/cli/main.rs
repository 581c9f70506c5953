//! The `senet` binary, driven as a script would drive it. All traffic stays on loopback.

// The tests stop and interrupt processes with signals.
#![cfg(unix)]

mod support;

mod bridge;
mod dump;
mod proxy;
mod usage;
