//! Every member's dealings with the leader: the status that it gives, and the decrees that it obeys.

use super::Session;
use super::keyframes::Arrival;
use super::lead::Lead;
use crate::lockstep::audit::Voter;
use crate::lockstep::roster::Roster;
use crate::lockstep::wire::{Decree, Need, Promise, Status, Terms};
use crate::lockstep::{DropReason, EndReason, Player, Role, Tick};
use crate::room::MemberId;

/// Whether the game's state and the log are part of the match.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Footing {
    /// The game is at state 0, and there is no log.
    #[default]
    Fresh,
    Firm,
    /// Only a keyframe can help.
    Lost,
}

#[derive(Debug, Default)]
pub(super) struct Standing {
    pub footing: Footing,
    /// The last status that the leader is taken to have.
    pub told: Option<Status>,
    pub attempt: u8,
    /// The tick of the game's own keyframe, while that is in the parcel.
    pub saved: Option<Tick>,
    pub arrival: Option<Arrival>,
    pub bad_keyframes: u8,
    /// The feed has had nothing more to give, at least once.
    pub fed_up_to_date: bool,
    pub caught_up: bool,
    /// This machine's states are wrong, or in dispute.
    pub diverged: bool,
    /// The first state whose hash the leader has not been sent.
    pub claimed: Tick,
    pub periods_since_claims: u32,
}

impl Session<'_> {
    pub(super) fn enter(&mut self, me: MemberId, authority: MemberId, max_message: usize) {
        self.me = me;
        self.follow(authority);
        if max_message < self.stores.outbox.row(0).len() {
            self.retire(EndReason::Incompatible("max_message"));
        }
    }

    /// Starts afresh with `leader`, which may be the same one after a migration. A ballot of the old
    /// one stays in force, since some may have seen its outcome.
    pub(super) fn follow(&mut self, leader: MemberId) {
        self.leader = leader;
        self.lead = (leader == self.me).then(|| Lead::new(self.token, self.now));
        self.peers
            .iter_mut()
            .for_each(|peer| peer.forget_dealings());
        self.repeat_to(leader);
    }

    /// Sends again what may have been lost on its way to `member`.
    pub(super) fn repeat_to(&mut self, member: MemberId) {
        if member == self.leader {
            let standing = &mut self.standing;
            (standing.told, standing.claimed) = (None, 0);
            standing.attempt = standing.attempt.wrapping_add(1);
        }
        if let Some(peer) = self.peers.find_mut(member) {
            peer.decree_due = true;
        }
        self.inquest.resend();
    }

    pub(super) fn status(&self) -> Status {
        let Standing { attempt, saved, .. } = self.standing;
        let retired = self.ended.is_some();
        let needy = self.has_started() && !self.is_grounded() && !retired;
        let confirmed = self.stores.log.end();
        let given = self.player().map_or(0, |me| self.stores.streams.end(me));
        // One answer to a ballot holds for good, though the member may go on up to the hold.
        let answered = self.standing.told.and_then(|told| told.promise);
        let promise = self.ballot.map(|ballot| {
            answered
                .filter(|promise| promise.ballot == ballot.number)
                .unwrap_or(Promise {
                    ballot: ballot.number,
                    confirmed,
                    reach: confirmed.max(given),
                })
        });
        Status {
            token: self.token,
            role: self.config.role,
            retired,
            caught_up: self.standing.caught_up && self.seat.is_none(),
            need: needy.then_some(Need { attempt, saved }),
            promise,
        }
    }

    pub(super) fn handle_decree(&mut self, decree: &Decree) {
        if let Some(setting) = Terms::of(&self.config).difference(&decree.terms) {
            return self.retire(EndReason::Incompatible(setting));
        }
        if decree.asks {
            self.standing.told = None;
        }
        match decree.roster {
            Some(roster) if !self.may_install(&roster) || roster.author != self.leader => {
                self.stats.malformed += 1;
            }
            Some(roster) => {
                self.install(roster);
                self.ballot = decree.ballot;
            }
            None => self.ballot = decree.ballot.or(self.ballot),
        }
    }

    /// Whether another member's `roster` is one that an honest leader could have made.
    pub(super) fn may_install(&self, roster: &Roster) -> bool {
        roster.fits(self.config.seats) && !self.voids_commitments(roster)
    }

    /// Goes by `roster` from now on.
    pub(super) fn install(&mut self, roster: Roster) {
        let earlier = self.roster.replace(roster);
        let had_seat = self.seat;
        self.seat = roster
            .seat_of(self.me)
            .filter(|(_, occupant)| occupant.token == self.token)
            .map(|(player, occupant)| (player, occupant.from));
        let kept_seat = had_seat.is_some() && had_seat == self.seat;
        // A seated player's log was counted by every new leader. Anyone else's may have run ahead.
        let len = self.stores.log.end();
        if !kept_seat && earlier.is_some_and(|earlier| !roster.continues(&earlier, len)) {
            self.lose_footing();
        }
        if !self.config.mode.is_fair() {
            self.seed = Some(roster.nonce);
        }
        self.reseat(earlier.as_ref(), &roster, !kept_seat && self.seat.is_some());
        let founding = self.lead.is_some() && !roster.started;
        if founding || self.seat.is_some_and(|(_, from)| from == 0) {
            self.start_from_zero();
        }
        let known = earlier.map_or(roster.verdict.filter(|_| roster.started), |old| old.verdict);
        if let Some(verdict) = roster.verdict.filter(|&verdict| Some(verdict) != known) {
            self.open_inquest(verdict);
        }
        if !roster.started {
            self.standing.diverged = false;
        }
        if self.player().is_some_and(|me| roster.diverged.contains(me)) {
            self.distrust_self();
        }
        if let Some((player, _)) = had_seat.filter(|_| !kept_seat) {
            let reason = roster.seats[player.index()].vacated;
            self.retire(EndReason::Removed(reason.unwrap_or(DropReason::Left)));
        }
    }

    /// Restarts the streams that have a new end, coming in or going out.
    fn reseat(&mut self, earlier: Option<&Roster>, roster: &Roster, newly_seated: bool) {
        let own_from = self.seat.map_or(0, |(_, from)| from);
        // A leader is not fed: seated or not, it needs every stream without a gap.
        let first_needed = if self.lead.is_some() { 0 } else { own_from };
        let changed =
            |player| earlier.and_then(|old| old.occupant(player)) != roster.occupant(player);
        for (player, occupant) in roster.occupants() {
            if changed(player) || newly_seated && self.lead.is_none() {
                self.restart_streams(player, occupant.from.max(first_needed));
            }
        }
        let new_term =
            earlier.is_none_or(|old| (old.term, old.author) != (roster.term, roster.author));
        let floor = self.player().map_or(0, |me| self.floor(me));
        for peer in self.peers.iter_mut() {
            let seat = roster.seat_of(peer.member);
            let is_leader = peer.member == roster.author;
            let kept_seat = seat.is_some_and(|(player, _)| !changed(player));
            let had_stream = kept_seat && !self.config.mode.has_buckets();
            match seat {
                _ if is_leader && newly_seated => peer.restart_streams(own_from),
                _ if is_leader && new_term && !had_stream => peer.restart_streams(floor),
                Some((player, occupant)) if !is_leader && (newly_seated || changed(player)) => {
                    peer.restart_streams(own_from.max(occupant.from));
                }
                _ => {}
            }
            peer.seat = seat.map(|(player, _)| player);
        }
        if new_term {
            self.standing.claimed = 0;
        }
        if newly_seated {
            self.take_seat(own_from);
        }
    }

    fn restart_streams(&mut self, player: Player, tick: Tick) {
        self.stores.streams.restart(player, tick);
        self.stores.commitments.restart(player, tick);
        self.stores.audit.forget(Voter::Player(player));
        self.reveals.fouled.set(player, false);
        self.skip_confirmed_records();
    }

    /// Takes the game's state as state 0, if it has never had another.
    pub(super) fn start_from_zero(&mut self) {
        if self.standing.footing == Footing::Fresh && (self.ended.is_none() || self.lead.is_some())
        {
            self.ground(0);
            self.runner.owes_save = self.simulates();
        }
    }

    /// Starts the log and the game at state `tick`.
    pub(super) fn ground(&mut self, tick: Tick) {
        self.standing.footing = Footing::Firm;
        self.standing.saved = None;
        self.stores.log.restart(tick);
        self.stores.states.clear();
        self.skip_confirmed_records();
        let founders = self.roster.map(|roster| roster.founders);
        self.runner.restart(tick, founders.filter(|_| tick == 0));
        self.runner.owes_hash = self.simulates();
    }

    pub(super) fn lose_footing(&mut self) {
        if !self.is_grounded() {
            return;
        }
        let standing = &mut self.standing;
        standing.footing = Footing::Lost;
        standing.attempt = standing.attempt.wrapping_add(1);
        (standing.fed_up_to_date, standing.caught_up) = (false, false);
        self.stores.log.restart(0);
        self.stores.keyframes.clear();
        self.runner.restart(self.runner.verified, None);
    }

    pub(super) fn distrust_self(&mut self) {
        // Before the start, the one keyframe may yet prove right.
        if !self.standing.diverged && self.has_started() {
            self.stores.keyframes.clear();
        }
        self.standing.diverged = true;
    }

    /// Stops running the game. A leader goes on as a server.
    pub(super) fn retire(&mut self, reason: EndReason) {
        if self.ended.is_some() {
            return;
        }
        self.gather_evidence(true);
        self.ended = Some(reason);
        self.runner.restart(self.runner.verified, None);
        if self.lead.is_none() {
            self.lose_footing();
        }
    }

    /// Whether this machine runs the game.
    pub(super) fn simulates(&self) -> bool {
        self.ended.is_none() && self.config.role != Role::Server
    }
}
