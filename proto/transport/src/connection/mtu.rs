//! Finds the longest datagram that the path carries, after RFC 8899.
//!
//! A probe is a PING that is padded to some length, and a small PING follows it. If only the small one
//! is acked, the probe has failed. Unlike the RFC this starts from the agreed MTU, and probes only when
//! there is cause.

use crate::clock::{Clock, SECOND, Stamp};
use crate::context::Context;
use crate::wakeups::Due;
use crate::wire::{MIN_MTU, Sequence};

/// No lower MTU is tried.
const LOWEST: u16 = 256;
/// A search ends when it has come this close.
const PRECISION: u16 = 16;
/// This many probes in a row must fail to give up the MTU in use, and a higher one.
const FAILURES_TO_LOWER: u8 = 5;
const FAILURES_TO_GIVE_UP: u8 = 3;
/// The least time between two checks, while a command is stalled and otherwise.
const STALLED_INTERVAL: u32 = SECOND;
const INTERVAL: u32 = 10 * SECOND;

/// What a probe's answer means for the sender.
#[derive(PartialEq, Eq)]
pub(super) enum Verdict {
    Unchanged,
    /// The MTU has changed, or is now confirmed.
    Changed,
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct MtuDiscovery {
    /// When the last check ended, or the present one last moved on.
    checked: Stamp,
    /// Since when a command has been stuck for its length, if one is.
    stuck_since: Stamp,
    /// The length being probed, or zero between checks.
    target: u16,
    /// The shortest that has failed in this check, or zero.
    too_long: u16,
    /// The probe that is unanswered, if one is.
    probe: Sequence,
    failures: u8,
    flags: Flags,
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Flags(u8);

bitflags::bitflags! {
    impl Flags: u8 {
        const CHECKED = 1;
        const UNANSWERED = 1 << 1;
        const STUCK = 1 << 2;
        /// Not even the lowest MTU gets through.
        const EXHAUSTED = 1 << 3;
    }
}

impl MtuDiscovery {
    /// A datagram with messages has left that is `len` long. Acks vouch for reliable ones unless those
    /// are `stalled`, but nothing does for `unreliable` ones.
    pub(super) fn on_sent(
        &mut self,
        cx: &mut Context<'_, '_>,
        len: u16,
        stalled: bool,
        unreliable: bool,
    ) {
        let interval = match len {
            LOWEST.. if stalled => STALLED_INTERVAL,
            len if len >= MIN_MTU as u16 && cx.params.awaits_confirmation() => 0,
            len if len > MIN_MTU as u16 && unreliable => INTERVAL,
            len if len + PRECISION > cx.params.mtu() && cx.params.mtu() < cx.params.agreed_mtu => {
                INTERVAL
            }
            _ => return,
        };
        if self.target == 0
            && (!self.flags.contains(Flags::CHECKED) || cx.clock.age(self.checked) >= interval)
        {
            cx.wakeups.raise(Due::PROBE);
        } else if self.flags.contains(Flags::UNANSWERED)
            && cx.clock.age(self.checked) >= STALLED_INTERVAL
        {
            // What failed before a long silence may pass by now.
            if cx.clock.age(self.checked) >= INTERVAL {
                (self.too_long, self.failures) = (0, 0);
            }
            // The small PING was lost too, and acks of data keep another from following.
            self.checked = cx.clock.stamp();
            cx.wakeups.raise(Due::PING);
        }
    }

    /// The length of the probe to send now, unless one is under way.
    pub(super) fn next_probe(&mut self, cx: &Context<'_, '_>) -> Option<u16> {
        if self.target == 0 {
            (self.target, self.too_long, self.failures) = (cx.params.mtu(), 0, 0);
            self.checked = cx.clock.stamp();
        }
        (!self.flags.contains(Flags::UNANSWERED)).then_some(self.target)
    }

    pub(super) fn on_probe_sent(&mut self, sequence: Sequence) {
        self.probe = sequence;
        self.flags |= Flags::UNANSWERED;
    }

    /// The control command `sequence` has been acked.
    pub(super) fn on_ack(&mut self, cx: &mut Context<'_, '_>, sequence: Sequence) -> Verdict {
        if !self.flags.contains(Flags::UNANSWERED) || self.probe.is_after(sequence) {
            return Verdict::Unchanged;
        }
        self.flags -= Flags::UNANSWERED;
        let (before, was_unconfirmed) = (cx.params.mtu(), cx.params.awaits_confirmation());
        let is_in_use = self.target == before;
        self.failures += 1;
        if sequence == self.probe {
            self.flags -= Flags::EXHAUSTED;
            cx.params.set_mtu(self.target, true);
            self.search_upward(cx);
        } else if is_in_use && self.failures == FAILURES_TO_LOWER {
            let lower = (before / 2).max(LOWEST.min(before));
            self.flags.set(Flags::EXHAUSTED, lower == before);
            cx.params.set_mtu(lower, false);
            self.too_long = before;
            self.aim(cx.clock, if lower < before { lower } else { 0 });
        } else if !is_in_use && self.failures == FAILURES_TO_GIVE_UP {
            self.too_long = self.target;
            self.search_upward(cx);
        }
        if self.target != 0 {
            cx.wakeups.raise(Due::PROBE);
        }
        match (cx.params.mtu(), cx.params.awaits_confirmation()) == (before, was_unconfirmed) {
            true => Verdict::Unchanged,
            false => Verdict::Changed,
        }
    }

    /// The MTU in use works. Tries the agreed one, or else halves the gap to one that has failed.
    fn search_upward(&mut self, cx: &Context<'_, '_>) {
        let (good, agreed) = (cx.params.mtu(), cx.params.agreed_mtu);
        let target = match self.too_long {
            0 if good < agreed => agreed,
            too_long if too_long > good + PRECISION => good.midpoint(too_long),
            _ => 0,
        };
        self.aim(cx.clock, target);
    }

    /// Probes `target` next, or with zero ends the check.
    fn aim(&mut self, clock: &Clock, target: u16) {
        (self.target, self.failures, self.checked) = (target, 0, clock.stamp());
        self.flags |= Flags::CHECKED;
    }

    /// For how long a stalled command has been too long for the path. It is `oversize` if it cannot be
    /// split to the MTU in use.
    pub(super) fn stuck_for(&mut self, clock: &Clock, stalled: bool, oversize: bool) -> u32 {
        let is_stuck = oversize || stalled && self.flags.contains(Flags::EXHAUSTED);
        if !(is_stuck && self.flags.contains(Flags::STUCK)) {
            self.stuck_since = clock.stamp();
        }
        self.flags.set(Flags::STUCK, is_stuck);
        clock.age(self.stuck_since)
    }
}
