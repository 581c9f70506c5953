//! ENet's built-in compressor: an adaptive order-2 model that drives a range coder.
//!
//! `docs/range-coder.md` describes the format.

mod arithmetic;
mod context;
mod model;
mod root;

use core::fmt;

use super::Compressor;
use arithmetic::{Decoder, Encoder};
use model::Model;

/// The compressor that `enet_host_compress_with_range_coder` turns on, byte for byte.
///
/// It is 55 KiB of working memory and keeps nothing between calls, so one serves a whole host.
/// Work is linear in the uncompressed length, whatever the input.
///
/// ```
/// # extern crate senet_transport as senet_proto;
/// use senet_proto::wire::{Compressor, RangeCoder};
///
/// let mut coder = RangeCoder::new();
/// let (mut packed, mut unpacked) = ([0; 64], [0; 1000]);
///
/// let len = coder.compress(&[7; 1000], &mut packed).unwrap();
/// assert_eq!(coder.decompress(&packed[..len], &mut unpacked), Some(1000));
/// assert_eq!(unpacked, [7; 1000]);
/// ```
#[derive(Clone)]
pub struct RangeCoder {
    model: Model,
}

impl RangeCoder {
    /// A coder whose bytes are all zero, so a `static` one takes no flash.
    pub const fn new() -> Self {
        Self {
            model: bytemuck::zeroed(),
        }
    }
}

impl Default for RangeCoder {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for RangeCoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RangeCoder").finish_non_exhaustive()
    }
}

impl Compressor for RangeCoder {
    fn compress(&mut self, input: &[u8], output: &mut [u8]) -> Option<usize> {
        self.model.restart();
        let mut encoder = Encoder::new(output);
        for &byte in input {
            self.model.learn(byte, |span| encoder.put(span));
            if encoder.overflowed() {
                return None;
            }
        }
        encoder.finish()
    }

    fn decompress(&mut self, input: &[u8], output: &mut [u8]) -> Option<usize> {
        self.model.restart();
        let mut decoder = Decoder::new(input);
        let mut len = 0;
        while let Some(byte) = self.model.decode(&mut decoder).ok()? {
            *output.get_mut(len)? = byte;
            len += 1;
            self.model.learn(byte, |_| {});
        }
        Some(len)
    }
}
