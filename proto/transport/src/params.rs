//! What the two ends of a connection have agreed on, and what follows from it.

use crate::clock::{MILLISECOND, SECOND};
use crate::features::EXTENSIONS;
use crate::wire::{Carrier, Fragment, MIN_MTU, Sequence};

/// The longest that a ranged ack waits for data to ride with: a frame at 60 Hz, and a little.
pub(crate) const ACK_DELAY: u32 = 20 * MILLISECOND;
/// The same for a receiver that has said that it waits for its next tick.
pub(crate) const LONG_ACK_DELAY: u32 = 60 * MILLISECOND;
/// The longest command header of a whole message.
const WHOLE_OVERHEAD: u32 = Carrier::Unreliable(Sequence(0)).overhead() as u32;

/// The extensions that a connection may use. Bit n - 1 stands for the offers' item n.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Zeroable)]
pub(crate) struct Extensions(u16);

bitflags::bitflags! {
    impl Extensions: u16 {
        const CLOSE_REASON = 1;
        /// Messages of any number of fragments.
        const SIZES = 1 << 1;
        /// Ranged and delayed acks, with credit.
        const CREDIT = 1 << 2;
        const UNORDERED = 1 << 3;
        const REPAIR = 1 << 6;
        const ENCRYPTION = 1 << 7;
        /// One end's pings serve both.
        const KEEP_ALIVE = 1 << 8;
        /// A host says when it does not know a connection.
        const RESET = 1 << 9;
        /// A reliable command may come in parts.
        const PARTS = 1 << 10;
        /// Acks may wait for the receiver's next tick.
        const TICK_ACKS = 1 << 11;
    }
}

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(crate) struct Params {
    /// The longest messages that the peer takes.
    pub(crate) max_reliable: u32,
    pub(crate) max_unreliable: u32,
    pub(crate) extensions: Extensions,
    /// The longest datagram that the peer takes.
    pub(crate) agreed_mtu: u16,
    /// The room for commands in a datagram that the path is thought to carry.
    room: u16,
    /// The room that a new reliable command may count on, for as long as it is unacked.
    reliable_room: u16,
    /// What a datagram has besides its commands.
    pub(crate) overhead: u8,
    pub(crate) channels: u8,
    /// The peer's unit of credit is `1 << credit_shift` bytes.
    pub(crate) credit_shift: u8,
    /// The most repairs for a group that the peer takes.
    pub(crate) most_repairs: u8,
    /// How far retransmissions may back off, in seconds, where that is further than usual.
    pub(crate) longest_backoff: u16,
}

impl Params {
    /// Whether any of `extensions` is agreed.
    pub(crate) fn has(&self, extensions: Extensions) -> bool {
        EXTENSIONS && self.extensions.intersects(extensions)
    }

    /// Sets what the path carries. Until that is `confirmed`, a command that could never be split is
    /// kept short enough for any path.
    pub(crate) fn set_mtu(&mut self, mtu: u16, confirmed: bool) {
        self.room = mtu - u16::from(self.overhead);
        self.reliable_room = match confirmed || self.has(Extensions::PARTS) {
            true => self.room,
            false => mtu.min(MIN_MTU as u16) - u16::from(self.overhead),
        };
    }

    pub(crate) fn mtu(&self) -> u16 {
        self.room + u16::from(self.overhead)
    }

    pub(crate) fn room(&self) -> u32 {
        self.room.into()
    }

    /// The room for commands in a datagram of the agreed MTU.
    pub(crate) fn agreed_room(&self) -> u32 {
        u32::from(self.agreed_mtu) - u32::from(self.overhead)
    }

    /// Whether reliable commands are being kept shorter than the MTU allows.
    pub(crate) fn awaits_confirmation(&self) -> bool {
        self.reliable_room < self.room
    }

    fn room_for(&self, reliable: bool) -> u32 {
        u32::from(if reliable {
            self.reliable_room
        } else {
            self.room
        })
    }

    /// The longest message that travels in one command.
    pub(crate) fn max_unfragmented(&self, reliable: bool) -> u32 {
        self.room_for(reliable).saturating_sub(WHOLE_OVERHEAD)
    }

    pub(crate) fn fragment_len(&self, reliable: bool) -> u32 {
        self.room_for(reliable) - Fragment::OVERHEAD as u32
    }

    /// Lengthens `wait`, which follows `attempts` in vain, where the timeout is a long one.
    pub(crate) fn back_off(&self, wait: u32, attempts: u8) -> u32 {
        let seconds = 1_u32 << attempts.min(14) >> 5;
        wait.max(u32::from(self.longest_backoff).min(seconds) * SECOND)
    }
}
