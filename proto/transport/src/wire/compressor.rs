//! The hook for datagram compression.

/// Compresses the commands of one datagram at a time.
///
/// ENet does not negotiate this: both ends must be given the same algorithm. Datagrams get lost,
/// so no call may depend on an earlier one.
pub trait Compressor {
    /// Writes the compressed form of `input` and returns its length, or `None` if it does not fit.
    fn compress(&mut self, input: &[u8], output: &mut [u8]) -> Option<usize>;

    /// Writes the original of `input` and returns its length, or `None` if it does not fit or
    /// `input` is invalid. `input` comes from the network, so this must not panic.
    fn decompress(&mut self, input: &[u8], output: &mut [u8]) -> Option<usize>;
}
