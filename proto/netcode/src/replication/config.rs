//! Settings.

use core::time::Duration;

use super::ConfigError;
use super::rates::Rates;
use super::wire::MAX_INPUTS;

const MAX_BATCH: u8 = 8;

/// Which objects a client is sent. A [rule](super::Server::end_tick_with) can narrow either.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Interest {
    /// All of them: whole-world snapshots.
    Everything,
    /// Those near its viewpoint, which a spatial grid finds.
    Grid {
        /// An object enters at this distance.
        radius: f32,
        /// It leaves this much farther out, so that one at the edge does not flicker.
        margin: f32,
    },
}

/// The settings of a [`Server`](super::Server).
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct ServerConfig {
    /// The channel that it owns. Default: 0.
    pub channel: u8,
    /// Ticks a second, up to 1000. Default: 30.
    pub tick_rate: u16,
    /// Snapshots a second, up to the tick rate. Default: one each tick.
    pub send_rate: Option<u16>,
    /// The tick that the world is at before the first is run. Default: 0.
    pub start_tick: u32,
    /// Which objects a client is sent. Default: all.
    pub interest: Interest,
    /// The most bytes a second to each client, headers included. Default: no limit.
    pub budget: Option<u32>,
    /// How far back [`seen_by`](super::Server::seen_by) goes, up to 255 ticks. Default: 400 ms.
    pub max_rewind: Duration,
    /// How long an avatar carries on with its last input while no other comes. Default: 250 ms.
    pub max_coast: Duration,
}

impl ServerConfig {
    /// The defaults.
    pub const fn new() -> Self {
        Self {
            channel: 0,
            tick_rate: 30,
            send_rate: None,
            start_tick: 0,
            interest: Interest::Everything,
            budget: None,
            max_rewind: Duration::from_millis(400),
            max_coast: Duration::from_millis(250),
        }
    }

    /// Sets [`channel`](Self::channel).
    pub const fn with_channel(mut self, channel: u8) -> Self {
        self.channel = channel;
        self
    }

    /// Sets [`tick_rate`](Self::tick_rate).
    pub const fn with_tick_rate(mut self, tick_rate: u16) -> Self {
        self.tick_rate = tick_rate;
        self
    }

    /// Sets [`send_rate`](Self::send_rate).
    pub const fn with_send_rate(mut self, send_rate: u16) -> Self {
        self.send_rate = Some(send_rate);
        self
    }

    /// Sets [`start_tick`](Self::start_tick).
    pub const fn with_start_tick(mut self, start_tick: u32) -> Self {
        self.start_tick = start_tick;
        self
    }

    /// Sets [`interest`](Self::interest).
    pub const fn with_interest(mut self, interest: Interest) -> Self {
        self.interest = interest;
        self
    }

    /// Sets [`budget`](Self::budget).
    pub const fn with_budget(mut self, bytes_a_second: u32) -> Self {
        self.budget = Some(bytes_a_second);
        self
    }

    /// Sets [`max_rewind`](Self::max_rewind).
    pub const fn with_max_rewind(mut self, max_rewind: Duration) -> Self {
        self.max_rewind = max_rewind;
        self
    }

    /// Sets [`max_coast`](Self::max_coast).
    pub const fn with_max_coast(mut self, max_coast: Duration) -> Self {
        self.max_coast = max_coast;
        self
    }

    pub(super) fn check(&self) -> Result<Rates, ConfigError> {
        if let Interest::Grid { radius, margin } = self.interest
            && !(radius > 0.0 && margin >= 0.0 && (radius + margin).is_finite())
        {
            return Err(ConfigError::Interest);
        }
        if self.budget == Some(0) {
            return Err(ConfigError::Budget);
        }
        Rates::new(self.tick_rate, self.send_rate.unwrap_or(self.tick_rate))
            .ok_or(ConfigError::Rate)
    }
}

impl Default for ServerConfig {
    fn default() -> Self {
        Self::new()
    }
}

/// The settings of a [`Client`](super::Client). It learns the rates from its server.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct ClientConfig {
    /// The channel that it owns. Default: 0.
    pub channel: u8,
    /// Inputs are sent once in this many ticks, from 1 to 8. Default: 1.
    pub batch: u8,
    /// How many earlier batches each message repeats. Default: 2.
    pub redundancy: u8,
    /// The least that other objects are shown behind the newest snapshot. Default: zero, which
    /// leaves the delay to the send rate and the jitter.
    pub min_delay: Duration,
    /// How far an object is carried on beyond its newest state. Default: 100 ms.
    pub max_extrapolation: Duration,
    /// How long the avatar takes to ease into a correction. Default: 200 ms.
    pub smoothing: Duration,
}

impl ClientConfig {
    /// The defaults.
    pub const fn new() -> Self {
        Self {
            channel: 0,
            batch: 1,
            redundancy: 2,
            min_delay: Duration::ZERO,
            max_extrapolation: Duration::from_millis(100),
            smoothing: Duration::from_millis(200),
        }
    }

    /// Sets [`channel`](Self::channel).
    pub const fn with_channel(mut self, channel: u8) -> Self {
        self.channel = channel;
        self
    }

    /// Sets [`batch`](Self::batch).
    pub const fn with_batch(mut self, ticks: u8) -> Self {
        self.batch = ticks;
        self
    }

    /// Sets [`redundancy`](Self::redundancy).
    pub const fn with_redundancy(mut self, batches: u8) -> Self {
        self.redundancy = batches;
        self
    }

    /// Sets [`min_delay`](Self::min_delay).
    pub const fn with_min_delay(mut self, min_delay: Duration) -> Self {
        self.min_delay = min_delay;
        self
    }

    /// Sets [`max_extrapolation`](Self::max_extrapolation).
    pub const fn with_max_extrapolation(mut self, max_extrapolation: Duration) -> Self {
        self.max_extrapolation = max_extrapolation;
        self
    }

    /// Sets [`smoothing`](Self::smoothing).
    pub const fn with_smoothing(mut self, smoothing: Duration) -> Self {
        self.smoothing = smoothing;
        self
    }

    /// How many inputs a message repeats.
    pub(super) fn repeats(&self) -> usize {
        usize::from(self.batch) * usize::from(self.redundancy)
    }

    pub(super) fn check(&self) -> Result<(), ConfigError> {
        let fits = usize::from(self.batch) + self.repeats() <= MAX_INPUTS;
        if fits && (1..=MAX_BATCH).contains(&self.batch) {
            Ok(())
        } else {
            Err(ConfigError::Batch)
        }
    }
}

impl Default for ClientConfig {
    fn default() -> Self {
        Self::new()
    }
}
