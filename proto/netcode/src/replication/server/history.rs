//! The states that objects have had, for baselines and lag compensation.
//!
//! All objects share one ring, so an object that does not change takes no room in it.

use crate::replication::table::Table;

/// The most states of one object that a search goes back through.
const MAX_STEPS: usize = 256;

/// An object's state from the tick `since` until its next version.
pub(super) struct Version<O> {
    pub state: O,
    pub since: u64,
    /// The serial number in the history of the version before.
    earlier: Option<u64>,
}

impl<O> Version<O> {
    pub fn first(state: O, since: u64) -> Self {
        Self {
            state,
            since,
            earlier: None,
        }
    }
}

pub(super) struct History<'m, O> {
    ring: Table<'m, Option<Version<O>>>,
    next_serial: u64,
}

impl<'m, O> History<'m, O> {
    pub fn new(ring: Table<'m, Option<Version<O>>>) -> Self {
        Self {
            ring,
            next_serial: 0,
        }
    }

    /// Makes `state` the `newest` version, and keeps the one that it replaces.
    pub fn push(&mut self, newest: &mut Version<O>, state: O, since: u64) {
        let replaced = core::mem::replace(newest, Version::first(state, since));
        if let Some(index) = self.next_serial.checked_rem(self.ring.len() as u64) {
            self.ring[index as usize] = Some(replaced);
            newest.earlier = Some(self.next_serial);
            self.next_serial += 1;
        }
    }

    /// The version that held at `tick`, or else the oldest that is left.
    pub fn at<'a>(&'a self, newest: &'a Version<O>, tick: u64) -> &'a Version<O> {
        let mut version = newest;
        for _ in 0..MAX_STEPS {
            let earlier = version.earlier.filter(|_| version.since > tick);
            match earlier.and_then(|serial| self.get(serial)) {
                Some(earlier) => version = earlier,
                None => break,
            }
        }
        version
    }

    fn get(&self, serial: u64) -> Option<&Version<O>> {
        let len = self.ring.len() as u64;
        let kept = self.next_serial - serial <= len;
        self.ring[(serial % len) as usize].as_ref().filter(|_| kept)
    }
}
