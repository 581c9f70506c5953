//! What a connection has to do: now, and at which later times.

use crate::clock::Deadline;
use crate::time::Instant;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Timer {
    /// The oldest command in flight is overdue.
    Loss,
    /// Time alone lets waiting data go.
    Pace,
    /// Acks stop waiting for data to ride with.
    Ack,
    Ping,
    /// The connection, its close or its admission is given up.
    Timeout,
    /// Redundant copies go out on their own.
    Redundancy,
    /// CONNECT, DISCONNECT or new settings are sent again.
    Control,
    /// Reservations are checked for progress.
    Reservation,
    /// A layer has something of its own to send.
    Layer,
}

impl Timer {
    pub(crate) const ALL: [Self; 9] = [
        Self::Loss,
        Self::Pace,
        Self::Ack,
        Self::Ping,
        Self::Timeout,
        Self::Redundancy,
        Self::Control,
        Self::Reservation,
        Self::Layer,
    ];
}

/// What is to be sent now. Whoever writes it, or finds that it cannot go, clears its flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Zeroable)]
pub(crate) struct Due(u16);

bitflags::bitflags! {
    impl Due: u16 {
        const DATA = 1;
        const ACK = 1 << 1;
        const PING = 1 << 2;
        /// CONNECT, DISCONNECT, new settings, or a step of the admission.
        const CONTROL = 1 << 3;
        /// The ack that completes the handshake.
        const CONFIRMATION = 1 << 4;
        /// The last datagram of a connection that has ended.
        const CLOSE = 1 << 5;
        /// A padded PING that tests the path's MTU.
        const PROBE = 1 << 6;
        /// A command that is longer than the path now seems to carry, and cannot be split.
        const OVERSIZE = 1 << 7;
        /// The question whether the peer still knows the connection.
        const QUERY = 1 << 8;
        /// An envelope that holds no datagram.
        const LAYER = 1 << 9;
    }
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Wakeups {
    /// The two bytes of a [`Due`] lie apart. Flags are set a byte at a time, and a processor stalls
    /// when it then reads both as one.
    due_low: u8,
    /// The first deadline may have changed since it was last asked for.
    changed: bool,
    due_high: u8,
    deadlines: [Deadline; Timer::ALL.len()],
}

impl Wakeups {
    pub(crate) fn raise(&mut self, due: Due) {
        let [low, high] = due.0.to_le_bytes();
        self.due_low |= low;
        self.due_high |= high;
    }

    pub(crate) fn clear(&mut self, due: Due) {
        let [low, high] = due.0.to_le_bytes();
        self.due_low &= !low;
        self.due_high &= !high;
    }

    /// Whether any of `due` is.
    pub(crate) fn is_due(&self, due: Due) -> bool {
        let [low, high] = due.0.to_le_bytes();
        self.due_low & low | self.due_high & high != 0
    }

    /// Whether `due` is, and nothing else.
    pub(crate) fn is_only_due(&self, due: Due) -> bool {
        let [low, high] = due.0.to_le_bytes();
        self.due_low == low && self.due_high == high
    }

    /// As [`is_due`](Self::is_due), and clears it.
    pub(crate) fn take(&mut self, due: Due) -> bool {
        let is_due = self.is_due(due);
        self.clear(due);
        is_due
    }

    pub(crate) fn get(&self, timer: Timer) -> Deadline {
        self.deadlines[timer as usize]
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub(crate) fn set(&mut self, timer: Timer, deadline: Deadline) {
        self.changed |= self.get(timer) != deadline;
        self.deadlines[timer as usize] = deadline;
    }

    pub(crate) fn stop(&mut self, timer: Timer) {
        self.set(timer, Deadline::NEVER);
    }

    /// Stops `timer` if it has run out, and says whether it had.
    pub(crate) fn fire(&mut self, timer: Timer, now: Instant) -> bool {
        // A deadline that was left early in the host's heap has to be set anew too.
        self.changed = true;
        self.deadlines[timer as usize].fire(now)
    }

    pub(crate) fn first(&self) -> Deadline {
        self.deadlines
            .iter()
            .fold(Deadline::NEVER, |first, &next| first.or_sooner(next))
    }

    /// Whether the first deadline may have changed since the last call.
    pub(crate) fn take_change(&mut self) -> bool {
        core::mem::take(&mut self.changed)
    }

    /// Stops every timer, and drops all that is due.
    pub(crate) fn reset(&mut self) {
        *self = Self {
            changed: true,
            ..bytemuck::zeroed()
        };
    }
}
