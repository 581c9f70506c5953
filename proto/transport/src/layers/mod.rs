//! The stage between a connection's commands and the bytes on the wire.
//!
//! It alone knows of compression, error correction and encryption. The rest of the transport sees a
//! smaller MTU, and a connection that may have to be admitted before it opens.

#[cfg(feature = "encryption-core")]
mod encryption;
#[cfg(not(feature = "encryption-core"))]
mod no_encryption;
mod outcome;
mod repairs;
mod stack;

#[cfg(feature = "encryption-core")]
pub use encryption::*;
#[cfg(not(feature = "encryption-core"))]
use no_encryption::*;
pub(crate) use outcome::Outcome;
pub use repairs::FecMemory;
pub(crate) use repairs::Repairs;
pub(crate) use stack::Layers;
