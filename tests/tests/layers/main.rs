//! Encryption and error correction between two senet ends.

mod encryption;
mod fixture;
mod golden;
mod offers;
mod repair;
mod roaming;
mod stored;
mod together;
mod tokens;
