//! The `senet` binary, driven as a script would drive it. All traffic stays on loopback.

// The tests stop and interrupt processes with signals.
#![cfg(unix)]

mod player;
mod support;
mod terminal;

mod arena;
mod bridge;
mod connect;
mod demo;
mod dump;
mod files;
mod godot;
mod keys;
mod lockstep;
mod ping;
mod proxy;
mod room;
mod serve;
mod usage;
