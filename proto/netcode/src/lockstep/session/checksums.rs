//! How the leader finds whose states are wrong, and who holds the others up.

use core::time::Duration;

use super::Session;
use super::send::Outbound;
use crate::lockstep::hash::Parts;
use crate::lockstep::roster::{Roster, VoteResult};
use crate::lockstep::votes::{self, Voter, Votes};
use crate::lockstep::wire::{Control, MAX_CHECKSUMS};
use crate::lockstep::{Desync, DropReason, Player, Players, Role, Tick};
use crate::room::MemberId;

/// How long a new leader waits for old hashes, which are overdue by the usual measure.
const TAKEOVER_GRACE: Duration = Duration::from_secs(3);

/// How many times a second a player sends its hashes.
const CHECKSUM_RATE: u32 = 3;

/// Periods of keeping up that make good one of holding the others up.
const STALL_WEIGHT: u32 = 4;

/// For how many seconds' worth of states a player that keeps up may give no hash.
const MAX_MISSED_VOTES_SECONDS: u32 = 10;

/// The seconds that hashes must be waited for, so that a late one is not just a slow link's.
const MIN_VOTE_WAIT: u32 = 2;

impl Session<'_> {
    fn voter(&self) -> Option<Voter> {
        let referees = self.lead.is_some() && self.config.role == Role::Referee;
        let voter = self.player().map(Voter::Player);
        let voter = voter.or(referees.then_some(Voter::Referee));
        voter.filter(|_| self.simulates() && !(self.follower.diverged && self.has_started()))
    }

    /// Gives the leader the hashes of the states that have become final.
    pub(super) fn send_checksums(&mut self, outbound: &mut Outbound<'_>) {
        let (Some(voter), Some(leader)) = (self.voter(), self.established_leader()) else {
            return;
        };
        let (states, follower) = (self.runner.final_states(), &mut self.follower);
        let waits = follower.periods_since_checksums < self.config.rate / CHECKSUM_RATE;
        if waits && follower.reported > 0 && leader != self.me {
            return;
        }
        let oldest = states.end.saturating_sub(self.config.history / 2 + 1);
        let first = follower.reported.max(states.start).max(oldest);
        let ticks = first..states.end.min(first + MAX_CHECKSUMS as Tick);
        let checksum = |tick| Parts::fetch(self.stores.hashes.row(tick)).checksum();
        if ticks.is_empty() {
            return;
        }
        if leader == self.me {
            for tick in ticks.clone() {
                self.stores.vote_log.record(voter, tick, checksum(tick));
            }
        } else {
            let tail: heapless::Vec<_, MAX_CHECKSUMS> = ticks
                .clone()
                .map(|tick| checksum(tick).to_le_bytes())
                .collect();
            if !outbound.send_control(
                &mut self.stores.outbox,
                leader,
                Control::Checksums(first),
                tail.as_flattened(),
            ) {
                return;
            }
        }
        follower.reported = ticks.end;
        if ticks.end == states.end {
            follower.periods_since_checksums = 0;
        }
    }

    pub(super) fn handle_checksums(&mut self, index: usize, first: Tick, checksums: &[[u8; 4]]) {
        if let Some(player) = self.peers[index]
            .seat
            .filter(|_| self.is_established_leader())
        {
            for (tick, &checksum) in (first..).zip(checksums) {
                let checksum = u32::from_le_bytes(checksum);
                self.stores
                    .vote_log
                    .record(Voter::Player(player), tick, checksum);
            }
        }
    }

    /// Holds the vote on each state that all have reported, up to the first that they differ on.
    pub(super) fn count_votes(&mut self) {
        let Some(roster) = self.roster else { return };
        while let Some(votes) = self.votes(&roster) {
            let (tick, winner) = (self.stores.vote_log.next(), votes::winner(&votes));
            self.stores.vote_log.settle(winner);
            self.count_missed_votes(&roster, tick, &votes);
            if votes.iter().any(|vote| Some(vote.1) != winner) {
                return self.publish_desync(roster, tick, &votes, winner);
            }
        }
        let agreed = self.stores.vote_log.next() > 0 && roster.diverged.is_empty();
        if agreed && !roster.started && !roster.is_empty() {
            self.start(roster);
        }
    }

    /// The checksums about the next state, once no more are to be waited for.
    fn votes(&self, roster: &Roster) -> Option<Votes> {
        let (vote_log, end) = (&self.stores.vote_log, self.stores.log.end());
        let age = end.checked_sub(vote_log.next())?;
        let players = roster.present(vote_log.next()).without(roster.diverged);
        let referee = self.voter().filter(|&voter| voter == Voter::Referee);
        let voters = players.iter().map(Voter::Player).chain(referee);
        let overdue =
            age > self.config.vote_lag() && self.now > self.lead.as_ref()?.since + TAKEOVER_GRACE;
        let complete = overdue || !voters.clone().any(|voter| vote_log.awaits(voter));
        complete.then(|| {
            voters
                .filter_map(|voter| Some((voter, vote_log.checksum(voter)?)))
                .collect()
        })
    }

    /// Removes a player whose inputs keep up while its hashes stay away. One that lags has no hashes
    /// to give, and is left to the patience.
    fn count_missed_votes(&mut self, roster: &Roster, tick: Tick, votes: &Votes) {
        let (rate, end) = (self.config.rate, self.stores.log.end());
        if tick < roster.fork || self.config.vote_lag() < MIN_VOTE_WAIT * rate {
            return;
        }
        let voters = roster.present(tick).without(roster.diverged);
        for player in Player::first(self.config.seats) {
            let misses = voters.contains(player)
                && self.first_unconfirmed(player) + rate >= end
                && votes.iter().all(|vote| vote.0 != Voter::Player(player));
            let Some(lead) = &mut self.lead else { return };
            let count = &mut lead.missed_votes[player.index()];
            *count = if misses { *count + 1 } else { 0 };
            if *count > MAX_MISSED_VOTES_SECONDS * rate {
                lead.remove(player, DropReason::Behind);
            }
        }
    }

    fn publish_desync(
        &mut self,
        mut roster: Roster,
        tick: Tick,
        votes: &Votes,
        winner: Option<u32>,
    ) {
        let member = |vote: &(Voter, u32)| -> Option<MemberId> {
            match vote.0 {
                Voter::Player(player) => Some(roster.occupant(player)?.member),
                Voter::Referee => Some(self.me),
            }
        };
        // With no winner everyone is in dispute, and any two that differ can show how.
        let baseline = winner.unwrap_or(votes[0].1);
        let outlier = votes
            .iter()
            .find(|vote| vote.1 != baseline)
            .and_then(member);
        let reference = votes
            .iter()
            .find(|vote| vote.1 == baseline)
            .and_then(member);
        let mut players = Players::default();
        for &(voter, _) in votes.iter().filter(|vote| Some(vote.1) != winner) {
            if let Voter::Player(player) = voter {
                players.set(player, true);
                roster.diverged.set(player, true);
            }
        }
        let decided = winner.is_some();
        let desync = Desync {
            tick,
            players,
            decided,
        };
        roster.vote_result = outlier
            .zip(reference)
            .map(|(outlier, reference)| VoteResult {
                desync,
                outlier,
                reference,
            });
        self.publish_amended(roster);
        if votes
            .iter()
            .any(|vote| vote.0 == Voter::Referee && Some(vote.1) != winner)
        {
            self.mark_diverged();
        }
        if let Some(lead) = self
            .lead
            .as_mut()
            .filter(|_| decided && self.config.remove_outvoted)
        {
            players
                .iter()
                .for_each(|player| lead.remove(player, DropReason::Outvoted));
        }
    }

    /// Charges `periods` to the players who are holding the match up.
    pub(super) fn charge_stalls(&mut self, periods: u32) {
        let Some(patience) = self.config.patience else {
            return;
        };
        let (laggards, limit) = (self.laggards(), self.pacer.ticks(patience) * STALL_WEIGHT);
        let Some(lead) = &mut self.lead else { return };
        for player in Player::first(self.config.seats) {
            let stall_time = &mut lead.stall_times[player.index()];
            *stall_time = match laggards.contains(player) {
                true => stall_time.saturating_add(periods * STALL_WEIGHT),
                false => stall_time.saturating_sub(periods),
            };
            if *stall_time > limit {
                lead.remove(player, DropReason::Behind);
            }
        }
    }

    fn laggards(&self) -> Players {
        let (Some(lead), Some(roster)) = (&self.lead, &self.roster) else {
            return Players::default();
        };
        let end = self.stores.log.end();
        let present = roster.present(end);
        let those =
            |lags: &dyn Fn(Player) -> bool| present.iter().filter(|&player| lags(player)).collect();
        match lead.ballot.filter(|ballot| ballot.hold <= end) {
            Some(ballot) => {
                let silent = self
                    .promises(ballot)
                    .filter(|(.., promise)| promise.is_none());
                silent.map(|(player, ..)| player).collect()
            }
            None if !roster.started => {
                those(&|player| self.stores.vote_log.awaits(Voter::Player(player)))
            }
            None if self.config.mode.has_buckets() => {
                those(&|player| self.first_unconfirmed(player) + self.config.rate < end)
            }
            None if self.pacer.stalled_for.is_none() => Players::default(),
            None if self.config.mode.uses_commitments() => self.slowest_to_reveal(end),
            None => self.missing_inputs(end),
        }
    }
}
