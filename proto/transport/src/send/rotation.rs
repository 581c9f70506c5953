//! Which channel sends next, where there are no priorities: all are tried in turn.

use super::Outbound;

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Schedule {
    /// How many channels have something queued.
    waiting: u8,
    /// The channel whose turn it is.
    start: u8,
}

impl Schedule {
    pub(super) fn is_empty(&self) -> bool {
        self.waiting == 0
    }

    pub(super) fn first(&self) -> Option<u8> {
        Some(self.start)
    }

    pub(super) fn after(&self, channels: &[Outbound], channel: u8) -> Option<u8> {
        Some(following(channels, channel)).filter(|&next| next != self.start)
    }

    pub(super) fn wake(&mut self, channels: &mut [Outbound], channel: u8) {
        let scheduled = &mut channels[usize::from(channel)].scheduled;
        self.waiting += u8::from(!core::mem::replace(scheduled, true));
    }

    pub(super) fn requeue(&mut self, channels: &mut [Outbound], channel: u8) {
        self.start = following(channels, channel);
    }

    pub(super) fn remove(&mut self, channels: &mut [Outbound], channel: u8) {
        let scheduled = &mut channels[usize::from(channel)].scheduled;
        self.waiting -= u8::from(core::mem::take(scheduled));
    }
}

fn following(channels: &[Outbound], channel: u8) -> u8 {
    if usize::from(channel) + 1 < channels.len() {
        channel + 1
    } else {
        0
    }
}
