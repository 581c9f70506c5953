//! The objects, as the game changes them and as they were at the end of each tick.

use super::allocator::SlotAllocator;
use super::grid::Grid;
use super::history::{History, Version};
use crate::codec::{self, EncodeError};
use crate::replication::object::Role;
use crate::replication::table::{Empty, Table};
use crate::replication::wire::Cause;
use crate::replication::{MAX_OBJECT_SIZE, Object, ObjectId, SpawnError, Unsendable};

pub(super) struct Slot<O, P> {
    generation: u32,
    /// Whether this run of the world gave it its generation.
    is_own: bool,
    /// Whether it is on the list of those to publish.
    touched: bool,
    next_free: Option<u32>,
    entry: Option<Entry<O, P>>,
}

impl<O, P> Empty for Slot<O, P> {
    const EMPTY: Self = Self {
        generation: 0,
        is_own: false,
        touched: false,
        next_free: None,
        entry: None,
    };
}

pub(super) struct Entry<O, P> {
    /// The game's copy.
    pub state: O,
    pub owner: Option<P>,
    /// Set if its owner has predicted its spawn.
    pub cause: Option<Cause>,
    /// What clients are sent. It lags `state` by less than the codec's precision.
    pub published: Version<O>,
    pub position: Option<[f32; 2]>,
    /// When a field last changed that is not for the owner only.
    public_since: u64,
}

impl<O, P> Entry<O, P> {
    /// The last tick at which a client to which it has this role could see it change.
    pub fn changed(&self, role: Role) -> u64 {
        match role {
            Role::Other => self.public_since,
            Role::Owned | Role::Avatar => self.published.since,
        }
    }
}

pub(super) struct World<'m, O, P> {
    slots: Table<'m, Slot<O, P>>,
    allocator: SlotAllocator<'m>,
    first_free: Option<u32>,
    /// Where this run of the world starts each slot's generations.
    pub first_generation: u32,
    touched: Table<'m, u32>,
    touched_len: usize,
    pub grid: Grid<'m>,
    pub history: History<'m, O>,
}

impl<'m, O: Object, P: Copy> World<'m, O, P> {
    pub fn new(
        slots: Table<'m, Slot<O, P>>,
        allocator: SlotAllocator<'m>,
        touched: Table<'m, u32>,
        grid: Grid<'m>,
        history: History<'m, O>,
    ) -> Self {
        Self {
            slots,
            allocator,
            first_free: None,
            first_generation: 0,
            touched,
            touched_len: 0,
            grid,
            history,
        }
    }

    /// Adds an object that is first published at `tick`.
    pub fn spawn(&mut self, state: O, owner: Option<P>, tick: u64) -> Result<ObjectId, SpawnError> {
        let public = Role::Other.visible_state(&state);
        check(&state, &public, &mut [0; MAX_OBJECT_SIZE]).map_err(SpawnError::Unsendable)?;
        let index = match self.first_free {
            Some(index) => index as usize,
            None => {
                (self.allocator.take(self.grid.region(state.position()))).ok_or(SpawnError::Full)?
            }
        };
        let slot = &mut self.slots[index];
        self.first_free = slot.next_free.take();
        if !core::mem::replace(&mut slot.is_own, true) {
            slot.generation = self.first_generation;
        }
        Ok(self.occupy(index, state, owner, tick))
    }

    fn occupy(&mut self, index: usize, state: O, owner: Option<P>, tick: u64) -> ObjectId {
        self.grid.place(index, state.position());
        let slot = &mut self.slots[index];
        slot.entry = Some(Entry {
            published: Version::first(state.clone(), tick),
            position: state.position(),
            state,
            owner,
            cause: None,
            public_since: tick,
        });
        ObjectId {
            index: index as u32,
            generation: slot.generation,
        }
    }

    pub fn capacity(&self) -> usize {
        self.slots.len()
    }

    /// The generation of each slot and its object, up to the last slot that has ever had one.
    pub fn slots(&self) -> impl ExactSizeIterator<Item = (u32, Option<&Entry<O, P>>)> {
        let slots = &self.slots[self.indices()];
        let last = slots
            .iter()
            .rposition(|slot| slot.generation > 0 || slot.entry.is_some());
        let used = slots[..last.map_or(0, |last| last + 1)].iter();
        used.map(|slot| (slot.generation, slot.entry.as_ref()))
    }

    /// Replaces everything with `slots`, which fit, and whose objects are first published at `tick`.
    pub fn load(&mut self, slots: impl Iterator<Item = (u32, Option<(O, Option<P>)>)>, tick: u64) {
        for index in self.indices() {
            self.grid.remove(index);
            self.slots[index] = Slot::EMPTY;
        }
        let mut end = 0;
        for (generation, object) in slots {
            self.slots[end].generation = generation;
            if let Some((state, owner)) = object {
                self.occupy(end, state, owner, tick);
            }
            end += 1;
        }
        (self.first_free, self.touched_len) = (None, 0);
        for index in (0..self.allocator.restart(end)).rev() {
            let slot = &mut self.slots[index];
            if slot.entry.is_none() && slot.generation < u32::MAX {
                slot.next_free = self.first_free.replace(index as u32);
            }
        }
    }

    pub fn despawn(&mut self, id: ObjectId) -> Option<O> {
        self.get(id)?;
        self.grid.remove(id.index as usize);
        let slot = &mut self.slots[id.index as usize];
        // A slot that has run out of generations is retired, so that no id ever comes back.
        if let Some(generation) = slot.generation.checked_add(1) {
            slot.generation = generation;
            slot.next_free = self.first_free.replace(id.index);
        }
        slot.entry.take().map(|entry| entry.state)
    }

    pub fn get(&self, id: ObjectId) -> Option<&Entry<O, P>> {
        let (found, entry) = self.at(id.index as usize)?;
        (found == id).then_some(entry)
    }

    /// The object will be looked at for changes when the tick ends.
    pub fn get_mut(&mut self, id: ObjectId) -> Option<&mut Entry<O, P>> {
        self.get(id)?;
        let slot = &mut self.slots[id.index as usize];
        if !core::mem::replace(&mut slot.touched, true) {
            self.touched[self.touched_len] = id.index;
            self.touched_len += 1;
        }
        slot.entry.as_mut()
    }

    pub fn at(&self, index: usize) -> Option<(ObjectId, &Entry<O, P>)> {
        let slot = self.slots.get(index)?;
        let id = ObjectId {
            index: index as u32,
            generation: slot.generation,
        };
        Some((id, slot.entry.as_ref()?))
    }

    /// The indices at which there may be an object.
    pub fn indices(&self) -> core::ops::Range<usize> {
        0..self.allocator.end()
    }

    /// Makes the game's changes the state of `tick`, except those that the codec refuses.
    pub fn publish(&mut self, tick: u64) -> Result<(), Unsendable> {
        let mut outcome = Ok(());
        let mut scratch = [0; MAX_OBJECT_SIZE];
        for &index in &self.touched[..core::mem::take(&mut self.touched_len)] {
            let slot = &mut self.slots[index as usize];
            slot.touched = false;
            let Some(entry) = &mut slot.entry else {
                continue;
            };
            // Fields that never travel can decide what is concealed, and where the object is.
            let public = Role::Other.visible_state(&entry.state);
            let is_public_change =
                !public.unchanged(&Role::Other.visible_state(&entry.published.state));
            if is_public_change || !entry.state.unchanged(&entry.published.state) {
                if let Err(cause) = check(&entry.state, &public, &mut scratch) {
                    let generation = slot.generation;
                    let id = ObjectId { index, generation };
                    outcome = Err(Unsendable { id, cause });
                    continue;
                }
                if is_public_change {
                    entry.public_since = tick;
                }
                self.history
                    .push(&mut entry.published, entry.state.clone(), tick);
            }
            entry.position = entry.state.position();
            self.grid.place(index as usize, entry.position);
        }
        outcome
    }
}

/// Whether both forms of an object can be sent.
fn check<O: Object>(state: &O, public: &O, scratch: &mut [u8]) -> Result<(), EncodeError> {
    codec::encode(state, scratch)?;
    if !public.unchanged(state) {
        codec::encode(public, scratch)?;
    }
    Ok(())
}
