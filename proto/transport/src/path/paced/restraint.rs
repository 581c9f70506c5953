//! Bounds on a window of a few datagrams, from the loss that it has lately met.
//!
//! Such a window meets the link's limit again within a few datagrams, so Cubic's growth would lose
//! a large share of them. And each loss is so much of its traffic that chance alone would starve it.

use super::queue::Queue;
use super::round::Round;
use super::share::Share;
use crate::clock::{MILLISECOND, SECOND};

/// The loss is averaged over about this many datagrams.
const MEMORY: u32 = 64;
/// A flow that loses this much is in a crowd, or on a very bad link.
const CROWDED: Share = Share::ratio(1, 16);
const HEAVY_LOSS: Share = Share::ratio(1, 10);
const DATAGRAMS_TO_GROW_FREELY: u8 = 24;
/// However crowded the link, a datagram leaves this often.
const LONGEST_GAP: u32 = 500 * MILLISECOND;
const LEAST_WINDOW: u32 = 16;

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(super) struct Restraint {
    loss: Share,
    clean_run: u8,
}

impl Restraint {
    pub(super) fn on_round(&mut self, round: &Round, mtu: u32) {
        let before = MEMORY * mtu;
        self.loss = Share::ratio(
            self.loss.of(before).saturating_add(round.lost),
            before.saturating_add(round.carried()),
        );
        let datagrams = round.acked.div_ceil(mtu).try_into().unwrap_or(u8::MAX);
        self.clean_run = if round.lost > 0 {
            0
        } else {
            self.clean_run.saturating_add(datagrams)
        };
    }

    /// The datagrams since the last round with a loss, up to 255.
    pub(super) fn clean_run(&self) -> u8 {
        self.clean_run
    }

    pub(super) fn has_loss(&self) -> bool {
        self.loss > Share::NONE
    }

    pub(super) fn has_heavy_loss(&self) -> bool {
        self.loss >= HEAVY_LOSS
    }

    pub(super) fn is_crowded(&self) -> bool {
        self.loss >= CROWDED
    }

    /// A window that is safe at the recent loss, since TCP would keep more. It is five datagrams
    /// without loss and falls to nothing at 22 %, or at 33 % if no queue suggests a crowd.
    pub(super) fn least_window(&self, queue: Queue, rtt: u32, mtu: u32) -> u32 {
        let room = self
            .loss
            .times(if queue >= Queue::Likely { 9 } else { 6 }, 2)
            .complement();
        let trickle = rtt / MILLISECOND * mtu / (LONGEST_GAP / MILLISECOND);
        room.of(room.of(5 * mtu))
            .max(trickle.clamp(LEAST_WINDOW, 2 * mtu))
    }

    /// The most that `window` may grow in a round.
    pub(super) fn largest_step(&self, window: u32, rtt: u32, mtu: u32) -> u32 {
        if self.clean_run >= DATAGRAMS_TO_GROW_FREELY {
            return window / (2 * SECOND / rtt).clamp(2, 8);
        }
        // The bytes over which it would double: 16 datagrams for the least window, 48 for four.
        let doubling = 16 * mtu + 12 * window.min(2 * mtu) + 2 * window;
        let step = Share::ratio(window.max(mtu), doubling)
            .of(window)
            .min(window / 8);
        (if self.is_crowded() { step / 2 } else { step }).max(1)
    }
}
