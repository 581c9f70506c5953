//! Acks that a [held](super::hold) sender has earned and is not given yet.

use super::record::Arrival;
use crate::context::Context;
use crate::memory::{AckRun, AckRuns};
use crate::wire::{MIN_MTU, MIN_WINDOW, Sequence};

/// The fragments of the least window.
const MOST: usize = MIN_WINDOW as usize / MIN_MTU + 1;
/// Stock ignores an ack whose sent time is ahead of its clock. This many milliseconds cover rounding,
/// and clocks that differ by 250 parts in a million.
const CLOCK_ERROR: u16 = 3;

/// A list of runs of one command. Their sent times count from our own clock, so that the sender does not
/// take the delay for a round trip.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Withheld {
    first: u16,
}

impl Withheld {
    fn iter(&self, runs: &mut AckRuns<'_>) -> impl Iterator<Item = AckRun> {
        let mut link = self.first;
        core::iter::from_fn(move || runs.get(link).copied().inspect(|run| link = run.next))
    }

    pub(super) fn len(&self, cx: &mut Context<'_, '_>) -> usize {
        self.iter(&mut cx.arena.ack_runs).count()
    }

    /// Puts off the ack of `arrival`, if there is room to remember it.
    pub(super) fn push(&mut self, cx: &mut Context<'_, '_>, arrival: &Arrival<'_>, sent_time: u16) {
        let run = AckRun {
            next: self.first,
            last: arrival.sequence,
            sent_time: sent_time
                .wrapping_sub(cx.clock.millis)
                .wrapping_sub(CLOCK_ERROR),
            channel: arrival.channel,
            count: 1,
        };
        if self.len(cx) < MOST {
            self.first = cx.arena.ack_runs.allocate(run).unwrap_or(self.first);
        }
    }

    pub(super) fn pop(&mut self, cx: &mut Context<'_, '_>) -> Option<AckRun> {
        let run = cx.arena.ack_runs.release(self.first)?;
        self.first = run.next;
        Some(AckRun {
            sent_time: run.sent_time.wrapping_add(cx.clock.millis),
            ..run
        })
    }

    /// What to ack in place of `sequence`: itself unless it is withheld, and else an old command of a
    /// channel that has come to `position`.
    pub(super) fn answer(
        &self,
        cx: &mut Context<'_, '_>,
        channel: u8,
        sequence: Sequence,
        position: Sequence,
    ) -> Sequence {
        let (mut answer, mut older) = (sequence, position);
        while self
            .iter(&mut cx.arena.ack_runs)
            .any(|run| (run.channel, run.last) == (channel, answer))
        {
            (answer, older) = (older, older.minus(1));
        }
        answer
    }
}
