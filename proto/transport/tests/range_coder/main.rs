//! The range coder against libenet's output, a plain model of the format, and hostile input.

#![cfg(feature = "compression")]

mod plain;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use senet_transport::wire::{Compressor, RangeCoder};

fn compress(coder: &mut RangeCoder, input: &[u8]) -> Vec<u8> {
    let mut output = vec![0; 2 * input.len() + 8];
    let len = coder.compress(input, &mut output).expect("it fits");
    output.truncate(len);
    output
}

fn decompress(coder: &mut RangeCoder, input: &[u8], room: usize) -> Option<Vec<u8>> {
    let mut output = vec![0; room];
    let len = coder.decompress(input, &mut output)?;
    output.truncate(len);
    Some(output)
}

/// Checks both directions against the plain model.
fn check(coder: &mut RangeCoder, input: &[u8]) -> plain::Coverage {
    let (expected, coverage) = plain::compress(input);
    assert_eq!(compress(coder, input), expected);
    assert_eq!(decompress(coder, &expected, input.len()).unwrap(), input);
    coverage
}

/// The name, plain bytes and compressed bytes of each sample from libenet.
fn vectors() -> Vec<(String, Vec<u8>, Vec<u8>)> {
    let file: serde_json::Value = serde_json::from_str(include_str!("vectors.json")).unwrap();
    let bytes = |hex: &serde_json::Value| {
        let hex = hex.as_str().unwrap();
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        (0..hex.len()).step_by(2).map(byte).collect()
    };
    let cases = file["cases"].as_array().unwrap();
    assert_eq!(cases.len(), 7);
    cases
        .iter()
        .map(|case| {
            (
                case["name"].to_string(),
                bytes(&case["plain"]),
                bytes(&case["compressed"]),
            )
        })
        .collect()
}

#[test]
fn matches_libenet_in_both_directions() {
    let mut coder = RangeCoder::new();
    for (name, plain, compressed) in vectors() {
        assert_eq!(compress(&mut coder, &plain), compressed, "{name}");
        assert_eq!(plain::compress(&plain).0, compressed, "{name}");
        assert_eq!(
            decompress(&mut coder, &compressed, 4096),
            Some(plain),
            "{name}"
        );
    }
}

#[test]
fn output_must_fit_exactly_or_better() {
    let mut coder = RangeCoder::new();
    for (name, plain, compressed) in vectors() {
        let mut output = vec![0; compressed.len()];
        assert_eq!(coder.compress(&plain, &mut output[1..]), None, "{name}");
        assert_eq!(
            coder.compress(&plain, &mut output),
            Some(compressed.len()),
            "{name}"
        );
        assert_eq!(
            decompress(&mut coder, &compressed, plain.len() - 1),
            None,
            "{name}"
        );
        assert_eq!(
            decompress(&mut coder, &compressed, plain.len()),
            Some(plain),
            "{name}"
        );
    }
}

#[test]
fn nothing_compresses_to_nothing() {
    let mut coder = RangeCoder::new();
    assert_eq!(coder.compress(&[], &mut []), Some(0));
    assert_eq!(coder.decompress(&[], &mut []), Some(0));
}

#[test]
fn a_point_outside_every_span_is_refused() {
    assert_eq!(decompress(&mut RangeCoder::new(), &[0xFF; 8], 4096), None);
}

#[test]
fn each_rare_rule_matches_the_format() {
    let coder = &mut RangeCoder::new();
    let after_zeros = |values: &mut dyn Iterator<Item = u8>| -> Vec<u8> {
        values.flat_map(|value| [1, 0, value]).collect()
    };

    assert!(check(coder, &[9; 1000]).halved_by_count);
    assert!(check(coder, &after_zeros(&mut (0..=255).rev())).halved_root);

    let every_value_evenly = after_zeros(&mut (0..=255).cycle().take(256 * 127));
    assert!(check(coder, &every_value_evenly).halved_by_total);

    // No pair comes twice, which uses up contexts as fast as anything can.
    let new_pairs = (0..64).flat_map(|a| (a + 1..64).flat_map(move |b| [a, b]));
    assert!(check(coder, &new_pairs.collect::<Vec<u8>>()).restarted);
}

#[test]
fn fits_the_memory_that_its_docs_state() {
    assert_eq!(size_of::<RangeCoder>().div_ceil(1024), 55);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_input_matches_the_format(mask: u8, bytes in vec(any::<u8>(), 0..3000)) {
        let input: Vec<u8> = bytes.iter().map(|byte| byte & mask).collect();
        check(&mut RangeCoder::new(), &input);
    }

    #[test]
    fn damaged_input_leaves_the_coder_sound(
        mask: u8,
        bytes in vec(any::<u8>(), 1..1400),
        damage in vec((any::<prop::sample::Index>(), 1..=255u8), 20),
    ) {
        let coder = &mut RangeCoder::new();
        let input: Vec<u8> = bytes.iter().map(|byte| byte & mask).collect();
        let intact = compress(coder, &input);
        for (place, flips) in damage {
            let mut damaged = intact.clone();
            *place.get_mut(&mut damaged) ^= flips;
            let fresh = decompress(&mut RangeCoder::new(), &damaged, 4096);
            prop_assert_eq!(decompress(coder, &damaged, 4096), fresh);
        }
        prop_assert_eq!(decompress(coder, &intact, 4096), Some(input));
    }
}
