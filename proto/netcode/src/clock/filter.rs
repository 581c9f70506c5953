//! From noisy exchanges to an offset and a drift.
//!
//! No message arrives before it is sent, so each exchange puts a ceiling and a floor on the offset.
//! Delay only loosens them. The lowest ceiling and the highest floor therefore come from each
//! direction's fastest trip, the offset lies midway, and a delayed exchange has no effect at all.
//!
//! Times are microseconds, as `f64`. Its basic arithmetic is the same on every machine.

/// Exchanges in a bucket, of which only the tightest bounds are kept.
const BUCKET_SIZE: u32 = 16;
/// About two minutes of history at the steady rate.
const BUCKETS: usize = 32;
/// How far two crystals are usually apart. Little evidence moves the estimate no further.
const USUAL_DRIFT: f64 = 100e-6;
const MAX_DRIFT: f64 = 1000e-6;
/// How far an exchange may contradict the bounds before it is an outlier.
const SLACK: f64 = 2000.0;

/// The offset at one local time.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Point {
    pub at: f64,
    pub offset: f64,
}

impl Point {
    /// The offset at another time.
    pub fn projected(self, to: f64, drift: f64) -> f64 {
        self.offset + (to - self.at) * drift
    }
}

/// What one or more exchanges prove about the offset.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Bounds {
    pub floor: Point,
    pub ceiling: Point,
}

impl Bounds {
    fn tightened(self, other: Self, drift: f64) -> Self {
        let rises = |old: Point, new: Point| new.offset > old.projected(new.at, drift);
        Self {
            floor: if rises(self.floor, other.floor) {
                other.floor
            } else {
                self.floor
            },
            ceiling: if rises(self.ceiling, other.ceiling) {
                self.ceiling
            } else {
                other.ceiling
            },
        }
    }

    /// The two directions' delays together.
    fn width(self, drift: f64) -> f64 {
        self.ceiling.projected(self.floor.at, drift) - self.floor.offset
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Filter {
    buckets: [Bounds; BUCKETS],
    /// Exchanges taken in. It goes round in the upper half of its range.
    count: u32,
    latest: f64,
    drift: f64,
}

impl Filter {
    /// Takes in an exchange, unless it contradicts what the earlier ones proved.
    pub fn add(&mut self, exchange: Bounds) -> bool {
        if self.contradicts(exchange) {
            return false;
        }
        let bucket = &mut self.buckets[(self.count / BUCKET_SIZE) as usize % BUCKETS];
        *bucket = match self.count % BUCKET_SIZE {
            0 => exchange,
            _ => bucket.tightened(exchange, self.drift),
        };
        self.count = self.count.checked_add(1).unwrap_or(1 << 31);
        self.latest = exchange.floor.at;
        if self.count.is_multiple_of(BUCKET_SIZE) {
            self.drift = self.likeliest_drift();
        }
        true
    }

    pub fn count(&self) -> u32 {
        self.count
    }

    /// How much faster shared time runs than local time.
    pub fn drift(&self) -> f64 {
        self.drift
    }

    /// The offset at `at`, once there is a bucket's worth of evidence.
    pub fn estimate(&self, at: f64) -> Option<Point> {
        let bounds = self
            .tightest(self.drift)
            .filter(|_| self.count >= BUCKET_SIZE)?;
        let offset = bounds.floor.projected(at, self.drift) + bounds.width(self.drift) / 2.0;
        Some(Point { at, offset })
    }

    fn filled(&self) -> &[Bounds] {
        &self.buckets[..BUCKETS.min(self.count.div_ceil(BUCKET_SIZE) as usize)]
    }

    fn tightest(&self, drift: f64) -> Option<Bounds> {
        self.filled()
            .iter()
            .copied()
            .reduce(|all, bucket| all.tightened(bucket, drift))
    }

    fn contradicts(&self, Bounds { floor, ceiling }: Bounds) -> bool {
        let slack = SLACK + (floor.at - self.latest).abs() * MAX_DRIFT;
        self.tightest(self.drift).is_some_and(|known| {
            floor.offset > known.ceiling.projected(floor.at, self.drift) + slack
                || ceiling.offset < known.floor.projected(ceiling.at, self.drift) - slack
        })
    }

    /// The slope of the widest straight corridor between floors and ceilings.
    ///
    /// Over a short history, jitter alone would tilt that by thousands of ppm. So a slope has to
    /// pay for itself in width, at a price that follows the noise left in the tightest bounds.
    fn likeliest_drift(&self) -> f64 {
        let buckets = self.filled().len() as f64;
        if buckets < 2.0 {
            return 0.0;
        }
        let widths = || self.filled().iter().map(|bucket| bucket.width(self.drift));
        let spread = widths().sum::<f64>() / buckets - widths().fold(f64::MAX, f64::min);
        // At least a microsecond, the timestamps' own step.
        let noise = (spread / buckets).max(1.0);
        let merit = |drift: f64| {
            let width = self
                .tightest(drift)
                .map_or(0.0, |bounds| bounds.width(drift));
            width - noise * (drift / USUAL_DRIFT) * (drift / USUAL_DRIFT) / 2.0
        };

        // The merit is concave, so a ternary search finds its peak: here to 0.1 ppm.
        let (mut low, mut high) = (-MAX_DRIFT, MAX_DRIFT);
        for _ in 0..25 {
            let third = (high - low) / 3.0;
            if merit(low + third) < merit(high - third) {
                low += third;
            } else {
                high -= third;
            }
        }
        low.midpoint(high)
    }
}
