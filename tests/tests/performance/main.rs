//! Short forms of the benchmark's virtual-time rows, whose results are exact.

mod delay;
mod goodput;
mod sharing;

use senet_workloads::peers::{library, workload};

const DEFAULTS: library::Setup = library::Setup::new(library::Path::Memory);
