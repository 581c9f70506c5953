//! What the parts of one connection are lent for the length of a call.

use crate::clock::Clock;
use crate::counters::{Counters, LossCounters};
use crate::memory::Arena;
use crate::params::Params;
use crate::settings::Settings;
use crate::wakeups::{Timer, Wakeups};

/// What a host has for all its connections.
pub(crate) struct Resources<'m> {
    pub(crate) arena: Arena<'m>,
    pub(crate) clock: Clock,
    pub(crate) settings: Settings,
}

pub(crate) struct Context<'a, 'm> {
    pub(crate) arena: &'a mut Arena<'m>,
    pub(crate) clock: &'a Clock,
    pub(crate) settings: &'a Settings,
    pub(crate) params: &'a mut Params,
    pub(crate) wakeups: &'a mut Wakeups,
    pub(crate) counters: &'a mut Counters,
    pub(crate) losses: &'a mut LossCounters,
    pub(crate) slot: u16,
}

impl<'m> Context<'_, 'm> {
    /// The same loan again. A common case gives this to what it calls out of line, so that its own
    /// need never be built in memory.
    pub(crate) fn reborrow(&mut self) -> Context<'_, 'm> {
        Context {
            arena: self.arena,
            clock: self.clock,
            settings: self.settings,
            params: self.params,
            wakeups: self.wakeups,
            counters: self.counters,
            losses: self.losses,
            slot: self.slot,
        }
    }

    /// Sets `timer` to run out `micros` from now.
    pub(crate) fn start(&mut self, timer: Timer, micros: u32) {
        self.wakeups.set(timer, self.clock.deadline_in(micros));
    }

    /// As [`start`](Self::start), unless it is running.
    pub(crate) fn keep_running(&mut self, timer: Timer, micros: u32) {
        if !self.wakeups.get(timer).is_set() {
            self.start(timer, micros);
        }
    }
}
