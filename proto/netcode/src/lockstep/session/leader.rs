//! The leader's part: creating the match, changing its roster, and taking it over.
//!
//! Where members make frames themselves, a change takes a *ballot*. Each player promises to make
//! none from the ballot's hold on, and says how far it has got. A drop holds at once: the leader
//! fetches the longest log, and the seat is empty from its end. A join holds at a tick far enough
//! ahead that nobody has to wait for the outcome.

use core::time::Duration;

use super::Session;
use super::keyframes::Provider;
use super::peer::Peer;
use crate::lockstep::roster::{Occupant, Roster};
use crate::lockstep::seat_key::Signature;
use crate::lockstep::store::STREAM_WINDOW;
use crate::lockstep::votes::Voter;
use crate::lockstep::wire::{Ballot, Promise, SharedConfig, Status};
use crate::lockstep::{DropReason, MAX_PLAYERS, Player, Players, Role, Tick, digest};
use crate::room::MemberId;
use senet_transport::Instant;

/// How long a player that reports the longest log may feed none of it.
const PULL_TIMEOUT: Duration = Duration::from_secs(10);

/// Allows for lost messages, beyond the round trips that a join, a start or a reveal takes.
pub(super) const RESEND_MARGIN: Duration = Duration::from_millis(250);

/// How long a leader without a roster waits for every member to say whether a match is running.
pub(super) const STATUS_GRACE: Duration = Duration::from_secs(2);

/// The player whose log is being fetched.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pull {
    pub source: MemberId,
    reached: Tick,
    since: Instant,
}

#[derive(Debug)]
pub(super) struct Leader {
    pub established: bool,
    /// When it was established, or began to.
    pub since: Instant,
    pub ballot: Option<Ballot>,
    ballots: u32,
    pub pull: Option<Pull>,
    /// The seats that the next roster empties.
    pub removals: [Option<DropReason>; MAX_PLAYERS],
    /// How much of the patience each seat has used.
    pub stall_times: [u32; MAX_PLAYERS],
    /// For how many states in a row each seat has played on and given no hash.
    pub missed_votes: [u32; MAX_PLAYERS],
    /// The best supported of the members' rosters, while there is none here.
    pub reported: Option<Roster>,
    /// Who was last asked for a keyframe.
    pub provider: Option<Provider>,
    /// The keyframe that has just come from it.
    pub fetched: Option<Tick>,
    /// For how many periods every seat has been empty.
    pub empty_for: u32,
}

impl Leader {
    /// Ballots are numbered from `token`, so that no promise to another leader passes for one.
    pub fn new(token: u32, now: Instant) -> Self {
        Self {
            established: false,
            since: now,
            ballot: None,
            ballots: token.wrapping_add(now.as_millis() as u32),
            pull: None,
            removals: [None; MAX_PLAYERS],
            stall_times: [0; MAX_PLAYERS],
            missed_votes: [0; MAX_PLAYERS],
            reported: None,
            provider: None,
            fetched: None,
            empty_for: 0,
        }
    }

    pub fn remove(&mut self, player: Player, reason: DropReason) {
        self.removals[player.index()].get_or_insert(reason);
    }
}

/// The role of a peer that wants a seat and may have one.
fn seat_request(peer: &Peer) -> Option<(Status, Option<Player>)> {
    let status = peer.status?;
    let wish = match status.role {
        _ if status.ended || peer.restricted || peer.seat.is_some() => return None,
        Role::Player => None,
        Role::Returning(player) => Some(player),
        _ => return None,
    };
    Some((status, wish))
}

impl Session<'_> {
    pub(super) fn handle_status(
        &mut self,
        index: usize,
        shared: SharedConfig,
        status: Status,
        roster: Option<Roster>,
        signature: Option<&Signature>,
    ) {
        let roster = roster.filter(|roster| self.may_install(roster));
        let (Some(lead), peer) = (&self.lead, &mut self.peers[index]) else {
            return;
        };
        if shared != SharedConfig::of(&self.config) {
            // The roster update tells it what differs.
            peer.update_due |= !status.ended;
            return;
        }
        if peer.status.is_none_or(|old| old.token != status.token) {
            peer.reset_session();
        }
        peer.status = Some(status);
        let claim = digest::seat_claim(self.config.match_id, peer.member, status.token);
        peer.proven_key = signature
            .filter(|it| status.key.verifies(&claim, it))
            .map(|_| status.key);
        let Some(theirs) = roster.filter(|_| !lead.established) else {
            return;
        };
        let Some(ours) = &self.roster else {
            return self.count_roster_report(index, status.token, theirs);
        };
        if peer.seat.is_some() && theirs.nonce == ours.nonce && theirs.is_newer_than(ours) {
            self.install(theirs);
            if let Some(lead) = &mut self.lead {
                lead.removals = [None; MAX_PLAYERS];
            }
        }
    }

    /// Does whatever the leader's duties now call for.
    pub(super) fn lead(&mut self) {
        let Some(lead) = &self.lead else { return };
        let is_new = self.now < lead.since + STATUS_GRACE;
        self.note_own_status();
        match self.roster {
            None if is_new && self.peers.iter().any(|peer| peer.status.is_none()) => {}
            None => match self.reported_roster() {
                Some(roster) => self.install(roster),
                None => self.create_match(Roster::new(self.me, self.secret.nonce())),
            },
            Some(roster)
                if self.is_established_leader() && !roster.started && roster.is_empty() =>
            {
                self.create_match(roster)
            }
            Some(roster) => self.update_roster(roster),
        }
        if self.is_established_leader() {
            self.count_votes();
        }
    }

    fn note_own_status(&mut self) {
        let status = self.status();
        if let Some(own) = self.peers.find_mut(self.me) {
            (own.status, own.proven_key) = (Some(status), Some(status.key));
        }
    }

    fn create_match(&mut self, mut roster: Roster) {
        self.reserve_seats(&roster);
        roster.initial_players = self.peers.iter().filter_map(|peer| peer.reserved).collect();
        if roster.initial_players.len() >= self.config.players {
            self.seat_candidates(&mut roster, 0, |_, _| true);
            self.establish(0);
            self.publish(roster);
        }
        // The roster may yet come from a player, with these seats taken.
        self.peers.iter_mut().for_each(|peer| peer.reserved = None);
    }

    fn update_roster(&mut self, roster: Roster) {
        let Some(lead) = &mut self.lead else { return };
        for (player, occupant) in roster.occupants() {
            let is_gone = |status: Status| status.ended || status.token != occupant.token;
            let peer = self.peers.find(occupant.member);
            if peer.is_none_or(|peer| peer.status.is_some_and(is_gone)) {
                lead.remove(player, DropReason::Left);
            }
        }
        let must_stop = !lead.established || lead.removals.iter().any(Option::is_some);
        let needs_ballot = !lead.established || roster.started && !self.config.mode.has_buckets();
        match lead.ballot {
            Some(ballot) if ballot.hold == 0 => self.count_logs(roster, ballot),
            _ if must_stop && needs_ballot => self.open_ballot(0),
            _ if must_stop => self.empty_seats(roster),
            Some(ballot) => self.count_reach(roster, ballot),
            None if roster.started => self.admit(roster, needs_ballot),
            None => {}
        }
    }

    fn open_ballot(&mut self, hold: Tick) {
        let Some(lead) = &mut self.lead else { return };
        lead.ballots = lead.ballots.wrapping_add(1);
        let number = lead.ballots;
        lead.ballot = Some(Ballot { number, hold });
        self.ballot = lead.ballot;
        self.peers
            .iter_mut()
            .for_each(|peer| peer.update_due = true);
    }

    /// The answer to `ballot` from each player that is staying, if it has given one.
    pub(super) fn promises(
        &self,
        ballot: Ballot,
    ) -> impl Iterator<Item = (Player, MemberId, Option<Promise>)> {
        let stays = |player: Player| {
            self.lead
                .as_ref()
                .is_some_and(|lead| lead.removals[player.index()].is_none())
        };
        self.peers.iter().filter_map(move |peer| {
            let promise = peer.status.and_then(|status| status.promise);
            let promise = promise.filter(|promise| promise.ballot == ballot.number);
            Some((
                peer.seat.filter(|&player| stays(player))?,
                peer.member,
                promise,
            ))
        })
    }

    /// Closes a ballot that holds at once, when no player has a longer log than this one.
    fn count_logs(&mut self, roster: Roster, ballot: Ballot) {
        if self.promises(ballot).any(|(.., promise)| promise.is_none()) {
            return;
        }
        let logs = self.promises(ballot);
        let longest = logs
            .filter_map(|(player, member, promise)| Some((promise?.confirmed, player, member)))
            .max()
            .filter(|&(confirmed, ..)| confirmed > self.stores.log.end());
        let Some((_, player, source)) = longest else {
            self.start_from_zero();
            return self.empty_seats(roster);
        };
        let (now, reached, synced) = (self.now, self.stores.log.end(), self.is_synced());
        let Some(lead) = &mut self.lead else { return };
        let stuck = lead
            .pull
            .filter(|pull| synced && (pull.source, pull.reached) == (source, reached));
        let since = stuck.map_or(now, |pull| pull.since);
        lead.pull = Some(Pull {
            source,
            reached,
            since,
        });
        if now - since > PULL_TIMEOUT {
            lead.remove(player, DropReason::Behind);
        }
    }

    /// Empties the removed seats from the end of the log, and establishes the leader if that is still to do.
    fn empty_seats(&mut self, mut roster: Roster) {
        let Some(lead) = &self.lead else { return };
        let (established, removals) = (lead.established, lead.removals);
        roster.base = self.stores.log.end();
        for player in Player::first(MAX_PLAYERS) {
            let Some((reason, occupant)) = removals[player.index()].zip(roster.occupant(player))
            else {
                continue;
            };
            roster.vacate(player, reason);
            // Until it says so itself, its last status must not win it the seat back.
            let status = self
                .peers
                .find_mut(occupant.member)
                .and_then(|peer| peer.status.as_mut());
            if let Some(status) = status.filter(|status| status.token == occupant.token) {
                status.ended = true;
            }
        }
        if !roster.started {
            // The vote on state 0 may come out otherwise without them.
            roster.diverged = Players::default();
            self.stores.vote_log.restart(0);
        }
        if !established {
            (roster.term, roster.author) = (roster.term.wrapping_add(1), self.me);
            roster.fork = roster.base;
            self.establish(roster.base.saturating_sub(self.config.history / 2));
            self.resume_buckets();
        }
        self.publish(roster);
    }

    /// Votes on hashes from state `first` on, which the players send again for a new leader.
    fn establish(&mut self, first: Tick) {
        let vote_log = &mut self.stores.vote_log;
        vote_log.restart(first);
        let voters = Player::first(MAX_PLAYERS).map(Voter::Player);
        voters
            .chain([Voter::Referee])
            .for_each(|voter| vote_log.forget(voter));
        self.follower.reported = 0;
        if let Some(lead) = &mut self.lead {
            (lead.established, lead.since) = (true, self.now);
        }
    }

    /// Keeps a seat for each candidate, and starts a join for those who have caught up.
    fn admit(&mut self, mut roster: Roster, needs_ballot: bool) {
        self.reserve_seats(&roster);
        if self.peers.iter().all(|peer| peer.reserved.is_none()) {
            return;
        }
        let (is_ready, end) = (self.readiness(), self.stores.log.end());
        let ready = |peer: &Peer| {
            peer.reserved.is_some() && peer.status.is_some_and(|status| is_ready(peer, status))
        };
        if !self.peers.iter().any(ready) {
            return;
        }
        // A ballot, its answer, the roster and the newcomer's first inputs each cross the network.
        let trips = self.longest_round_trip() * if needs_ballot { 3 } else { 2 };
        let from = end
            + self.pacer.ticks(trips + RESEND_MARGIN)
            + self.pacer.delay
            + self.config.mode.window();
        if needs_ballot {
            return self.open_ballot(from);
        }
        self.seat_candidates(&mut roster, from, is_ready);
        self.publish(roster);
    }

    /// Tells whether a candidate's game and log are both close to the present.
    fn readiness(&self) -> impl Fn(&Peer, Status) -> bool + use<> {
        let allowed = self
            .pacer
            .ticks(self.longest_round_trip() + RESEND_MARGIN * 2);
        let (me, near) = (self.me, self.stores.log.end().saturating_sub(allowed));
        move |peer, status| {
            status.caught_up
                && (peer.member == me || peer.frames.is_some_and(|cursor| cursor.acked >= near))
        }
    }

    /// Closes a join's ballot, at the first tick that no player has reached.
    fn count_reach(&mut self, mut roster: Roster, ballot: Ballot) {
        let extremes = self.promises(ballot).try_fold(
            (ballot.hold, roster.base),
            |(from, shortest), (.., promise)| {
                Some((from.max(promise?.reach), shortest.min(promise?.confirmed)))
            },
        );
        let Some((from, shortest)) = extremes else {
            return;
        };
        // A seat's commitments go when it is taken, so all must be past its last occupant's frames.
        let is_settled = shortest == roster.base || !self.config.mode.uses_commitments();
        // Nobody is seated on a promise that would keep it waiting for ever.
        if is_settled && from < ballot.hold + STREAM_WINDOW {
            self.seat_candidates(&mut roster, from, |_, status| status.caught_up);
        }
        self.publish(roster);
    }

    fn reserve_seats(&mut self, roster: &Roster) {
        for peer in self.peers.iter_mut() {
            peer.reserved = peer.reserved.filter(|_| seat_request(peer).is_some());
        }
        // Those who name a seat choose first.
        for named in [true, false] {
            for index in 0..self.peers.len() {
                let peer = &self.peers[index];
                let unplaced = seat_request(peer).filter(|_| peer.reserved.is_none());
                let Some((_, wish)) = unplaced.filter(|(_, wish)| wish.is_some() == named) else {
                    continue;
                };
                let kept: Players = self.peers.iter().filter_map(|peer| peer.reserved).collect();
                self.peers[index].reserved = Player::first(self.config.seats)
                    .filter(|&seat| roster.occupant(seat).is_none() && !kept.contains(seat))
                    .filter(|&seat| wish.is_none_or(|wish| wish == seat))
                    .filter(
                        |&seat| match roster.is_owned_by(seat, peer.member, peer.proven_key) {
                            Some(false) => !named && !self.is_held(seat),
                            _ => true,
                        },
                    )
                    .min_by_key(|seat| roster.seats[seat.index()].vacated.is_some());
            }
        }
    }

    /// Whether an empty seat is kept for its owner.
    fn is_held(&self, seat: Player) -> bool {
        self.lost[seat.index()].is_some_and(|lost| self.now - lost < self.config.seat_hold)
    }

    fn seat_candidates(
        &mut self,
        roster: &mut Roster,
        from: Tick,
        is_ready: impl Fn(&Peer, Status) -> bool,
    ) {
        for peer in self.peers.iter_mut() {
            if let Some((status, _)) =
                seat_request(peer).filter(|&(status, _)| is_ready(peer, status))
                && let Some(player) = peer.reserved.take()
            {
                let (member, Status { token, key, .. }) = (peer.member, status);
                roster.occupy(
                    player,
                    Occupant {
                        member,
                        token,
                        from,
                        key,
                    },
                );
                self.lost[player.index()] = None;
            }
        }
    }

    /// Makes `roster` the outcome of whatever change was under way.
    fn publish(&mut self, roster: Roster) {
        if let Some(lead) = &mut self.lead {
            for (stall_time, removals) in lead.stall_times.iter_mut().zip(&mut lead.removals) {
                *stall_time = removals.take().map_or(*stall_time, |_| 0);
            }
            (lead.ballot, lead.pull, self.ballot) = (None, None, None);
        }
        self.publish_amended(roster);
    }

    /// Tells everyone of a roster that has the same seats, unless it ends a ballot.
    pub(super) fn publish_amended(&mut self, mut roster: Roster) {
        roster.version = roster.version.wrapping_add(1);
        self.peers
            .iter_mut()
            .for_each(|peer| peer.update_due = true);
        self.install(roster);
    }

    /// Lets the players go. Where they pace themselves, this one waits as long as the message takes.
    /// The first bucket waits for their inputs, but not for ever.
    pub(super) fn start(&mut self, mut roster: Roster) {
        let round_trip = self.longest_round_trip();
        self.runner.starts_at = match self.config.mode.has_buckets() {
            true => self.now + round_trip * 2 + RESEND_MARGIN,
            false => self.now + round_trip / 2,
        };
        roster.started = true;
        self.publish_amended(roster);
    }
}
