//! Godot's compression modes, against datagrams that it compressed.

use senet_std::compress::{FastLz, Zlib, Zstd};
use senet_std::sim::Rng;
use senet_std::wire::{Compressor, Header, MAX_MTU, RangeCoder};
use serde_json::Value;

/// In the order of Godot's numbers for them, from 1.
fn compressors() -> [Box<dyn Compressor>; 4] {
    [
        Box::new(RangeCoder::new()),
        Box::new(FastLz::default()),
        Box::new(Zlib::default()),
        Box::new(Zstd::default()),
    ]
}

#[test]
fn every_captured_datagram_is_decompressed() {
    for vectors in [
        include_str!("../../../../proto/godot/tests/godot/vectors/godot3.json"),
        include_str!("../../../../proto/godot/tests/godot/vectors/godot4.json"),
    ] {
        let vectors: Value = serde_json::from_str(vectors).unwrap();
        for (index, mut compressor) in compressors().into_iter().enumerate() {
            let field =
                |name| hex::decode(vectors["compression"][index][name].as_str().unwrap()).unwrap();
            let mut output = [0; MAX_MTU];
            let len = compressor
                .decompress(&field("datagram")[Header::MAX_LEN..], &mut output)
                .unwrap();
            assert_eq!(
                output[..len],
                field("commands_after_decompression"),
                "mode {}",
                index + 1
            );
        }
    }
}

#[test]
fn a_short_buffer_or_damaged_input_does_not_spoil_the_next_datagram() {
    let mut rng = Rng::new(7);
    for mut compressor in compressors() {
        let (mut packed, mut unpacked) = ([0; MAX_MTU], [0; MAX_MTU]);
        for len in (40..1400).step_by(17) {
            let input: Vec<u8> = (0..len).map(|_| rng.below(4) as u8).collect();
            assert_eq!(compressor.compress(&input, &mut packed[..5]), None);
            let packed_len = compressor.compress(&input, &mut packed).unwrap();
            let packed = &packed[..packed_len];
            assert_eq!(
                compressor.decompress(packed, &mut unpacked[..len - 1]),
                None
            );

            for _ in 0..10 {
                let mut damaged = packed.to_vec();
                damaged[rng.next_u64() as usize % packed_len] = rng.next_u64() as u8;
                damaged.truncate(rng.next_u64() as usize % (2 * packed_len));
                assert!(compressor.decompress(&damaged, &mut unpacked[..len]) <= Some(len));
            }
            assert_eq!(
                compressor.decompress(packed, &mut unpacked[..len]),
                Some(len)
            );
            assert_eq!(unpacked[..len], input);
        }
    }
}
