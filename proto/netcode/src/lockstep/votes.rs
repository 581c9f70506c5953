//! The leader's log of each machine's checksum of each state, and of the one that won.

use core::ops::Range;

use super::store::{Arena, Table};
use super::{MAX_PLAYERS, Player, Tick};

/// Whose hash counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Voter {
    Referee,
    Player(Player),
}

impl Voter {
    fn column(self) -> usize {
        match self {
            Self::Referee => 0,
            Self::Player(player) => 1 + player.index(),
        }
    }
}

/// The checksums about one state.
pub(super) type Votes = heapless::Vec<(Voter, u32), { MAX_PLAYERS + 1 }>;

/// The checksum of more than half of the voters, or else the referee's.
pub(super) fn winner(votes: &[(Voter, u32)]) -> Option<u32> {
    let support = |checksum| votes.iter().filter(|vote| vote.1 == checksum).count();
    let majority = votes.iter().find(|vote| support(vote.1) * 2 > votes.len());
    let referee = || votes.iter().find(|vote| vote.0 == Voter::Referee);
    majority.or_else(referee).map(|vote| vote.1)
}

#[derive(Debug)]
pub(super) struct VoteLog<'m> {
    checksums: Table<'m>,
    reported: [Range<Tick>; MAX_PLAYERS + 1],
    /// A byte that says whether there is a winner, and then the winner.
    winners: Table<'m>,
    decided: Range<Tick>,
}

impl<'m> VoteLog<'m> {
    pub fn new(arena: &mut Arena<'m>, history: u32, seats: usize) -> Self {
        Self {
            checksums: arena.table(history, 4 * (seats + 1)),
            reported: [const { 0..0 }; MAX_PLAYERS + 1],
            winners: arena.table(history, 5),
            decided: 0..0,
        }
    }

    /// The first state that has not been voted on.
    pub fn next(&self) -> Tick {
        self.decided.end
    }

    /// Votes on from `tick` on, with the checksums that are there.
    pub fn restart(&mut self, tick: Tick) {
        self.decided = tick..tick;
    }

    pub fn forget(&mut self, voter: Voter) {
        self.reported[voter.column()] = 0..0;
    }

    pub fn record(&mut self, voter: Voter, tick: Tick, checksum: u32) {
        let room = self.next()..self.next() + self.checksums.rows();
        let reported = &mut self.reported[voter.column()];
        if tick < reported.end || !room.contains(&tick) {
            return;
        }
        let start = if tick == reported.end {
            reported.start
        } else {
            tick
        };
        *reported = start..tick + 1;
        self.checksums.row_mut(tick)[voter.column() * 4..][..4]
            .copy_from_slice(&checksum.to_le_bytes());
    }

    /// Whether `voter` has yet to get as far as the next state.
    pub fn awaits(&self, voter: Voter) -> bool {
        self.reported[voter.column()].end <= self.next()
    }

    /// `voter`'s checksum of the next state.
    pub fn checksum(&self, voter: Voter) -> Option<u32> {
        let bytes = self.checksums.row(self.next())[voter.column() * 4..].first_chunk()?;
        let known = self.reported[voter.column()].contains(&self.next());
        known.then(|| u32::from_le_bytes(*bytes))
    }

    /// Closes the vote on the next state.
    pub fn settle(&mut self, winner: Option<u32>) {
        let row = self.winners.row_mut(self.decided.end);
        row[0] = winner.is_some().into();
        row[1..].copy_from_slice(&winner.unwrap_or(0).to_le_bytes());
        self.decided.end += 1;
        let oldest = self.decided.end.saturating_sub(self.winners.rows());
        self.decided.start = self.decided.start.max(oldest);
    }

    pub fn agreed(&self, tick: Tick) -> Option<u32> {
        let &[decided, winner @ ..] = self.winners.row(tick).first_chunk::<5>()?;
        (self.decided.contains(&tick) && decided == 1).then(|| u32::from_le_bytes(winner))
    }
}
