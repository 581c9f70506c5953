//! What the tests, the fuzz targets and the benchmarks share.

mod guides;
pub mod libenet;
