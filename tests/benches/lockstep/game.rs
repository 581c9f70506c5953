//! The game that both libraries drive. It does the counting, so that neither reports on itself.

use senet_proto::Instant;
use senet_proto::lockstep::math;
use senet_proto::sim::Rng;

/// Sixteen buttons, or two sticks.
pub type Input = u16;

/// The number of ticks run, and a hash of their inputs.
pub type State = (u32, u64);

/// What has happened since counting began.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    /// Frames in which no new tick ran.
    pub stalls: u64,
    /// New ticks.
    pub ticks: u64,
    pub rollbacks: u64,
    /// Ticks that were undone.
    pub undone: u64,
    pub deepest: u64,
    /// The microseconds from reading an input to first running its tick, summed over `ticks`.
    pub lag: u64,
}

pub struct Game {
    pub state: State,
    pub counts: Counts,
    /// The hash after each tick, as it was last computed.
    pub hashes: Vec<u64>,
    ticks_at_last_frame: usize,
    /// This player's input for each tick, and when it was first asked for.
    inputs: Vec<(Input, Instant)>,
    hands: Rng,
    hold: u64,
}

impl Game {
    pub fn new(hold: u64, seed: u64) -> Self {
        Self {
            state: (0, 0),
            counts: Counts::default(),
            hashes: Vec::new(),
            ticks_at_last_frame: 0,
            inputs: Vec::new(),
            hands: Rng::new(seed),
            hold,
        }
    }

    /// This player's input for `tick`, which depends on the seed alone.
    pub fn input(&mut self, now: Instant, tick: u32) -> Input {
        while self.inputs.len() <= tick as usize {
            let (changes, other) = (self.hands.below(self.hold) == 0, self.hands.next_u64());
            let held = self.inputs.last().filter(|_| !changes);
            self.inputs
                .push((held.map_or(other as Input, |held| held.0), now));
        }
        self.inputs[tick as usize].0
    }

    pub fn advance(&mut self, now: Instant, inputs: impl Iterator<Item = Input>) {
        let (tick, hash) = self.state;
        let hash = inputs.fold(hash, |hash, input| {
            math::hash(&(hash ^ u64::from(input)).to_le_bytes())
        });
        self.state = (tick + 1, hash);
        match self.hashes.get_mut(tick as usize) {
            Some(earlier) => *earlier = hash,
            None => {
                self.hashes.push(hash);
                let read = self.inputs.get(tick as usize).map_or(now, |input| input.1);
                self.counts.ticks += 1;
                self.counts.lag += now.as_micros() - read.as_micros();
            }
        }
    }

    pub fn load(&mut self, state: State) {
        let depth = u64::from(self.state.0.saturating_sub(state.0));
        self.counts.rollbacks += u64::from(depth > 0);
        self.counts.undone += depth;
        self.counts.deepest = self.counts.deepest.max(depth);
        self.state = state;
    }

    pub fn end_frame(&mut self) {
        self.counts.stalls += u64::from(self.hashes.len() == self.ticks_at_last_frame);
        self.ticks_at_last_frame = self.hashes.len();
    }
}
