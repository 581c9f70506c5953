//! What the parts of a connection work with besides their own state.

use super::budget::Budget;
use super::clock::{Clock, MILLISECOND};
use super::connection::{Dialler, Patience};
use super::layers::Layers;
use super::receive::AckRuns;
use super::stats::Counters;
use super::store::{Ledger, Pool};
use super::{Config, Delivery};
use crate::Instant;
use crate::wire::{Bandwidth, Carrier, Fragment, MAX_WINDOW, MIN_WINDOW, Sequence};

/// What all connections of a host have in common.
pub(crate) struct Shared<'m> {
    pub(crate) config: Config,
    pub(crate) budget: Budget,
    pub(crate) clock: Clock,
    pub(crate) pool: Pool<'m>,
    pub(crate) incoming: Ledger,
    pub(crate) outgoing: Ledger,
    pub(crate) ack_runs: AckRuns<'m>,
    pub(crate) layers: Layers<'m>,
    pub(crate) dialler: Option<Dialler>,
    /// The slot that gets the incoming reserve next, and when it last asked.
    pub(crate) next_turn: Option<(u16, Instant)>,
    /// Outgoing blocks have been freed since the peers that wait for some were looked at.
    pub(crate) room_freed: bool,
    /// Connections that are neither free nor closed.
    pub(crate) live: u16,
    /// What each peer is to be told of this host's bandwidth.
    pub(crate) advertised: Bandwidth,
    /// `config`'s durations, in microseconds.
    pub(crate) patience: Patience,
    pub(crate) unreliable_lifetime: Option<u32>,
}

impl Shared<'_> {
    /// The most that a sender without credit should have unacked.
    pub(crate) fn receive_window(&self) -> u32 {
        // Records and part-filled blocks take about as much again as payload.
        let bytes = self.budget.stuck_limit << self.budget.geometry.shift;
        (bytes / 2 / MIN_WINDOW * MIN_WINDOW).clamp(MIN_WINDOW, MAX_WINDOW)
    }

    /// Splits the incoming limit evenly, after it or the number of connections has changed.
    pub(crate) fn share_bandwidth(&mut self) {
        if !cfg!(feature = "adaptive") {
            return;
        }
        let incoming = self
            .config
            .incoming_bandwidth
            .div_ceil(self.live.max(1).into());
        self.advertised = Bandwidth {
            incoming,
            outgoing: self.config.outgoing_bandwidth,
        };
    }

    /// Our limits for a command without a window of its own, where a bandwidth has to imply it.
    pub(crate) fn bandwidth_implying_window(&self) -> Bandwidth {
        let implied = Bandwidth::for_window(self.receive_window());
        Bandwidth {
            incoming: Bandwidth::tighter(self.advertised.incoming, implied),
            ..self.advertised
        }
    }
}

/// What the two ends of a connection have agreed on.
#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(crate) struct Terms {
    /// The longest messages that the peer takes.
    pub(crate) max_reliable: u32,
    pub(crate) max_unreliable: u32,
    pub(crate) mtu: u16,
    /// The MTU less what framing adds.
    pub(crate) room: u16,
    pub(crate) channels: u8,
    /// The peer's unit of credit is `1 << credit_shift` bytes.
    pub(crate) credit_shift: u8,
    /// The most repairs for a group that the peer takes.
    #[cfg(feature = "fec")]
    pub(crate) most_repairs: u8,
    agreed: u8,
}

/// The extensions that a connection may use.
#[derive(Clone, Copy)]
pub(crate) enum Agreed {
    CloseReason = 1,
    /// Messages of any number of fragments.
    Sizes = 2,
    /// Ranged and delayed acks, with credit.
    Credit = 4,
    Unordered = 8,
    Repair = 64,
    Encryption = 128,
}

impl Terms {
    /// The longest that a ranged ack waits for data to ride with: a frame at 60 Hz, and a little.
    pub(crate) const ACK_DELAY: u32 = 20 * MILLISECOND;
    /// The longest command header of a whole message.
    const WHOLE_OVERHEAD: u32 = 8;

    #[inline]
    pub(crate) fn has(&self, extension: Agreed) -> bool {
        cfg!(feature = "extensions") && self.agreed & extension as u8 != 0
    }

    pub(crate) fn agree(&mut self, extension: Agreed) {
        self.agreed |= extension as u8;
    }

    /// Bit n - 1 stands for the offers' item n.
    #[cfg(feature = "encryption")]
    pub(crate) fn agreed(&self) -> u8 {
        self.agreed
    }

    pub(crate) fn is_extended(&self) -> bool {
        cfg!(feature = "extensions") && self.agreed != 0
    }

    #[inline]
    pub(crate) fn max_unfragmented(&self) -> u32 {
        u32::from(self.room) - Self::WHOLE_OVERHEAD
    }

    #[inline]
    pub(crate) fn fragment_len(&self) -> u32 {
        u32::from(self.room) - Fragment::OVERHEAD as u32
    }

    #[inline]
    pub(crate) fn ack_delay(&self) -> u32 {
        if self.has(Agreed::Credit) {
            Self::ACK_DELAY
        } else {
            0
        }
    }
}

/// The surroundings of one connection's sender or receiver.
pub(crate) struct Context<'a, 'm> {
    pub(crate) shared: &'a mut Shared<'m>,
    pub(crate) terms: &'a mut Terms,
    pub(crate) counters: &'a mut Counters,
    pub(crate) slot: u16,
}

/// Records of both directions keep their delivery in their two lowest flags.
impl Delivery {
    pub(crate) const FLAGS: u16 = 3;

    /// The length of a whole message's command without its payload.
    #[inline]
    pub(crate) const fn whole_overhead(self) -> usize {
        if self.is_reliable() {
            Carrier::Reliable
        } else {
            Carrier::Unreliable(Sequence(0))
        }
        .overhead()
    }

    #[inline]
    pub(crate) const fn from_flags(flags: u16) -> Self {
        match flags & Self::FLAGS {
            0 => Self::Reliable,
            1 => Self::ReliableUnordered,
            2 => Self::Unreliable,
            _ => Self::Unsequenced,
        }
    }

    #[inline]
    pub(crate) const fn flags(self) -> u16 {
        match self {
            Self::Reliable => 0,
            Self::ReliableUnordered => 1,
            Self::Unreliable => 2,
            Self::Unsequenced => 3,
        }
    }
}
