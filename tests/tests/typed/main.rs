//! The codec, the clock and RPC beside other crates.

mod hosts;
mod macros;
mod size;
