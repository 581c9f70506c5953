//! The leader's judgement: whose states are wrong, and who holds the others up.

use core::time::Duration;

use super::Session;
use super::send::Post;
use crate::lockstep::audit::{self, Voter, Votes};
use crate::lockstep::hash::Parts;
use crate::lockstep::roster::{Roster, Verdict};
use crate::lockstep::wire::{Control, MAX_CLAIMS};
use crate::lockstep::{Desync, DropReason, Player, Players, Role, Tick};
use crate::room::MemberId;

/// How long a new leader waits for old hashes, which are overdue by the usual measure.
const TAKEOVER_GRACE: Duration = Duration::from_secs(3);

/// How many times a second a player sends its hashes.
const CLAIMS_PER_SECOND: u32 = 3;

/// Periods of keeping up that make good one of holding the others up.
const DEBT_PER_PERIOD: u32 = 4;

/// For how many seconds' worth of states a player that keeps up may give no hash.
const MAX_ABSTENTION: u32 = 10;

/// The seconds that hashes must be waited for, so that a late one is not just a slow link's.
const FAIR_WAIT: u32 = 2;

impl Session<'_> {
    fn voter(&self) -> Option<Voter> {
        let referees = self.lead.is_some() && self.config.role == Role::Referee;
        let voter = self.player().map(Voter::Player);
        let voter = voter.or(referees.then_some(Voter::Referee));
        voter.filter(|_| self.simulates() && !(self.standing.diverged && self.has_started()))
    }

    /// Gives the leader the hashes of the states that have become final.
    pub(super) fn send_claims(&mut self, post: &mut Post<'_>) {
        let (Some(voter), Some(leader)) = (self.voter(), self.settled_leader()) else {
            return;
        };
        let (states, standing) = (self.runner.final_states(), &mut self.standing);
        let waits = standing.periods_since_claims < self.config.rate / CLAIMS_PER_SECOND;
        if waits && standing.claimed > 0 && leader != self.me {
            return;
        }
        let oldest = states.end.saturating_sub(self.config.history / 2 + 1);
        let first = standing.claimed.max(states.start).max(oldest);
        let ticks = first..states.end.min(first + MAX_CLAIMS as Tick);
        let claim = |tick| Parts::fetch(self.stores.hashes.row(tick)).claim();
        if ticks.is_empty() {
            return;
        }
        if leader == self.me {
            for tick in ticks.clone() {
                self.stores.audit.record(voter, tick, claim(tick));
            }
        } else {
            let tail: heapless::Vec<_, MAX_CLAIMS> = ticks
                .clone()
                .map(|tick| claim(tick).to_le_bytes())
                .collect();
            if !post.tell(
                &mut self.stores.outbox,
                leader,
                Control::Claims(first),
                tail.as_flattened(),
            ) {
                return;
            }
        }
        standing.claimed = ticks.end;
        if ticks.end == states.end {
            standing.periods_since_claims = 0;
        }
    }

    pub(super) fn handle_claims(&mut self, index: usize, first: Tick, claims: &[[u8; 4]]) {
        if let Some(player) = self.peers[index].seat.filter(|_| self.is_in_office()) {
            for (tick, &claim) in (first..).zip(claims) {
                let claim = u32::from_le_bytes(claim);
                self.stores.audit.record(Voter::Player(player), tick, claim);
            }
        }
    }

    /// Holds the vote on each state that all have claimed, up to the first that they differ on.
    pub(super) fn judge(&mut self) {
        let Some(roster) = self.roster else { return };
        while let Some(votes) = self.votes(&roster) {
            let (tick, winner) = (self.stores.audit.next(), audit::winner(&votes));
            self.stores.audit.settle(winner);
            self.count_abstentions(&roster, tick, &votes);
            if votes.iter().any(|vote| Some(vote.1) != winner) {
                return self.pass_verdict(roster, tick, &votes, winner);
            }
        }
        let agreed = self.stores.audit.next() > 0 && roster.diverged.is_empty();
        if agreed && !roster.started && !roster.is_empty() {
            self.start(roster);
        }
    }

    /// The claims about the next state, once no more are to be waited for.
    fn votes(&self, roster: &Roster) -> Option<Votes> {
        let (audit, end) = (&self.stores.audit, self.stores.log.end());
        let age = end.checked_sub(audit.next())?;
        let players = roster.present(audit.next()).without(roster.diverged);
        let referee = self.voter().filter(|&voter| voter == Voter::Referee);
        let voters = players.iter().map(Voter::Player).chain(referee);
        let overdue =
            age > self.config.audit_lag() && self.now > self.lead.as_ref()?.since + TAKEOVER_GRACE;
        let complete = overdue || !voters.clone().any(|voter| audit.awaits(voter));
        complete.then(|| {
            voters
                .filter_map(|voter| Some((voter, audit.claim(voter)?)))
                .collect()
        })
    }

    /// Removes a player whose inputs keep up while its hashes stay away. One that lags has no hashes
    /// to give, and is left to the patience.
    fn count_abstentions(&mut self, roster: &Roster, tick: Tick, votes: &Votes) {
        let (rate, end) = (self.config.rate, self.stores.log.end());
        if tick < roster.fork || self.config.audit_lag() < FAIR_WAIT * rate {
            return;
        }
        let voters = roster.present(tick).without(roster.diverged);
        for player in Player::first(self.config.seats) {
            let abstains = voters.contains(player)
                && self.floor(player) + rate >= end
                && votes.iter().all(|vote| vote.0 != Voter::Player(player));
            let Some(lead) = &mut self.lead else { return };
            let count = &mut lead.abstentions[player.index()];
            *count = if abstains { *count + 1 } else { 0 };
            if *count > MAX_ABSTENTION * rate {
                lead.dismiss(player, DropReason::Behind);
            }
        }
    }

    fn pass_verdict(&mut self, mut roster: Roster, tick: Tick, votes: &Votes, winner: Option<u32>) {
        let member = |vote: &(Voter, u32)| -> Option<MemberId> {
            match vote.0 {
                Voter::Player(player) => Some(roster.occupant(player)?.member),
                Voter::Referee => Some(self.me),
            }
        };
        // With no winner everyone is in dispute, and any two that differ can show how.
        let reference = winner.unwrap_or(votes[0].1);
        let suspect = votes
            .iter()
            .find(|vote| vote.1 != reference)
            .and_then(member);
        let witness = votes
            .iter()
            .find(|vote| vote.1 == reference)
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
        roster.verdict = suspect.zip(witness).map(|(suspect, witness)| Verdict {
            desync,
            suspect,
            witness,
        });
        self.amend(roster);
        if votes
            .iter()
            .any(|vote| vote.0 == Voter::Referee && Some(vote.1) != winner)
        {
            self.distrust_self();
        }
        if let Some(lead) = self
            .lead
            .as_mut()
            .filter(|_| decided && self.config.remove_outvoted)
        {
            players
                .iter()
                .for_each(|player| lead.dismiss(player, DropReason::Outvoted));
        }
    }

    /// Charges `periods` to the players who are holding the match up.
    pub(super) fn blame(&mut self, periods: u32) {
        let Some(patience) = self.config.patience else {
            return;
        };
        let (laggards, limit) = (self.laggards(), self.pace.ticks(patience) * DEBT_PER_PERIOD);
        let Some(lead) = &mut self.lead else { return };
        for player in Player::first(self.config.seats) {
            let debt = &mut lead.debts[player.index()];
            *debt = match laggards.contains(player) {
                true => debt.saturating_add(periods * DEBT_PER_PERIOD),
                false => debt.saturating_sub(periods),
            };
            if *debt > limit {
                lead.dismiss(player, DropReason::Behind);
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
                those(&|player| self.stores.audit.awaits(Voter::Player(player)))
            }
            None if self.config.mode.has_buckets() => {
                those(&|player| self.floor(player) + self.config.rate < end)
            }
            None if self.pace.stalled_for.is_none() => Players::default(),
            None if self.config.mode.is_fair() => self.slowest_to_reveal(end),
            None => self.lacking(end),
        }
    }
}
