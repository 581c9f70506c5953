//! Cubic's congestion window (RFC 9438), in segments and seconds.

use crate::Instant;

const INITIAL: f64 = 10.0;
/// Section 5.1.
const C: f64 = 0.4;
/// Section 4.6.
const BETA: f64 = 0.7;
/// Section 4.3.
const ALPHA: f64 = 3.0 * (1.0 - BETA) / (1.0 + BETA);

/// A stage of congestion avoidance.
#[derive(Clone, Copy, Debug)]
struct Epoch {
    start: Instant,
    /// How long the curve takes to reach its plateau.
    k: f64,
    /// What Reno's window would be.
    reno: f64,
}

#[derive(Clone, Debug)]
pub(super) struct Window {
    size: f64,
    slow_start_threshold: f64,
    before_reduction: f64,
    plateau: f64,
    epoch: Option<Epoch>,
}

impl Window {
    pub(super) const fn new() -> Self {
        Self {
            size: INITIAL,
            slow_start_threshold: f64::INFINITY,
            before_reduction: 0.0,
            plateau: 0.0,
            epoch: None,
        }
    }

    pub(super) fn size(&self) -> f64 {
        self.size
    }

    pub(super) fn is_in_slow_start(&self) -> bool {
        self.size < self.slow_start_threshold
    }

    /// Sections 4.2 to 4.5.
    pub(super) fn on_ack(&mut self, now: Instant, rtt: f64) {
        if self.is_in_slow_start() {
            self.size += 1.0;
            return;
        }
        let epoch = self.epoch.get_or_insert_with(|| {
            self.plateau = self.plateau.max(self.size);
            Epoch {
                start: now,
                k: cube_root((self.plateau - self.size) / C),
                reno: self.size,
            }
        });
        let is_regaining = epoch.reno < self.before_reduction;
        epoch.reno += if is_regaining { ALPHA } else { 1.0 } / self.size;

        let time = (now - epoch.start).as_secs_f64() - epoch.k;
        let curve = |time: f64| C * time * time * time + self.plateau;
        if curve(time) < epoch.reno {
            self.size = self.size.max(epoch.reno);
        } else {
            let target = curve(time + rtt).clamp(self.size, 1.5 * self.size);
            self.size += (target - self.size) / self.size;
        }
    }

    /// Section 4.6, with the fast convergence of 4.7.
    pub(super) fn on_congestion(&mut self) {
        self.plateau = if self.size < self.plateau {
            self.size * (1.0 + BETA) / 2.0
        } else {
            self.size
        };
        self.before_reduction = self.size;
        self.slow_start_threshold = (self.size * BETA).max(2.0);
        (self.size, self.epoch) = (self.slow_start_threshold, None);
    }

    /// Section 4.8.
    pub(super) fn on_timeout(&mut self) {
        self.on_congestion();
        (self.size, self.plateau) = (1.0, 0.0);
    }
}

/// By bisection, for `core` has none. `value` is under a billion.
fn cube_root(value: f64) -> f64 {
    (0..30).fold(0.0, |root, halvings| {
        let higher = root + 512.0 / f64::from(1 << halvings);
        if higher * higher * higher <= value {
            higher
        } else {
            root
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_regains_its_plateau_after_k_seconds_and_then_leaves_it() {
        let mut window = Window::new();
        window.size = 1000.0;
        window.on_congestion();
        assert_eq!(window.size(), 700.0);

        // K is the cube root of 300 / 0.4: 9.1 s.
        let mut run = |rounds: core::ops::Range<u64>| {
            for round in rounds {
                for _ in 0..window.size() as u32 {
                    window.on_ack(Instant::from_millis(100 * round), 0.1);
                }
            }
            window.size()
        };
        assert!((950.0..970.0).contains(&run(0..46)));
        assert!((998.0..1001.0).contains(&run(46..91)));
        assert!((1270.0..1310.0).contains(&run(91..182)));
    }
}
