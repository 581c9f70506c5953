//! Recorded matches.
