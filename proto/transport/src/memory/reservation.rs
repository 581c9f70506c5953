//! Room for one whole message beyond what its peer may otherwise have.
//!
//! A reservation covers all of its message, so that message can always complete. Peers get theirs in
//! the order of asking, and must keep moving while others wait.

use super::ledger::Ledger;
use crate::clock::{Clock, SECOND, Stamp};
use crate::features::{HOLDING, SCALE};

/// A lone peer waits for nobody and holds nobody up. If it finds no room, its sender tries again.
const HAS_LINE: bool = SCALE;

/// A holder must move this much...
const STRIDE: u32 = 16 << 10;
/// ...in this time, which is less than a stock sender will wait for its turn.
const STALL_TIMEOUT: u32 = 8 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Zeroable)]
#[repr(u8)]
enum State {
    None = 0,
    Waiting,
    /// The blocks are set aside, and no message lies in them yet.
    Granted,
    /// No message lies in them, but commands that came early do.
    Lending,
    /// Its message is on its way.
    Moving,
    /// Its message waits for the program alone.
    Complete,
}

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(crate) struct Reservation {
    blocks: u32,
    since: Stamp,
    moved: u16,
    channel: u8,
    state: State,
}

impl Reservation {
    /// How often [`on_timer`](Self::on_timer) is to be called while it [is timed](Self::is_timed).
    pub(crate) const CHECK_INTERVAL: u32 = SECOND;

    /// The blocks that are set aside.
    pub(crate) fn blocks(&self) -> u32 {
        match self.state {
            State::None | State::Waiting => 0,
            _ => self.blocks,
        }
    }

    pub(crate) fn is_in_use(&self) -> bool {
        matches!(self.state, State::Moving | State::Complete)
    }

    pub(crate) fn is_waiting(&self) -> bool {
        HAS_LINE && self.state == State::Waiting
    }

    /// The channel that has asked for it, and has yet to begin.
    pub(crate) fn asker(&self) -> Option<u8> {
        (HAS_LINE && matches!(self.state, State::Waiting | State::Granted | State::Lending))
            .then_some(self.channel)
    }

    pub(crate) fn is_timed(&self) -> bool {
        HAS_LINE && matches!(self.state, State::Granted | State::Lending | State::Moving)
    }

    pub(crate) fn is_lending(&self) -> bool {
        HOLDING && self.state == State::Lending
    }

    /// Whether it waits for its peer's data, and so must move.
    pub(crate) fn is_filling(&self) -> bool {
        HAS_LINE && matches!(self.state, State::Lending | State::Moving)
    }

    /// The channel whose message can count on it now.
    pub(crate) fn channel(&self) -> Option<u8> {
        self.is_timed().then_some(self.channel)
    }

    /// Whether `slot` can [`begin`](Self::begin) with `blocks`. If not, it waits in line for them.
    pub(crate) fn ask(
        &mut self,
        ledger: &mut Ledger<'_>,
        slot: u16,
        channel: u8,
        blocks: u32,
    ) -> bool {
        match self.state {
            State::Moving | State::Complete => false,
            _ if !HAS_LINE => ledger.can_reserve(blocks),
            _ if self.is_lending() && channel != self.channel => false,
            State::Granted | State::Lending => {
                ledger.can_reserve(blocks.saturating_sub(self.blocks))
            }
            State::None | State::Waiting => {
                if ledger.first_waiter().is_none_or(|first| first == slot)
                    && ledger.can_reserve(blocks)
                {
                    return true;
                }
                (self.state, self.blocks, self.channel) =
                    (State::Waiting, self.blocks.max(blocks), channel);
                ledger.add_waiter(slot);
                false
            }
        }
    }

    /// Serves the slot that is first in line. Returns whether it is done with waiting.
    pub(crate) fn grant(&mut self, ledger: &mut Ledger<'_>, clock: &Clock) -> bool {
        if self.state == State::Waiting && ledger.can_reserve(self.blocks) {
            ledger.reserve(self.blocks);
            (self.state, self.since) = (State::Granted, clock.stamp());
        }
        self.state != State::Waiting
    }

    /// Takes exactly `blocks` for a message on `channel`.
    pub(crate) fn begin(
        &mut self,
        ledger: &mut Ledger<'_>,
        clock: &Clock,
        channel: u8,
        blocks: u32,
    ) {
        ledger.unreserve(self.blocks());
        ledger.reserve(blocks);
        *self = Self {
            blocks,
            since: clock.stamp(),
            moved: 0,
            channel,
            state: State::Moving,
        };
    }

    pub(crate) fn advance(&mut self, clock: &Clock, channel: u8, bytes: u32) {
        if self.is_filling() && self.channel == channel {
            match u32::from(self.moved) + bytes {
                moved @ ..STRIDE => self.moved = moved as u16,
                _ => (self.since, self.moved) = (clock.stamp(), 0),
            }
        }
    }

    /// Grows to `blocks`, if that keeps nobody waiting.
    pub(crate) fn widen(&mut self, ledger: &mut Ledger<'_>, blocks: u32) {
        let more = blocks.saturating_sub(self.blocks);
        if ledger.first_waiter().is_none() && ledger.can_reserve(more) {
            ledger.reserve(more);
            self.blocks += more;
        }
    }

    /// Its peer is not to blame for the time so far.
    pub(crate) fn excuse(&mut self, clock: &Clock) {
        self.since = clock.stamp();
    }

    /// Keeps its blocks for early commands alone.
    pub(crate) fn lend(&mut self) {
        self.state = State::Lending;
    }

    pub(crate) fn complete(&mut self) {
        self.state = State::Complete;
    }

    pub(crate) fn release(&mut self, ledger: &mut Ledger<'_>) {
        ledger.unreserve(self.blocks());
        *self = bytemuck::zeroed();
    }

    /// Gives up the place in line, or a grant that is not in use.
    pub(crate) fn cancel(&mut self, ledger: &mut Ledger<'_>) {
        if self.asker().is_some() && !self.is_lending() {
            self.release(ledger);
        }
    }

    /// As [`cancel`](Self::cancel), if it was asked for on `channel`.
    pub(crate) fn cancel_for(&mut self, ledger: &mut Ledger<'_>, channel: u8) {
        if self.state != State::None && self.channel == channel {
            self.cancel(ledger);
        }
    }

    /// Lets a grant lapse after `lifetime`. Returns whether its message has stalled while others wait.
    pub(crate) fn on_timer(
        &mut self,
        ledger: &mut Ledger<'_>,
        clock: &Clock,
        lifetime: u32,
    ) -> bool {
        if !HAS_LINE {
            return false;
        }
        let idle = clock
            .age(self.since)
            .min(clock.now.micros_since(clock.resumed));
        if self.state == State::Granted && idle >= lifetime {
            self.release(ledger);
        }
        self.is_filling() && idle >= STALL_TIMEOUT && ledger.first_waiter().is_some()
    }
}
