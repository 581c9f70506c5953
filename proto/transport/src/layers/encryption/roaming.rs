//! A connection moves to its peer's new address once that has answered a challenge.

use super::maybe::Maybe;
use crate::address::PackedAddress;
use crate::clock::MILLISECOND;
use crate::secure::Encryption;
use crate::time::Instant;

/// The least time between two challenges of one connection.
const CHALLENGE_INTERVAL: u32 = 50 * MILLISECOND;

#[derive(bytemuck::Zeroable)]
pub(super) struct Roaming {
    /// The new address that is being challenged, and the number that it must return.
    candidate: Maybe<(PackedAddress, [u8; 8])>,
    next_challenge: Instant,
    /// The peer's challenge, until it is answered.
    challenge: Maybe<[u8; 8]>,
}

impl Roaming {
    /// The peer's newest datagram came from `address`. Anyone who saw it could have sent it from
    /// there, so the address gets nothing but a challenge, whose number this gives if one is due.
    pub(super) fn challenge(
        &mut self,
        own: &mut Encryption,
        now: Instant,
        address: PackedAddress,
    ) -> Option<[u8; 8]> {
        if now < self.next_challenge {
            return None;
        }
        let number = match self.candidate.get() {
            Some((candidate, number)) if candidate == address => number,
            _ => own.entropy.next_number(),
        };
        self.candidate.set(Some((address, number)));
        self.next_challenge = now.after(CHALLENGE_INTERVAL);
        Some(number)
    }

    /// Whether `address` has returned the number that it was given. It can do so once.
    pub(super) fn on_response(&mut self, address: PackedAddress, number: [u8; 8]) -> bool {
        self.candidate.get() == Some((address, number)) && self.candidate.take().is_some()
    }

    pub(super) fn on_challenge(&mut self, number: [u8; 8]) {
        self.challenge.set(Some(number));
    }

    pub(super) fn take_challenge(&mut self) -> Option<[u8; 8]> {
        self.challenge.take()
    }
}
