//! How [`Stats`] are kept: what every connection counts, apart from what only loss causes. Without
//! the feature `stats` neither takes any room.

use crate::features::IfStats;
use crate::stats::{DropCause, Drops, Stats};

/// The fields are those of [`Stats`].
#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(C, packed(4))]
struct Traffic {
    bytes_sent: u64,
    bytes_received: u64,
    datagrams_sent: u64,
    datagrams_received: u64,
    messages_sent: u64,
    messages_received: u64,
    pings_sent: u64,
    pings_answered: u64,
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct Counters(IfStats<Traffic>);

impl Counters {
    fn update(&mut self, update: impl FnOnce(&mut Traffic)) {
        self.0.get_mut().map(update);
    }

    pub(crate) fn sent(&mut self, len: usize) {
        self.update(|counts| {
            counts.datagrams_sent += 1;
            counts.bytes_sent += len as u64;
        });
    }

    pub(crate) fn received(&mut self, len: usize) {
        self.update(|counts| {
            counts.datagrams_received += 1;
            counts.bytes_received += len as u64;
        });
    }

    pub(crate) fn message_sent(&mut self) {
        self.update(|counts| counts.messages_sent += 1);
    }

    /// The program has taken all of `count` more messages.
    pub(crate) fn messages_received(&mut self, count: u8) {
        self.update(|counts| counts.messages_received += u64::from(count));
    }

    pub(crate) fn ping_sent(&mut self) {
        self.update(|counts| counts.pings_sent += 1);
    }

    pub(crate) fn ping_answered(&mut self) {
        self.update(|counts| counts.pings_answered += 1);
    }

    pub(crate) fn add(&mut self, other: &Self) {
        if let (Some(sum), Some(other)) = (self.0.get_mut(), other.0.get()) {
            sum.bytes_sent += other.bytes_sent;
            sum.bytes_received += other.bytes_received;
            sum.datagrams_sent += other.datagrams_sent;
            sum.datagrams_received += other.datagrams_received;
            sum.messages_sent += other.messages_sent;
            sum.messages_received += other.messages_received;
            sum.pings_sent += other.pings_sent;
            sum.pings_answered += other.pings_answered;
        }
    }

    /// These and `losses`, as the program sees them.
    pub(crate) fn with(&self, losses: &LossCounters) -> Stats {
        let (Some(traffic), Some(losses)) = (self.0.get(), losses.0.get()) else {
            return Stats::default();
        };
        Stats {
            bytes_sent: traffic.bytes_sent,
            bytes_received: traffic.bytes_received,
            datagrams_sent: traffic.datagrams_sent,
            datagrams_received: traffic.datagrams_received,
            messages_sent: traffic.messages_sent,
            messages_received: traffic.messages_received,
            pings_sent: traffic.pings_sent,
            pings_answered: traffic.pings_answered,
            resends: losses.resends,
            resent_bytes: losses.resent_bytes,
            repeated_bytes: losses.repeated_bytes,
            repairs_sent: losses.repairs_sent,
            datagrams_rebuilt: losses.datagrams_rebuilt,
            drops: losses.drops,
        }
    }
}

/// The fields are those of [`Stats`].
#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Losses {
    resends: u64,
    resent_bytes: u64,
    repeated_bytes: u64,
    repairs_sent: u64,
    datagrams_rebuilt: u64,
    drops: Drops,
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct LossCounters(IfStats<Losses>);

impl LossCounters {
    fn update(&mut self, update: impl FnOnce(&mut Losses)) {
        self.0.get_mut().map(update);
    }

    pub(crate) fn dropped(&mut self, cause: DropCause) {
        self.dropped_many(cause, 1);
    }

    pub(crate) fn dropped_many(&mut self, cause: DropCause, count: u32) {
        self.update(|counts| counts.drops.count(cause, count));
    }

    pub(crate) fn resent(&mut self, commands: u8, payload_len: u16) {
        self.update(|counts| {
            counts.resends += u64::from(commands);
            counts.resent_bytes += u64::from(payload_len);
        });
    }

    pub(crate) fn repeated(&mut self, payload_len: u16) {
        self.update(|counts| counts.repeated_bytes += u64::from(payload_len));
    }

    pub(crate) fn repair_sent(&mut self) {
        self.update(|counts| counts.repairs_sent += 1);
    }

    pub(crate) fn datagram_rebuilt(&mut self) {
        self.update(|counts| counts.datagrams_rebuilt += 1);
    }

    pub(crate) fn add(&mut self, other: &Self) {
        if let (Some(sum), Some(other)) = (self.0.get_mut(), other.0.get()) {
            sum.resends += other.resends;
            sum.resent_bytes += other.resent_bytes;
            sum.repeated_bytes += other.repeated_bytes;
            sum.repairs_sent += other.repairs_sent;
            sum.datagrams_rebuilt += other.datagrams_rebuilt;
            sum.drops.add(&other.drops);
        }
    }
}
