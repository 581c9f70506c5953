//! Keys, sealed envelopes, the admission that leads to them, and moving to a new address.

mod admission;
mod key_store;
mod keys;
mod maybe;
mod roaming;

pub(crate) use key_store::KeyStore;
pub use keys::EncryptionMemory;
