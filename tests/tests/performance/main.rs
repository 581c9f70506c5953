//! Short forms of the benchmark's virtual-time rows, whose results are exact.

#![allow(
    dead_code,
    reason = "the benchmark's modules also serve its timed rows"
)]

#[path = "../../benches/peers/library/mod.rs"]
mod library;
#[path = "../../benches/peers/network.rs"]
mod network;
#[path = "../../benches/peers/port.rs"]
mod port;
#[path = "../../benches/peers/workload/mod.rs"]
mod workload;

mod delay;
mod goodput;

const DEFAULTS: library::Setup = library::Setup::new(library::Path::Memory);
