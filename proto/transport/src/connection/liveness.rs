//! Keep-alive, the timeout, and telling a peer that holds back from a path that drops long datagrams.

use core::time::Duration;

use crate::DisconnectReason;
use crate::Instant;
use crate::clock::{Alarm, Clock, MILLISECOND, SECOND};
use crate::path::Rtt;
use crate::time::micros;
use crate::wire::Sequence;

/// Without this there is no grace and no padded ping. Pings then wait while data is unacked, as in
/// stock ENet, so a path that drops long datagrams ends in a plain timeout.
const ADAPTIVE: bool = cfg!(feature = "adaptive");

/// After the program was away, a peer has this long and two round trips to be heard.
const GRACE: u32 = SECOND;
/// A short timeout still allows this many pings.
const PINGS_PER_TIMEOUT: u64 = 8;
/// The MTU is blamed only once this many small pings have passed and no padded one.
const PINGS_TO_BLAME_MTU: u8 = 6;

/// A timeout in microseconds, or zero for none, and the time between pings that suits it.
#[derive(Clone, Copy)]
pub(crate) struct Patience {
    timeout: u64,
    interval: u32,
}

impl Patience {
    #[inline(always)]
    pub(crate) fn new(timeout: Option<Duration>, keep_alive: Duration) -> Self {
        let timeout = timeout.map_or(0, |timeout| micros(timeout).clamp(1, 1 << 60));
        let fraction = timeout.wrapping_sub(1) / PINGS_PER_TIMEOUT;
        let interval = micros(keep_alive).min(fraction.max(MILLISECOND.into())) as u32;
        Self { timeout, interval }
    }
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct Liveness {
    last_ack: Instant,
    /// In microseconds, or zero for none.
    timeout: u64,
    grace_until: Instant,
    next_ping: Instant,
    /// Since when data has been stalled with no padded ping acked.
    stalled_since: Instant,
    next_probe: Alarm,
    interval: u32,
    /// The numbers of the last two padded pings.
    probes: [Sequence; 2],
    pings_passed: u8,
    graced: bool,
    pub(super) ping_due: bool,
    pub(super) probe_due: bool,
}

impl Liveness {
    pub(crate) fn set_patience(&mut self, patience: Patience) {
        (self.timeout, self.interval) = (patience.timeout, patience.interval);
        self.next_ping = self.next_ping.min(self.last_ack.after(self.interval));
    }

    /// The peer has acked something, or the handshake has moved on.
    #[inline]
    pub(super) fn on_ack(&mut self, clock: &Clock, puts_off_ping: bool) {
        (self.last_ack, self.graced) = (clock.now, false);
        // While data is stalled, pings are the evidence that small datagrams pass.
        if puts_off_ping && !self.next_probe().is_set() {
            self.next_ping = clock.now.after(self.interval);
        }
    }

    /// `age` is how long ago the ping was sent, if it was the latest.
    pub(super) fn on_control_ack(&mut self, clock: &Clock, sequence: Sequence, age: Option<u32>) {
        if let Some(age) = age {
            self.next_ping = self
                .next_ping
                .max(clock.now.before(age).after(self.interval));
        }
        if !ADAPTIVE {
            return;
        }
        if self.probes.contains(&sequence) {
            (self.stalled_since, self.pings_passed) = (clock.now, 0);
        } else {
            self.pings_passed = self.pings_passed.saturating_add(1);
        }
    }

    /// The peer's ping costs a datagram anyway, so ours rides with it if it is nearly due.
    pub(super) fn on_ping(&mut self, clock: &Clock, rtt: &Rtt) {
        if ADAPTIVE && self.next_ping.micros_since(clock.now) < self.interval / 8 {
            self.request_ping(clock, rtt);
        }
    }

    pub(super) fn on_probe_sent(&mut self, sequence: Sequence) {
        self.probes = [sequence, self.probes[0]];
    }

    #[inline]
    pub(super) fn note_stall(&mut self, clock: &Clock, stalled: bool) {
        if ADAPTIVE && stalled != self.next_probe.is_set() {
            self.next_probe = if stalled {
                clock.alarm_in(self.interval / 2)
            } else {
                Alarm::NEVER
            };
            (self.stalled_since, self.pings_passed) = (clock.now, 0);
        }
    }

    #[inline]
    fn next_probe(&self) -> Alarm {
        if ADAPTIVE {
            self.next_probe
        } else {
            Alarm::NEVER
        }
    }

    #[inline]
    pub(super) fn is_probe_due(&self) -> bool {
        ADAPTIVE && self.probe_due
    }

    #[inline]
    fn expiry(&self, since: Instant) -> Alarm {
        match self.timeout {
            0 => Alarm::NEVER,
            timeout => {
                let end = Instant::from_micros(since.as_micros() + timeout);
                Alarm::at(if ADAPTIVE {
                    end.max(self.grace_until)
                } else {
                    end
                })
            }
        }
    }

    #[inline]
    pub(super) fn deadline(&self) -> Alarm {
        self.expiry(self.last_ack)
            .or_sooner(Alarm::at(self.next_ping))
            .or_sooner(self.next_probe())
    }

    /// Makes pings due, or says why the connection is over.
    pub(super) fn on_timer(
        &mut self,
        clock: &Clock,
        rtt: &Rtt,
        has_unacked: bool,
    ) -> Result<(), DisconnectReason> {
        if clock.just_resumed() {
            let grace_until = clock.now.after(GRACE + 2 * rtt.smoothed());
            // Once for each silence, or a program that is always late would time nobody out.
            if !self.graced && self.expiry(self.last_ack).is_due(grace_until) {
                (self.grace_until, self.graced) = (grace_until, true);
            }
        }
        if self.expiry(self.last_ack).is_due(clock.now) {
            return Err(DisconnectReason::Timeout);
        }
        if ADAPTIVE && self.next_probe.is_due(clock.now) {
            if self.pings_passed >= PINGS_TO_BLAME_MTU
                && self.expiry(self.stalled_since).is_due(clock.now)
            {
                return Err(DisconnectReason::MtuTooLarge);
            }
            (self.probe_due, self.next_probe) = (true, clock.alarm_in(self.interval.min(SECOND)));
        }
        if self.next_ping <= clock.now {
            self.request_ping(clock, rtt);
            self.ping_due &= ADAPTIVE || !has_unacked;
        }
        Ok(())
    }

    /// One that goes unanswered is followed up sooner than a long keep-alive would.
    pub(super) fn request_ping(&mut self, clock: &Clock, rtt: &Rtt) {
        let retry = rtt.smoothed() + SECOND / 2;
        (self.ping_due, self.next_ping) = (true, clock.now.after(self.interval.min(retry)));
    }
}
