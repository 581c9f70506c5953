//! The secrets and digests of commit and reveal.

use core::fmt;

use blake2::{Blake2s256, Digest};

use super::roster::Roster;
use super::{Player, SeatKey, Tick};
use crate::room::MemberId;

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
    SeatKey,
    SeatClaim,
    Chain,
    ChainEnd,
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

/// What a member's session signs to show that it has a seat's key.
pub(super) fn seat_claim(match_id: u32, member: MemberId, token: u32) -> [u8; 32] {
    let hasher =
        start(Purpose::SeatClaim, match_id.into()).chain_update(member.get().to_le_bytes());
    finish(hasher.chain_update(token.to_le_bytes()))
}

/// The next link of a player's chain of commitments.
pub(super) fn chain(link: [u8; DIGEST_LEN], commitment: &[u8; DIGEST_LEN]) -> [u8; DIGEST_LEN] {
    finish(
        start(Purpose::Chain, 0)
            .chain_update(link)
            .chain_update(commitment),
    )
}

/// What a player signs for its commitments before `end`: one signature serves a run of any length.
pub(super) fn chain_end(nonce: u64, player: Player, end: Tick, link: [u8; DIGEST_LEN]) -> [u8; 32] {
    let hasher = start(Purpose::ChainEnd, nonce).chain_update([player.index() as u8]);
    finish(hasher.chain_update(end.to_le_bytes()).chain_update(link))
}

/// A session's own randomness: its salts, its [`SeatKey`] and a match's seed come from it.
///
/// Make it from 32 random bytes. A `u64` will do where no player gains by guessing it, as in tests.
#[derive(Clone, Copy)]
pub struct Secret([u8; 32]);

impl From<[u8; 32]> for Secret {
    fn from(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }
}

impl From<u64> for Secret {
    fn from(seed: u64) -> Self {
        Self(bytemuck::must_cast([seed.to_le(), 0, 0, 0]))
    }
}

impl Secret {
    fn start(self, purpose: Purpose, number: u64) -> Blake2s256 {
        start(purpose, number).chain_update(self.0)
    }

    pub(super) fn salt(self, nonce: u64, tick: Tick) -> [u8; DIGEST_LEN] {
        finish(
            self.start(Purpose::Salt, nonce)
                .chain_update(tick.to_le_bytes()),
        )
    }

    /// Tells this session from another of the same member.
    pub(super) fn token(self) -> u32 {
        u32::from_le_bytes(finish(self.start(Purpose::Token, 0)))
    }

    /// The nonce of a match that this session creates.
    pub(super) fn nonce(self) -> u64 {
        u64::from_le_bytes(finish(self.start(Purpose::Nonce, 0)))
    }

    pub(super) fn seat_key(self) -> SeatKey {
        SeatKey::from_bytes(finish(self.start(Purpose::SeatKey, 0)))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}
