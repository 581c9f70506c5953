//! Copying a few bytes without a call.

use crate::features::FAST_PATHS;

/// As `copy_from_slice`. Most of a game's messages are so short that calling `memcpy` would take
/// longer than the copy.
pub(crate) fn copy_short(to: &mut [u8], from: &[u8]) {
    match from.len() {
        _ if !FAST_PATHS => to.copy_from_slice(from),
        8..16 => copy_ends::<8>(to, from),
        16..=32 => copy_ends::<16>(to, from),
        33..=64 => copy_ends::<32>(to, from),
        _ => to.copy_from_slice(from),
    }
}

/// The first and the last `N` bytes cover any length from `N` to twice that.
fn copy_ends<const N: usize>(to: &mut [u8], from: &[u8]) {
    let tail = from.len() - N;
    to[..N].copy_from_slice(&from[..N]);
    to[tail..].copy_from_slice(&from[tail..]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_is_copied_whole() {
        let from: [u8; 80] = core::array::from_fn(|index| index as u8 + 1);
        for len in 0..=from.len() {
            let mut to = [0; 80];
            copy_short(&mut to[..len], &from[..len]);
            assert_eq!(to[..len], from[..len]);
        }
    }
}
