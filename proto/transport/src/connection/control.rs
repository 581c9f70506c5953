//! Numbers and repeats the commands that concern a whole connection. They need no pool room.
//!
//! Control commands take effect on arrival whatever their number, so a repeat simply takes a new
//! number and the latest values.

use crate::clock::{Clock, SECOND, Stamp};
use crate::context::Context;
use crate::features::{HOLDING, IfAdaptive};
use crate::path::Rtt;
use crate::settings::Settings;
use crate::wakeups::{Due, Timer};
use crate::wire::{Bandwidth, Body, BufferFull, Command, MIN_WINDOW, Sequence, Writer};

/// The settings that the peer is being told.
#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Announcements {
    bandwidth: Bandwidth,
    /// Bandwidth is announced at most once a second.
    last: Stamp,
    /// The bandwidth is to imply the least window.
    is_narrow: bool,
    /// The narrow one may yet arrive after the wide one, which is therefore sent again later.
    owes_repeat: bool,
    bandwidth_unacked: bool,
    throttle_unacked: bool,
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct Control {
    /// When the latest command was sent, and in which datagram.
    sent: Stamp,
    order: u32,
    latest: Sequence,
    answered: Sequence,
    /// The first command of the latest attempt to send what must arrive.
    awaited: Sequence,
    attempts: u8,
    announcements: IfAdaptive<Announcements>,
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

    /// `bandwidth` is what the handshake told the peer.
    pub(super) fn open(&mut self, cx: &mut Context<'_, '_>, bandwidth: Bandwidth) {
        *self = Self {
            latest: Self::HANDSHAKE,
            answered: Self::HANDSHAKE,
            ..bytemuck::zeroed()
        };
        if let Some(told) = self.announcements.get_mut() {
            (told.bandwidth, told.last) =
                (bandwidth, Stamp(cx.clock.stamp().0.wrapping_sub(SECOND)));
        }
        self.stop(cx);
    }

    pub(super) fn attempts(&self) -> u8 {
        self.attempts
    }

    /// Whether the bandwidth and the throttle have yet to be acked.
    pub(super) fn unacked_settings(&self) -> (bool, bool) {
        self.announcements.get().map_or((false, false), |told| {
            (told.bandwidth_unacked, told.throttle_unacked)
        })
    }

    /// Something new must arrive. An ack of an earlier attempt does not vouch for it.
    pub(crate) fn restart(&mut self, cx: &mut Context<'_, '_>) {
        self.attempts = 0;
        cx.wakeups.stop(Timer::Control);
        cx.wakeups.raise(Due::CONTROL);
    }

    /// What was being attempted has been answered, or matters no more.
    pub(super) fn stop(&mut self, cx: &mut Context<'_, '_>) {
        if let Some(told) = self.announcements.get_mut() {
            (told.bandwidth_unacked, told.throttle_unacked) = (false, false);
        }
        self.attempts = 0;
        cx.wakeups.stop(Timer::Control);
        cx.wakeups.clear(Due::CONTROL);
    }

    /// Tells the peer if its part of the host's bandwidth has changed.
    pub(super) fn announce_bandwidth(&mut self, cx: &mut Context<'_, '_>) {
        if let Some(told) = self.announcements.get_mut()
            && told.bandwidth != cx.settings.advertised()
            && cx.clock.age(told.last) >= SECOND
        {
            (told.bandwidth, told.last, told.bandwidth_unacked) =
                (cx.settings.advertised(), cx.clock.stamp(), true);
            self.restart(cx);
        }
    }

    /// Tells the peer if its window is to be the least, or is no longer. Returns whether it knows already.
    pub(super) fn announce_window(&mut self, cx: &mut Context<'_, '_>, is_narrow: bool) -> bool {
        let Some(told) = self.announcements.get_mut() else {
            return true;
        };
        let has_changed = told.is_narrow != is_narrow;
        let is_due = has_changed || told.owes_repeat && cx.clock.age(told.last) >= SECOND;
        if is_due {
            (told.is_narrow, told.owes_repeat) = (is_narrow, has_changed && !is_narrow);
            (told.last, told.bandwidth_unacked) = (cx.clock.stamp(), true);
        }
        if told.owes_repeat {
            cx.keep_running(Timer::Reservation, SECOND);
        }
        if is_due {
            self.restart(cx);
        }
        !self.unacked_settings().0
    }

    /// The limits that the peer is to have.
    pub(super) fn bandwidth(&self, settings: &Settings) -> Bandwidth {
        match HOLDING && self.announcements.get().is_some_and(|told| told.is_narrow) {
            true => settings.bandwidth_implying(MIN_WINDOW),
            false => settings.bandwidth_implying(settings.receive_window()),
        }
    }

    pub(super) fn announce_throttle(&mut self, cx: &mut Context<'_, '_>) {
        if let Some(told) = self.announcements.get_mut() {
            told.throttle_unacked = true;
            self.restart(cx);
        }
    }

    /// Starts an attempt. It is repeated after a back-off, or after `longest_wait` if that is less.
    pub(crate) fn attempt(&mut self, cx: &mut Context<'_, '_>, rtt: &Rtt, longest_wait: u32) {
        if self.attempts == 0 || self.unacked_settings() != (false, false) {
            self.awaited = self.latest.plus(1);
        }
        // A handshake has several steps, so it backs off later than a message does.
        let wait = cx
            .params
            .back_off(rtt.timeout(self.attempts, 0), self.attempts / 2);
        cx.start(Timer::Control, wait.min(longest_wait));
        cx.wakeups.clear(Due::CONTROL);
        (self.attempts, self.sent) = (self.attempts.saturating_add(1), cx.clock.stamp());
    }

    /// How long ago the only attempt so far was made.
    pub(super) fn age_of_only_attempt(&self, clock: &Clock) -> Option<u32> {
        (self.attempts == 1).then(|| clock.age(self.sent))
    }

    /// `order` is that of the datagram.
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
    pub(super) fn on_ack(
        &mut self,
        cx: &mut Context<'_, '_>,
        sequence: Sequence,
    ) -> Option<Answer> {
        let is_settings = sequence == self.awaited && self.attempts > 0;
        if is_settings {
            self.stop(cx);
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
