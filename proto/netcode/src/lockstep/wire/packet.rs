//! The head of the packet that members send each other every tick. Runs of records follow it.

use crate::codec::{Decode, Encode};
use crate::lockstep::{LAST_TICK, Tick};

/// The low bits of a tick that the receiver knows roughly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(in crate::lockstep) struct NearTick(#[codec(full_width)] u16);

impl NearTick {
    /// The nearest tick to `reference` that has these bits.
    pub fn near(self, reference: Tick) -> Option<Tick> {
        let distance = self.0.wrapping_sub(reference as u16) as i16;
        let tick = reference.checked_add_signed(distance.into())?;
        (tick <= LAST_TICK).then_some(tick)
    }
}

impl From<Tick> for NearTick {
    fn from(tick: Tick) -> Self {
        Self(tick as u16)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub(in crate::lockstep) struct Header {
    /// The first commitment of the recipient that the sender lacks.
    pub commitment_ack: Option<NearTick>,
    /// The first input of the recipient that the sender lacks.
    pub input_ack: Option<NearTick>,
    /// By how many quarter ticks the recipient's stream is ahead of the sender's game, on average.
    #[codec(range = -512..=511)]
    pub advantage: Option<i16>,
    /// "Feed me the frames from this one on."
    pub request: Option<Tick>,
    /// "This frame, which you request, is no longer here."
    pub expired: Option<NearTick>,
    /// The first tick of each run that follows, in this order.
    pub commitments: Option<NearTick>,
    pub inputs: Option<NearTick>,
    pub frames: Option<NearTick>,
}
