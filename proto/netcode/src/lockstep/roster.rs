//! Who plays from which tick. The order of fields here is part of the wire format.

use super::seat_key::PublicKey;
use super::{Desync, DropReason, LAST_TICK, MAX_PLAYERS, Player, Players, Tick};
use crate::codec::{Decode, Encode};
use crate::room::MemberId;

/// The session in a seat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(super) struct Occupant {
    pub member: MemberId,
    #[codec(full_width)]
    pub token: u32,
    /// The first tick that has its input.
    #[codec(range = 0..=LAST_TICK)]
    pub from: Tick,
    pub key: PublicKey,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub(super) struct Seat {
    /// The occupant, or the last one if the seat is empty.
    pub owner: Option<Occupant>,
    pub is_occupied: bool,
    /// Why the last occupant went.
    pub vacated: Option<DropReason>,
}

/// A desync, and the two members that are to show each other their sides of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(super) struct VoteResult {
    pub desync: Desync,
    pub outlier: MemberId,
    pub reference: MemberId,
}

impl VoteResult {
    pub fn counterpart(&self, member: MemberId) -> Option<MemberId> {
        [
            (self.outlier, self.reference),
            (self.reference, self.outlier),
        ]
        .into_iter()
        .find_map(|(one, other)| (one == member).then_some(other))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(super) struct Roster {
    /// How many leaders have taken the match over.
    pub term: u32,
    /// How many times it has changed.
    pub version: u32,
    pub author: MemberId,
    /// The creating leader's random number. It is the seed, unless the players draw one.
    #[codec(full_width)]
    pub nonce: u64,
    /// Whether the first hashes have agreed.
    pub started: bool,
    /// The length of the log when `author` took over. Any later frame of an earlier leader is void.
    #[codec(range = 0..=LAST_TICK)]
    pub fork: Tick,
    /// The length of the log at the last drop. Earlier frames cannot be made from these seats.
    #[codec(range = 0..=LAST_TICK)]
    pub base: Tick,
    pub initial_players: Players,
    /// Whose hashes no longer count.
    pub diverged: Players,
    pub vote_result: Option<VoteResult>,
    pub seats: [Seat; MAX_PLAYERS],
}

impl Roster {
    pub fn new(author: MemberId, nonce: u64) -> Self {
        Self {
            term: 0,
            version: 0,
            author,
            nonce,
            started: false,
            fork: 0,
            base: 0,
            initial_players: Players::default(),
            diverged: Players::default(),
            vote_result: None,
            seats: [Seat::default(); MAX_PLAYERS],
        }
    }

    pub fn occupant(&self, player: Player) -> Option<Occupant> {
        let seat = &self.seats[player.index()];
        seat.owner.filter(|_| seat.is_occupied)
    }

    pub fn occupants(&self) -> impl Iterator<Item = (Player, Occupant)> {
        Player::first(MAX_PLAYERS).filter_map(|player| Some((player, self.occupant(player)?)))
    }

    pub fn is_empty(&self) -> bool {
        self.occupants().next().is_none()
    }

    /// Whose inputs the frame of `tick` needs.
    pub fn present(&self, tick: Tick) -> Players {
        self.occupants()
            .filter_map(|(player, occupant)| (occupant.from <= tick).then_some(player))
            .collect()
    }

    pub fn seat_of(&self, member: MemberId) -> Option<(Player, Occupant)> {
        self.occupants()
            .find(|(_, occupant)| occupant.member == member)
    }

    pub fn occupy(&mut self, player: Player, occupant: Occupant) {
        let seat = &mut self.seats[player.index()];
        (seat.owner, seat.is_occupied) = (Some(occupant), true);
    }

    /// Whether the seat was last `member`'s, or that of a player with `key`. `None` if it is unused.
    pub fn is_owned_by(
        &self,
        player: Player,
        member: MemberId,
        key: Option<PublicKey>,
    ) -> Option<bool> {
        let owner = self.seats[player.index()].owner?;
        Some(owner.member == member || Some(owner.key) == key)
    }

    pub fn vacate(&mut self, player: Player, reason: DropReason) {
        let seat = &mut self.seats[player.index()];
        (seat.is_occupied, seat.vacated) = (false, Some(reason));
        self.diverged.set(player, false);
    }

    /// Whether it uses only the first `seats`, and no member has two.
    pub fn fits(&self, seats: usize) -> bool {
        self.occupants().all(|(player, occupant)| {
            player.index() < seats && self.seat_of(occupant.member) == Some((player, occupant))
        })
    }

    pub fn is_newer_than(&self, other: &Self) -> bool {
        (self.term, self.version) > (other.term, other.version)
    }

    /// Whether a log of `len` frames, taken under `earlier`, is sure to be the start of this one's.
    pub fn continues(&self, earlier: &Self, len: Tick) -> bool {
        let same_leader = (self.term, self.author) == (earlier.term, earlier.author);
        let next_leader = self.term == earlier.term.wrapping_add(1) && len <= self.fork;
        self.nonce == earlier.nonce && (same_leader || next_leader)
    }
}
