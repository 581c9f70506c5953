//! The caller's time, in the forms that the transport needs.

use crate::features::ADAPTIVE;
use crate::time::Instant;

pub(crate) const MILLISECOND: u32 = 1000;
pub(crate) const SECOND: u32 = 1_000_000;

/// Being called this long after a deadline means that the program was not running.
const ABSENCE: u32 = 250 * MILLISECOND;
/// A time this far before the latest is no stale reading: the program's clock has stepped back.
const STEP_BACK: u32 = SECOND;
/// Later times count as this one, which leaves room to add any interval.
const END_OF_TIME: Instant = Instant::from_micros(1 << 62);

impl Instant {
    pub(crate) const fn after(self, micros: u32) -> Self {
        Self::from_micros(self.as_micros() + micros as u64)
    }

    pub(crate) const fn before(self, micros: u32) -> Self {
        Self::from_micros(self.as_micros().saturating_sub(micros as u64))
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub(crate) fn micros_since(self, earlier: Self) -> u32 {
        self.as_micros()
            .saturating_sub(earlier.as_micros())
            .try_into()
            .unwrap_or(u32::MAX)
    }
}

/// A recent moment in 32 bits. It wraps after 71 minutes.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub(crate) struct Stamp(pub(crate) u32);

/// A deadline that may be unset, and is so when all zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Zeroable)]
#[repr(C, packed(4))]
pub(crate) struct Deadline(
    /// The complement of the time, so that a sooner one is greater and "never" is zero.
    u64,
);

impl Deadline {
    pub(crate) const NEVER: Self = Self(0);

    pub(crate) const fn at(time: Instant) -> Self {
        Self(!time.as_micros())
    }

    pub(crate) const fn time(self) -> Instant {
        Instant::from_micros(!self.0)
    }

    pub(crate) fn is_set(self) -> bool {
        self != Self::NEVER
    }

    pub(crate) fn is_due(self, now: Instant) -> bool {
        self.time() <= now
    }

    /// Unsets the deadline if it is due, and says whether it was.
    pub(crate) fn fire(&mut self, now: Instant) -> bool {
        let due = self.is_due(now);
        if due {
            *self = Self::NEVER;
        }
        due
    }

    pub(crate) fn or_sooner(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }
}

/// The latest time that the caller has given, plus all the steps back that its clock has made.
#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(crate) struct Clock {
    pub(crate) now: Instant,
    /// When the program last came back from an absence.
    pub(crate) resumed: Instant,
    /// What the caller gave last. Most calls give it again.
    last_given: Instant,
    /// Microseconds by which `now` is ahead of the caller's clock.
    lead: u64,
    /// ENet's sent time.
    pub(crate) millis: u16,
    micros_into_milli: u16,
}

impl Clock {
    /// One of the caller's times, on this clock.
    pub(crate) fn import(&self, given: Instant) -> Instant {
        Instant::from_micros(given.as_micros().saturating_add(self.lead))
    }

    /// One of this clock's times, on the caller's.
    pub(crate) fn export(&self, time: Instant) -> Instant {
        Instant::from_micros(time.as_micros().saturating_sub(self.lead))
    }

    /// The present on the caller's clock.
    pub(crate) fn given(&self) -> Instant {
        self.export(self.now)
    }

    /// Whether `given` is what the caller gave last.
    pub(crate) fn is_at(&self, given: Instant) -> bool {
        self.last_given == given
    }

    /// Takes the caller's time. `deadline` gives the one that the program was asked to keep.
    pub(crate) fn follow(&mut self, given: Instant, deadline: impl FnOnce() -> Option<Instant>) {
        self.last_given = given;
        match self.import(given) {
            now if now <= self.now => self.follow_step_back(given),
            now => self.advance(
                now,
                (ADAPTIVE && now > self.now.after(ABSENCE))
                    .then(deadline)
                    .flatten(),
            ),
        }
    }

    /// If the caller's clock has stepped back to `given`, lets time go on from where it stood.
    fn follow_step_back(&mut self, given: Instant) {
        if self.now.micros_since(self.import(given)) > STEP_BACK {
            self.lead = self.now.as_micros() - given.as_micros();
        }
    }

    /// `deadline` is the one that the program was asked to keep.
    #[inline]
    pub(crate) fn advance(&mut self, now: Instant, deadline: Option<Instant>) {
        if now <= self.now {
            return;
        }
        let before = self.now;
        self.now = now.min(END_OF_TIME);
        (self.millis, self.micros_into_milli) = match usize::BITS {
            64 => (
                self.now.as_millis() as u16,
                (self.now.as_micros() % 1000) as u16,
            ),
            _ => split_by_long_division(self.now),
        };
        if ADAPTIVE
            && deadline
                .is_some_and(|deadline| self.now.micros_since(deadline.max(before)) > ABSENCE)
        {
            self.resumed = self.now;
        }
    }

    pub(crate) fn just_resumed(&self) -> bool {
        ADAPTIVE && self.resumed != Instant::ZERO && self.now.micros_since(self.resumed) <= ABSENCE
    }

    pub(crate) fn deadline_in(&self, micros: u32) -> Deadline {
        Deadline::at(self.now.after(micros))
    }

    pub(crate) fn stamp(&self) -> Stamp {
        Stamp(self.now.as_micros() as u32)
    }

    pub(crate) fn age(&self, stamp: Stamp) -> u32 {
        self.stamp().0.wrapping_sub(stamp.0)
    }

    /// How long ago the millisecond that an ack echoes began.
    pub(crate) fn age_of_echo(&self, sent_time: u16) -> u32 {
        u32::from(self.millis.wrapping_sub(sent_time)) * MILLISECOND
            + u32::from(self.micros_into_milli)
    }
}

/// The low bits of the milliseconds, and the microseconds beyond them, without the 64-bit division
/// for which a chip links a kilobyte of library.
fn split_by_long_division(time: Instant) -> (u16, u16) {
    let (mut digits, mut quotient, mut rest) = (time.as_micros(), 0, 0);
    for _ in 0..4 {
        let part = rest << 16 | (digits >> 48) as u32;
        (digits, quotient, rest) = (digits << 16, part / MILLISECOND, part % MILLISECOND);
    }
    (quotient as u16, rest as u16)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_division_agrees_with_division() {
        let edges =
            (0..64).flat_map(|bit| [(1 << bit) - 1, 1 << bit, 1000 << bit, u64::MAX >> bit]);
        for micros in edges {
            let expected = ((micros / 1000) as u16, (micros % 1000) as u16);
            assert_eq!(
                split_by_long_division(Instant::from_micros(micros)),
                expected
            );
        }
    }
}
