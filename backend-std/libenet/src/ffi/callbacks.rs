//! Calls into the program: its checksum, its compressor and its intercept.

use std::cell::Cell;
use std::net::SocketAddrV4;

use senet_transport::wire::Compressor;

use super::elements;
use crate::abi::{Checksum, ENetBuffer, ENetCompressor, ENetEvent, ENetHost};

fn buffer(bytes: &[u8]) -> ENetBuffer {
    ENetBuffer {
        data: bytes.as_ptr().cast_mut().cast(),
        data_length: bytes.len(),
    }
}

#[derive(Clone, Copy)]
pub struct ChecksumCallback(Checksum);

impl ChecksumCallback {
    pub fn of(host: &ENetHost) -> Option<Self> {
        host.checksum.get().map(Self)
    }

    /// The checksum as it travels.
    pub fn compute(self, parts: [&[u8]; 3]) -> [u8; 4] {
        let buffers = parts.map(buffer);
        // SAFETY: rule 4, and the buffers are slices that outlive the call.
        unsafe { self.0(buffers.as_ptr(), buffers.len()) }.to_ne_bytes()
    }
}

impl PartialEq for ChecksumCallback {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::fn_addr_eq(self.0, other.0)
    }
}

/// A copy of a host's `compressor`, which must be replaced when that changes. Without a context it
/// compresses nothing.
#[derive(Clone, Copy, Default)]
pub struct CompressorCallbacks(ENetCompressor);

// SAFETY: by rule 3 the program moves its context between threads along with the host.
unsafe impl Send for CompressorCallbacks {}

impl CompressorCallbacks {
    pub fn of(host: &ENetHost) -> Self {
        let compressor = Some(host.compressor.get());
        Self(
            compressor
                .filter(|given| !given.context.is_null())
                .unwrap_or_default(),
        )
    }
}

impl PartialEq for CompressorCallbacks {
    fn eq(&self, other: &Self) -> bool {
        let key = |Self(given): &Self| {
            let compress = given.compress.map(|function| function as usize);
            (
                given.context,
                compress,
                given.decompress.map(|function| function as usize),
            )
        };
        key(self) == key(other)
    }
}

impl Compressor for CompressorCallbacks {
    fn compress(&mut self, input: &[u8], output: &mut [u8]) -> Option<usize> {
        let (compress, context) = (self.0.compress?, self.0.context);
        let (room, capacity) = (output.as_mut_ptr(), output.len());
        // SAFETY: rule 4, and the pointers and lengths are those of slices.
        let len = unsafe { compress(context, &buffer(input), 1, input.len(), room, capacity) };
        (1..=capacity).contains(&len).then_some(len)
    }

    fn decompress(&mut self, input: &[u8], output: &mut [u8]) -> Option<usize> {
        let (decompress, context) = (self.0.decompress?, self.0.context);
        let (room, capacity) = (output.as_mut_ptr(), output.len());
        // SAFETY: rule 4, and the pointers and lengths are those of slices.
        let len = unsafe { decompress(context, input.as_ptr(), input.len(), room, capacity) };
        (1..=capacity).contains(&len).then_some(len)
    }
}

/// What the program made of a datagram.
pub enum Verdict {
    /// It is for the host, from this address. The program may have changed that, and the bytes.
    Passed(SocketAddrV4),
    Taken,
    Failed,
}

/// Puts the host's received datagram to its intercept. If it is passed, `datagram` has its bytes.
pub fn intercept(host: &ENetHost, event: Option<&ENetEvent>, datagram: &mut Vec<u8>) -> Verdict {
    let callback = host.intercept.get();
    // SAFETY: rule 4.
    match callback.map(|call| unsafe { call(host, event) }) {
        Some(1) => Verdict::Taken,
        Some(-1) => Verdict::Failed,
        _ => {
            // SAFETY: rule 1, for fields that the host or the intercept has just set.
            let bytes =
                unsafe { elements(host.received_data.get(), host.received_data_length.get()) };
            datagram.clear();
            datagram.extend(bytes.iter().map(Cell::get));
            Verdict::Passed(host.received_address.get().into())
        }
    }
}
