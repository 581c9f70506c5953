//! Bytes that must never change. The short ones are worked out from `docs/codec.md`.

use senet_proto::codec::{self, Encode, Shape};

use crate::bytes_of;
use crate::specimen::{Plan, Rotation, Specimen, specimen};

#[test]
fn single_values() {
    assert_eq!(bytes_of(&300u16), [0xac, 0x02]);
    assert_eq!(bytes_of(&-3i32), [5]);
    assert_eq!(bytes_of(&1.0f32), [0, 0, 0x80, 0x3f]);
    assert_eq!(bytes_of(&(true, 0xffu8)), [0xff, 0x01]);
    assert_eq!(bytes_of(&Some("ab")), [0x05, 0x00, b'a', b'b']);
    // Variant 1 in two bits, then 90 steps above -180 in nine.
    assert_eq!(bytes_of(&Plan::Turn(-90)), (1u16 | 90 << 2).to_le_bytes());
    // Component 3 is the largest, and the others are at the middle step.
    let identity = 3u32 | 511 << 2 | 511 << 12 | 511 << 22;
    assert_eq!(
        bytes_of(&Rotation([0.0, 0.0, 0.0, -1.0])),
        identity.to_le_bytes()
    );
}

#[test]
fn a_small_delta() {
    // Changed, same variant, field changed, small move; then +1 as zigzag 2.
    let mut buffer = [0; 8];
    let delta = codec::encode_delta(&Plan::Turn(11), &Plan::Turn(10), &mut buffer);
    assert_eq!(delta.unwrap(), [0b0010_1111, 0]);
}

#[test]
fn a_field_of_every_kind() {
    let hex: String = bytes_of(&specimen())
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    assert_eq!(
        hex,
        "ac0203efbeadde01303d9d7c204e40259c7c1200c39c6e6e01030804847904002ad7ba07480f1008\
         400e1000ff0001130406080202024c4b0005f403010178"
    );
}

#[test]
fn shapes() {
    assert_eq!(Shape::named("a").to_bits(), 0x89b_c907_b544_c769);
    assert_eq!(Specimen::SHAPE.to_bits(), 2_038_146_938_422_935_577);
}
