//! Godot's compression modes other than the range coder, each behind a feature of its name.
//!
//! Give one to `set_compressor`. ENet does not negotiate compression, so both ends need the same.

#[cfg(feature = "fastlz")]
pub use fastlz::FastLz;
#[cfg(feature = "zlib")]
pub use zlib::Zlib;
#[cfg(feature = "zstd")]
pub use zstandard::Zstd;

/// A compressor keeps only working memory, so its name says all there is.
macro_rules! debug_as_name {
    ($compressor:ident) => {
        impl std::fmt::Debug for $compressor {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(stringify!($compressor))
            }
        }
    };
}

#[cfg(feature = "zlib")]
mod zlib {
    use miniz_oxide::deflate::core::{CompressorOxide, TDEFLFlush, TDEFLStatus, compress};
    use miniz_oxide::inflate::decompress_slice_iter_to_slice;
    use senet_proto::wire::Compressor;

    /// Godot's `COMPRESS_ZLIB`: a zlib stream for each datagram.
    #[derive(Default)]
    pub struct Zlib(Box<CompressorOxide>);

    debug_as_name!(Zlib);

    impl Compressor for Zlib {
        fn compress(&mut self, input: &[u8], output: &mut [u8]) -> Option<usize> {
            self.0.reset();
            let (status, _, written) = compress(&mut self.0, input, output, TDEFLFlush::Finish);
            (status == TDEFLStatus::Done).then_some(written)
        }

        fn decompress(&mut self, input: &[u8], output: &mut [u8]) -> Option<usize> {
            let (zlib_header, ignore_checksum) = (true, false);
            decompress_slice_iter_to_slice(
                output,
                [input].into_iter(),
                zlib_header,
                ignore_checksum,
            )
            .ok()
        }
    }
}

#[cfg(feature = "zstd")]
mod zstandard {
    use senet_proto::wire::Compressor;
    use zstd::bulk;

    /// Godot's `COMPRESS_ZSTD`: a Zstandard frame for each datagram.
    #[derive(Default)]
    pub struct Zstd(bulk::Compressor<'static>, bulk::Decompressor<'static>);

    debug_as_name!(Zstd);

    impl Compressor for Zstd {
        fn compress(&mut self, input: &[u8], output: &mut [u8]) -> Option<usize> {
            self.0.context_mut().compress2(output, input).ok()
        }

        fn decompress(&mut self, input: &[u8], output: &mut [u8]) -> Option<usize> {
            self.1.decompress_to_buffer(input, output).ok()
        }
    }
}

#[cfg(feature = "fastlz")]
mod fastlz {
    use fastlz_rs::{CompressState, CompressionLevel, decompress_to_buf};
    use senet_proto::wire::Compressor;

    /// Godot's `COMPRESS_FASTLZ`.
    pub struct FastLz(Box<CompressState>);

    debug_as_name!(FastLz);

    impl Default for FastLz {
        fn default() -> Self {
            Self(Box::new(CompressState::new()))
        }
    }

    impl Compressor for FastLz {
        fn compress(&mut self, input: &[u8], output: &mut [u8]) -> Option<usize> {
            self.0
                .compress_to_buf(input, output, CompressionLevel::Level1)
                .ok()
        }

        fn decompress(&mut self, input: &[u8], output: &mut [u8]) -> Option<usize> {
            decompress_to_buf(input, output).ok()
        }
    }
}
