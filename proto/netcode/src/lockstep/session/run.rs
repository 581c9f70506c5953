//! Deciding what the game does next.

use core::mem;
use core::ops::Range;

use super::Session;
use super::leaving::Presence;
use super::steps::{Action, Request};
use crate::lockstep::hash::Parts;
use crate::lockstep::store::STREAM_WINDOW;
use crate::lockstep::{DropReason, MAX_PLAYERS, Player, Players, Tick};
use senet_transport::Instant;

/// An input is stale when its bucket closed half a second ago, and at least this many ticks.
const MIN_STALE_TICKS: u32 = 8;

/// Where the self-test is with the last tick.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum SelfTest {
    #[default]
    Done,
    Due,
    /// With the hashes of the first run.
    Running(Parts),
}

/// Where the game is. A machine that does not run it keeps its place all the same.
#[derive(Debug, Default)]
pub(super) struct Runner {
    /// The state that the game started from, its present one, the furthest that it has had, and the
    /// last that is final.
    origin: Tick,
    pub tick: Tick,
    furthest: Tick,
    pub verified: Tick,
    pub needs_load: bool,
    pub needs_hash: bool,
    pub needs_save: bool,
    /// Whether the state at the origin has been hashed and saved.
    has_origin: bool,
    /// What a keyframe should hash to.
    pub expected: Option<u32>,
    pub self_test: SelfTest,
    /// What the game was last asked, and its answers.
    pub request: Option<Request>,
    pub parts: Parts,
    pub input_len: usize,
    pub overflowed: bool,
    announced: bool,
    keyframe: Option<Tick>,
    /// The players of the last verified tick, and the drops whose reasons have yet to come.
    present: Option<Players>,
    drops: [Option<Tick>; MAX_PLAYERS],
    /// Whether a period has begun since the last rollback.
    pub may_rewind: bool,
    pub fast_forwarding: bool,
    /// The end of the empty inputs that a newcomer gives while it catches up.
    pub prefilled: Tick,
    pub starts_at: Instant,
    pub end_reported: bool,
}

impl Runner {
    pub fn restart(&mut self, tick: Tick, present: Option<Players>) {
        *self = Self {
            origin: tick,
            tick,
            furthest: tick,
            verified: tick,
            present,
            prefilled: self.prefilled,
            starts_at: self.starts_at,
            end_reported: self.end_reported,
            ..Self::default()
        };
    }

    /// The states that this game has had and that are final.
    pub fn final_states(&self) -> Range<Tick> {
        self.origin..if self.has_origin {
            self.verified + 1
        } else {
            self.origin
        }
    }

    pub fn has_run(&self) -> bool {
        self.furthest > self.origin
    }
}

impl Session<'_> {
    pub(super) fn next_action(&mut self) -> Option<Action> {
        self.confirm_from_streams();
        self.pending_work()
            .or_else(|| self.report())
            .or_else(|| self.verify())
            .or_else(|| self.play())
            .or_else(|| {
                self.end_if_played_out();
                self.report()
            })
    }

    /// What must be done to bring the game to its furthest state, hashed and saved.
    fn pending_work(&mut self) -> Option<Action> {
        let (live, runner) = (self.simulates() && self.is_synced(), &mut self.runner);
        if mem::take(&mut runner.needs_load) {
            return Some(Action::Load);
        }
        if mem::take(&mut runner.needs_hash) {
            return Some(Action::Ask(Request::Hash));
        }
        if mem::take(&mut runner.needs_save) {
            return Some(Action::Ask(Request::Save));
        }
        if let SelfTest::Due = runner.self_test {
            runner.self_test = SelfTest::Running(runner.parts);
            runner.tick -= 1;
            return Some(Action::Load);
        }
        if live && !mem::replace(&mut runner.has_origin, true) {
            self.keep_keyframe(self.runner.origin);
        }
        (self.runner.tick < self.runner.furthest).then(|| self.advance())
    }

    fn report(&mut self) -> Option<Action> {
        if let Some(action) = self
            .events
            .pop_front()
            .or_else(|| self.unreported_evidence())
        {
            return Some(action);
        }
        // A game that is told of the end stops polling, which a leave still needs.
        let is_due = !self.runner.end_reported && self.presence != Presence::Leaving;
        if let Some(reason) = self.ended.filter(|_| is_due) {
            self.runner.end_reported = true;
            return Some(Action::Ended(reason));
        }
        if !self.runner.announced && self.is_synced() && self.has_started() && self.seed.is_some() {
            (self.runner.announced, self.runner.keyframe) = (true, Some(self.runner.origin));
            return Some(Action::Started);
        }
        self.runner
            .keyframe
            .take()
            .map(Action::Keyframe)
            .or_else(|| {
                // A frame can outrun the roster that explains it.
                let explained = |&player: &Player| {
                    self.runner.drops[player.index()]
                        .is_some_and(|tick| !self.present_at(tick).contains(player))
                };
                self.report_drop(Player::first(self.config.seats).find(explained)?)
            })
    }

    fn report_drop(&mut self, player: Player) -> Option<Action> {
        let tick = self.runner.drops[player.index()].take()?;
        let reason = self
            .roster
            .as_ref()
            .and_then(|roster| roster.seats[player.index()].vacated);
        Some(Action::Dropped(
            player,
            tick,
            reason.unwrap_or(DropReason::Left),
        ))
    }

    /// Declares the next tick final, if it ran with the frame that is in the log.
    fn verify(&mut self) -> Option<Action> {
        let (tick, log) = (self.runner.verified, &self.stores.log);
        if tick >= self.runner.tick || !log.holds(tick) || !self.was_predicted_correctly(tick) {
            return None;
        }
        let seated = log
            .frames
            .seats()
            .filter(|&player| log.frames.get(tick, player).is_some());
        let present: Players = seated.collect();
        let known = self.runner.present.get_or_insert(present);
        let (came, went) = (present.without(*known), known.without(present));
        *known = known.without(went);
        for player in went.iter() {
            self.runner.drops[player.index()] = Some(tick);
        }
        if let Some(action) = self.report() {
            return Some(action);
        }
        if let Some(player) = came.iter().next() {
            return self.report_drop(player).or_else(|| {
                self.runner.present.as_mut()?.set(player, true);
                Some(Action::Joined(player, tick))
            });
        }
        self.runner.verified += 1;
        if self
            .runner
            .verified
            .is_multiple_of(self.config.keyframe_interval)
        {
            self.runner.keyframe = Some(self.runner.verified);
            self.keep_keyframe(self.runner.verified);
        }
        Some(Action::Confirmed(tick))
    }

    /// Runs a new tick, if one is due and can be run.
    fn play(&mut self) -> Option<Action> {
        let is_early = self.now < self.runner.starts_at && !self.config.mode.has_buckets();
        if !self.is_synced() || !self.has_started() || is_early {
            self.pacer.idle();
            return None;
        }
        let fast_forwards = self.update_fast_forward() && self.pacer.has_budget();
        if !fast_forwards && !self.pacer.is_due() {
            return None;
        }
        if let Some(action) = self.rewind().or_else(|| self.ask_input()) {
            return Some(action);
        }
        let is_logged = self.runner.tick < self.stores.log.end();
        if self.runner.announced && (is_logged || self.may_guess() || self.close_bucket()) {
            self.pacer.ran();
            return Some(self.advance());
        }
        if self.pacer.is_due() {
            self.pacer.stall();
        }
        None
    }

    fn may_guess(&self) -> bool {
        let (tick, end) = (self.runner.tick, self.stores.log.end());
        let has_own_input = |(me, from)| from <= end && tick < self.stores.streams.end(me);
        tick < end + self.config.mode.window()
            && self.simulates()
            && self.seat.is_some_and(has_own_input)
    }

    /// Goes back to the first tick that ran on a wrong guess: once for each new tick, or each period
    /// while there is none.
    fn rewind(&mut self) -> Option<Action> {
        let mut guessed = self.runner.verified..self.runner.tick;
        let is_stalled = self.runner.tick >= self.stores.log.end() + self.config.mode.window();
        if is_stalled && !self.runner.may_rewind {
            return None;
        }
        let wrong = guessed.find(|&tick| !self.was_predicted_correctly(tick))?;
        let depth = u64::from(self.runner.tick - wrong);
        self.stats.rollbacks += 1;
        self.stats.rerun_ticks += depth;
        self.stats.deepest_rollback = self.stats.deepest_rollback.max(depth);
        (self.runner.tick, self.runner.may_rewind) = (wrong, false);
        Some(Action::Load)
    }

    fn ask_input(&mut self) -> Option<Action> {
        let me = self.player().filter(|_| self.simulates())?;
        // A keyframe can put the log any distance ahead of the stream.
        for _ in 0..STREAM_WINDOW {
            let next = self.stores.streams.end(me);
            if next > self.runner.tick + self.pacer.delay
                || next + 1 >= self.oldest_needed(me) + STREAM_WINDOW
            {
                return None;
            }
            // A machine that is catching up must not pour its commands into the present bucket.
            let is_stale =
                next + (self.config.rate / 2).max(MIN_STALE_TICKS) < self.stores.log.end();
            if !is_stale {
                return Some(Action::Ask(Request::Input(me)));
            }
            self.give_input(0);
        }
        None
    }

    /// The first of this player's inputs that someone may yet need.
    fn oldest_needed(&self, me: Player) -> Tick {
        let readers = self.peers.iter().filter(|peer| self.streams_to(peer));
        readers
            .map(|peer| peer.inputs.acked)
            .fold(self.first_unconfirmed(me), Tick::min)
    }

    fn advance(&mut self) -> Action {
        let (tick, config, simulates) = (self.runner.tick, self.config, self.simulates());
        if !matches!(self.runner.self_test, SelfTest::Running(_)) {
            self.record_simulated(tick);
        }
        let runner = &mut self.runner;
        let rerun = tick < runner.furthest;
        runner.tick += 1;
        runner.furthest = runner.furthest.max(runner.tick);
        let saves_all = config.kept_states > 0 || config.mode.window() > 0 || config.self_test;
        runner.needs_hash = simulates;
        runner.needs_save =
            simulates && (saves_all || runner.tick.is_multiple_of(config.keyframe_interval));
        if simulates && config.self_test && !rerun {
            runner.self_test = SelfTest::Due;
        }
        Action::Advance { tick, rerun }
    }
}
