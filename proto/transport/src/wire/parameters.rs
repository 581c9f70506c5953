//! What the two ends tell each other about a connection.

use core::time::Duration;

use super::{MAX_WINDOW, MIN_WINDOW};

/// What a host says that it can take and give, in bytes a second. Zero means no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Zeroable)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Bandwidth {
    /// The most that it wants to receive.
    pub incoming: u32,
    /// The most that it will send.
    pub outgoing: u32,
}

impl Bandwidth {
    /// The bandwidth that earns one more [`MIN_WINDOW`] of window.
    const WINDOW_STEP: u32 = 65536;

    /// The tighter of two limits.
    pub(crate) const fn tighter(a: u32, b: u32) -> u32 {
        if a != 0 && (b == 0 || a < b) { a } else { b }
    }

    /// The window that ENet derives from a limit.
    pub(crate) fn window(limit: u32) -> u32 {
        match limit {
            0 => MAX_WINDOW,
            _ => (limit / Self::WINDOW_STEP * MIN_WINDOW).clamp(MIN_WINDOW, MAX_WINDOW),
        }
    }

    /// The loosest limit from which ENet derives no more than `window`.
    pub(crate) const fn for_window(window: u32) -> u32 {
        match window {
            MAX_WINDOW.. => 0,
            _ => (window / MIN_WINDOW + 1) * Self::WINDOW_STEP - 1,
        }
    }
}

/// How readily a sender drops unreliable messages when the round trip grows.
///
/// The throttle runs from 0 (drop all) to [`Throttle::OPEN`] (drop none).
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Zeroable)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Throttle {
    interval_millis: u32,
    acceleration: u32,
    deceleration: u32,
}

impl Throttle {
    /// The throttle's value when it drops nothing.
    pub const OPEN: u8 = 32;
    /// ENet's own settings: 5 s, 2 and 2.
    pub const DEFAULT: Self = Self::new(Duration::from_secs(5), 2, 2);

    /// Compares each round trip with the lowest of the last `interval`. A good one opens the
    /// throttle by `acceleration` and a bad one closes it by `deceleration`, so a deceleration of
    /// zero turns it off.
    pub const fn new(interval: Duration, acceleration: u32, deceleration: u32) -> Self {
        let millis = crate::time::micros(interval) / 1000;
        let interval_millis = if millis > u32::MAX as u64 {
            u32::MAX
        } else {
            millis as u32
        };
        Self {
            interval_millis,
            acceleration,
            deceleration,
        }
    }

    /// How long the lowest round trip is remembered.
    pub const fn interval(self) -> Duration {
        Duration::from_millis(self.interval_millis as u64)
    }

    /// The step up.
    pub const fn acceleration(self) -> u32 {
        self.acceleration
    }

    /// The step down.
    pub const fn deceleration(self) -> u32 {
        self.deceleration
    }

    pub(crate) const fn from_words(
        [interval_millis, acceleration, deceleration]: [u32; 3],
    ) -> Self {
        Self {
            interval_millis,
            acceleration,
            deceleration,
        }
    }

    pub(crate) const fn words(self) -> [u32; 3] {
        [self.interval_millis, self.acceleration, self.deceleration]
    }
}

impl Default for Throttle {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// The fields that CONNECT proposes and VERIFY_CONNECT settles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Zeroable)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Parameters {
    /// The slot that the sender wants in the headers that it receives.
    pub slot: u16,
    /// The session of datagrams toward the client.
    pub incoming_session: u8,
    /// The session of datagrams from the client.
    pub outgoing_session: u8,
    /// The longest datagram.
    pub mtu: u32,
    /// The most reliable bytes that the client may have in flight.
    pub window: u32,
    /// The number of channels.
    pub channels: u32,
    /// The sender's limits.
    pub bandwidth: Bandwidth,
    /// The throttle's settings, for both ends.
    pub throttle: Throttle,
    /// A random number that names this attempt and seeds its checksums.
    pub connect_id: u32,
}

impl Parameters {
    pub(super) const WORDS: usize = 10;

    pub(super) fn from_words(words: [u32; Self::WORDS]) -> Self {
        let [
            first,
            mtu,
            window,
            channels,
            incoming,
            outgoing,
            throttle @ ..,
            connect_id,
        ] = words;
        Self {
            slot: (first >> 16) as u16,
            incoming_session: (first >> 8) as u8,
            outgoing_session: first as u8,
            mtu,
            window,
            channels,
            bandwidth: Bandwidth { incoming, outgoing },
            throttle: Throttle::from_words(throttle),
            connect_id,
        }
    }

    pub(super) fn words(&self) -> [u32; Self::WORDS] {
        let sessions = u16::from_be_bytes([self.incoming_session, self.outgoing_session]);
        let Bandwidth { incoming, outgoing } = self.bandwidth;
        let [interval, up, down] = self.throttle.words();
        [
            u32::from(self.slot) << 16 | u32::from(sessions),
            self.mtu,
            self.window,
            self.channels,
            incoming,
            outgoing,
            interval,
            up,
            down,
            self.connect_id,
        ]
    }
}
