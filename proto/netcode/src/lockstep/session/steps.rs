//! Turning decisions into steps that borrow the session, and taking the game's answers.

use core::mem;

use super::Session;
use super::run::SelfTest;
use crate::lockstep::hash::Parts;
use crate::lockstep::{
    Desync, DropReason, EndReason, Foul, HashWriter, InputWriter, Player, Players, Step, Tick,
};
use senet_transport::Instant;

/// How many keyframes may load to the wrong state before the game is taken to be at fault.
const MAX_BAD_KEYFRAMES: u8 = 3;

/// A step that the game answers.
#[derive(Clone, Copy, Debug)]
pub(super) enum Request {
    Input(Player),
    Save,
    Hash,
}

/// A [`Step`] that borrows nothing.
#[derive(Clone, Copy, Debug)]
pub(super) enum Action {
    Ask(Request),
    Advance { tick: Tick, rerun: bool },
    Load,
    Started,
    Keyframe(Tick),
    Confirmed(Tick),
    Joined(Player, Tick),
    Dropped(Player, Tick, DropReason),
    Waiting(Players, Option<Instant>),
    Resumed,
    Desync(Desync),
    Evidence { own: bool },
    Foul(Player, Tick, Foul),
    Nondeterminism(Tick, usize),
    Ended(EndReason),
}

impl Session<'_> {
    pub(super) fn concerns_game(&self, action: Action) -> bool {
        match action {
            Action::Ended(_) | Action::Evidence { .. } => true,
            Action::Desync(_) | Action::Foul(..) | Action::Nondeterminism(..) => {
                !self.runner.end_reported
            }
            Action::Started
            | Action::Joined(..)
            | Action::Dropped(..)
            | Action::Waiting(..)
            | Action::Resumed => self.ended.is_none(),
            _ => self.simulates(),
        }
    }

    pub(super) fn present(&mut self, action: Action) -> Step<'_> {
        let (tick, seed) = (self.runner.tick, self.seed.unwrap_or_default());
        let hash = |session: &Self, tick| Parts::fetch(session.stores.hashes.row(tick)).whole();
        match action {
            Action::Ask(request) => self.ask(request),
            Action::Advance { tick, rerun } => Step::Advance {
                inputs: self.stores.simulated.inputs(tick, seed),
                rerun,
            },
            Action::Load => Step::Load {
                tick,
                state: self.saved(tick),
            },
            Action::Started => Step::Started { tick, seed },
            Action::Keyframe(tick) => Step::Keyframe {
                tick,
                state: self.saved(tick),
                hash: hash(self, tick),
            },
            Action::Confirmed(tick) => Step::Confirmed {
                inputs: self.stores.log.frames.inputs(tick, seed),
                hash: hash(self, tick + 1),
            },
            Action::Joined(player, tick) => Step::Joined { player, tick },
            Action::Dropped(player, tick, reason) => Step::Dropped {
                player,
                tick,
                reason,
            },
            Action::Waiting(players, until) => Step::Waiting { players, until },
            Action::Resumed => Step::Resumed,
            Action::Desync(desync) => Step::Desync(desync),
            Action::Evidence { own } => Step::Evidence(
                self.evidence(own)
                    .expect("a side is reported once it is whole"),
            ),
            Action::Foul(player, tick, foul) => Step::Foul { player, tick, foul },
            Action::Nondeterminism(tick, part) => Step::Nondeterminism { tick, part },
            Action::Ended(reason) => Step::Ended(reason),
        }
    }

    fn saved(&self, tick: Tick) -> &[u8] {
        let state = self.stores.states.get(tick);
        state.expect("every state from the last final one on is kept, if it can be needed")
    }

    fn ask(&mut self, request: Request) -> Step<'_> {
        let (runner, stores) = (&mut self.runner, &mut self.stores);
        runner.request = Some(request);
        match request {
            Request::Input(player) => {
                runner.input_len = 0;
                Step::Input(InputWriter {
                    tick: stores.streams.end(player),
                    player,
                    buffer: &mut stores.local_input.row_mut(0)[stores.log.frames.salt()..],
                    len: &mut runner.input_len,
                })
            }
            Request::Save => Step::Save(stores.states.writer(runner.tick, &mut runner.overflowed)),
            Request::Hash => {
                runner.parts = Parts::default();
                Step::Hash(HashWriter {
                    tick: runner.tick,
                    parts: &mut runner.parts,
                })
            }
        }
    }

    /// Takes what the game wrote in its last step. Every entry into the session starts with this.
    pub(super) fn take_response(&mut self) {
        match self.runner.request.take() {
            Some(Request::Input(_)) => self.give_input(self.runner.input_len),
            Some(Request::Hash) => self.collect_hash(),
            Some(Request::Save) if self.runner.overflowed => self.end(EndReason::StateTooLarge),
            _ => {}
        }
    }

    fn collect_hash(&mut self) {
        let runner = &mut self.runner;
        runner.parts.store(self.stores.hashes.row_mut(runner.tick));
        if let SelfTest::Running(first) = runner.self_test {
            runner.self_test = SelfTest::Done;
            if let Some(part) = first.first_difference(&runner.parts) {
                self.events
                    .push_back(Action::Nondeterminism(runner.tick - 1, part))
                    .ok();
            }
        }
        match mem::take(&mut runner.expected) {
            Some(checksum) if checksum == runner.parts.checksum() => {
                self.follower.bad_keyframes = 0
            }
            Some(_) => {
                self.lose_sync();
                self.follower.bad_keyframes += 1;
                if self.follower.bad_keyframes == MAX_BAD_KEYFRAMES {
                    self.end(EndReason::BadKeyframe);
                }
            }
            None => {}
        }
    }
}
