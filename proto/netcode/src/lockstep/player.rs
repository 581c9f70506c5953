//! Seats, and sets of them.

use core::fmt;

use super::MAX_PLAYERS;
use crate::codec::{Decode, Encode};

/// A seat in a match, numbered from 0. A player who returns to it is a new member of the room.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Player(#[codec(range = 0..=15)] u8);

impl Player {
    /// The seat with this number, if it is below [`MAX_PLAYERS`].
    pub const fn new(index: usize) -> Option<Self> {
        if index < MAX_PLAYERS {
            Some(Self(index as u8))
        } else {
            None
        }
    }

    /// The seat's number.
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// The first `count` seats.
    pub(super) fn first(count: usize) -> impl Iterator<Item = Self> + Clone {
        (0..count.min(MAX_PLAYERS) as u8).map(Self)
    }
}

impl fmt::Display for Player {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A set of seats.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Encode, Decode)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Players(#[codec(full_width)] u16);

impl Players {
    /// Whether `player` is in the set.
    pub const fn contains(self, player: Player) -> bool {
        self.0 >> player.0 & 1 == 1
    }

    /// The seats in rising order.
    pub fn iter(self) -> impl Iterator<Item = Player> + Clone {
        let span = u16::BITS - self.0.leading_zeros();
        Player::first(span as usize).filter(move |&player| self.contains(player))
    }

    /// How many there are.
    pub const fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// Whether there are none.
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(super) fn set(&mut self, player: Player, included: bool) {
        self.0 = self.0 & !(1 << player.0) | u16::from(included) << player.0;
    }

    pub(super) const fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }
}

impl FromIterator<Player> for Players {
    fn from_iter<I: IntoIterator<Item = Player>>(players: I) -> Self {
        Self(players.into_iter().fold(0, |set, one| set | 1 << one.0))
    }
}

impl fmt::Debug for Players {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter().map(|one| one.0)).finish()
    }
}
