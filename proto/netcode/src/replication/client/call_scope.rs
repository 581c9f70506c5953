//! Which objects a call from the server finds: those of its own tick.

use super::Client;
use super::replicas::Replica;
use crate::replication::wire::widen;
use crate::replication::{Object, ObjectId, Timestamp};

/// The objects that exist while a timestamped call runs.
#[derive(Clone, Copy)]
pub(in crate::replication) enum CallScope {
    /// None: the call is of another world.
    Foreign,
    /// Those that have come, and had not left before `tick`.
    Received { tick: u64 },
    /// Of those, the ones that the view has reached at `time`.
    Shown { tick: u64, time: f64 },
}

/// Where a call's timestamp lies for a client.
pub(in crate::replication) enum CallTime {
    /// The client has yet to learn the server's time.
    Unknown,
    /// It is of a world that the client does not have.
    Foreign,
    At {
        tick: u64,
        /// The time that the view shows.
        shown: f64,
        /// Whether every object has come that a call of this tick can be about.
        is_complete: bool,
    },
}

impl<O: Object, P: Copy + Eq> Client<'_, O, P> {
    pub(in crate::replication) fn call_time(&self, timestamp: Timestamp) -> CallTime {
        let Some(session) = self
            .session
            .as_ref()
            .filter(|it| it.epoch == timestamp.epoch)
        else {
            return self
                .request
                .map_or(CallTime::Foreign, |_| CallTime::Unknown);
        };
        let tick = widen(timestamp.tick.into(), u32::BITS, session.newest_tick).unwrap_or(0);
        self.shown_time()
            .map_or(CallTime::Unknown, |shown| CallTime::At {
                tick,
                shown,
                // What is spawned after a tick has ended belongs to the next.
                is_complete: session.complete_tick > tick,
            })
    }

    pub(super) fn replica_in(&self, scope: CallScope, id: ObjectId) -> Option<&Replica<O>> {
        let (tick, time) = match scope {
            CallScope::Foreign => return None,
            CallScope::Received { tick } => (tick, f64::INFINITY),
            CallScope::Shown { tick, time } => (tick, time),
        };
        (self.replicas.find(id))
            .find(|it| it.entered as f64 <= time && it.left.is_none_or(|left| left >= tick))
    }
}
