//! The checksum and the compressor that ENet brings with it.

use std::ffi::c_void;
use std::slice;

use senet_transport::internal::CRC_32;
use senet_transport::wire::{Compressor, RangeCoder};

use super::{elements, guard, parts};
use crate::abi::{ENetBuffer, ENetCompressor};

/// A new range coder, as a host's compressor.
pub fn range_coder() -> ENetCompressor {
    ENetCompressor {
        context: enet_range_coder_create(),
        compress: Some(enet_range_coder_compress),
        decompress: Some(enet_range_coder_decompress),
        destroy: Some(enet_range_coder_destroy),
    }
}

/// Gives what `code` wrote to the output, or 0.
///
/// # Safety
///
/// Rule 1.
unsafe fn with_coder(
    context: *mut c_void,
    output: *mut u8,
    capacity: usize,
    code: impl FnOnce(&mut RangeCoder, &mut [u8]) -> Option<usize>,
) -> usize {
    if context.is_null() || output.is_null() {
        return 0;
    }
    // SAFETY: the caller's promise.
    let (coder, output) = unsafe {
        (
            &mut *context.cast(),
            slice::from_raw_parts_mut(output, capacity),
        )
    };
    guard(None, || code(coder, output)).unwrap_or(0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enet_crc32(buffers: *const ENetBuffer, count: usize) -> u32 {
    let mut digest = CRC_32.digest();
    // SAFETY: rule 1.
    unsafe { parts(buffers, count) }.for_each(|part| digest.update(part));
    digest.finalize().to_be()
}

#[unsafe(no_mangle)]
extern "C" fn enet_range_coder_create() -> *mut c_void {
    Box::into_raw(Box::new(RangeCoder::new())).cast()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enet_range_coder_destroy(context: *mut c_void) {
    if !context.is_null() {
        // SAFETY: rule 1, and the caller gives it up.
        drop(unsafe { Box::from_raw(context.cast::<RangeCoder>()) });
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enet_range_coder_compress(
    context: *mut c_void,
    buffers: *const ENetBuffer,
    count: usize,
    len: usize,
    output: *mut u8,
    capacity: usize,
) -> usize {
    if len == 0 {
        return 0;
    }
    // SAFETY: rule 1.
    let input = unsafe { parts(buffers, count) }
        .collect::<Vec<_>>()
        .concat();
    // SAFETY: rule 1.
    unsafe {
        with_coder(context, output, capacity, |coder, output| {
            coder.compress(&input, output)
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enet_range_coder_decompress(
    context: *mut c_void,
    input: *const u8,
    len: usize,
    output: *mut u8,
    capacity: usize,
) -> usize {
    if len == 0 {
        return 0;
    }
    // SAFETY: rule 1.
    let input = unsafe { elements(input, len) };
    // SAFETY: rule 1.
    unsafe {
        with_coder(context, output, capacity, |coder, output| {
            coder.decompress(input, output)
        })
    }
}
