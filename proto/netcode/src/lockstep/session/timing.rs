//! What happens once a period: measuring the links, and keeping in step with the others.

use core::time::Duration;

use super::Session;
use super::peer::Peer;
use super::send::Outbound;
use crate::lockstep::config::MAX_DELAY;
use crate::lockstep::pacer::{ONE_TICK, TOLERANCE};
use crate::lockstep::{Mode, Player, Tick};

/// How long what was sent reliably may go unacked, beyond two round trips.
const RELIABLE_TIMEOUT: Duration = Duration::from_secs(1);

/// A backlog this far beyond the buffer is run off at once, rather than by easing the pace.
const FAST_FORWARD_MARGIN: Duration = Duration::from_millis(100);

impl Session<'_> {
    pub(super) fn begin_frame(&mut self, outbound: &Outbound<'_>) {
        let (periods, lost) = self.pacer.begin_frame(self.now);
        if periods == 0 {
            return;
        }
        if self.runner.has_run() && self.simulates() {
            self.stats.stalled_ticks += u64::from(lost);
        }
        self.runner.may_rewind = true;
        self.follower.periods_since_checksums = self
            .follower
            .periods_since_checksums
            .saturating_add(periods);
        for peer in self.peers.iter_mut() {
            peer.packet_due = true;
            if peer.seat.or(peer.reserved).is_some() || peer.member == self.leader {
                peer.round_trip = outbound.round_trip(peer.member).unwrap_or(peer.round_trip);
            }
            let limit = self.pacer.ticks(RELIABLE_TIMEOUT + peer.round_trip * 2);
            let cursors = [&mut peer.commitments, &mut peer.inputs].into_iter();
            cursors
                .chain(&mut peer.frames)
                .for_each(|cursor| cursor.age(periods, limit));
        }
        if let Some(lead) = &mut self.lead {
            let is_empty = self.roster.as_ref().is_some_and(|roster| roster.is_empty());
            lead.empty_for = if is_empty {
                lead.empty_for.saturating_add(periods)
            } else {
                0
            };
        }
        self.confirm_from_streams();
        let fed = self.follower.fed_up_to_date || self.is_established_leader();
        self.follower.caught_up |=
            fed && self.is_synced() && self.seat.is_none() && !self.update_fast_forward();
        self.adapt_delay();
        let behind = self.measure_lag();
        self.pacer.adjust_pace(behind);
        self.watch_reveals();
        self.watch_progress();
        self.charge_stalls(periods);
    }

    /// The longest round trip to a player, one that is about to be, or the leader.
    pub(super) fn longest_round_trip(&self) -> Duration {
        let counts =
            |peer: &&Peer| peer.seat.or(peer.reserved).is_some() || peer.member == self.leader;
        let trips = self.peers.iter().filter(counts).map(|peer| peer.round_trip);
        trips.max().unwrap_or_default()
    }

    fn adapt_delay(&mut self) {
        let readers = self.peers.iter().filter(|peer| self.streams_to(peer));
        let needed = readers
            .map(|peer| peer.round_trip)
            .max()
            .map_or(0, |round_trip| {
                let crossing = self.pacer.ticks(round_trip / 2) + self.pacer.buffer();
                match self.config.mode {
                    Mode::Strict => crossing,
                    Mode::Rollback { window, .. } => crossing.saturating_sub(window),
                    // A commitment and then a reveal, or an input and then its bucket.
                    Mode::CommitReveal | Mode::Timeout { .. } => 2 * crossing,
                }
            });
        let (least, most) = self.config.delay.bounds();
        self.pacer.follow_delay(needed.clamp(least, most));
    }

    /// Whether this player keeps in step with the others, rather than with a feed.
    pub(super) fn is_peer_paced(&self) -> bool {
        let arrived = self
            .seat
            .is_some_and(|(_, from)| from <= self.stores.log.end());
        arrived && !self.config.mode.has_buckets()
    }

    /// Whether the others have empty inputs from this newcomer that it has yet to reach.
    fn is_joining(&self) -> bool {
        self.runner.tick + self.pacer.delay < self.runner.prefilled
    }

    /// How far the first thing that `player` sends for each tick is ahead of the game.
    fn advantage(&self, player: Player) -> i64 {
        let stream = match self.config.mode.uses_commitments() {
            true => &self.stores.commitments,
            false => &self.stores.streams,
        };
        i64::from(stream.end(player)) - i64::from(self.runner.tick)
    }

    fn backlog(&self) -> u32 {
        self.stores.log.end().saturating_sub(self.runner.tick)
    }

    /// How far this machine is behind where it should be.
    fn measure_lag(&mut self) -> i32 {
        let sets_the_time = self.config.mode.has_buckets() && self.lead.is_some();
        if sets_the_time
            || !self.runner.has_run()
            || self.runner.fast_forwarding
            || self.is_joining()
            || self.is_watching_the_end()
        {
            return 0;
        }
        if !self.is_peer_paced() {
            let backlog = self.backlog().into();
            let backlog = self.pacer.backlog.sample(backlog);
            return backlog - self.pacer.buffer() as i32 * ONE_TICK - TOLERANCE;
        }
        // Two players are in step when each has as much in hand from the other.
        // A newcomer's stream says nothing of its game at first.
        let present = self.present_at(self.runner.tick.saturating_sub(MAX_DELAY));
        let (mut sum, mut count) = (0, 0);
        for index in 0..self.peers.len() {
            let other = self.peers[index]
                .seat
                .filter(|&player| Some(player) != self.player());
            if let Some(player) = other.filter(|&player| present.contains(player)) {
                let (advantage, peer) = (self.advantage(player), &mut self.peers[index]);
                let here = peer.advantage.sample(advantage);
                if let Some(there) = peer.remote_advantage {
                    (sum, count) = (sum + (here - there) / 2, count + 1);
                }
            }
        }
        sum / count.max(1)
    }

    /// Whether to run ticks as fast as the budget allows.
    pub(super) fn update_fast_forward(&mut self) -> bool {
        let (backlog, buffer) = (self.backlog(), self.pacer.buffer());
        self.runner.fast_forwarding = if self.is_peer_paced() {
            self.is_joining() && self.trails_peers()
        } else if self.is_watching_the_end() {
            false
        } else if self.config.mode.has_buckets() && self.lead.is_some() {
            backlog > 0
        } else if self.runner.fast_forwarding {
            backlog > buffer
        } else {
            backlog > buffer + self.pacer.ticks(FAST_FORWARD_MARGIN).max(3)
        };
        self.runner.fast_forwarding
    }

    /// Whether more has come from every other player than would have if this one were level with it.
    fn trails_peers(&self) -> bool {
        let mut others = self.peers.iter().filter(|peer| peer.member != self.me);
        others.all(|peer| {
            let level =
                i64::from(self.pacer.delay) + 1 - i64::from(self.pacer.ticks(peer.round_trip / 2));
            peer.seat
                .is_none_or(|player| self.advantage(player) > level)
        })
    }

    /// Gives a newcomer's first inputs at once and empty. It will get to `from` after the others,
    /// since it is fed up to there, and they must not have to wait.
    pub(super) fn take_seat(&mut self, from: Tick) {
        if from == 0 || self.config.mode.has_buckets() {
            return;
        }
        self.adapt_delay();
        let lag = self
            .pacer
            .ticks(self.longest_round_trip() * 2 + FAST_FORWARD_MARGIN)
            + self.pacer.buffer();
        let count = (self.pacer.delay + lag).min(2 * MAX_DELAY);
        (0..count).for_each(|_| self.give_input(0));
        self.runner.prefilled = from + count;
    }
}
