//! The codec, the clock and RPC beside other crates.

mod size;
