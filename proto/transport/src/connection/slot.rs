//! A connection as it lies in its slot, and what can be seen of it without changing it.

use super::cold::Cold;
use super::peer::Peer;
use super::session::{Identity, Session, State};
use crate::audit::{Audit, ensure};
use crate::clock::Deadline;
use crate::context::{Context, Resources};
use crate::error::InvariantError;

use crate::counters::Counters;
use crate::params::Params;
use crate::path::Path;
use crate::receive::{Inbound, Receiver};
use crate::send::{Outbound, Sender, StreamTable, Streams};
use crate::wakeups::{Due, Timer, Wakeups};

/// A connection's channels, and where their streams are.
pub(crate) struct Channels<'a, 'm> {
    pub(crate) outbound: &'a mut [Outbound],
    pub(crate) inbound: &'a mut [Inbound],
    pub(crate) streams: &'a mut StreamTable<'m>,
}

/// All zeros is a free slot.
///
/// What every call touches comes first. Then come the sending half, what both directions share, and the
/// receiving half, so that each direction has one stretch of cache lines. What is seldom touched comes
/// last, or lies apart in [`Cold`].
#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Connection {
    params: Params,
    wakeups: Wakeups,
    sender: Sender,
    path: Path,
    counters: Counters,
    receiver: Receiver,
    session: Session,
}

impl Connection {
    /// Lends out its parts, side by side with its channels and what the host has for it.
    pub(crate) fn peer<'a, 'm>(
        &'a mut self,
        slot: u16,
        resources: &'a mut Resources<'m>,
        cold: &'a mut Cold,
        channels: Channels<'a, 'm>,
    ) -> Peer<'a, 'm> {
        let Self {
            session,
            params,
            wakeups,
            receiver,
            sender,
            path,
            counters,
        } = self;
        let Resources {
            arena,
            clock,
            settings,
        } = resources;
        let cx = Context {
            arena,
            clock,
            settings,
            params,
            wakeups,
            counters,
            losses: &mut cold.losses,
            slot,
        };
        Peer {
            cx,
            session,
            path,
            sender,
            receiver,
            cold: &mut cold.parts,
            outbound: channels.outbound,
            inbound: channels.inbound,
            streams: channels.streams,
        }
    }

    pub(crate) fn state(&self) -> State {
        self.session.state
    }

    pub(crate) fn identity(&self) -> &Identity {
        &self.session.identity
    }

    pub(crate) fn identity_mut(&mut self) -> &mut Identity {
        &mut self.session.identity
    }

    pub(crate) fn params(&self) -> &Params {
        &self.params
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn sender(&self) -> &Sender {
        &self.sender
    }

    pub(crate) fn receiver(&self) -> &Receiver {
        &self.receiver
    }

    pub(crate) fn counters(&self) -> &Counters {
        &self.counters
    }

    /// Whether the program has heard of it, or will.
    pub(crate) fn is_known(&self) -> bool {
        self.session.is_known
    }

    /// When its admission will be given up, if it is a client's that is not over.
    pub(crate) fn admission_deadline(&self) -> Option<Deadline> {
        (self.state() == State::Admitting && !self.identity().dialled)
            .then(|| self.wakeups.get(Timer::Timeout))
    }

    /// Whether it is open and [`Peer::review`] has nothing to do for it.
    pub(crate) fn is_routine(&self) -> bool {
        self.state() == State::Open && !self.sender.queue.is_waiting_for_room()
    }

    pub(crate) fn wants_to_send(&self) -> bool {
        self.wakeups.is_due(Due::all())
    }

    pub(crate) fn owes_close_frame(&self) -> bool {
        self.wakeups.is_due(Due::CLOSE)
    }

    pub(crate) fn deadline(&self) -> Deadline {
        self.wakeups.first()
    }

    /// Whether its deadline may have changed since the last call.
    pub(crate) fn take_deadline_change(&mut self) -> bool {
        self.wakeups.take_change()
    }

    /// Whether it has an event that goes before any message.
    pub(crate) fn has_notice(&self) -> bool {
        self.session.owes_connected | self.session.owes_writable | self.sender.has_receipt()
    }

    pub(crate) fn has_event(&self) -> bool {
        let in_order = match self.receiver.has_ready() {
            true => !self.receiver.is_paused(),
            false => self.state() == State::Closed && !self.owes_close_frame(),
        };
        in_order || self.has_notice()
    }

    /// Makes the slot free.
    pub(crate) fn clear(&mut self) {
        let dial = self.session.dial.for_next();
        bytemuck::write_zeroes(self);
        self.session.dial = dial;
    }

    pub(crate) fn audit(
        &self,
        resources: &Resources<'_>,
        outbound: &[Outbound],
        streams: &Streams,
        inbound: &[Inbound],
        audit: &mut Audit,
    ) -> Result<(), InvariantError> {
        ensure(
            !self.receiver.owes_acks()
                || self.wants_to_send()
                || self.wakeups.get(Timer::Ack).is_set(),
            "every owed ack has a time to leave",
        )?;
        self.sender
            .audit(outbound, streams, &resources.arena, audit)?;
        self.receiver
            .audit(inbound, &resources.arena, &resources.settings, audit)
    }
}
