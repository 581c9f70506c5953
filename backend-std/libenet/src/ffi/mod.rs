//! The C boundary: exported functions, the program's callbacks, and system calls.
//!
//! # Safety
//!
//! Every exported function relies on what `enet.h` asks of its caller, and on nothing else:
//!
//! 1. A pointer is null, or points to a live value of its type, with as many elements as the length
//!    beside it says. Hosts, peers and range coders are those that this library gave out.
//! 2. A packet that has been sent is not destroyed while its `referenceCount` counts this library.
//! 3. One thread at a time uses a host and its packets, and no callback destroys the calling host.
//! 4. Callbacks and their contexts are valid while they are set, and stay inside their buffers.
//!
//! Comments name these as *rule 1* to *rule 4*.

mod address;
mod batch;
mod callbacks;
mod commands;
mod compress;
mod global;
mod host;
mod list;
mod packet;
mod peer;
mod socket;

use std::panic::{self, AssertUnwindSafe};
use std::{mem, slice};

pub use batch::{Inbox, Outbox};
pub use callbacks::{ChecksumCallback, CompressorCallbacks, Verdict, intercept};
pub use packet::{OwnedPacket, Packet, Reference};
pub use socket::{local_address, wait_readable};

use crate::abi::{ENetBuffer, ENetHost, ENetOutgoingCommand};

/// Runs `call`, and gives `failure` if it panics.
fn guard<T>(failure: T, call: impl FnOnce() -> T) -> T {
    panic::catch_unwind(AssertUnwindSafe(call)).unwrap_or(failure)
}

/// C's 0 for success and -1 for failure.
fn status(succeeded: bool) -> i32 {
    if succeeded { 0 } else { -1 }
}

/// # Safety
///
/// `data` is null, or has `len` elements that outlive `'a`.
unsafe fn elements<'a, T>(data: *const T, len: usize) -> &'a [T] {
    match data.is_null() {
        true => &[],
        // SAFETY: the caller's promise.
        false => unsafe { slice::from_raw_parts(data, len) },
    }
}

/// # Safety
///
/// As for [`elements`], of the buffers and of each one's bytes.
unsafe fn parts<'a>(buffers: *const ENetBuffer, count: usize) -> impl Iterator<Item = &'a [u8]> {
    // SAFETY: the caller's promise.
    let buffers = unsafe { elements(buffers, count) };
    buffers.iter().map(|buffer| {
        // SAFETY: the caller's promise.
        unsafe { elements(buffer.data.cast(), buffer.data_length) }
    })
}

/// Whether the process runs setuid or setgid.
pub fn is_privileged() -> bool {
    // SAFETY: this takes and gives a number.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

impl Default for ENetHost {
    fn default() -> Self {
        // SAFETY: it is all integers, raw pointers and optional functions.
        unsafe { mem::zeroed() }
    }
}

impl Default for ENetOutgoingCommand {
    fn default() -> Self {
        // SAFETY: it is all integers and raw pointers.
        unsafe { mem::zeroed() }
    }
}
