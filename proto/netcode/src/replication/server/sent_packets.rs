//! Which datagrams a client has been sent, and which of them it has acked.

use crate::replication::wire::{Ack, widen};

/// A set of recent datagrams: a bit for each, at its number modulo the width.
pub(super) type Datagrams = u128;

const WINDOW: u64 = Datagrams::BITS as u64;
/// The most datagrams in one snapshot.
const MAX_BURST: u32 = 16;
// An ack counts only while its datagram is in the window. So the more are unacked, the fewer
// are sent: first one a snapshot, then one in several. A slow path then still makes progress.
const CONGESTED: u64 = WINDOW / 2;
const UNRESPONSIVE: u64 = WINDOW * 3 / 4;
const SNAPSHOTS_A_PROBE: u8 = 8;

pub(super) struct SentPackets {
    next: u64,
    /// One more than the number of the newest that is acked.
    acked_end: u64,
    acked: Datagrams,
    ticks: [u64; WINDOW as usize],
    skipped: u8,
}

impl SentPackets {
    pub fn new() -> Self {
        Self {
            next: 0,
            acked_end: 0,
            acked: 0,
            ticks: [0; WINDOW as usize],
            skipped: 0,
        }
    }

    /// Whether the snapshot that is due should be sent.
    pub fn begin_snapshot(&mut self) -> bool {
        self.skipped = match self.next - self.acked_end {
            ..UNRESPONSIVE => 0,
            _ => (self.skipped + 1) % SNAPSHOTS_A_PROBE,
        };
        self.skipped == 0
    }

    /// Whether a snapshot that has taken `sent` datagrams may take another.
    pub fn has_room(&self, sent: u32) -> bool {
        sent < MAX_BURST && self.next - self.acked_end < CONGESTED
    }

    /// Records a datagram of `tick`. Returns its number on the wire, and the set of just it.
    pub fn record_sent(&mut self, tick: u64) -> (u16, Datagrams) {
        let number = self.next;
        self.next += 1;
        self.ticks[(number % WINDOW) as usize] = tick;
        self.acked &= !only(number);
        (number as u16, only(number))
    }

    pub fn acknowledge(&mut self, ack: Ack) {
        let newest = widen(ack.newest.into(), u16::BITS, self.next);
        let Some(newest) = newest.filter(|&newest| newest < self.next) else {
            return;
        };
        self.acked_end = self.acked_end.max(newest + 1);
        let received = u64::from(ack.earlier) << 1 | 1;
        let in_window = self.next.saturating_sub(WINDOW)..=newest;
        for (back, number) in (0..=u32::BITS).zip(in_window.rev()) {
            if received >> back & 1 == 1 {
                self.acked |= only(number);
            }
        }
    }

    /// Whether any of `in_flight` is later than all that have been acked, and so may be on its way.
    pub fn is_in_flight(&self, in_flight: Datagrams) -> bool {
        let unacked = (self.next - self.acked_end).min(WINDOW) as u32;
        in_flight
            .rotate_right((self.next % WINDOW) as u32)
            .leading_zeros()
            < unacked
    }

    /// Returns the tick of the newest of `in_flight` that is acked, and leaves only later ones in
    /// the set. It also drops those whose bits the next snapshot may use again.
    pub fn take_newest_acked(&self, in_flight: &mut Datagrams) -> Option<u64> {
        if *in_flight == 0 {
            return None;
        }
        // Turned like this, the oldest datagram is the lowest bit.
        let turn = (self.next % WINDOW) as u32;
        let newest = (*in_flight & self.acked).rotate_right(turn).checked_ilog2();
        let dropped = newest.map_or(0, |place| place + 1).max(MAX_BURST);
        *in_flight &= Datagrams::MAX.unbounded_shl(dropped).rotate_left(turn);
        newest.map(|place| self.ticks[((place + turn) % Datagrams::BITS) as usize])
    }
}

fn only(number: u64) -> Datagrams {
    1 << (number % WINDOW)
}
