//! When copies and repairs are worth sending.
//!
//! They help against the path's loss, and make our own worse. So they are paused now and then, and
//! stay so unless the loss goes on without them.

use super::controller::Signals;
use super::delay::{FRAME_JITTER, INTERVAL, Interval};
use crate::clock::{Clock, MILLISECOND, SECOND, Stamp};

/// Copies stop this long after the last loss.
const LOSS_MEMORY: u32 = 6 * SECOND;
/// A pause lasts this and three round trips at least: time for a crowd to pause, and for its
/// queue and its retransmissions to clear.
const SHORTEST_PAUSE: u32 = 3 * SECOND / 4;
/// How long a pause lasts if it ends the loss or the queue.
const LONGEST_PAUSE: u32 = 30 * SECOND;
/// Pauses come this long after the loss began, and at each doubling of that time. Flows that one
/// event set off therefore pause together.
const FIRST_PAUSE: u32 = 2 * SECOND;
const MOST_DOUBLINGS: u8 = 7;
/// A queue counts from this much and three deviations, or two of a queue that varies widely.
const LEAST_QUEUE: u32 = 3 * MILLISECOND;
/// A heavy flow that meets this long a queue does not wait for its pause.
const OVERLOAD_QUEUE: u32 = 30 * MILLISECOND;
/// It takes this many acked datagrams to show that, for a lone ping may have waited for a repair.
const SURE_ARRIVALS: u16 = 4;
/// A flow is heavy if it sends this much in an interval. Without a queue, a light one is suspected only
/// if it loses a quarter of its datagrams.
const HEAVY_BYTES: u16 = 5000;
const SUSPECT_LOSS_PER_MILLE: u16 = 250;
/// Less loss than this is not worth a pause.
const LEAST_LOSS_PER_MILLE: u16 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Zeroable)]
#[repr(u8)]
enum State {
    /// Nothing has been lost lately.
    Clear = 0,
    Lossy,
    /// The start of a pause, in which a loss proves nothing yet.
    Settling,
    /// The same, in a pause that a queue called for.
    Draining,
    /// Until the next loss.
    Paused,
    /// The pause has emptied the queue, so there is no room whatever is lost.
    Held,
}

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(super) struct Redundancy {
    first_loss: Stamp,
    /// When the last loss was, or when the pause began.
    since: Stamp,
    /// The round trip without a queue. It follows a rise slowly.
    base_rtt: u32,
    /// The bytes of this interval.
    sent: u16,
    state: State,
    /// The doublings of [`FIRST_PAUSE`] before the next pause.
    doublings: u8,
    reported_loss: u8,
    has_long_queue: bool,
}

impl Redundancy {
    pub(super) fn wants_copies(&self, clock: &Clock) -> bool {
        self.state == State::Lossy && !self.has_long_queue && clock.age(self.since) < LOSS_MEMORY
    }

    pub(super) fn is_paused(&self) -> bool {
        !matches!(self.state, State::Clear | State::Lossy)
    }

    pub(super) fn on_sent(&mut self, bytes: u32) {
        self.sent = self.sent.saturating_add(bytes as u16);
    }

    pub(super) fn on_loss_report(&mut self, clock: &Clock, loss: u8) {
        // The report is a moving average, so only a rise is news.
        if loss > core::mem::replace(&mut self.reported_loss, loss) {
            self.on_loss(clock);
        }
    }

    pub(super) fn on_loss(&mut self, clock: &Clock) {
        if self.state == State::Clear {
            (self.first_loss, self.doublings) = (clock.stamp(), 0);
        }
        if matches!(self.state, State::Clear | State::Lossy | State::Paused) {
            (self.state, self.since) = (State::Lossy, clock.stamp());
        }
    }

    pub(super) fn on_interval(&mut self, clock: &Clock, signals: &Signals, interval: &Interval) {
        self.base_rtt = match interval.rtt.checked_sub(self.base_rtt) {
            Some(rise) if self.base_rtt > 0 => self.base_rtt + rise / 64,
            _ => interval.rtt,
        };
        let queue = interval
            .rtt
            .min(interval.previous_rtt)
            .saturating_sub(self.base_rtt);
        self.has_long_queue = queue > FRAME_JITTER;
        let is_heavy = u64::from(core::mem::take(&mut self.sent)) * u64::from(INTERVAL)
            >= u64::from(HEAVY_BYTES) * u64::from(interval.length);

        let is_overloaded = queue > OVERLOAD_QUEUE && interval.arrived >= SURE_ARRIVALS;

        let age = clock.age(self.since);
        self.state = match self.state {
            State::Lossy if age >= LOSS_MEMORY => State::Clear,
            State::Lossy if is_heavy && is_overloaded => self.pause(clock, State::Draining),
            State::Lossy if self.is_pause_due(clock) => {
                let loss = signals
                    .loss
                    .per_mille()
                    .max(4 * u16::from(self.reported_loss));
                let suspect_loss = match is_heavy {
                    true => LEAST_LOSS_PER_MILLE,
                    false => SUSPECT_LOSS_PER_MILLE,
                };
                let deviation = signals.rtt.deviation();
                let noise = LEAST_QUEUE + 2 * deviation + deviation.min(2 * LEAST_QUEUE);
                // Sooner or later jitter passes any single test, so a late one of a light flow is stricter.
                let is_on_time = self.is_on_time(clock);
                let is_suspect = is_on_time || is_heavy;
                if queue > if is_suspect { noise } else { 2 * noise } {
                    self.pause(clock, State::Draining)
                } else if loss >= suspect_loss && is_on_time {
                    self.pause(clock, State::Settling)
                } else {
                    State::Lossy
                }
            }
            State::Draining if queue <= LEAST_QUEUE => State::Held,
            State::Settling | State::Draining
                if age > SHORTEST_PAUSE + 3 * signals.rtt.smoothed() =>
            {
                State::Paused
            }
            State::Paused | State::Held if age > LONGEST_PAUSE => State::Clear,
            state => state,
        };
    }

    fn is_pause_due(&self, clock: &Clock) -> bool {
        clock.age(self.first_loss) >= FIRST_PAUSE << self.doublings
    }

    /// Whether a doubling has only just passed. A later pause misses those of the other flows.
    fn is_on_time(&self, clock: &Clock) -> bool {
        let age = clock.age(self.first_loss);
        let doublings = (age / FIRST_PAUSE)
            .max(1)
            .ilog2()
            .min(MOST_DOUBLINGS.into());
        age % (FIRST_PAUSE << doublings) < SHORTEST_PAUSE
    }

    fn pause(&mut self, clock: &Clock, state: State) -> State {
        while self.is_pause_due(clock) && self.doublings < MOST_DOUBLINGS {
            self.doublings += 1;
        }
        if self.is_pause_due(clock) {
            self.first_loss = clock.stamp();
        }
        self.since = clock.stamp();
        state
    }
}
