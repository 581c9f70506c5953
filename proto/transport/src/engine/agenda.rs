//! Which connections have work, and of what kind. So nothing has to scan idle slots.

use crate::audit::ensure;
use crate::clock::Deadline;
use crate::connection::Connection;
use crate::error::InvariantError;
use crate::store::{Queue, TimerHeap};
use crate::time::Instant;

pub(super) struct Agenda<'m> {
    /// Slots that have something to send.
    sending: Queue<'m>,
    /// Slots that may have an event.
    eventful: Queue<'m>,
    timers: TimerHeap<'m>,
    /// For how many more calls of `handle_timeout` an event counts as new, unless the program looks for
    /// it. More than one, so that it survives the call that comes before the program's sleep. Not
    /// without end, so that a program which leaves events unread does not spin.
    news: u8,
}

impl<'m> Agenda<'m> {
    pub(super) fn new(sending: Queue<'m>, eventful: Queue<'m>, timers: TimerHeap<'m>) -> Self {
        Self {
            sending,
            eventful,
            timers,
            news: 0,
        }
    }

    /// Puts `slot` where its connection now belongs.
    pub(super) fn update(&mut self, slot: u16, connection: &mut Connection) {
        if connection.has_event() {
            self.eventful.push(slot);
            self.news = 2;
        }
        self.update_output(slot, connection);
    }

    /// The same, but for its events.
    // Saves 10 instructions a message.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn update_output(&mut self, slot: u16, connection: &mut Connection) {
        if connection.wants_to_send() {
            self.sending.push(slot);
        }
        if connection.take_deadline_change() {
            self.retime(slot, connection);
        }
    }

    fn retime(&mut self, slot: u16, connection: &Connection) {
        match connection.deadline() {
            Deadline::NEVER => self.timers.clear(slot),
            deadline => self.timers.set(slot, deadline.time()),
        }
    }

    /// The first timer has run out by `now`, and is about to be set anew.
    pub(super) fn on_timer(&mut self, now: Instant) {
        self.timers.keep_up_with(now);
    }

    /// The first timer is that of `slot`, which has nothing to do until `due`.
    pub(super) fn postpone(&mut self, slot: u16, due: Instant) {
        self.timers.set(slot, due);
    }

    /// `slot` is free. The queues let go of it as they come to it.
    pub(super) fn remove(&mut self, slot: u16) {
        self.timers.clear(slot);
    }

    pub(super) fn add_sender(&mut self, slot: u16) {
        self.sending.push(slot);
    }

    pub(super) fn has_senders(&self) -> bool {
        !self.sending.is_empty()
    }

    pub(super) fn next_sender(&mut self) -> Option<u16> {
        self.sending.pop()
    }

    /// The slot whose event is next, among those for which `has_event` holds.
    pub(super) fn next_eventful(&mut self, has_event: impl Fn(u16) -> bool) -> Option<u16> {
        self.news = 0;
        loop {
            let slot = self.eventful.front()?;
            if has_event(slot) {
                return Some(slot);
            }
            self.eventful.pop();
        }
    }

    /// The program has taken that event, so the next is another slot's.
    pub(super) fn on_event_taken(&mut self) {
        self.eventful.rotate();
        self.news = 0;
    }

    pub(super) fn has_news(&self) -> bool {
        self.news > 0
    }

    pub(super) fn age_news(&mut self) {
        self.news = self.news.saturating_sub(1);
    }

    /// The first deadline, and whose it is. It may have moved later since.
    pub(super) fn first_timer(&self) -> Option<(Instant, u16)> {
        self.timers.first()
    }

    pub(super) fn audit(&self, slot: u16, connection: &Connection) -> Result<(), InvariantError> {
        ensure(
            !connection.has_event() || self.eventful.contains(slot),
            "every event is announced",
        )?;
        ensure(
            !connection.wants_to_send() || self.sending.contains(slot),
            "every sender gets its turn",
        )?;
        let (due, deadline) = (self.timers.get(slot), connection.deadline());
        ensure(
            due.is_some() == deadline.is_set() && due.is_none_or(|due| due <= deadline.time()),
            "the host wakes for every deadline",
        )
    }
}
