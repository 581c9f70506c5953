//! Any bytes through the range coder, both ways, beside stock ENet's.

#![no_main]

use libfuzzer_sys::fuzz_target;
use rusty_enet::Compressor as _;
use senet_proto::wire::{Compressor, MAX_MTU, RangeCoder};

fuzz_target!(|input: (u8, &[u8])| {
    let (repeats, bytes) = input;
    let mut coder = RangeCoder::new();
    let mut inflated = [0; MAX_MTU];
    if let Some(len) = coder.decompress(bytes, &mut inflated) {
        assert!(len <= MAX_MTU);
    }

    // Repeats let a short input reach the counts at which the model rescales or starts afresh.
    let mut plain = bytes.repeat(1 + usize::from(repeats.saturating_sub(200)).pow(2));
    plain.truncate(MAX_MTU);
    if plain.is_empty() {
        return;
    }
    let (mut ours, mut stocks) = ([0; 2 * MAX_MTU], [0; 2 * MAX_MTU]);
    let len = coder
        .compress(&plain, &mut ours)
        .expect("twice the input is room enough");
    let stock_len = rusty_enet::RangeCoder::new().compress(&[&plain], plain.len(), &mut stocks);
    assert_eq!(ours[..len], stocks[..stock_len]);

    assert_eq!(
        coder.decompress(&ours[..len], &mut inflated),
        Some(plain.len())
    );
    assert_eq!(inflated[..plain.len()], plain);
    assert_eq!(
        coder.decompress(&ours[..len], &mut inflated[..plain.len() - 1]),
        None
    );
});
