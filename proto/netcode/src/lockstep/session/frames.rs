//! Making frames: from everyone's streams, as buckets, or by guessing.

use super::Session;
use crate::lockstep::roster::Roster;
use crate::lockstep::store::{Log, Record, Streams};
use crate::lockstep::{Missing, Player, Players, Tick, digest};

impl Session<'_> {
    /// The first of `player`'s inputs that is in no frame of the log.
    pub(super) fn first_unconfirmed(&self, player: Player) -> Tick {
        let log = &self.stores.log;
        let occupant = self
            .roster
            .as_ref()
            .and_then(|roster| roster.occupant(player));
        let last = log.last(player).filter(|_| self.config.mode.has_buckets());
        let taken = log
            .end()
            .saturating_sub(last.map_or(0, |record| record.lag));
        taken.max(occupant.map_or(0, |occupant| occupant.from))
    }

    pub(super) fn present_at(&self, tick: Tick) -> Players {
        self.roster
            .as_ref()
            .map_or_else(Players::default, |roster| roster.present(tick))
    }

    /// The players whose inputs for `tick` are needed and not here.
    pub(super) fn missing_inputs(&self, tick: Tick) -> Players {
        let lacks = |&player: &Player| self.stores.streams.get(player, tick).is_none();
        self.present_at(tick).iter().filter(lacks).collect()
    }

    /// The first tick whose frame this machine may make from streams, if it may make any.
    pub(super) fn first_own_frame(&self) -> Option<Tick> {
        let roster = self
            .roster
            .as_ref()
            .filter(|_| !self.config.mode.has_buckets())?;
        let first = if self.is_established_leader() {
            0
        } else {
            self.seat?.1
        };
        Some(first.max(roster.base))
    }

    /// Whether the log may grow by a frame of this machine's making.
    pub(super) fn may_make_frame(&self) -> bool {
        let in_play = |roster: &Roster| roster.started && !roster.is_empty();
        self.has_room_for_frame()
            && self
                .ballot
                .is_none_or(|ballot| self.stores.log.end() < ballot.hold)
            && self.roster.as_ref().is_some_and(in_play)
    }

    /// Whether another frame would leave the log with all those that the game has yet to run.
    pub(super) fn has_room_for_frame(&self) -> bool {
        self.is_synced() && self.stores.log.end() - self.runner.verified < self.config.history
    }

    /// Logs each tick for which every input is here.
    pub(super) fn confirm_from_streams(&mut self) {
        let Some(first) = self.first_own_frame() else {
            return;
        };
        loop {
            let tick = self.stores.log.end();
            if tick < first || !self.missing_inputs(tick).is_empty() || !self.may_make_frame() {
                return;
            }
            let present = self.present_at(tick);
            let (log, streams) = (&mut self.stores.log, &self.stores.streams);
            for player in log.frames.seats() {
                let record = streams
                    .get(player, tick)
                    .filter(|_| present.contains(player));
                log.frames.set(tick, player, record.map(Record::from));
            }
            self.extend_log();
        }
    }

    /// Makes the frame after the log's last one final.
    pub(super) fn extend_log(&mut self) {
        let log = &mut self.stores.log;
        log.extend();
        if let Some(roster) = self
            .roster
            .as_ref()
            .filter(|_| log.end() == 1 && self.config.mode.uses_commitments())
        {
            let records = log.frames.seats().filter_map(|player| log.last(player));
            self.seed = Some(digest::seed(
                roster.nonce,
                records.map(|record| record.bytes),
            ));
        }
        self.skip_confirmed_records();
    }

    /// Moves the streams past what the log has had from a feed.
    pub(super) fn skip_confirmed_records(&mut self) {
        if self.config.mode.has_buckets() {
            return;
        }
        let end = self.stores.log.end();
        for player in Player::first(self.config.seats) {
            self.stores.streams.skip_to(player, end);
            self.stores.commitments.skip_to(player, end);
        }
    }

    /// Has a new leader take each player's inputs from where the old one stopped.
    pub(super) fn resume_buckets(&mut self) {
        let others =
            Player::first(self.config.seats).filter(|&player| Some(player) != self.player());
        let others: Players = others.filter(|_| self.config.mode.has_buckets()).collect();
        for player in others.iter() {
            self.stores
                .streams
                .restart(player, self.first_unconfirmed(player));
        }
    }

    /// Logs the next tick with the inputs that have come, if that is this machine's to do.
    pub(super) fn close_bucket(&mut self) -> bool {
        let tick = self.stores.log.end();
        let awaits_first =
            tick == 0 && self.now < self.runner.starts_at && !self.missing_inputs(0).is_empty();
        if !(self.config.mode.has_buckets()
            && self.is_established_leader()
            && self.may_make_frame())
            || awaits_first
        {
            return false;
        }
        let present = self.present_at(tick);
        for player in Player::first(self.config.seats) {
            match present.contains(player) {
                true => self.fill_bucket(tick, player),
                false => self.stores.log.frames.set(tick, player, None),
            }
        }
        self.extend_log();
        true
    }

    /// Joins the commands of all of `player`'s inputs that are due, as far as they fit.
    fn fill_bucket(&mut self, tick: Tick, player: Player) {
        let repeats = self.config.mode.missing() == Missing::Repeat;
        let first = self
            .first_unconfirmed(player)
            .max(self.stores.streams.start(player))
            .min(tick + 1);
        let (frames, streams) = (&mut self.stores.log.frames, &self.stores.streams);
        let space = frames.space(tick, player);
        let (mut next, mut len) = (first, 0);
        while let Some(input) = streams.get(player, next).filter(|_| next <= tick) {
            // A button that was held through a gap has been repeated there already.
            if !(repeats && next > first && streams.get(player, next - 1) == Some(input)) {
                let Some(room) = space[len..].get_mut(..input.len()) else {
                    break;
                };
                room.copy_from_slice(input);
                len += input.len();
            }
            self.stats.late_inputs += u64::from(next < tick && !input.is_empty());
            next += 1;
        }
        let last = first
            .checked_sub(1)
            .and_then(|last| streams.get(player, last));
        if let Some(last) = last.filter(|_| repeats && next == first) {
            len = last.len();
            space[..len].copy_from_slice(last);
        }
        frames.seal(tick, player, len, tick + 1 - next);
    }

    /// Notes the frame that `tick` is about to run with.
    pub(super) fn record_simulated(&mut self, tick: Tick) {
        let (present, missing) = (self.present_at(tick), self.config.mode.missing());
        let stores = &mut self.stores;
        for player in stores.simulated.seats() {
            let best = best_record(&stores.log, &stores.streams, present, missing, tick, player);
            stores.simulated.set(tick, player, best.map(Record::from));
        }
    }

    /// Whether `tick` ran with what is now known or guessed of it.
    pub(super) fn was_predicted_correctly(&self, tick: Tick) -> bool {
        let (present, missing) = (self.present_at(tick), self.config.mode.missing());
        let stores = &self.stores;
        stores.simulated.seats().all(|player| {
            let simulated = stores
                .simulated
                .get(tick, player)
                .map(|record| record.bytes);
            simulated == best_record(&stores.log, &stores.streams, present, missing, tick, player)
        })
    }
}

/// What is known of `player`'s input for `tick`, or else the guess.
fn best_record<'a>(
    log: &'a Log<'_>,
    streams: &'a Streams<'_>,
    present: Players,
    missing: Missing,
    tick: Tick,
    player: Player,
) -> Option<&'a [u8]> {
    if log.holds(tick) {
        return Some(log.frames.get(tick, player)?.bytes);
    }
    let guess = || match missing {
        Missing::Empty => None,
        Missing::Repeat => streams
            .last(player)
            .or_else(|| Some(log.last(player)?.bytes)),
    };
    let best = || streams.get(player, tick).or_else(guess).unwrap_or_default();
    present.contains(player).then(best)
}
