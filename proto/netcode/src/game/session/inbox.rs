//! What waits for a simulation, which may be slow.

use alloc::collections::VecDeque;

use crate::game::bridge::Input;
use crate::game::wire::Packet;

/// Above this many bytes, unreliable messages are dropped.
const SHED_ABOVE: usize = 1 << 20;
/// Above this many, a reliable one is refused.
const LIMIT: usize = 16 << 20;
const MESSAGE_COST: usize = 256;

#[derive(Debug, Default)]
pub(super) struct Inbox {
    inputs: VecDeque<Input>,
    bytes: usize,
}

fn cost(packet: &Packet) -> usize {
    packet.letter.bytes.len() + MESSAGE_COST
}

impl Inbox {
    pub fn is_empty(&self) -> bool {
        self.inputs.is_empty()
    }

    pub fn push(&mut self, input: Input) {
        self.inputs.push_back(input);
    }

    /// Puts a start ahead of what has waited for it, and behind the end of any earlier match.
    pub fn push_front(&mut self, input: Input) {
        let stop = self
            .inputs
            .iter()
            .rposition(|input| matches!(input, Input::Stop));
        self.inputs.insert(stop.map_or(0, |stop| stop + 1), input);
    }

    /// Returns false if a reliable message found no room.
    pub fn push_packet(&mut self, packet: Packet) -> bool {
        let reliable = packet.letter.delivery.is_reliable();
        if self.bytes > if reliable { LIMIT } else { SHED_ABOVE } {
            return !reliable;
        }
        self.bytes += cost(&packet);
        self.push(Input::Packet(packet));
        true
    }

    pub fn pop(&mut self) -> Option<Input> {
        let input = self.inputs.pop_front()?;
        if let Input::Packet(packet) = &input {
            self.bytes -= cost(packet);
        }
        Some(input)
    }
}
