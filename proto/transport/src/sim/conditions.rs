//! What is wrong with a link.

use core::time::Duration;

/// The faults of one direction of a path. Shares run from 0 to 1.
///
/// ```
/// # extern crate senet_transport as senet_proto;
/// use core::time::Duration;
/// use senet_proto::sim::Conditions;
///
/// const MOBILE: Conditions = Conditions::new()
///     .with_delay(Duration::from_millis(50))
///     .with_loss(0.05)
///     .with_rate(1_000_000);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Conditions {
    /// The mean time to cross, one way.
    pub delay: Duration,
    /// The most that a crossing differs from `delay`, either way. Jitter alone never reorders.
    pub jitter: Duration,
    /// The share of datagrams lost.
    pub loss: f64,
    /// The mean length of a run of losses. At 1 or less, losses are independent.
    pub burst: f64,
    /// The share of datagrams that arrive twice.
    pub duplicate: f64,
    /// The share of datagrams held back, so that later ones overtake them.
    pub reorder: f64,
    /// The longest that a reordered datagram is held back. 30 ms by default.
    pub reorder_delay: Duration,
    /// The share of datagrams that arrive with one bit flipped.
    pub corrupt: f64,
    /// The bottleneck in bits per second, counting 28 bytes of IP and UDP headers a datagram.
    pub rate: Option<u64>,
    /// The bytes that may wait at the bottleneck; a datagram that does not fit is dropped.
    /// 64 KiB by default.
    pub queue: usize,
    /// Whether the bottleneck's queue is managed by CoDel (RFC 8289), with its usual target of
    /// 5 ms and interval of 100 ms.
    pub codel: bool,
    /// A policer before the bottleneck.
    pub policer: Option<Policer>,
    /// The longest UDP payload that passes. Longer ones vanish.
    pub mtu: Option<usize>,
}

/// A token bucket that drops what exceeds its rate, and delays nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Policer {
    /// Bits per second, counting 28 bytes of IP and UDP headers a datagram.
    pub rate: u64,
    /// The bytes that may pass at once. It starts full.
    pub bucket: usize,
}

impl Conditions {
    /// A perfect link: instant, lossless and unlimited.
    pub const fn new() -> Self {
        Self {
            delay: Duration::ZERO,
            jitter: Duration::ZERO,
            loss: 0.0,
            burst: 1.0,
            duplicate: 0.0,
            reorder: 0.0,
            reorder_delay: Duration::from_millis(30),
            corrupt: 0.0,
            rate: None,
            queue: 64 * 1024,
            codel: false,
            policer: None,
            mtu: None,
        }
    }

    /// Sets [`delay`](Self::delay).
    #[must_use]
    pub const fn with_delay(mut self, delay: Duration) -> Self {
        self.delay = delay;
        self
    }

    /// Sets [`jitter`](Self::jitter).
    #[must_use]
    pub const fn with_jitter(mut self, jitter: Duration) -> Self {
        self.jitter = jitter;
        self
    }

    /// Sets [`loss`](Self::loss).
    #[must_use]
    pub const fn with_loss(mut self, loss: f64) -> Self {
        self.loss = loss;
        self
    }

    /// Sets [`burst`](Self::burst).
    #[must_use]
    pub const fn with_burst(mut self, burst: f64) -> Self {
        self.burst = burst;
        self
    }

    /// Sets [`duplicate`](Self::duplicate).
    #[must_use]
    pub const fn with_duplicate(mut self, duplicate: f64) -> Self {
        self.duplicate = duplicate;
        self
    }

    /// Sets [`reorder`](Self::reorder).
    #[must_use]
    pub const fn with_reorder(mut self, reorder: f64) -> Self {
        self.reorder = reorder;
        self
    }

    /// Sets [`reorder_delay`](Self::reorder_delay).
    #[must_use]
    pub const fn with_reorder_delay(mut self, reorder_delay: Duration) -> Self {
        self.reorder_delay = reorder_delay;
        self
    }

    /// Sets [`corrupt`](Self::corrupt).
    #[must_use]
    pub const fn with_corrupt(mut self, corrupt: f64) -> Self {
        self.corrupt = corrupt;
        self
    }

    /// Sets [`rate`](Self::rate).
    #[must_use]
    pub const fn with_rate(mut self, rate: u64) -> Self {
        self.rate = Some(rate);
        self
    }

    /// Sets [`queue`](Self::queue).
    #[must_use]
    pub const fn with_queue(mut self, queue: usize) -> Self {
        self.queue = queue;
        self
    }

    /// Sets [`codel`](Self::codel).
    #[must_use]
    pub const fn with_codel(mut self, codel: bool) -> Self {
        self.codel = codel;
        self
    }

    /// Sets [`policer`](Self::policer) to `rate` bits per second and a `bucket` of bytes.
    #[must_use]
    pub const fn with_policer(mut self, rate: u64, bucket: usize) -> Self {
        self.policer = Some(Policer { rate, bucket });
        self
    }

    /// Sets [`mtu`](Self::mtu).
    #[must_use]
    pub const fn with_mtu(mut self, mtu: usize) -> Self {
        self.mtu = Some(mtu);
        self
    }

    /// The chance that a datagram is lost, given the fate of the one before it.
    ///
    /// With bursts this is a two-state Gilbert chain whose long-run share of losses is `loss`.
    pub(super) fn chance_of_loss(&self, previous_lost: bool) -> f64 {
        // Shorter runs than independent losses make by themselves would lower the share.
        if self.loss <= 0.0 || self.burst * (1.0 - self.loss) <= 1.0 {
            self.loss
        } else if previous_lost {
            1.0 - 1.0 / self.burst
        } else {
            self.loss / (self.burst * (1.0 - self.loss))
        }
    }
}

impl Default for Conditions {
    fn default() -> Self {
        Self::new()
    }
}
