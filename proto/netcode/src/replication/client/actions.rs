//! Inputs with one-shot actions, from their frame until the server has run them.

use crate::codec::{EncodeError, Writer};
use crate::replication::Object;
use crate::replication::wire::{MAX_INPUTS, TickInput};

/// How many may wait for a tick.
const MAX_WAITING: usize = 16;
/// How many may be on their way. The server counts them in 8 bits.
const MAX_UNACKED: usize = 64;

pub(super) struct Actions<O: Object> {
    waiting: heapless::Deque<O::Input, MAX_WAITING>,
    /// With the low bits of their ticks.
    unacked: heapless::Deque<(u16, TickInput<O::Input>), MAX_UNACKED>,
    /// How many the server has run.
    pub acked: u64,
}

impl<O: Object> Actions<O> {
    pub fn new() -> Self {
        Self {
            waiting: heapless::Deque::new(),
            unacked: heapless::Deque::new(),
            acked: 0,
        }
    }

    /// Returns whether there was room.
    pub fn push(&mut self, input: O::Input) -> bool {
        self.waiting.push_back(input).is_ok()
    }

    /// How many are not known to have run.
    pub fn pending(&self) -> usize {
        self.waiting.len() + self.unacked.len()
    }

    /// Gives the oldest that waits to `tick`, and returns it with its number.
    pub fn take(&mut self, tick: u64, lag: u16) -> Option<(u64, O::Input)> {
        if self.unacked.is_full() {
            return None;
        }
        let (number, input) = (
            self.acked + self.unacked.len() as u64,
            self.waiting.pop_front()?,
        );
        let tick_input = TickInput {
            input: input.clone(),
            lag,
        };
        self.unacked.push_back((tick as u16, tick_input)).ok()?;
        Some((number, input))
    }

    /// Takes the low bits of how many the server has run.
    pub fn acknowledge(&mut self, run: u8) {
        let count = usize::from(run.wrapping_sub(self.acked as u8));
        if count <= self.unacked.len() {
            (0..count).for_each(|_| _ = self.unacked.pop_front());
            self.acked += count as u64;
        }
    }

    /// Appends the unacked ones, oldest first, until the message has `limit` bits.
    pub fn write(&self, writer: &mut Writer<'_>, limit: usize) -> Result<(), EncodeError> {
        for (place, (tick, tick_input)) in self.unacked.iter().take(MAX_INPUTS).enumerate() {
            if place > 0 && writer.bit_len() >= limit {
                break;
            }
            writer.write_bool(true)?;
            if place == 0 {
                writer.write_bits((self.acked as u8).into(), u8::BITS)?;
            }
            writer.write_bits((*tick).into(), u16::BITS)?;
            writer.write(tick_input)?;
        }
        writer.write_bool(false)
    }
}
