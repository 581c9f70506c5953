//! Whether a message that holds a reserve is still moving.

use super::clock::{Clock, SECOND};
use crate::Instant;
use crate::store::SCALE;

/// A holder must move this much...
const STRIDE: u32 = 16 << 10;
/// ...in this time, which is less than a stock sender will wait for its turn.
const PATIENCE: u32 = 8 * SECOND;

#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(crate) struct Progress {
    since: Instant,
    moved: u32,
    channel: u8,
    watching: bool,
}

impl Progress {
    pub(crate) fn watch(&mut self, clock: &Clock, channel: u8) {
        if SCALE {
            *self = Self {
                since: clock.now,
                moved: 0,
                channel,
                watching: true,
            };
        }
    }

    pub(crate) fn is_watching(&self) -> bool {
        SCALE && self.watching
    }

    pub(crate) fn finish(&mut self) {
        if SCALE {
            self.watching = false;
        }
    }

    #[inline]
    pub(crate) fn advance(&mut self, clock: &Clock, channel: u8, bytes: u32) {
        if self.is_watching() && self.channel == channel {
            self.moved += bytes;
            if self.moved >= STRIDE {
                (self.since, self.moved) = (clock.now, 0);
            }
        }
    }

    pub(crate) fn has_stalled(&self, clock: &Clock) -> bool {
        self.watching && clock.now.micros_since(self.since.max(clock.resumed)) > PATIENCE
    }
}
