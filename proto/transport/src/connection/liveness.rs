//! Keep-alive, the timeout, and finding out that the server has forgotten the connection.

use crate::clock::{Deadline, MILLISECOND, SECOND};
use crate::context::Context;
use crate::features::{ADAPTIVE, EXTENSIONS, IfExtensions};
use crate::params::{ACK_DELAY, Extensions};
use crate::path::Rtt;
use crate::rng::Rng;
use crate::settings::Timeouts;
use crate::time::Instant;
use crate::wakeups::{Due, Timer};
use crate::wire::extension::{self, Extension};
use crate::wire::{BufferFull, Reader, Writer};

/// After the program was away, a peer has this long and two round trips to be heard.
const GRACE: u32 = SECOND;
/// After a reset that anyone on the path could have sent, it has this long and three round trips.
const RESET_GRACE: u32 = 250 * MILLISECOND;
/// An end that leaves the pinging to its peer waits this many of the peer's intervals at most.
const MOST_MISSED_PINGS: u64 = 5;

/// What a senet end says with a PING, so that the other need send none.
#[derive(Clone, Copy)]
pub(super) struct KeepAlive {
    interval: u32,
    pub(super) round_trip: u32,
}

impl KeepAlive {
    pub(super) fn parse(body: &[u8]) -> Option<Self> {
        let mut reader = Reader::new(body);
        Some(Self {
            interval: reader.u32().ok()?,
            round_trip: reader.u32().ok()?,
        })
    }
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(C, packed(4))]
pub(super) struct Liveness {
    /// The start of the silence that can end the connection. For one that rests it lies ahead.
    silent_since: Instant,
    timeouts: Timeouts,
    /// That of the queries in the present silence, or zero.
    nonce: IfExtensions<u32>,
    /// The pings since the last ack.
    pings: u8,
    /// Something has been sent since the last ack that wants one.
    is_awaiting: bool,
    /// Messages have been sent since the peer's last ping.
    is_busy: bool,
    is_graced: bool,
}

impl Liveness {
    pub(super) fn set_timeouts(&mut self, cx: &mut Context<'_, '_>, timeouts: Timeouts) {
        self.timeouts = timeouts;
        // Long timeouts are for saving power, and so is backing off in proportion.
        cx.params.longest_backoff = (timeouts.timeout >> 25).min(600) as u16;
    }

    /// Brings the timers in line with timeouts that have changed.
    pub(super) fn retime(&mut self, cx: &mut Context<'_, '_>) {
        self.time_silence(cx, self.silent_since);
        let ping = cx.wakeups.get(Timer::Ping);
        if ping.is_set() {
            let latest = self
                .silent_since
                .min(cx.clock.now)
                .after(self.timeouts.interval);
            cx.wakeups
                .set(Timer::Ping, ping.or_sooner(Deadline::at(latest)));
        }
    }

    /// Counts the silence anew: from now, or for a connection that rests from its next ping.
    pub(super) fn restart(&mut self, cx: &mut Context<'_, '_>) {
        let ping = cx.wakeups.get(Timer::Ping);
        let rests = self.timeouts.interval > Timeouts::LONGEST_WATCHFUL
            && !self.is_awaiting
            && ping.is_set();
        self.time_silence(cx, if rests { ping.time() } else { cx.clock.now });
    }

    fn time_silence(&mut self, cx: &mut Context<'_, '_>, since: Instant) {
        self.silent_since = since;
        let deadline = match self.timeouts.timeout {
            0 => Deadline::NEVER,
            timeout => Deadline::at(Instant::from_micros(since.as_micros() + timeout)),
        };
        cx.wakeups.set(Timer::Timeout, deadline);
    }

    /// Whether a wait of `micros` has outlasted the timeout.
    pub(super) fn outlasts_timeout(&self, micros: u32) -> bool {
        (1..=u64::from(micros)).contains(&{ self.timeouts.timeout })
    }

    /// The peer has answered, or the handshake has moved on. With nothing `unacked`, a long keep-alive
    /// lets the timeout wait for the next sending.
    pub(super) fn on_heard(&mut self, cx: &mut Context<'_, '_>, unacked: bool) {
        let rests = self.timeouts.interval > Timeouts::LONGEST_WATCHFUL && !unacked;
        self.time_silence(
            cx,
            cx.clock
                .now
                .after(if rests { self.timeouts.interval } else { 0 }),
        );
        (self.nonce, self.pings, self.is_awaiting, self.is_graced) =
            (bytemuck::zeroed(), 0, false, false);
    }

    /// What was acked left `age` ago, so no ping is needed until an interval after that.
    pub(super) fn put_off_ping(&self, cx: &mut Context<'_, '_>, age: u32) {
        let due = cx.clock.now.before(age).after(self.timeouts.interval);
        if age == 0 || cx.wakeups.get(Timer::Ping).time() < due {
            cx.wakeups.set(Timer::Ping, Deadline::at(due));
        }
    }

    pub(super) fn on_sent(&mut self, cx: &mut Context<'_, '_>, wants_ack: bool, has_data: bool) {
        self.is_busy |= has_data;
        self.is_awaiting |= wants_ack;
        if wants_ack && cx.clock.now < { self.silent_since } {
            self.time_silence(cx, cx.clock.now);
        }
    }

    /// The peer has pinged. Returns whether that serves this end too, as it does if this end is idle
    /// and would ping no more often. Between equals it is the client that pings.
    // Saves 60 instructions a keep-alive.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn on_ping(
        &mut self,
        cx: &mut Context<'_, '_>,
        rtt: &Rtt,
        theirs: Option<KeepAlive>,
        dialled: bool,
        unacked: bool,
    ) -> bool {
        let (is_idle, ours) = (
            !core::mem::take(&mut self.is_busy) && !unacked,
            self.timeouts.interval,
        );
        if let Some(theirs) = theirs.filter(|theirs| {
            EXTENSIONS && is_idle && (theirs.interval < ours || theirs.interval == ours && !dialled)
        }) {
            self.on_heard(cx, false);
            let missed = MOST_MISSED_PINGS * u64::from(ours);
            let slack = (self.timeouts.timeout.wrapping_sub(1) / 8).min(missed);
            cx.start(Timer::Ping, ours.max(theirs.interval) + slack as u32);
            return true;
        }
        // Its ack costs a datagram anyway, so our ping rides with that if it is nearly due, or was left
        // to the peer before this end had anything to send.
        let until = cx
            .wakeups
            .get(Timer::Ping)
            .time()
            .micros_since(cx.clock.now);
        if ADAPTIVE && (until < ours / 8 || until > ours) {
            self.request_ping(cx, rtt);
        }
        false
    }

    /// Whether a ping is so nearly due that it should go with data that leaves now, and save a datagram.
    pub(super) fn would_ping_with_data(&self, cx: &Context<'_, '_>) -> bool {
        let interval = self.timeouts.interval;
        cx.wakeups
            .get(Timer::Ping)
            .is_due(cx.clock.now.after(interval / 8))
            && self.pings == 0
            && interval <= Timeouts::LONGEST_WATCHFUL
            && cx.params.has(Extensions::KEEP_ALIVE)
    }

    /// Whether a ping has been neither answered nor followed up.
    pub(super) fn awaits_first_ping(&self) -> bool {
        self.pings == 1
    }

    /// One that goes unanswered is followed up as a lost command would be.
    pub(super) fn request_ping(&mut self, cx: &mut Context<'_, '_>, rtt: &Rtt) {
        let retry = cx
            .params
            .back_off(rtt.timeout(self.pings, ACK_DELAY), self.pings);
        cx.start(Timer::Ping, retry.min(self.timeouts.interval));
        cx.wakeups.raise(Due::PING);
        self.pings = self.pings.saturating_add(1);
    }

    pub(super) fn on_ping_timer(
        &mut self,
        cx: &mut Context<'_, '_>,
        rtt: &Rtt,
        dialled: bool,
        unacked: bool,
    ) {
        if self.pings > 0 {
            self.on_silence(cx, dialled);
        }
        self.request_ping(cx, rtt);
        // As in stock ENet, so that a path which drops long datagrams ends in a timeout.
        if !ADAPTIVE && unacked {
            cx.wakeups.clear(Due::PING);
        }
    }

    /// Writes what goes before a PING.
    pub(super) fn write_keep_alive(
        &self,
        cx: &Context<'_, '_>,
        rtt: &Rtt,
        writer: &mut Writer<'_>,
    ) -> Result<(), BufferFull> {
        // An end that has data to send is not idle, so leaves its peer to ping for itself.
        if cx.params.has(Extensions::KEEP_ALIVE) && !cx.wakeups.is_due(Due::DATA) {
            extension::begin(Extension::KEEP_ALIVE, 8, writer)?
                .words(&[self.timeouts.interval, rtt.latest()]);
        }
        Ok(())
    }

    /// An ack is overdue. A client asks whether its server has restarted.
    pub(super) fn on_silence(&mut self, cx: &mut Context<'_, '_>, dialled: bool) {
        if dialled && self.is_awaiting && cx.params.has(Extensions::RESET) {
            cx.wakeups.raise(Due::QUERY);
        }
    }

    /// The nonce for a query.
    pub(super) fn nonce(&mut self, rng: &mut Rng) -> u32 {
        self.nonce.get_mut().map_or(0, |nonce| {
            if *nonce == 0 {
                *nonce = rng.next() | 1;
            }
            *nonce
        })
    }

    /// Whether a reset with `nonce` answers a query of the present silence.
    pub(super) fn expects_reset(&self, nonce: u32) -> bool {
        nonce != 0 && self.nonce.get() == Some(&nonce)
    }

    /// Gives the peer a last few pings to answer.
    pub(super) fn doubt(&mut self, cx: &mut Context<'_, '_>, rtt: &Rtt) {
        let (timeout, doubt) = (
            cx.wakeups.get(Timer::Timeout),
            cx.clock.deadline_in(RESET_GRACE + 3 * rtt.smoothed()),
        );
        if doubt.time() < timeout.time() {
            cx.wakeups.set(Timer::Timeout, doubt);
            self.pings = 0;
            self.request_ping(cx, rtt);
        }
    }

    /// Whatever the peer sends under its keys ends a [doubt](Self::doubt).
    pub(super) fn on_authentic(&mut self, cx: &mut Context<'_, '_>) {
        if self.nonce.get().is_some_and(|&nonce| nonce != 0) && !self.is_graced {
            self.nonce = bytemuck::zeroed();
            self.time_silence(cx, self.silent_since);
        }
    }

    /// Lets the peer be heard before it is timed out, if the program has just been away.
    pub(super) fn allow_for_absence(&mut self, cx: &mut Context<'_, '_>, rtt: &Rtt) {
        // Once for each silence, or a program that is always late would time nobody out.
        if cx.clock.just_resumed() && !self.is_graced {
            let until = cx.clock.now.after(GRACE + 2 * rtt.smoothed());
            self.is_graced = cx.wakeups.get(Timer::Timeout).is_due(until);
            if self.is_graced {
                cx.wakeups.set(Timer::Timeout, Deadline::at(until));
            }
        }
    }
}
