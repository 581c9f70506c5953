//! The objects in a client's view, in the slots that the server gave them.

use super::state_buffer::{Sample, StateBuffer};
use crate::codec::{DecodeError, Reader};
use crate::replication::hash_index::HashIndex;
use crate::replication::object::Role;
use crate::replication::table::{Empty, Table};
use crate::replication::wire::{Cause, Record, Records, SlotEvent, check_size};
use crate::replication::{MAX_OBJECT_SIZE, Object, ObjectId, ViewEvent};

pub(super) struct Replica<O> {
    pub id: ObjectId,
    pub role: Role,
    pub state_buffer: StateBuffer<O>,
    /// Set if this client may have predicted its spawn.
    pub cause: Option<Cause>,
    pub entered: u64,
    /// When it left. It stays in its slot, to be shown and called until the view gets there.
    pub left: Option<u64>,
    /// Whether the game has had its `Entered`.
    announced: bool,
    /// Whether it has changed since the game last heard of it.
    changed: bool,
}

impl<O: Object> Replica<O> {
    /// Whether this client predicts it, though it is not the avatar.
    pub fn is_predicted(&self) -> bool {
        self.role == Role::Owned
            && (self.cause.is_some() || self.state_buffer.newest.state.is_predicted())
    }

    pub fn is_present(&self) -> bool {
        self.left.is_none()
    }

    pub fn was_present_at(&self, time: f64) -> bool {
        self.entered as f64 <= time && self.left.is_none_or(|left| time < left as f64)
    }
}

pub(super) struct Slot<O> {
    replica: Option<Replica<O>>,
    /// The `Left` that the game has yet to poll. No later object here is announced before it has.
    departure: Option<ViewEvent>,
}

impl<O> Empty for Slot<O> {
    const EMPTY: Self = Self {
        replica: None,
        departure: None,
    };
}

pub(super) struct Replicas<'m, O> {
    slots: Table<'m, Slot<O>>,
    by_id: HashIndex<'m>,
    /// How many slots have ever been used.
    used: usize,
    avatar: Option<usize>,
    /// No slot before these has a departure, or a change, that the game has yet to poll.
    first_departure: usize,
    first_change: usize,
}

impl<'m, O: Object> Replicas<'m, O> {
    pub fn new(slots: Table<'m, Slot<O>>, by_id: HashIndex<'m>) -> Self {
        Self {
            slots,
            by_id,
            used: 0,
            avatar: None,
            first_departure: 0,
            first_change: 0,
        }
    }

    pub fn capacity(&self) -> usize {
        self.slots.len()
    }

    pub fn get(&self, id: ObjectId) -> Option<&Replica<O>> {
        self.find(id).find(|replica| replica.is_present())
    }

    /// Every slot's replica of an object. One that has left and come back may have several.
    pub fn find(&self, id: ObjectId) -> impl Iterator<Item = &Replica<O>> {
        let found = self.by_id.find(id.index.into());
        found.filter_map(move |slot| self.slots[slot].replica.as_ref().filter(|it| it.id == id))
    }

    pub fn avatar(&self) -> Option<&Replica<O>> {
        self.present(self.avatar?)
            .filter(|replica| replica.role == Role::Avatar)
    }

    /// Those that have left and still have their slots included.
    pub fn iter(&self) -> impl Iterator<Item = &Replica<O>> {
        let slots = self.slots[..self.used].iter();
        slots.filter_map(|slot| slot.replica.as_ref())
    }

    fn present(&self, slot: usize) -> Option<&Replica<O>> {
        let replica = self.slots[slot].replica.as_ref();
        replica.filter(|replica| replica.is_present())
    }

    /// Applies a snapshot's records for a view of `view` slots. Those before an error stay applied.
    pub fn read(
        &mut self,
        reader: &mut Reader<'_>,
        view: usize,
        tick: u64,
    ) -> Result<(), DecodeError> {
        let mut records = Records::new(view);
        while let Some((slot, record)) = records.read(reader)? {
            if slot >= view {
                return Err(DecodeError::OutOfRange);
            }
            let present = self.present(slot);
            if present.is_some_and(|replica| replica.state_buffer.newest.tick >= tick) {
                return Err(DecodeError::Invalid);
            }
            let (id, role, cause, resting, state) = match record {
                Record::Delta { age, resting } => {
                    let replica = present.ok_or(DecodeError::Invalid)?;
                    let baseline = (tick.checked_sub(age))
                        .and_then(|acked| replica.state_buffer.baseline(acked))
                        .ok_or(DecodeError::Invalid)?;
                    (
                        replica.id,
                        replica.role,
                        replica.cause,
                        resting,
                        reader.read_delta(baseline)?,
                    )
                }
                Record::Event(SlotEvent::Full { id, .. }) if id.is_provisional() => {
                    return Err(DecodeError::Invalid);
                }
                Record::Event(SlotEvent::Full {
                    id,
                    role,
                    resting,
                    cause,
                }) => (id, role, cause, resting, reader.read()?),
                Record::Event(removal) => {
                    self.remove(slot, tick, matches!(removal, SlotEvent::Destroyed));
                    continue;
                }
            };
            check_size::<MAX_OBJECT_SIZE, O>(&state)?;
            let sample = Sample {
                tick,
                state,
                resting,
            };
            self.store(slot, id, role, cause, sample)?;
        }
        Ok(())
    }

    fn store(
        &mut self,
        slot: usize,
        id: ObjectId,
        role: Role,
        cause: Option<Cause>,
        sample: Sample<O>,
    ) -> Result<(), DecodeError> {
        match self.slots[slot].replica.as_mut().filter(|r| r.is_present()) {
            Some(replica) if replica.id == id => {
                replica.changed |= role != replica.role
                    || !sample.state.unchanged(&replica.state_buffer.newest.state);
                (replica.role, replica.cause) = (role, cause);
                replica.state_buffer.push(sample);
            }
            // A server hands on a slot, or moves an object, only once its removal is acked.
            Some(_) => return Err(DecodeError::Invalid),
            None => self.insert(slot, id, role, cause, sample)?,
        }
        if role == Role::Avatar {
            self.avatar = Some(slot);
        }
        self.first_change = self.first_change.min(slot);
        Ok(())
    }

    fn insert(
        &mut self,
        slot: usize,
        id: ObjectId,
        role: Role,
        cause: Option<Cause>,
        sample: Sample<O>,
    ) -> Result<(), DecodeError> {
        if self.get(id).is_some() {
            return Err(DecodeError::Invalid);
        }
        self.slots[slot].replica = Some(Replica {
            id,
            role,
            cause,
            entered: sample.tick,
            state_buffer: StateBuffer::new(sample),
            left: None,
            announced: false,
            changed: true,
        });
        self.by_id.insert(slot, id.index.into());
        self.used = self.used.max(slot + 1);
        Ok(())
    }

    fn remove(&mut self, slot: usize, tick: u64, destroyed: bool) {
        let Slot { replica, departure } = &mut self.slots[slot];
        let Some(replica) = replica.as_mut().filter(|replica| replica.is_present()) else {
            return;
        };
        (replica.left, replica.changed) = (Some(tick), false);
        if replica.announced {
            let id = replica.id;
            *departure = Some(ViewEvent::Left { id, destroyed });
            self.first_departure = self.first_departure.min(slot);
        }
    }

    /// Has every object leave at once.
    pub fn clear(&mut self) {
        for slot in 0..self.used {
            self.remove(slot, 0, false);
            self.slots[slot].replica = None;
            self.by_id.remove(slot);
        }
    }

    /// Departures come first, since the object may be back in another slot.
    pub fn poll_event(&mut self) -> Option<ViewEvent> {
        let slots = &mut self.slots[..self.used];
        while let Some(slot) = slots.get_mut(self.first_departure) {
            self.first_departure += 1;
            if slot.departure.is_some() {
                return slot.departure.take();
            }
        }
        while let Some(slot) = slots.get_mut(self.first_change) {
            self.first_change += 1;
            if let Some(replica) = slot.replica.as_mut().filter(|replica| replica.changed) {
                replica.changed = false;
                let (id, tick) = (replica.id, replica.state_buffer.newest.tick);
                return Some(match core::mem::replace(&mut replica.announced, true) {
                    true => ViewEvent::Updated { id, tick },
                    false => ViewEvent::Entered { id, tick },
                });
            }
        }
        None
    }
}
