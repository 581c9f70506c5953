//! Numbers and repeats the commands that concern a whole connection. They need no pool room.
//!
//! Control commands take effect on arrival whatever their number, so a repeat simply takes a new
//! number and the latest values.

use crate::Instant;
use crate::clock::{Alarm, Clock, SECOND, Stamp};
use crate::path::Rtt;
use crate::wire::{Bandwidth, Body, BufferFull, Command, Sequence, Writer};

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct Control {
    /// When what is unacked is sent again.
    resend: Alarm,
    /// Bandwidth is announced at most once a second.
    quiet_until: Instant,
    announced: Bandwidth,
    /// When the latest command was sent, and in which datagram.
    sent: Stamp,
    order: u32,
    latest: Sequence,
    answered: Sequence,
    /// The first command of the latest attempt to send what must arrive.
    awaited: Sequence,
    pub(super) attempts: u8,
    /// CONNECT, DISCONNECT or the settings are to be sent now.
    pub(super) due: bool,
    pub(super) bandwidth_unacked: bool,
    pub(super) throttle_unacked: bool,
}

/// What an ack of a control command means.
pub(super) struct Answer {
    /// When the command left and in which datagram, if it is the latest.
    pub(super) sent: Option<(Stamp, u32)>,
    /// How many commands before it are unanswered.
    pub(super) skipped: u16,
    pub(super) is_ping: bool,
}

impl Control {
    /// CONNECT and VERIFY_CONNECT have this number however often they are sent.
    pub(crate) const HANDSHAKE: Sequence = Sequence(1);

    pub(super) fn open(&mut self, announced: Bandwidth) {
        *self = Self {
            latest: Self::HANDSHAKE,
            answered: Self::HANDSHAKE,
            announced,
            ..bytemuck::zeroed()
        };
    }

    #[inline]
    pub(super) fn deadline(&self) -> Alarm {
        self.resend
    }

    pub(super) fn on_timer(&mut self, clock: &Clock) {
        self.due |= self.resend.fire(clock.now);
    }

    /// Something new must arrive. An ack of an earlier attempt does not vouch for it.
    pub(super) fn restart(&mut self) {
        (self.due, self.attempts, self.resend) = (true, 0, Alarm::NEVER);
    }

    #[inline]
    pub(super) fn announce(&mut self, clock: &Clock, bandwidth: Bandwidth) {
        if cfg!(feature = "adaptive")
            && self.announced != bandwidth
            && clock.now >= self.quiet_until
        {
            (self.announced, self.quiet_until) = (bandwidth, clock.now.after(SECOND));
            self.bandwidth_unacked = true;
            self.restart();
        }
    }

    /// Starts an attempt. It is repeated after a back-off, or after `longest_wait` if that is less.
    pub(super) fn attempt(&mut self, clock: &Clock, rtt: &Rtt, longest_wait: u32) {
        if self.attempts == 0 || self.bandwidth_unacked || self.throttle_unacked {
            self.awaited = self.latest.plus(1);
        }
        self.resend = clock.alarm_in(rtt.timeout(self.attempts, 0).min(longest_wait));
        (self.due, self.attempts, self.sent) =
            (false, self.attempts.saturating_add(1), clock.stamp());
    }

    /// What was being attempted has been answered by other means than an ack.
    #[cfg(feature = "encryption")]
    pub(super) fn end_attempts(&mut self) {
        (self.due, self.attempts, self.resend) = (false, 0, Alarm::NEVER);
    }

    /// How long ago the only attempt so far was made.
    pub(super) fn age_of_only_attempt(&self, clock: &Clock) -> Option<u32> {
        (self.attempts == 1).then(|| clock.age(self.sent))
    }

    pub(super) fn write(
        &mut self,
        clock: &Clock,
        order: u32,
        body: Body<'_>,
        writer: &mut Writer<'_>,
    ) -> Result<Sequence, BufferFull> {
        Command::control(self.latest.plus(1), body).emit_control(writer)?;
        (self.sent, self.order) = (clock.stamp(), order);
        Ok(self.latest.advance())
    }

    /// Whether `sequence` is that of a command since the present attempt or close began.
    pub(super) fn answers_attempt(&self, sequence: Sequence) -> bool {
        self.attempts > 0 && sequence.since(self.awaited) <= self.latest.since(self.awaited)
    }

    /// Gives `None` for an ack that says nothing new.
    pub(super) fn on_ack(&mut self, sequence: Sequence) -> Option<Answer> {
        let is_settings = sequence == self.awaited && self.attempts > 0;
        if is_settings {
            (self.bandwidth_unacked, self.throttle_unacked) = (false, false);
            (self.due, self.attempts, self.resend) = (false, 0, Alarm::NEVER);
        }
        let ahead = sequence.since(self.answered);
        if !(1..=self.latest.since(self.answered)).contains(&ahead) {
            return None;
        }
        self.answered = sequence;
        let sent = (sequence == self.latest).then_some((self.sent, self.order));
        Some(Answer {
            sent,
            skipped: ahead - 1,
            is_ping: !is_settings,
        })
    }
}
