//! What the acks of one datagram add up to, whichever form they came in.

use super::flight::is_later;
use super::record::{Commands, SentFlags};
use crate::clock::{Clock, MILLISECOND, Stamp};
use crate::path::{Feedback, Rtt};
use crate::wire::Sequence;

/// A ranged ack that is more datagrams behind than this could name numbers that have come round.
const MOST_OVERTAKEN: u16 = 32;

/// Every datagram starts with one that is all zeros.
#[derive(bytemuck::Zeroable)]
pub(crate) struct AckBatch {
    /// The weight of the commands that were acked for the first time.
    bytes: u32,
    /// The shortest round trip, if any sending has `arrived`.
    sample: u32,
    /// The order of the last-sent datagram that has arrived, if it `has_newest`.
    newest: u32,
    /// How long ago the millisecond that the present ack echoes began.
    echo_age: u32,
    /// How long the peer says that it held the ack.
    wait: u32,
    /// The smoothed round trip before these acks.
    round_trip: u32,
    arrived: u32,
    /// Sendings that are known not to have been answered.
    lost: u32,
    /// How many datagrams the peer says that it has had, if it `has_report`.
    datagrams: Sequence,
    has_report: bool,
    has_newest: bool,
    false_alarm: bool,
    any: bool,
}

impl AckBatch {
    pub(crate) fn is_empty(&self) -> bool {
        !self.any
    }

    /// Whether it acked any message, as opposed to control commands only.
    pub(crate) fn has_data(&self) -> bool {
        self.bytes > 0
    }

    pub(super) fn feedback(&self) -> Feedback {
        Feedback {
            bytes: self.bytes,
            sample: (self.arrived > 0).then_some(self.sample),
            newest: self.has_newest.then_some(self.newest),
        }
    }

    /// Whether it acked a command that had been taken for lost.
    pub(super) fn is_false_alarm(&self) -> bool {
        self.false_alarm
    }

    /// Sets the sent time that the following acks echo, and how long the peer held them.
    pub(crate) fn echo(&mut self, clock: &Clock, rtt: &Rtt, sent_time: u16, wait: u32) {
        (self.echo_age, self.wait) = (clock.age_of_echo(sent_time), wait);
        (self.round_trip, self.any) = (rtt.smoothed(), true);
    }

    /// A control command has been acked, and `skipped` before it never were. `sent` is its time
    /// and its datagram's order, if they are still known.
    pub(crate) fn on_control(&mut self, clock: &Clock, sent: Option<(Stamp, u32)>, skipped: u16) {
        self.lost += u32::from(skipped);
        self.sample(sent.map_or(self.echo_age, |(time, _)| clock.age(time)));
        if let Some((_, order)) = sent {
            self.note_arrival(order);
        }
    }

    /// `commands` have been acked, `age` after their last sending.
    pub(super) fn on_commands(&mut self, commands: &Commands, age: u32) {
        self.bytes += commands.weight();
        self.sample(age);
        match commands.is_sent_once() && !commands.is(SentFlags::LOST) {
            true => self.note_arrival(commands.last_order()),
            false => self.on_doubted(commands, age),
        }
    }

    /// As [`on_commands`](Self::on_commands), for runs of `weight` in all that were sent once. The last
    /// left `age` ago, in the datagram of `order`.
    pub(super) fn on_runs(&mut self, weight: u32, order: u32, age: u32) {
        self.bytes += weight;
        self.sample(age);
        self.note_arrival(order);
    }

    /// They were taken for lost, or sent more than once.
    #[cold]
    fn on_doubted(&mut self, commands: &Commands, age: u32) {
        let answers_earlier_sending = commands.sends > 1
            && age < self.round_trip / 4 * 3
            && self.echo_age.saturating_sub(age) >= MILLISECOND;
        self.false_alarm |= answers_earlier_sending || commands.is(SentFlags::LOST);
        if !answers_earlier_sending {
            self.note_arrival(commands.order);
        }
        // It took a redundant copy to get this ack.
        self.lost += u32::from(commands.copies > 0 && age > self.echo_age);
    }

    /// An echo has whole milliseconds. Our own record of that sending is finer.
    fn sample(&mut self, age: u32) {
        let age = if self.echo_age.wrapping_sub(age) < MILLISECOND {
            age
        } else {
            self.echo_age
        };
        let sample = age.saturating_sub(self.wait);
        if self.arrived == 0 || sample < self.sample {
            self.sample = sample;
        }
        self.arrived += 1;
    }

    fn note_arrival(&mut self, order: u32) {
        if !self.has_newest || is_later(order, self.newest) {
            (self.newest, self.has_newest) = (order, true);
        }
    }

    /// How many sendings a stock peer's acks show to have arrived, and to be lost.
    pub(super) fn stock_counts(&self) -> (u32, u32) {
        (self.arrived, self.lost)
    }
}

/// Counts lost datagrams from a senet peer's count of those that arrived. Its acks are cumulative,
/// so they would hide every loss that redundancy has covered.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Tally {
    reported: Sequence,
    missing: Sequence,
}

impl Tally {
    /// Whether an ack that reports `datagrams` is too old to be believed at all.
    pub(super) fn has_outrun(&self, datagrams: Sequence) -> bool {
        self.reported.is_after(datagrams.plus(MOST_OVERTAKEN))
    }

    /// Notes the report in `batch`, unless a later one has come first. Returns whether it did.
    pub(super) fn note(&self, batch: &mut AckBatch, datagrams: Sequence) -> bool {
        let is_latest = !self.reported.is_after(datagrams);
        if is_latest {
            (batch.datagrams, batch.has_report) = (datagrams, true);
        }
        is_latest
    }

    /// Returns how many more datagrams have arrived, and how many more are missing.
    pub(super) fn update(&mut self, batch: &AckBatch) -> (u32, u32) {
        if !batch.has_report {
            return (0, 0);
        }
        let reported = batch.datagrams;
        let arrived = reported.since(core::mem::replace(&mut self.reported, reported));
        let missing = batch
            .feedback()
            .newest
            .map(|order| Sequence(order as u16).plus(1).minus(reported.0));
        let lost = match missing {
            Some(missing) if missing.is_after(self.missing) => {
                missing.since(core::mem::replace(&mut self.missing, missing))
            }
            _ => 0,
        };
        (arrived.into(), lost.into())
    }
}
