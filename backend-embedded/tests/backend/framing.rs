use senet_embedded::serial::{Decoder, Encoder, FrameError, Port};

use crate::{MTU, payload};

type Decoded = Result<(Port, Vec<u8>), FrameError>;

fn encode(port: u8, datagram: &[u8]) -> Vec<u8> {
    let mut buffer = vec![0xAA; Encoder::buffer_len(datagram.len())];
    Encoder::new(&mut buffer)
        .encode(Port(port), datagram)
        .unwrap()
        .to_vec()
}

fn decode(bytes: &[u8]) -> Vec<Decoded> {
    let mut buffer = [0; Decoder::buffer_len(MTU)];
    let mut decoder = Decoder::new(&mut buffer);
    let mut next = |&byte| {
        Some(
            decoder
                .handle_byte(byte)?
                .map(|(port, bytes)| (port, bytes.to_vec())),
        )
    };
    bytes.iter().filter_map(&mut next).collect()
}

/// What survives when an intact frame follows `before`.
fn survivors(before: &[u8]) -> Vec<Vec<u8>> {
    let decoded = decode(&[before, &encode(1, b"next")].concat());
    decoded
        .into_iter()
        .flatten()
        .map(|(_, datagram)| datagram)
        .collect()
}

#[test]
fn the_format_is_pinned() {
    // CRC-32C's published check value is that of "123456789".
    assert_eq!(
        encode(b'1', b"23456789"),
        b"\0\x0e123456789\xe3\x06\x92\x83\0"
    );
    assert_eq!(encode(0, b"\0\0\0")[..5], [0, 1, 1, 1, 1]);
}

#[test]
fn every_length_and_pattern_survives() {
    for len in 0..=MTU {
        for datagram in [vec![0; len], vec![0xFF; len], payload(len, len)] {
            let frame = encode(len as u8, &datagram);
            assert!(!frame[1..frame.len() - 1].contains(&0));
            assert_eq!(decode(&frame), [Ok((Port(len as u8), datagram))]);
        }
    }
}

#[test]
fn a_line_that_starts_or_breaks_off_mid_frame_recovers_at_the_next() {
    let frame = encode(1, &payload(0, MTU));
    for cut in 2..frame.len() - 1 {
        assert_eq!(survivors(&frame[cut..]), [b"next"], "starting at {cut}");
        assert_eq!(survivors(&frame[..cut]), [b"next"], "breaking off at {cut}");
    }
}

#[test]
fn any_flipped_bit_costs_that_frame_alone() {
    let frame = encode(1, &payload(0, 300));
    for bit in 8..(frame.len() - 1) * 8 {
        let mut damaged = frame.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        assert_eq!(survivors(&damaged), [b"next"], "bit {bit}");
    }
}

#[test]
fn noise_of_any_length_costs_no_frame() {
    for len in (0..2000).step_by(7) {
        assert_eq!(survivors(&payload(len, len)), [b"next"]);
        assert_eq!(survivors(&vec![0xFF; len]), [b"next"]);
    }
}

#[test]
fn a_frame_past_the_mtu_is_refused_at_both_ends() {
    let long = payload(0, MTU + 5);
    assert_eq!(
        Encoder::new(&mut [0; Encoder::buffer_len(MTU)]).encode(Port(1), &long[..=MTU]),
        None
    );
    // Stock ENet with a checksum may go four bytes over.
    assert!(matches!(
        decode(&encode(1, &payload(0, MTU + 4)))[..],
        [Ok(_)]
    ));
    assert_eq!(decode(&encode(1, &long)), [Err(FrameError::TooLong)]);
    assert_eq!(survivors(&encode(1, &long)), [b"next"]);
}
