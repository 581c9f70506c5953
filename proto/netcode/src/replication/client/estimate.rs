//! Following the server's time through jitter. All times are in ticks.

use crate::replication::rates::Rates;

/// The weight of a new sample.
const GAIN: f64 = 1.0 / 16.0;
/// A sample that is off by this much, and by four deviations more, is an outlier.
const OUTLIER: f64 = 3.0;
/// This many outliers in a row are the truth: the path has changed, or a machine has stalled.
const OUTLIERS_BEFORE_RESTART: u8 = 3;
/// The most by which a time runs fast or slow to catch up.
const MAX_SLEW: f64 = 0.1;

/// The mean of the offset between two clocks, and its mean deviation.
pub(super) struct OffsetEstimate {
    pub mean: f64,
    pub deviation: f64,
    outliers: u8,
}

impl OffsetEstimate {
    pub fn new(sample: f64) -> Self {
        Self {
            mean: sample,
            deviation: 0.0,
            outliers: 0,
        }
    }

    pub fn add(&mut self, sample: f64) {
        let error = sample - self.mean;
        if error.abs() <= OUTLIER + 4.0 * self.deviation {
            self.outliers = 0;
            self.mean += error * GAIN;
            self.deviation += (error.abs() - self.deviation) * GAIN;
            return;
        }
        self.outliers += 1;
        if self.outliers == OUTLIERS_BEFORE_RESTART {
            (self.mean, self.outliers) = (sample, 0);
        }
    }
}

/// How much faster a time should run that is `behind` where it belongs.
pub(super) fn slew(behind: f64) -> f64 {
    behind.clamp(-1.0, 1.0) * MAX_SLEW
}

/// Whether a time is so far off that it should jump: by over 200 ms, and over 3 ticks.
pub(super) fn should_jump(behind: f64, rates: Rates) -> bool {
    behind.abs() > (f64::from(rates.tick_rate()) / 5.0).max(OUTLIER)
}
