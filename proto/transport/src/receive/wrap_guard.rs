//! Refuses a datagram so late that its reliable numbers may have come round again.
//!
//! Its old commands would pass for new ones, and be delivered in their place. That takes at least
//! 8192 commands sent after it, so the sent times of those can expose it. Refusing is always safe,
//! because what is not acked is sent again.

use crate::clock::{Clock, SECOND, Stamp};
use crate::wire::Sequence;

/// A mark is set after this many commands, and the one before it becomes the limit.
const COMMANDS_PER_MARK: u16 = 2048;
/// Sent times can be compared over half their turn of 65 s.
const MEMORY: u32 = 15 * SECOND;

/// The two marks, older first: when their datagrams came, and their sent times.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct Marks {
    arrived: [Stamp; 2],
    sent_times: [Sequence; 2],
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct WrapGuard {
    /// The commands since the last mark.
    commands: u16,
    /// How many marks are set, counting from the newer.
    set: u8,
}

impl WrapGuard {
    /// Whether a datagram's reliable commands must be refused. Every datagram is shown here, so that
    /// no mark grows old unnoticed.
    pub(super) fn refuses(&mut self, marks: &Marks, clock: &Clock, sent_time: u16) -> bool {
        match self.set {
            0 => {}
            1 => self.set = (clock.age(marks.arrived[1]) <= MEMORY).into(),
            _ if clock.age(marks.arrived[0]) > MEMORY => self.set = 1,
            _ => return marks.sent_times[0].is_after(Sequence(sent_time)),
        }
        false
    }

    /// A datagram that was not refused has brought `commands`.
    pub(super) fn advance(
        &mut self,
        marks: &mut Marks,
        clock: &Clock,
        sent_time: u16,
        commands: u16,
    ) {
        self.commands = self.commands.saturating_add(commands);
        // What lay waiting while the program was away may have been sent at any time.
        if self.commands >= COMMANDS_PER_MARK && !clock.just_resumed() {
            *marks = Marks {
                arrived: [marks.arrived[1], clock.stamp()],
                sent_times: [marks.sent_times[1], Sequence(sent_time)],
            };
            (self.commands, self.set) = (0, (self.set + 1).min(2));
        }
    }
}
