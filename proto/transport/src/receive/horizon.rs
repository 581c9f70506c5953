//! Refuses a datagram so late that its reliable numbers may have come round again.
//!
//! Its old commands would pass for new ones, and be delivered in their place. That takes at least
//! 8192 commands sent after it, so the sent times of those can expose it. Refusing is always safe,
//! because what is not acked is sent again.

use crate::Instant;
use crate::clock::{Clock, SECOND};
use crate::wire::Sequence;

/// A mark is set after this many commands, and the one before it becomes the horizon.
const COMMANDS_PER_MARK: u32 = 2048;
/// Sent times can be compared over half their turn of 65 s.
const MEMORY: u32 = 15 * SECOND;

#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Mark {
    sent_time: Sequence,
    until: Instant,
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct Horizon {
    horizon: Mark,
    next: Mark,
    commands: u32,
}

impl Horizon {
    #[inline]
    pub(crate) fn hides(&self, clock: &Clock, sent_time: u16) -> bool {
        clock.now < self.horizon.until && self.horizon.sent_time.is_after(Sequence(sent_time))
    }

    /// A datagram that it did not hide has brought `commands`.
    #[inline]
    pub(super) fn advance(&mut self, clock: &Clock, sent_time: u16, commands: u32) {
        self.commands = self.commands.saturating_add(commands);
        // What lay waiting while the program was away may have been sent at any time.
        if self.commands >= COMMANDS_PER_MARK && !clock.just_resumed() {
            let next = Mark {
                sent_time: Sequence(sent_time),
                until: clock.now.after(MEMORY),
            };
            *self = Self {
                horizon: self.next,
                next,
                commands: 0,
            };
        }
    }
}
