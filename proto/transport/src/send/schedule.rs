//! Which channel sends next.
//!
//! Channels go by priority. Among equals, those whose first message has not had to wait go first, in
//! the order in which the program gave those messages. The others take turns, as all do in the
//! smallest build.

use crate::features::{FAST_PATHS, SCALE};

/// What a channel has queued.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Front {
    /// The id of a message that has not had to wait.
    Fresh(u32),
    Waiting,
}

/// A channel's place in the schedule. A link is one more than a channel's number, or zero.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Place {
    id: u32,
    next: u8,
    priority: u8,
    is_listed: bool,
    is_waiting: bool,
}

impl Place {
    pub(super) fn is_listed(&self) -> bool {
        self.is_listed
    }

    /// Its first message has missed a chance to be sent.
    pub(super) fn note_waiting(&mut self) {
        self.is_waiting = true;
    }

    fn list(&mut self, front: Front) {
        (self.is_listed, self.is_waiting) = (true, front == Front::Waiting);
        if let Front::Fresh(id) = front {
            self.id = id;
        }
    }

    fn goes_before(&self, other: &Self) -> bool {
        let is_earlier = !self.is_waiting
            && (other.is_waiting || self.id.wrapping_sub(other.id).cast_signed() < 0);
        SCALE && (self.priority > other.priority || self.priority == other.priority && is_earlier)
    }
}

/// Something that has a [`Place`].
pub(super) trait Scheduled {
    fn place(&mut self) -> &mut Place;
}

/// The channels that have something queued. `previous` names the channel before the one that a call
/// is about, if there is one.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Schedule {
    first: u8,
}

impl Schedule {
    pub(super) fn is_empty(&self) -> bool {
        self.first == 0
    }

    fn link<'a>(
        &'a mut self,
        channels: &'a mut [impl Scheduled],
        previous: Option<u8>,
    ) -> &'a mut u8 {
        match previous {
            Some(previous) => &mut channels[usize::from(previous)].place().next,
            None => &mut self.first,
        }
    }

    pub(super) fn after(
        &mut self,
        channels: &mut [impl Scheduled],
        previous: Option<u8>,
    ) -> Option<u8> {
        self.link(channels, previous).checked_sub(1)
    }

    /// The channel that has something queued, if no other has.
    pub(super) fn only<'a, T: Scheduled>(&self, channels: &'a mut [T]) -> Option<&'a mut T> {
        let channel = channels.get_mut(usize::from(self.first).wrapping_sub(1))?;
        (channel.place().next == 0).then_some(channel)
    }

    /// Lists a channel that has been given the message `id`, unless it has earlier ones.
    pub(super) fn wake(&mut self, channels: &mut [impl Scheduled], channel: u8, id: u32) {
        let place = channels[usize::from(channel)].place();
        if FAST_PATHS && self.is_empty() {
            place.list(Front::Fresh(id));
            (place.next, self.first) = (0, channel + 1);
        } else if !place.is_listed {
            self.insert(channels, None, channel, Front::Fresh(id));
        }
    }

    /// A channel has had its turn, and now has `front` or nothing.
    pub(super) fn advance(
        &mut self,
        channels: &mut [impl Scheduled],
        previous: Option<u8>,
        channel: u8,
        front: Option<Front>,
    ) {
        let place = channels[usize::from(channel)].place();
        if let Some(front) = front.filter(|_| FAST_PATHS && place.next == 0) {
            // It has nobody to give way to.
            return place.list(front);
        }
        place.is_listed = false;
        *self.link(channels, previous) = place.next;
        if let Some(front) = front {
            self.insert(channels, previous, channel, front);
        }
    }

    /// As [`advance`](Self::advance), for the [only](Self::only) channel.
    pub(super) fn advance_only(&mut self, channel: &mut impl Scheduled, front: Option<Front>) {
        match front {
            Some(front) => channel.place().list(front),
            None => (channel.place().is_listed, self.first) = (false, 0),
        }
    }

    pub(super) fn set_priority(
        &mut self,
        channels: &mut [impl Scheduled],
        channel: u8,
        priority: u8,
    ) {
        let place = channels[usize::from(channel)].place();
        place.priority = priority;
        if place.is_listed {
            let front = if place.is_waiting {
                Front::Waiting
            } else {
                Front::Fresh(place.id)
            };
            let mut previous = None;
            while let Some(other) = self
                .after(channels, previous)
                .filter(|&other| other != channel)
            {
                previous = Some(other);
            }
            self.advance(channels, previous, channel, None);
            self.insert(channels, None, channel, front);
        }
    }

    /// Lists a channel somewhere behind `previous`.
    fn insert(
        &mut self,
        channels: &mut [impl Scheduled],
        mut previous: Option<u8>,
        channel: u8,
        front: Front,
    ) {
        let mut place = *channels[usize::from(channel)].place();
        place.list(front);
        while let Some(other) = self.after(channels, previous)
            && !place.goes_before(channels[usize::from(other)].place())
        {
            previous = Some(other);
        }
        place.next = core::mem::replace(self.link(channels, previous), channel + 1);
        *channels[usize::from(channel)].place() = place;
    }
}

#[cfg(all(test, feature = "scale"))]
mod tests {
    use std::vec::Vec;

    use super::*;

    impl Scheduled for Place {
        fn place(&mut self) -> &mut Place {
            self
        }
    }

    fn order(schedule: &mut Schedule, places: &mut [Place]) -> Vec<u8> {
        let first = schedule.after(places, None);
        core::iter::successors(first, |&previous| schedule.after(places, Some(previous))).collect()
    }

    #[test]
    fn priority_comes_first_then_the_order_given_then_turns() {
        let (mut schedule, mut places): (Schedule, [Place; 4]) = bytemuck::zeroed();
        for (channel, id) in [(2, u32::MAX), (0, 0), (1, 1), (3, 2)] {
            schedule.wake(&mut places, channel, id);
        }
        assert_eq!(order(&mut schedule, &mut places), [2, 0, 1, 3]);
        schedule.advance(&mut places, None, 2, Some(Front::Waiting));
        schedule.advance(&mut places, None, 0, Some(Front::Fresh(3)));
        assert_eq!(order(&mut schedule, &mut places), [1, 3, 0, 2]);
        schedule.advance(&mut places, None, 1, Some(Front::Waiting));
        schedule.set_priority(&mut places, 2, 1);
        assert_eq!(order(&mut schedule, &mut places), [2, 3, 0, 1]);
    }
}
