//! Any bytes as a value with every kind of field, and as a delta of one.

#![no_main]

use std::sync::LazyLock;

use senet_fixtures::specimen;
use senet_proto::codec;

static VALID: LazyLock<Vec<u8>> =
    LazyLock::new(|| codec::encode_to_vec(&specimen::specimen()).unwrap());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    specimen::check_input(input);

    // Read as damage to a valid value, short inputs reach the later fields too.
    let mut damaged = VALID.clone();
    for &[position, mask] in input.as_chunks().0 {
        damaged[usize::from(position) % VALID.len()] ^= mask;
    }
    specimen::check_input(&damaged);
});
