//! Which channel sends next.

use super::Outbound;

/// The channels that have something queued, highest priority first. A link is one more than a
/// channel's number, or zero.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Schedule {
    first: u8,
}

impl Schedule {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.first == 0
    }

    #[inline]
    pub(super) fn first(&self) -> Option<u8> {
        self.first.checked_sub(1)
    }

    #[inline]
    pub(super) fn after(&self, channels: &[Outbound], channel: u8) -> Option<u8> {
        channels[usize::from(channel)].next_scheduled.checked_sub(1)
    }

    /// A channel that was idle goes before its equals, so sparse traffic passes bulk.
    #[inline]
    pub(super) fn wake(&mut self, channels: &mut [Outbound], channel: u8) {
        if !channels[usize::from(channel)].scheduled {
            self.insert(channels, channel, false);
        }
    }

    /// A channel that has had its turn, or has a new priority, goes behind its equals.
    pub(super) fn requeue(&mut self, channels: &mut [Outbound], channel: u8) {
        if channels[usize::from(channel)].scheduled {
            self.remove(channels, channel);
            self.insert(channels, channel, true);
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, channels: &mut [Outbound], channel: u8) {
        let removed = &mut channels[usize::from(channel)];
        removed.scheduled = false;
        let after = removed.next_scheduled;
        *self.link_to(channels, |other, _| other == channel) = after;
    }

    fn insert(&mut self, channels: &mut [Outbound], channel: u8, behind_equals: bool) {
        let rank = u16::from(channels[usize::from(channel)].priority) + u16::from(!behind_equals);
        let link = self.link_to(channels, |_, priority| u16::from(priority) < rank);
        let after = core::mem::replace(link, channel + 1);
        let inserted = &mut channels[usize::from(channel)];
        (inserted.scheduled, inserted.next_scheduled) = (true, after);
    }

    /// The link to the first channel whose number and priority are `wanted`, or the last link.
    #[inline]
    fn link_to<'a>(
        &'a mut self,
        channels: &'a mut [Outbound],
        wanted: impl Fn(u8, u8) -> bool,
    ) -> &'a mut u8 {
        let (mut previous, mut next) = (None, self.first());
        while let Some(channel) = next
            && !wanted(channel, channels[usize::from(channel)].priority)
        {
            (previous, next) = (next, self.after(channels, channel));
        }
        match previous {
            Some(previous) => &mut channels[usize::from(previous)].next_scheduled,
            None => &mut self.first,
        }
    }
}
