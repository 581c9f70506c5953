//! What needs no Godot to run.

mod compression;
#[cfg(feature = "dtls")]
mod dtls;
mod generated;
