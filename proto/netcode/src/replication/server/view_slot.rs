//! What one client knows of one object.

use super::sent_packets::{Datagrams, SentPackets};
use super::world::{Entry, World};
use crate::codec::{EncodeError, Writer};
use crate::replication::object::Role;
use crate::replication::wire::{KEPT_STATES, Record, Records, SlotEvent};
use crate::replication::{Object, ObjectId};

/// An object's priority grows by one for each this many of its records that go unacked. Otherwise
/// a path that always drops the end of a burst would always drop the same objects.
const UNACKED_A_POINT: u16 = 8;

/// Later than any tick. View slots are many, so they spare the room that an `Option` would take.
const NEVER: u64 = u64::MAX;

#[derive(Clone, Copy)]
pub(super) enum Removal {
    Left,
    Destroyed,
}

/// One slot of a client's view. The client keeps the object in the slot of the same number.
pub(super) struct ViewSlot {
    pub id: ObjectId,
    pub role: Role,
    /// How it ends, once the object is out of view.
    removal: Option<Removal>,
    /// The low bits of the last tick at which the object was known to be out of view.
    absent_at: u32,
    /// The tick of the first record that was sent, or `NEVER`.
    first_sent: u64,
    /// The tick of the newest, or 0.
    last_sent: u64,
    /// The tick of the newest record that the client has acked: the baseline.
    acked: Option<u64>,
    /// The datagrams with later records.
    in_flight: Datagrams,
    /// How many later records there are, those that have left the window included.
    unacked: u16,
    weight: u8,
    priority: u32,
}

impl ViewSlot {
    pub fn new(id: ObjectId, role: Role, absent_at: u64) -> Self {
        Self {
            id,
            role,
            removal: None,
            absent_at: absent_at as u32,
            first_sent: NEVER,
            last_sent: 0,
            acked: None,
            in_flight: 0,
            unacked: 0,
            weight: 1,
            priority: 0,
        }
    }

    pub fn is_removing(&self) -> bool {
        self.removal.is_some()
    }

    /// Whether the object has been in the client's view from `tick` until now.
    pub fn is_shown_since(&self, tick: u64) -> bool {
        self.first_sent <= tick && !self.is_removing()
    }

    /// Whether the client is known not to hold the object, so that the slot can be used again.
    pub fn is_free(&self) -> bool {
        self.is_removing() && (self.acked.is_some() || self.first_sent == NEVER)
    }

    /// Whether the client, which keeps a departed object until its slot is used again, has had
    /// `ticks` in which to show it and to run the calls on it.
    pub fn has_lingered(&self, tick: u64, ticks: u64) -> bool {
        self.first_sent == NEVER || tick >= self.last_sent + ticks
    }

    /// If the client may not hold the object yet, the low bits of the last tick without it.
    pub fn entering_since(&self) -> Option<u32> {
        (self.acked.is_none() && !self.is_removing()).then_some(self.absent_at)
    }

    pub fn take_acks(&mut self, sent_packets: &SentPackets) {
        if let Some(tick) = sent_packets.take_newest_acked(&mut self.in_flight) {
            self.acked = Some(tick);
            self.unacked = self.in_flight.count_ones() as u16;
        }
    }

    /// A new role shows other fields, so no earlier state can be a baseline.
    pub fn set_role(&mut self, role: Role) {
        if core::mem::replace(&mut self.role, role) != role {
            self.forget_acks();
        }
    }

    pub fn remove(&mut self, how: Removal) {
        self.removal = Some(how);
        self.forget_acks();
    }

    fn forget_acks(&mut self) {
        (self.acked, self.in_flight, self.unacked) = (None, 0, 0);
    }

    /// Adds a snapshot's worth to the priority and returns it, if there is something to send.
    /// `entry` is the object, unless the view slot is being removed.
    pub fn accumulate<O: Object, P>(
        &mut self,
        entry: Option<&Entry<O, P>>,
        sent_packets: &SentPackets,
    ) -> Option<u32> {
        if let Some(entry) = entry {
            // Prediction must also hear that the avatar has *not* moved.
            if self.role == Role::Avatar {
                return Some(u32::MAX);
            }
            // Only a record from after the last change tells the client that the object rests.
            // Such a record is not repeated unless it turns out to be lost.
            let changed = entry.changed(self.role);
            if self.acked > Some(changed)
                || (self.last_sent > changed && sent_packets.is_in_flight(self.in_flight))
            {
                self.priority = 0;
                return None;
            }
            self.weight = entry.state.priority().max(1);
        }
        let gain = u32::from(self.weight) + u32::from(self.unacked / UNACKED_A_POINT);
        self.priority = self.priority.saturating_add(gain).min(u32::MAX - 1);
        Some(self.priority)
    }

    /// Appends the record of `tick` for this view slot, which is in `slot`.
    pub fn write<O: Object, P: Copy>(
        &self,
        slot: usize,
        world: &World<'_, O, P>,
        tick: u64,
        records: &mut Records,
        writer: &mut Writer<'_>,
    ) -> Result<(), EncodeError> {
        if let Some(how) = self.removal {
            let event = match how {
                Removal::Left => SlotEvent::Left,
                Removal::Destroyed => SlotEvent::Destroyed,
            };
            return records.write(writer, slot, Record::Event(event));
        }
        let entry = world
            .get(self.id)
            .expect("a destroyed object's slot is being removed");
        let Self { id, role, .. } = *self;
        let state = role.visible_state(&entry.published.state);
        let resting = entry.changed(role) < tick;

        if let Some(acked) = self.acked
            && usize::from(self.unacked) < KEPT_STATES
            && let baseline = world.history.at(&entry.published, acked)
            && baseline.since <= acked
        {
            let (before, start, age) = (*records, writer.bit_len(), tick - acked);
            let written = records
                .write(writer, slot, Record::Delta { age, resting })
                .and_then(|()| writer.write_delta(&state, &role.visible_state(&baseline.state)));
            if written.is_ok() {
                return written;
            }
            // A delta can be longer than the state, and only the state is known to fit a message.
            *records = before;
            writer.rewind(start);
        }
        let cause = entry.cause.filter(|_| role == Role::Owned);
        let full = SlotEvent::Full {
            id,
            role,
            resting,
            cause,
        };
        records.write(writer, slot, Record::Event(full))?;
        writer.write(&state)
    }

    pub fn sent_in(&mut self, datagram: Datagrams, tick: u64) {
        (self.first_sent, self.last_sent) = (self.first_sent.min(tick), tick);
        self.in_flight |= datagram;
        self.unacked = self.unacked.saturating_add(1);
        self.priority = 0;
    }
}
