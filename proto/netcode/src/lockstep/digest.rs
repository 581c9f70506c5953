//! The secrets and digests of commit and reveal.

use core::fmt;

use blake2::{Blake2s256, Digest};

use super::roster::Roster;
use super::{Player, Tick};

/// The bytes in a salt, and in a commitment.
pub(super) const DIGEST_LEN: usize = 16;

/// Keeps a digest made for one purpose from serving another.
#[derive(Clone, Copy)]
enum Purpose {
    Commitment,
    Seed,
    Salt,
    Token,
    Nonce,
    Seating,
}

fn start(purpose: Purpose, number: u64) -> Blake2s256 {
    Blake2s256::new()
        .chain_update([purpose as u8])
        .chain_update(number.to_le_bytes())
}

fn finish<const LEN: usize>(hasher: Blake2s256) -> [u8; LEN] {
    let digest = hasher.finalize();
    core::array::from_fn(|index| digest[index])
}

/// Binds `record`, a salt and then commands, to one player and tick of the match that has `nonce`.
pub(super) fn commitment(
    nonce: u64,
    player: Player,
    tick: Tick,
    record: &[u8],
) -> [u8; DIGEST_LEN] {
    let hasher = start(Purpose::Commitment, nonce)
        .chain_update([player.index() as u8])
        .chain_update(tick.to_le_bytes());
    finish(hasher.chain_update(record))
}

/// The seed that the records of tick 0 make: their salts are the players' shares.
pub(super) fn seed<'a>(nonce: u64, records: impl Iterator<Item = &'a [u8]>) -> u64 {
    let salts = records.filter_map(<[u8]>::first_chunk::<DIGEST_LEN>);
    let hasher = salts.fold(start(Purpose::Seed, nonce), Digest::chain_update);
    u64::from_le_bytes(finish(hasher))
}

/// Equal for rosters that seat the same sessions in the same match.
pub(super) fn seating(roster: &Roster) -> u64 {
    let mut hasher = start(Purpose::Seating, roster.nonce);
    for (player, occupant) in roster.occupants() {
        hasher.update([player.index() as u8]);
        hasher.update(occupant.member.get().to_le_bytes());
        hasher.update(occupant.token.to_le_bytes());
    }
    u64::from_le_bytes(finish(hasher))
}

/// A session's own randomness. Nothing that is made from it gives it away.
#[derive(Clone, Copy)]
pub(super) struct Secret(pub u64);

impl Secret {
    pub fn salt(self, nonce: u64, tick: Tick) -> [u8; DIGEST_LEN] {
        let hasher = start(Purpose::Salt, self.0).chain_update(nonce.to_le_bytes());
        finish(hasher.chain_update(tick.to_le_bytes()))
    }

    /// Tells this session from another of the same member.
    pub fn token(self) -> u32 {
        u32::from_le_bytes(finish(start(Purpose::Token, self.0)))
    }

    /// The nonce of a match that this session creates.
    pub fn nonce(self) -> u64 {
        u64::from_le_bytes(finish(start(Purpose::Nonce, self.0)))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}
