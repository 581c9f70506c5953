//! Replays: what is recorded is played, and what is damaged is told apart from what was cut short.

mod damage;
mod format;
mod playing;

use senet_proto::lockstep::replay::{Cue, Recorder};
use senet_proto::lockstep::{Commands, Inputs, Player, Step, Tick};

const SEED: u64 = 0x0123_4567_89AB_CDEF;
const KEYFRAME_INTERVAL: Tick = 4;

/// A recorder and its file.
struct Tape {
    recorder: Recorder<'static>,
    bytes: Vec<u8>,
    /// The file's length after each step, with the state that it then reaches.
    marks: Vec<(usize, Option<Tick>)>,
}

impl Tape {
    fn new() -> Self {
        Self {
            recorder: Recorder::new("test", 60),
            bytes: Vec::new(),
            marks: Vec::new(),
        }
    }

    /// Records what a session that starts at state `from` reports up to state `to`.
    fn play(mut self, from: Tick, to: Tick) -> Self {
        self.add(&Step::Started {
            tick: from,
            seed: SEED,
        });
        for tick in from..to {
            if tick == from || tick % KEYFRAME_INTERVAL == 0 {
                let (state, hash) = (state(tick), hash(tick));
                self.add(&Step::Keyframe { tick, state, hash });
            }
            self.add(&confirmed(tick));
        }
        self
    }

    fn add(&mut self, step: &Step<'_>) {
        let out = |bytes: &[u8]| self.bytes.extend(bytes);
        self.recorder.record(step, out).unwrap();
        self.marks.push((self.bytes.len(), self.recorder.tick()));
    }

    fn finish(&self) -> Vec<u8> {
        let mut bytes = self.bytes.clone();
        self.recorder.clone().finish(|more| bytes.extend(more));
        bytes
    }
}

fn state(tick: Tick) -> &'static [u8] {
    &b"a saved world"[tick as usize % 11..]
}

fn hash(tick: Tick) -> u64 {
    0x1111_1111_1111_1100 + u64::from(tick)
}

/// Seat 0 acts now and then, seat 2 never, and seat 15 is there on odd ticks.
fn inputs(tick: Tick) -> Inputs<'static> {
    let commands: [&[u8]; 3] = [b"\x02go", b"", b"\x00\x01x"];
    let commands = |index: Tick| Commands::from_bytes(commands[index as usize % 3]).unwrap();
    let seat = |index| Player::new(index).unwrap();
    let inputs = Inputs::new(tick, SEED)
        .with(seat(0), commands(tick))
        .with(seat(2), Commands::EMPTY);
    match tick % 2 {
        1 => inputs.with(seat(15), commands(2)),
        _ => inputs,
    }
}

fn confirmed(tick: Tick) -> Step<'static> {
    Step::Confirmed {
        inputs: inputs(tick),
        hash: hash(tick + 1),
    }
}

/// The cues that lead from the keyframe `from` to state `to`.
fn cues(from: Tick, to: Tick) -> Vec<Cue<'static>> {
    let load = Cue::Load {
        tick: from,
        state: state(from),
        hash: hash(from),
    };
    let advances = (from..to).map(|tick| Cue::Advance {
        inputs: inputs(tick),
        hash: hash(tick + 1),
    });
    [load].into_iter().chain(advances).collect()
}
