//! Every member's dealings with the leader: the status that it gives, and the roster updates that it obeys.

use super::Session;
use super::commit_reveal::Reveals;
use super::keyframes::Download;
use super::leader::Leader;
use super::leaving::Presence;
use crate::lockstep::roster::Roster;
use crate::lockstep::votes::Voter;
use crate::lockstep::wire::{KeyframeRequest, Promise, RosterUpdate, SharedConfig, Status};
use crate::lockstep::{DropReason, EndReason, Player, Role, Tick};
use crate::room::MemberId;

/// Whether the game's state and the log are part of the match.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum SyncState {
    /// The game is at state 0, and there is no log.
    #[default]
    Fresh,
    Synced,
    /// Only a keyframe can help.
    Lost,
}

#[derive(Debug, Default)]
pub(super) struct Follower {
    pub sync_state: SyncState,
    /// The last status that the leader is taken to have.
    pub sent_status: Option<Status>,
    pub attempt: u8,
    /// The tick of the game's own keyframe, while that is in `received_state`.
    pub saved: Option<Tick>,
    pub download: Option<Download>,
    pub bad_keyframes: u8,
    /// The feed has had nothing more to give, at least once.
    pub fed_up_to_date: bool,
    pub caught_up: bool,
    /// This machine's states are wrong, or in dispute.
    pub diverged: bool,
    /// The first state whose hash the leader has not been sent.
    pub reported: Tick,
    pub periods_since_checksums: u32,
}

impl Session<'_> {
    pub(super) fn enter(&mut self, me: MemberId, authority: MemberId, max_message: usize) {
        self.me = me;
        self.follow(authority);
        if max_message < self.stores.outbox.row(0).len() {
            self.end(EndReason::Incompatible("max_message"));
        }
    }

    /// Starts afresh with `leader`, which may be the same one after a migration. A ballot of the old
    /// one stays in force, since some may have seen its outcome.
    pub(super) fn follow(&mut self, leader: MemberId) {
        self.leader = leader;
        self.lead = (leader == self.me).then(|| Leader::new(self.token, self.now));
        self.peers.iter_mut().for_each(|peer| peer.reset_session());
        self.repeat_to(leader);
    }

    /// Sends again what may have been lost on its way to `member`.
    pub(super) fn repeat_to(&mut self, member: MemberId) {
        if member == self.leader {
            let follower = &mut self.follower;
            (follower.sent_status, follower.reported) = (None, 0);
            follower.attempt = follower.attempt.wrapping_add(1);
        }
        if let Some(peer) = self.peers.find_mut(member) {
            peer.update_due = true;
        }
        self.desync.resend();
    }

    pub(super) fn status(&self) -> Status {
        let Follower { attempt, saved, .. } = self.follower;
        let ended = self.ended.is_some() || self.gives_up_seat();
        let needs_keyframe = self.has_started() && !self.is_synced() && !ended;
        let confirmed = self.stores.log.end();
        let given = self.player().map_or(0, |me| self.stores.streams.end(me));
        // One answer to a ballot holds for good, though the member may go on up to the hold.
        let answered = self
            .follower
            .sent_status
            .and_then(|sent_status| sent_status.promise);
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
            key: self.key.public(),
            role: self.config.role,
            ended,
            caught_up: self.follower.caught_up && self.seat.is_none(),
            keyframe_request: needs_keyframe.then_some(KeyframeRequest { attempt, saved }),
            promise,
        }
    }

    pub(super) fn handle_roster_update(&mut self, update: &RosterUpdate) {
        if let Some(setting) = SharedConfig::of(&self.config).difference(&update.shared) {
            return self.end(EndReason::Incompatible(setting));
        }
        if update.asks {
            self.follower.sent_status = None;
        }
        match update.roster {
            Some(roster) if !self.may_install(&roster) || roster.author != self.leader => {
                self.stats.malformed += 1;
            }
            Some(roster) => {
                self.install(roster);
                self.ballot = update.ballot;
            }
            None => self.ballot = update.ballot.or(self.ballot),
        }
    }

    /// Whether another member's `roster` is one that an honest leader could have made.
    pub(super) fn may_install(&self, roster: &Roster) -> bool {
        roster.fits(self.config.seats) && !self.breaks_commitments(roster)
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
            self.lose_sync();
        }
        if !self.config.mode.uses_commitments() {
            self.seed = Some(roster.nonce);
        }
        self.reseat(earlier.as_ref(), &roster, !kept_seat && self.seat.is_some());
        let creating = self.lead.is_some() && !roster.started;
        if creating || self.seat.is_some_and(|(_, from)| from == 0) {
            self.start_from_zero();
        }
        let known = earlier.map_or(roster.vote_result.filter(|_| roster.started), |old| {
            old.vote_result
        });
        if let Some(vote_result) = roster
            .vote_result
            .filter(|&vote_result| Some(vote_result) != known)
        {
            self.open_desync_report(vote_result);
        }
        if !roster.started {
            self.follower.diverged = false;
        }
        if self.player().is_some_and(|me| roster.diverged.contains(me)) {
            self.mark_diverged();
        }
        if let Some((player, _)) = had_seat.filter(|_| !kept_seat) {
            let is_takeover =
                earlier.is_some_and(|old| (old.term, old.author) != (roster.term, roster.author));
            self.lose_seat(player, &roster, is_takeover);
        }
        if let Role::Returning(player) = self.config.role
            && roster.is_owned_by(player, self.me, Some(self.key.public())) == Some(false)
        {
            self.end(EndReason::NotItsSeat);
        }
    }

    fn lose_seat(&mut self, player: Player, roster: &Roster, is_takeover: bool) {
        let seat = roster.seats[player.index()];
        let was_dropped = seat
            .owner
            .is_some_and(|it| (it.member, it.token) == (self.me, self.token));
        if self.presence == Presence::Leaving {
            self.end(EndReason::RoomEnded);
        } else if was_dropped || !is_takeover {
            self.end(EndReason::Removed(seat.vacated.unwrap_or(DropReason::Left)));
        } else {
            // The roster that seated it died with the last leader, so it joins again.
            self.lose_sync();
            (self.reveals, self.runner.prefilled) = (Reveals::default(), 0);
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
        let first_unconfirmed = self.player().map_or(0, |me| self.first_unconfirmed(me));
        for peer in self.peers.iter_mut() {
            let seat = roster.seat_of(peer.member);
            let is_leader = peer.member == roster.author;
            let kept_seat = seat.is_some_and(|(player, _)| !changed(player));
            let had_stream = kept_seat && !self.config.mode.has_buckets();
            match seat {
                _ if is_leader && newly_seated => peer.restart_streams(own_from),
                _ if is_leader && new_term && !had_stream => {
                    peer.restart_streams(first_unconfirmed)
                }
                Some((player, occupant)) if !is_leader && (newly_seated || changed(player)) => {
                    peer.restart_streams(own_from.max(occupant.from));
                }
                _ => {}
            }
            peer.seat = seat.map(|(player, _)| player);
        }
        if new_term {
            self.follower.reported = 0;
        }
        if newly_seated {
            self.take_seat(own_from);
        }
    }

    fn restart_streams(&mut self, player: Player, tick: Tick) {
        self.stores.streams.restart(player, tick);
        self.stores.commitments.restart(player, tick);
        self.stores.vote_log.forget(Voter::Player(player));
        self.reveals.fouled.set(player, false);
        self.skip_confirmed_records();
    }

    /// Takes the game's state as state 0, if it has never had another.
    pub(super) fn start_from_zero(&mut self) {
        if self.follower.sync_state == SyncState::Fresh
            && (self.ended.is_none() || self.lead.is_some())
        {
            self.start_at(0);
            self.runner.needs_save = self.simulates();
        }
    }

    /// Starts the log and the game at state `tick`.
    pub(super) fn start_at(&mut self, tick: Tick) {
        self.follower.sync_state = SyncState::Synced;
        self.follower.saved = None;
        self.stores.log.restart(tick);
        self.stores.states.clear();
        self.skip_confirmed_records();
        let initial_players = self.roster.map(|roster| roster.initial_players);
        self.runner
            .restart(tick, initial_players.filter(|_| tick == 0));
        self.runner.needs_hash = self.simulates();
    }

    pub(super) fn lose_sync(&mut self) {
        if !self.is_synced() {
            return;
        }
        let follower = &mut self.follower;
        follower.sync_state = SyncState::Lost;
        follower.attempt = follower.attempt.wrapping_add(1);
        (follower.fed_up_to_date, follower.caught_up) = (false, false);
        self.stores.log.restart(0);
        self.stores.keyframes.clear();
        self.runner.restart(self.runner.verified, None);
    }

    pub(super) fn mark_diverged(&mut self) {
        // Before the start, the one keyframe may yet prove right.
        if !self.follower.diverged && self.has_started() {
            self.stores.keyframes.clear();
        }
        self.follower.diverged = true;
    }

    /// Stops running the game. A leader goes on as a server.
    pub(super) fn end(&mut self, reason: EndReason) {
        if self.ended.is_some() {
            return;
        }
        self.gather_evidence(true);
        self.ended = Some(reason);
        self.runner.restart(self.runner.verified, None);
        if self.lead.is_none() {
            self.lose_sync();
        }
    }

    /// Whether this machine runs the game.
    pub(super) fn simulates(&self) -> bool {
        self.ended.is_none() && self.config.role != Role::Server
    }
}
