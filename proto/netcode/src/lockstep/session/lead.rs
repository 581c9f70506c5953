//! The leader's part: founding the match, changing its roster, and taking it over.
//!
//! Where members make frames themselves, a change takes a *ballot*. Each player promises to make
//! none from the ballot's hold on, and says how far it has got. A drop holds at once: the leader
//! fetches the longest log, and the seat is empty from its end. A join holds at a tick far enough
//! ahead that nobody has to wait for the outcome.

use core::time::Duration;

use super::Session;
use super::keyframes::Donor;
use super::peer::Peer;
use crate::lockstep::audit::Voter;
use crate::lockstep::roster::{Occupant, Roster};
use crate::lockstep::store::HORIZON;
use crate::lockstep::wire::{Ballot, Promise, Status, Terms};
use crate::lockstep::{DropReason, MAX_PLAYERS, Player, Players, Role, Tick};
use crate::room::MemberId;
use senet_transport::Instant;

/// How long a player that claims the longest log may feed none of it.
const PULL_TIMEOUT: Duration = Duration::from_secs(10);

/// Allows for lost messages, beyond the round trips that a join, a start or a reveal takes.
pub(super) const RESEND_MARGIN: Duration = Duration::from_millis(250);

/// How long a leader without a roster waits for every member to say whether a match is running.
const FOUNDING_GRACE: Duration = Duration::from_secs(2);

/// The player whose log is being fetched.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pull {
    pub source: MemberId,
    reached: Tick,
    since: Instant,
}

#[derive(Debug)]
pub(super) struct Lead {
    pub in_office: bool,
    /// When it took office, or began to.
    pub since: Instant,
    pub ballot: Option<Ballot>,
    ballots: u32,
    pub pull: Option<Pull>,
    /// The seats that the next roster empties.
    pub dismissed: [Option<DropReason>; MAX_PLAYERS],
    /// How much of the patience each seat has used.
    pub debts: [u32; MAX_PLAYERS],
    /// For how many states in a row each seat has played on and given no hash.
    pub abstentions: [u32; MAX_PLAYERS],
    /// The best supported of the members' rosters, while there is none here.
    pub reported: Option<Roster>,
    /// Who was last asked for a keyframe.
    pub donor: Option<Donor>,
    /// The keyframe that has just come from it.
    pub donated: Option<Tick>,
    /// For how many periods every seat has been empty.
    pub deserted_for: u32,
}

impl Lead {
    /// Ballots are numbered from `token`, so that no promise to another leader passes for one.
    pub fn new(token: u32, now: Instant) -> Self {
        Self {
            in_office: false,
            since: now,
            ballot: None,
            ballots: token.wrapping_add(now.as_millis() as u32),
            pull: None,
            dismissed: [None; MAX_PLAYERS],
            debts: [0; MAX_PLAYERS],
            abstentions: [0; MAX_PLAYERS],
            reported: None,
            donor: None,
            donated: None,
            deserted_for: 0,
        }
    }

    pub fn dismiss(&mut self, player: Player, reason: DropReason) {
        self.dismissed[player.index()].get_or_insert(reason);
    }
}

/// The role of a peer that wants a seat and may have one.
fn application(peer: &Peer) -> Option<(Status, Option<Player>)> {
    let status = peer.status?;
    let wish = match status.role {
        _ if status.retired || peer.restricted || peer.seat.is_some() => return None,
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
        terms: Terms,
        status: Status,
        roster: Option<Roster>,
    ) {
        let roster = roster.filter(|roster| self.may_install(roster));
        let (Some(lead), peer) = (&self.lead, &mut self.peers[index]) else {
            return;
        };
        if terms != Terms::of(&self.config) {
            // The decree tells it what differs.
            peer.decree_due |= !status.retired;
            return;
        }
        if peer.status.is_none_or(|old| old.token != status.token) {
            peer.forget_dealings();
        }
        peer.status = Some(status);
        let Some(theirs) = roster.filter(|_| !lead.in_office) else {
            return;
        };
        let Some(ours) = &self.roster else {
            return self.hear_roster(index, status.token, theirs);
        };
        if peer.seat.is_some() && theirs.nonce == ours.nonce && theirs.is_newer_than(ours) {
            self.install(theirs);
            if let Some(lead) = &mut self.lead {
                lead.dismissed = [None; MAX_PLAYERS];
            }
        }
    }

    /// Does whatever the leader's duties now call for.
    pub(super) fn lead(&mut self) {
        let Some(lead) = &self.lead else { return };
        let is_new = self.now < lead.since + FOUNDING_GRACE;
        self.note_own_status();
        match self.roster {
            None if is_new && self.peers.iter().any(|peer| peer.status.is_none()) => {}
            None => match self.reported_roster() {
                Some(roster) => self.install(roster),
                None => self.found(Roster::new(self.me, self.secret.nonce())),
            },
            Some(roster) if self.is_in_office() && !roster.started && roster.is_empty() => {
                self.found(roster)
            }
            Some(roster) => self.tend_roster(roster),
        }
        if self.is_in_office() {
            self.judge();
        }
    }

    fn note_own_status(&mut self) {
        let status = self.status();
        if let Some(own) = self.peers.find_mut(self.me) {
            own.status = Some(status);
        }
    }

    fn found(&mut self, mut roster: Roster) {
        self.reserve_seats(&roster);
        roster.founders = self.peers.iter().filter_map(|peer| peer.reserved).collect();
        if roster.founders.len() >= self.config.players {
            self.seat_applicants(&mut roster, 0, |_, _| true);
            self.take_office(0);
            self.publish(roster);
        }
        // The roster may yet come from a player, with these seats taken.
        self.peers.iter_mut().for_each(|peer| peer.reserved = None);
    }

    fn tend_roster(&mut self, roster: Roster) {
        let Some(lead) = &mut self.lead else { return };
        for (player, occupant) in roster.occupants() {
            let is_gone = |status: Status| status.retired || status.token != occupant.token;
            let peer = self.peers.find(occupant.member);
            if peer.is_none_or(|peer| peer.status.is_some_and(is_gone)) {
                lead.dismiss(player, DropReason::Left);
            }
        }
        let must_stop = !lead.in_office || lead.dismissed.iter().any(Option::is_some);
        let needs_ballot = !lead.in_office || roster.started && !self.config.mode.has_buckets();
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
            .for_each(|peer| peer.decree_due = true);
    }

    /// The answer to `ballot` from each player that is staying, if it has given one.
    pub(super) fn promises(
        &self,
        ballot: Ballot,
    ) -> impl Iterator<Item = (Player, MemberId, Option<Promise>)> {
        let stays = |player: Player| {
            self.lead
                .as_ref()
                .is_some_and(|lead| lead.dismissed[player.index()].is_none())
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
        let (now, reached, grounded) = (self.now, self.stores.log.end(), self.is_grounded());
        let Some(lead) = &mut self.lead else { return };
        let stuck = lead
            .pull
            .filter(|pull| grounded && (pull.source, pull.reached) == (source, reached));
        let since = stuck.map_or(now, |pull| pull.since);
        lead.pull = Some(Pull {
            source,
            reached,
            since,
        });
        if now - since > PULL_TIMEOUT {
            lead.dismiss(player, DropReason::Behind);
        }
    }

    /// Empties the dismissed seats from the end of the log, and takes office if that is still to do.
    fn empty_seats(&mut self, mut roster: Roster) {
        let Some(lead) = &self.lead else { return };
        let (in_office, dismissed) = (lead.in_office, lead.dismissed);
        roster.base = self.stores.log.end();
        for player in Player::first(MAX_PLAYERS) {
            let Some((reason, occupant)) = dismissed[player.index()].zip(roster.occupant(player))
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
                status.retired = true;
            }
        }
        if !roster.started {
            // The vote on state 0 may come out otherwise without them.
            roster.diverged = Players::default();
            self.stores.audit.restart(0);
        }
        if !in_office {
            (roster.term, roster.author) = (roster.term.wrapping_add(1), self.me);
            roster.fork = roster.base;
            self.take_office(roster.base.saturating_sub(self.config.history / 2));
            self.resume_buckets();
        }
        self.publish(roster);
    }

    /// Judges hashes from state `first` on, which the players send again for a new leader.
    fn take_office(&mut self, first: Tick) {
        let audit = &mut self.stores.audit;
        audit.restart(first);
        let voters = Player::first(MAX_PLAYERS).map(Voter::Player);
        voters
            .chain([Voter::Referee])
            .for_each(|voter| audit.forget(voter));
        self.standing.claimed = 0;
        if let Some(lead) = &mut self.lead {
            (lead.in_office, lead.since) = (true, self.now);
        }
    }

    /// Keeps a seat for each applicant, and starts a join for those who have caught up.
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
            + self.pace.ticks(trips + RESEND_MARGIN)
            + self.pace.delay
            + self.config.mode.window();
        if needs_ballot {
            return self.open_ballot(from);
        }
        self.seat_applicants(&mut roster, from, is_ready);
        self.publish(roster);
    }

    /// Tells whether an applicant's game and log are both close to the present.
    fn readiness(&self) -> impl Fn(&Peer, Status) -> bool + use<> {
        let allowed = self
            .pace
            .ticks(self.longest_round_trip() + RESEND_MARGIN * 2);
        let (me, near) = (self.me, self.stores.log.end().saturating_sub(allowed));
        move |peer, status| {
            status.caught_up
                && (peer.member == me || peer.frames.is_some_and(|lane| lane.acked >= near))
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
        let is_settled = shortest == roster.base || !self.config.mode.is_fair();
        // Nobody is seated on a word that would keep it waiting for ever.
        if is_settled && from < ballot.hold + HORIZON {
            self.seat_applicants(&mut roster, from, |_, status| status.caught_up);
        }
        self.publish(roster);
    }

    fn reserve_seats(&mut self, roster: &Roster) {
        for peer in self.peers.iter_mut() {
            peer.reserved = peer.reserved.filter(|_| application(peer).is_some());
        }
        // Those who name a seat choose first.
        for named in [true, false] {
            for index in 0..self.peers.len() {
                let peer = &self.peers[index];
                let unplaced = application(peer).filter(|_| peer.reserved.is_none());
                let Some((_, wish)) = unplaced.filter(|(_, wish)| wish.is_some() == named) else {
                    continue;
                };
                let kept: Players = self.peers.iter().filter_map(|peer| peer.reserved).collect();
                self.peers[index].reserved = Player::first(self.config.seats)
                    .filter(|&seat| roster.occupant(seat).is_none() && !kept.contains(seat))
                    .filter(|&seat| wish.is_none_or(|wish| wish == seat))
                    .min_by_key(|seat| roster.seats[seat.index()].vacated.is_some());
            }
        }
    }

    fn seat_applicants(
        &mut self,
        roster: &mut Roster,
        from: Tick,
        is_ready: impl Fn(&Peer, Status) -> bool,
    ) {
        for peer in self.peers.iter_mut() {
            if let Some((status, _)) =
                application(peer).filter(|&(status, _)| is_ready(peer, status))
                && let Some(player) = peer.reserved.take()
            {
                let (member, token) = (peer.member, status.token);
                roster.seats[player.index()].occupant = Some(Occupant {
                    member,
                    token,
                    from,
                });
            }
        }
    }

    /// Makes `roster` the outcome of whatever change was under way.
    fn publish(&mut self, roster: Roster) {
        if let Some(lead) = &mut self.lead {
            for (debt, dismissed) in lead.debts.iter_mut().zip(&mut lead.dismissed) {
                *debt = dismissed.take().map_or(*debt, |_| 0);
            }
            (lead.ballot, lead.pull, self.ballot) = (None, None, None);
        }
        self.amend(roster);
    }

    /// Tells everyone of a roster that has the same seats, unless it ends a ballot.
    pub(super) fn amend(&mut self, mut roster: Roster) {
        roster.version = roster.version.wrapping_add(1);
        self.peers
            .iter_mut()
            .for_each(|peer| peer.decree_due = true);
        self.install(roster);
    }

    /// Lets the players go. Where they pace themselves, this one waits as long as the news takes.
    /// The first bucket waits for their inputs, but not for ever.
    pub(super) fn start(&mut self, mut roster: Roster) {
        let round_trip = self.longest_round_trip();
        self.runner.starts_at = match self.config.mode.has_buckets() {
            true => self.now + round_trip * 2 + RESEND_MARGIN,
            false => self.now + round_trip / 2,
        };
        roster.started = true;
        self.amend(roster);
    }
}
