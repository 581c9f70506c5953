//! Seals and opens the datagrams of one connection.

use bytemuck::Zeroable;

use super::replay::ReplayWindow;
use super::suite::{ChaChaPoly, Secret, TAG_LEN};

/// What follows a sealed body: the low 32 bits of its number, and its tag.
pub(crate) const TRAILER_LEN: usize = 4 + TAG_LEN;

/// Noise reserves the last nonce.
const LAST_NUMBER: u64 = u64::MAX - 1;

/// Why a datagram was not opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OpenError {
    /// It was altered, or not sealed with this connection's key.
    Forged,
    /// Its number was accepted before, or is too old to tell.
    Replayed,
}

/// A datagram that the peer did seal.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Opened<'a> {
    pub(crate) body: &'a [u8],
    /// No datagram that was sealed later has arrived.
    pub(crate) newest: bool,
}

/// A key for each direction. Not `Clone`, since two copies would use the same nonces.
#[derive(Debug, Zeroable)]
pub(crate) struct Session {
    send_key: Secret,
    receive_key: Secret,
    sent: u64,
    received: ReplayWindow,
    /// False if the client came by a key that only a room gives out.
    pub(super) needs_token: bool,
}

impl Session {
    pub(super) fn new(send_key: Secret, receive_key: Secret) -> Self {
        Self {
            send_key,
            receive_key,
            sent: 0,
            received: ReplayWindow::zeroed(),
            needs_token: true,
        }
    }

    /// Encrypts `body`, and returns the trailer that vouches for it and for `header`.
    pub(crate) fn seal(&mut self, header: &[u8], body: &mut [u8]) -> [u8; TRAILER_LEN] {
        let number = self.sent;
        self.sent = number
            .checked_add(1)
            .expect("2^64 datagrams take centuries");
        let mut trailer = [0; TRAILER_LEN];
        trailer[..4].copy_from_slice(&(number as u32).to_be_bytes());
        trailer[4..].copy_from_slice(&ChaChaPoly::seal(&self.send_key, number, header, body));
        trailer
    }

    /// Decrypts a body and its trailer in place. A failure leaves the session as it was.
    pub(crate) fn open<'a>(
        &mut self,
        header: &[u8],
        sealed: &'a mut [u8],
    ) -> Result<Opened<'a>, OpenError> {
        let (rest, tag) = sealed.split_last_chunk_mut().ok_or(OpenError::Forged)?;
        let (body, low) = rest.split_last_chunk_mut().ok_or(OpenError::Forged)?;
        let number = self.received.expand(u32::from_be_bytes(*low));
        let number = number
            .filter(|&number| number <= LAST_NUMBER)
            .ok_or(OpenError::Forged)?;
        // The tag comes first so that the two errors name the true cause.
        ChaChaPoly::open(&self.receive_key, number, header, body, tag)
            .map_err(|()| OpenError::Forged)?;
        if !self.received.is_fresh(number) {
            return Err(OpenError::Replayed);
        }
        let newest = number >= self.received.next();
        self.received.insert(number);
        Ok(Opened { body, newest })
    }
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::*;

    fn pair() -> (Session, Session) {
        let session = |send, receive| Session::new(Secret([send; 32]), Secret([receive; 32]));
        (session(1, 2), session(2, 1))
    }

    fn seal(session: &mut Session, body: &[u8]) -> Vec<u8> {
        let mut sealed = body.to_vec();
        let trailer = session.seal(b"head", &mut sealed);
        sealed.extend(trailer);
        sealed
    }

    #[test]
    fn datagrams_open_once_in_any_order() {
        let (mut a, mut b) = pair();
        let (first, second) = (seal(&mut a, b"same"), seal(&mut a, b"same"));
        assert_ne!(first[..4], second[..4]);

        assert_eq!(
            b.open(b"head", &mut second.clone()),
            Ok(Opened {
                body: b"same",
                newest: true
            })
        );
        assert_eq!(
            b.open(b"head", &mut first.clone()),
            Ok(Opened {
                body: b"same",
                newest: false
            })
        );
        assert_eq!(
            b.open(b"head", &mut first.clone()),
            Err(OpenError::Replayed)
        );
        assert_eq!(
            b.open(b"head", &mut second.clone()),
            Err(OpenError::Replayed)
        );
    }

    #[test]
    fn any_change_is_refused_and_does_not_spend_the_number() {
        let (mut a, mut b) = pair();
        let mut sealed = seal(&mut a, b"body");
        for bit in 0..sealed.len() * 8 {
            let mut changed = sealed.clone();
            changed[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(b.open(b"head", &mut changed), Err(OpenError::Forged));
            assert_eq!(
                b.open(b"head", &mut sealed[..bit / 8].to_vec()),
                Err(OpenError::Forged)
            );
        }
        assert_eq!(b.open(b"heal", &mut sealed.clone()), Err(OpenError::Forged));
        assert_eq!(
            a.open(b"head", &mut sealed.clone()),
            Err(OpenError::Forged),
            "reflected"
        );
        assert!(b.open(b"head", &mut sealed).is_ok());
    }

    #[test]
    fn numbers_go_on_past_32_bits_with_new_nonces() {
        let (mut a, mut b) = pair();
        let first = seal(&mut a, b"body");
        for number in [1 << 30, 2 << 30, 3 << 30, (1 << 32) - 1, 1 << 32] {
            a.sent = number;
            let mut sealed = seal(&mut a, b"body");
            assert_ne!(sealed[..4], first[..4]);
            assert!(b.open(b"head", &mut sealed).is_ok());
        }
    }
}
