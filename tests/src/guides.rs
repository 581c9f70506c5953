//! Compiles and runs the code samples in `docs/`.
//!
//! Each page is an empty module under `#[cfg(doctest)]` whose documentation is that page.
