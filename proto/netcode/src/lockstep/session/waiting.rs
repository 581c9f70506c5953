//! Telling the game whom the match is waiting for.

use core::time::Duration;

use super::Session;
use super::peer::Peer;
use super::steps::Action;
use crate::lockstep::{Players, Tick};
use senet_transport::Instant;

/// A pause of up to this much more than a period is only a lost packet or a slow frame.
const NOTICE: Duration = Duration::from_millis(250);

#[derive(Debug, Default)]
pub(super) struct Wait {
    /// The end of the log, and since when it has been there.
    log_end: Tick,
    since: Instant,
    /// What the game was last told.
    reported: Option<(Players, Option<Instant>)>,
}

impl Session<'_> {
    pub(super) fn watch_progress(&mut self) {
        let (now, end) = (self.now, self.stores.log.end());
        let takes_part = self.lead.is_some() || self.seat.is_some_and(|(_, from)| from <= end);
        let is_in_play = takes_part && self.runner.has_run() && !self.present_at(end).is_empty();
        if end != self.wait.log_end || !is_in_play {
            (self.wait.log_end, self.wait.since) = (end, now);
            if self.wait.reported.take().is_some() {
                self.events.push_back(Action::Resumed).ok();
            }
            return;
        }
        let notice = NOTICE + self.config.period();
        if now - self.wait.since < notice {
            return;
        }
        let Some((players, dropped)) = self.awaited(end, notice - NOTICE / 2) else {
            return;
        };
        let impatient = self
            .config
            .patience
            .map(|patience| self.wait.since + patience);
        let until = match self
            .wait
            .reported
            .filter(|&(earlier, _)| earlier == players)
        {
            None => dropped.into_iter().chain(impatient).min(),
            // The room still hears from them, though the session does not.
            Some((_, Some(until))) if now > until + self.room_timeout => {
                impatient.filter(|&at| at > now)
            }
            Some((_, None)) if dropped.is_some_and(|at| at > now) => dropped,
            Some(_) => return,
        };
        self.wait.reported = Some((players, until));
        self.events.push_back(Action::Waiting(players, until)).ok();
    }

    /// Who keeps `tick` from becoming final, and when the room will drop them if they are silent.
    fn awaited(&self, tick: Tick, silence: Duration) -> Option<(Players, Option<Instant>)> {
        let dropped = |heard: Option<Instant>| heard.unwrap_or(self.wait.since) + self.room_timeout;
        let others = self.others_at(tick);
        let silent = others.without(self.heard_within(silence));
        let leader = self.peers.find(self.leader).filter(|_| self.lead.is_none());
        // Where the leader passes the others' packets on, they fall silent with it.
        let is_cause = |leader: &&Peer| {
            silent == others && leader.heard.is_none_or(|heard| self.now - heard > silence)
        };
        if self.config.mode.has_buckets() || leader.as_ref().is_some_and(is_cause) {
            let given_up = |it: &Peer| it.heard.unwrap_or(self.wait.since) + self.leader_timeout;
            return leader.map(|it| (it.seat.into_iter().collect(), Some(given_up(it))));
        }
        if !silent.is_empty() {
            let peers = self
                .peers
                .iter()
                .filter(|peer| peer.seat.is_some_and(|seat| silent.contains(seat)));
            return Some((
                silent,
                Some(dropped(peers.filter_map(|peer| peer.heard).max())),
            ));
        }
        let slow = match self.config.mode.uses_commitments() {
            true => self.slowest_to_reveal(tick),
            false => self
                .missing_inputs(tick)
                .iter()
                .filter(|&player| others.contains(player))
                .collect(),
        };
        (!slow.is_empty()).then_some((slow, None))
    }
}
