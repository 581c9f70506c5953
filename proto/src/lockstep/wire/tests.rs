//! Pins the format.
