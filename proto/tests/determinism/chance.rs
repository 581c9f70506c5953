//! The golden values here come from other implementations of xoshiro128++ and SipHash-1-3.

use senet_proto::codec::{self, DecodeError};
use senet_proto::lockstep::math::{Fixed, Hasher, Rng, hash};

#[test]
fn the_generator_keeps_its_values() {
    let mut rng = Rng::new(0);
    assert_eq!(
        [(); 3].map(|()| rng.next_u32()),
        [0x4653_DAA3, 0x7392_2B58, 0xB82B_4ADD]
    );

    let mut rng = Rng::new(42);
    assert_eq!(rng.next_u64(), 0x6909_D440_9D94_52C1);
    assert_eq!([(); 4].map(|()| rng.below(100)), [33, 92, 66, 85]);
    assert_eq!([(); 4].map(|()| rng.range(-3..=3)), [-3, 0, 0, -3]);
    assert_eq!(rng.fraction().to_bits(), 0x5566_47BE);
    let mut cards = [0, 1, 2, 3, 4, 5, 6, 7];
    rng.shuffle(&mut cards);
    assert_eq!(cards, [3, 0, 6, 7, 4, 5, 2, 1]);
    assert_eq!(rng.choose(b"abcde"), Some(&b'd'));
}

#[test]
fn empty_and_full_ranges_have_a_result() {
    let mut rng = Rng::new(1);
    let (high, low) = (5, 2);
    assert_eq!((rng.below(0), rng.range(high..=low)), (0, high));
    assert_eq!(rng.range(i32::MAX..=i32::MAX), i32::MAX);
    assert_eq!(rng.choose::<u8>(&[]), None);
    let widest = [(); 64].map(|()| rng.range(i32::MIN..=i32::MAX));
    assert!(widest.iter().any(|&n| n < -1 << 30) && widest.iter().any(|&n| n > 1 << 30));
    assert!((0..1000).all(|_| rng.chance(Fixed::ONE) && !rng.chance(Fixed::ZERO)));
}

#[test]
fn a_loaded_generator_goes_on_where_the_saved_one_was() {
    let mut rng = Rng::new(9);
    rng.next_u32();
    let mut buffer = [0; codec::max_size::<Rng>()];
    let mut loaded: Rng = codec::decode(codec::encode(&rng, &mut buffer).unwrap()).unwrap();
    assert_eq!(loaded.next_u64(), rng.next_u64());
    assert_eq!(codec::decode::<Rng>(&[0; 16]), Err(DecodeError::Invalid));
}

#[test]
fn the_hash_keeps_its_values_however_the_bytes_are_cut() {
    assert_eq!(hash(b"a"), 0x4074_48D2_B89B_1813);
    assert_eq!(hash(b"123456789"), 0x0FBC_0F00_0796_5FCF);
    let bytes: Vec<u8> = (0..64).collect();
    for size in 1..=bytes.len() {
        let mut hasher = Hasher::new();
        bytes.chunks(size).for_each(|piece| hasher.write(piece));
        assert_eq!(hasher.finish(), 0x75E0_5FD5_BBC8_70C6);
    }
}
