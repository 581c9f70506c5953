//! What the demo writes down while it watches all the machines.

use senet_std::lockstep::{Desync, Step, Tick};

use super::file::Recording;

#[derive(Default)]
pub struct Scoresheet {
    /// The state that the match ends with, once that is known.
    pub end: Option<Tick>,
    /// The earliest that any machine has found, as the vote decided it.
    pub desync: Option<Desync>,
    pub recording: Option<Recording>,
}

impl Scoresheet {
    /// Takes any machine's step. Whichever sound one confirms a tick first has it recorded, so the
    /// recording outlives each of them.
    pub fn note(&mut self, step: &Step<'_>, is_sound: bool) {
        // The machines play on past the end, until the last of them has reached it.
        let in_match = |tick| self.end.is_none_or(|end| tick <= end);
        if let Step::Desync(found) = step
            && in_match(found.tick)
        {
            let rank = |desync: &Desync| (desync.tick, !desync.decided);
            self.desync = self.desync.into_iter().chain([*found]).min_by_key(rank);
        } else if is_sound
            && confirmed_in(step).is_none_or(|(tick, _)| in_match(tick))
            && let Some(recording) = &mut self.recording
        {
            recording.add(step);
        }
    }

    /// The hash of the match's last state, if `step` confirms that state.
    pub fn final_hash_in(&self, step: &Step<'_>) -> Option<u64> {
        let (tick, hash) = confirmed_in(step)?;
        (Some(tick) == self.end).then_some(hash)
    }
}

/// The number and hash of the state that `step` confirms.
fn confirmed_in(step: &Step<'_>) -> Option<(Tick, u64)> {
    match step {
        Step::Keyframe { tick, hash, .. } => Some((*tick, *hash)),
        Step::Confirmed { inputs, hash } => Some((inputs.tick() + 1, *hash)),
        _ => None,
    }
}
