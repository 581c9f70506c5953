//! When ticks are due, and how much time to allow for the network.

use core::time::Duration;

use super::SessionConfig;
use super::frame_timer::FrameTimer;
use senet_transport::Instant;
use senet_transport::internal::micros;

/// One tick, in the unit of [`Smoothed`] values.
pub(super) const ONE_TICK: i32 = 256;

/// A longer silence is an outage, which no buffer should try to cover.
const MAX_JITTER: Duration = Duration::from_millis(250);
/// The jitter that is allowed for falls to a third in this long.
const JITTER_MEMORY_SECONDS: u32 = 8;

const NORMAL_PACE: i32 = 1000;
const MAX_ADJUSTMENT: i32 = 100;
/// Thousandths of the rate for each tick out of step. More would overshoot on a slow link.
const ADJUSTMENT_PER_TICK: i32 = 12;
/// Being out of step by less than this is left alone, so that ticks keep their place among frames.
pub(super) const TOLERANCE: i32 = ONE_TICK * 3 / 4;

/// A number of ticks, averaged over about 16 samples.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Smoothed(Option<i32>);

impl Smoothed {
    pub fn get(self) -> Option<i32> {
        self.0
    }

    pub fn sample(&mut self, ticks: i64) -> i32 {
        let sample = ticks.clamp(-127, 127) as i32 * ONE_TICK;
        let mean = self.0.map_or(sample, |mean| mean + (sample - mean) / 16);
        *self.0.insert(mean)
    }
}

#[derive(Debug)]
pub(super) struct Pacer {
    pub timer: FrameTimer,
    rate: u32,
    catch_up: u32,
    /// Ticks whose time has come.
    due: u32,
    /// What this frame may still run, due or not.
    budget: u32,
    /// For how many periods the next tick has lacked inputs, if it does.
    pub stalled_for: Option<u32>,
    pub per_mille: u32,
    jitter: Duration,
    /// The frames in hand when a tick comes due.
    pub backlog: Smoothed,
    pub delay: u32,
    periods_at_delay: u32,
}

impl Pacer {
    pub fn new(config: &SessionConfig, now: Instant) -> Self {
        Self {
            timer: FrameTimer::new(config.rate, config.rate.max(config.catch_up), now),
            rate: config.rate,
            catch_up: config.catch_up,
            due: 0,
            budget: 0,
            stalled_for: None,
            per_mille: NORMAL_PACE as u32,
            jitter: Duration::ZERO,
            backlog: Smoothed::default(),
            delay: config.delay.bounds().0,
            periods_at_delay: 0,
        }
    }

    /// Starts a frame. Returns the periods that have passed, and the ticks that a stall has cost.
    pub fn begin_frame(&mut self, now: Instant) -> (u32, u32) {
        let periods = self.timer.poll_periods(now);
        if periods == 0 {
            return (0, 0);
        }
        // Making up for a stall would put this machine just as far ahead again.
        let lost = self.stalled_for.map_or(0, |_| self.due);
        self.stalled_for = self.stalled_for.map(|stall| stall.saturating_add(periods));
        self.due = (self.due - lost + periods).min(self.catch_up);
        self.budget = self.catch_up;
        self.jitter -= self.jitter * periods.min(self.rate) / (self.rate * JITTER_MEMORY_SECONDS);
        self.periods_at_delay = self.periods_at_delay.saturating_add(periods);
        (periods, lost)
    }

    pub fn is_due(&self) -> bool {
        self.due > 0 && self.has_budget()
    }

    pub fn has_budget(&self) -> bool {
        self.budget > 0
    }

    pub fn ran(&mut self) {
        self.due = self.due.saturating_sub(1);
        self.budget -= 1;
        self.stalled_for = None;
    }

    pub fn stall(&mut self) {
        self.stalled_for.get_or_insert(0);
    }

    /// Lets the time pass while there is no match to run.
    pub fn idle(&mut self) {
        (self.due, self.stalled_for) = (0, None);
    }

    /// `duration` in ticks, rounded up.
    pub fn ticks(&self, duration: Duration) -> u32 {
        let scaled = micros(duration).saturating_mul(self.rate.into());
        scaled.div_ceil(1_000_000).min(1 << 28) as u32
    }

    /// Notes the time between two packets from a member, which sends one every period.
    pub fn observe_gap(&mut self, gap: Duration) {
        // A quarter more is no more than an eased pace and an uneven frame make.
        let usual = Duration::from_micros(1_250_000 / u64::from(self.rate));
        let excess = gap.saturating_sub(usual);
        if excess <= MAX_JITTER {
            self.jitter = self.jitter.max(excess);
        }
    }

    /// The ticks that should be in hand when one is due, itself included.
    pub fn buffer(&self) -> u32 {
        1 + self.ticks(self.jitter.saturating_sub(Duration::from_millis(1)))
    }

    /// Rises to `needed` at once, and falls toward it by two ticks a second.
    pub fn follow_delay(&mut self, needed: u32) {
        if needed >= self.delay {
            (self.delay, self.periods_at_delay) = (needed, 0);
        } else if self.periods_at_delay > self.rate / 2 {
            (self.delay, self.periods_at_delay) = (self.delay - 1, 0);
        }
    }

    /// Sets the pace for being `behind` by this much, or ahead if it is negative.
    pub fn adjust_pace(&mut self, behind: i32) {
        let excess = behind - behind.clamp(-TOLERANCE, TOLERANCE);
        let adjustment =
            (excess * ADJUSTMENT_PER_TICK / ONE_TICK).clamp(-MAX_ADJUSTMENT, MAX_ADJUSTMENT);
        self.per_mille = (NORMAL_PACE + adjustment) as u32;
        self.timer.set_pace(self.per_mille);
    }
}
