//! A host's settings in the forms that its connections use.

use core::time::Duration;

use crate::clock::{MILLISECOND, SECOND};
use crate::config::Config;
use crate::engine::Dialler;
use crate::framing::ChecksumFunction;
use crate::memory::Budget;
use crate::options::SendOptions;
use crate::time::micros;
use crate::wire::extension::{Credit, InitialCredit, Offer, Sizes};
use crate::wire::{Bandwidth, MAX_WINDOW, MIN_WINDOW};

/// A short timeout still allows this many pings.
const PINGS_PER_TIMEOUT: u64 = 8;

/// A timeout in microseconds, or zero for none, and the time between pings that goes with it.
#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(C, packed(4))]
pub(crate) struct Timeouts {
    pub(crate) timeout: u64,
    pub(crate) interval: u32,
}

impl Timeouts {
    /// A keep-alive that is longer than this lets a connection rest between its pings.
    pub(crate) const LONGEST_WATCHFUL: u32 = SECOND;

    #[inline(always)]
    pub(crate) fn new(timeout: Option<Duration>, keep_alive: Duration) -> Self {
        let timeout = timeout.map_or(0, |timeout| micros(timeout).clamp(1, 1 << 60));
        let fraction = (timeout.wrapping_sub(1) / PINGS_PER_TIMEOUT).max(MILLISECOND.into());
        let interval = match micros(keep_alive) {
            short if short <= Self::LONGEST_WATCHFUL.into() => short.min(fraction),
            long => long,
        };
        Self {
            timeout,
            interval: interval as u32,
        }
    }
}

pub(crate) struct Settings {
    pub(crate) config: Config,
    pub(crate) budget: Budget,
    pub(crate) timeouts: Timeouts,
    /// In microseconds.
    pub(crate) unreliable_lifetime: Option<u32>,
    /// Whether new clients are let in.
    pub(crate) accepting: bool,
    /// The most channels that a new client gets.
    pub(crate) channel_limit: u8,
    /// The longest datagram that a new connection agrees to.
    pub(crate) mtu_limit: u16,
    pub(crate) checksum_function: Option<ChecksumFunction>,
    /// Set by the first dial, so that a firmware which never dials does not link it.
    pub(crate) dialler: Option<&'static Dialler>,
    /// What the layers add to this host's offer.
    pub(crate) most_repairs: Option<u8>,
    pub(crate) requires_encryption: bool,
    /// What each peer is to be told of this host's bandwidth.
    advertised: Bandwidth,
}

impl Settings {
    #[inline(always)]
    pub(crate) fn new(config: Config, budget: Budget) -> Self {
        Self {
            config,
            budget,
            timeouts: Timeouts::new(config.timeout, config.keep_alive),
            unreliable_lifetime: config.unreliable_lifetime.map(SendOptions::lifetime_micros),
            accepting: true,
            dialler: None,
            channel_limit: config.channels,
            mtu_limit: config.mtu as u16,
            checksum_function: None,
            most_repairs: None,
            requires_encryption: false,
            advertised: config.bandwidth(),
        }
    }

    pub(crate) fn advertised(&self) -> Bandwidth {
        self.advertised
    }

    /// Splits the incoming limit evenly, after it or the number of `connections` has changed.
    pub(crate) fn share_bandwidth(&mut self, connections: u16) {
        let Bandwidth { incoming, outgoing } = self.config.bandwidth();
        self.advertised = Bandwidth {
            incoming: incoming.div_ceil(connections.max(1).into()),
            outgoing,
        };
    }

    /// The most that a sender without credit should have unacked.
    pub(crate) fn receive_window(&self) -> u32 {
        // Records and part-filled blocks take about as much again as payload.
        let bytes = self.budget.stuck_limit << self.budget.geometry.shift();
        (bytes / 2 / MIN_WINDOW * MIN_WINDOW).clamp(MIN_WINDOW, MAX_WINDOW)
    }

    /// Our limits for a command without a window of its own, where a bandwidth has to imply it.
    pub(crate) fn bandwidth_implying(&self, window: u32) -> Bandwidth {
        let implied = Bandwidth::for_window(window);
        Bandwidth {
            incoming: Bandwidth::tighter(self.advertised.incoming, implied),
            ..self.advertised
        }
    }

    /// Everything that this host speaks, if it offers extensions at all.
    pub(crate) fn offer(&self) -> Option<Offer> {
        self.config.offers_extensions().then(|| Offer {
            close_reason: true,
            sizes: Some(Sizes {
                reliable: self.config.max_incoming(),
                unreliable: self.budget.max_unreliable,
            }),
            credit: Some(InitialCredit {
                unit_shift: self.budget.geometry.shift() as u8,
                units: self.initial_credit().units,
            }),
            unordered: true,
            repairs: self.most_repairs,
            encryption: self.requires_encryption,
            keep_alive: true,
            reset: true,
            parts: true,
            tick_acks: true,
        })
    }

    /// Whether a connection has to pass an admission before the program hears of it.
    pub(crate) fn has_admission(&self) -> bool {
        self.config.offers_extensions() && self.requires_encryption
    }

    /// The credit of a peer that has sent nothing yet, when others have left it only its share.
    pub(crate) fn initial_credit(&self) -> Credit {
        let quota = &self.budget.incoming;
        let sure = if quota.reserve == 0 {
            quota.cap
        } else {
            quota.share
        };
        let units = sure
            .min(self.budget.stuck_limit)
            .min(Credit::MAX_UNITS.into());
        Credit {
            units: units as u16,
            one_more: true,
        }
    }
}
