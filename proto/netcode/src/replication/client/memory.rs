//! The tables of a client, lent or allocated.

use core::fmt;

use super::owned::{OwnedObjects, Track};
use super::prediction::{KEPT_TICKS, Prediction, Step};
use super::replicas::{Replicas, Slot};
use crate::replication::hash_index::{HashIndex, Node};
use crate::replication::table::{self, empty};
use crate::replication::{ConfigError, MAX_VIEW, Object};

pub(super) type Tables<'m, O> = (Replicas<'m, O>, Prediction<'m, O>, OwnedObjects<'m, O>);

/// Room for a [`Client`](super::Client) without an allocator, with up to `VIEW` objects in view.
pub struct ClientMemory<O: Object, const VIEW: usize> {
    slots: [Slot<O>; VIEW],
    nodes: [Node; VIEW],
    steps: [Option<Step<O>>; KEPT_TICKS],
    tracks: [Option<Track<O>>; VIEW],
}

impl<O: Object, const VIEW: usize> ClientMemory<O, VIEW> {
    /// Empty tables.
    pub const fn new() -> Self {
        Self {
            slots: empty(),
            nodes: empty(),
            steps: empty(),
            tracks: empty(),
        }
    }

    pub(super) fn lend(&mut self) -> Result<Tables<'_, O>, ConfigError> {
        check(VIEW)?;
        let by_id = HashIndex(table::lent(&mut self.nodes));
        Ok((
            Replicas::new(table::lent(&mut self.slots), by_id),
            Prediction::new(table::lent(&mut self.steps)),
            OwnedObjects::new(table::lent(&mut self.tracks)),
        ))
    }
}

impl<O: Object, const VIEW: usize> Default for ClientMemory<O, VIEW> {
    fn default() -> Self {
        Self::new()
    }
}

impl<O: Object, const VIEW: usize> fmt::Debug for ClientMemory<O, VIEW> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientMemory").finish_non_exhaustive()
    }
}

#[cfg(feature = "alloc")]
pub(super) fn allocate<'m, O: Object>(view: usize) -> Result<Tables<'m, O>, ConfigError> {
    check(view)?;
    Ok((
        Replicas::new(table::owned(view), HashIndex(table::owned(view))),
        Prediction::new(table::owned(KEPT_TICKS)),
        OwnedObjects::new(table::owned(view)),
    ))
}

fn check(view: usize) -> Result<(), ConfigError> {
    let valid = (1..=MAX_VIEW).contains(&view);
    valid.then_some(()).ok_or(ConfigError::Capacity)
}
