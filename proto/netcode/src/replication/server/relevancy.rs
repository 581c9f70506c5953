//! Brings one client's view up to date, and lists what it should be sent.

use super::sent_packets::SentPackets;
use super::view_slot::{Removal, ViewSlot};
use super::world::{Entry, World};
use crate::replication::object::Role;
use crate::replication::table::Table;
use crate::replication::{MAX_VIEW, Object, ObjectId};

/// What a [rule](super::Server::end_tick_with) decides on: may this client see this object?
#[derive(Debug)]
#[non_exhaustive]
pub struct Candidate<'a, O, P> {
    /// The client.
    pub peer: P,
    /// Its avatar, if it has one.
    pub avatar: Option<&'a O>,
    /// The object.
    pub id: ObjectId,
    /// The object's state, with nothing concealed.
    pub object: &'a O,
    /// The object's owner, unless that is the server.
    pub owner: Option<P>,
    /// Whether the client has it in view already, for a rule with hysteresis of its own.
    pub in_view: bool,
}

/// One client, and the rule for what it may see.
pub(super) struct Viewer<'a, O, P, R> {
    pub world: &'a World<'a, O, P>,
    pub peer: P,
    pub avatar: Option<(ObjectId, &'a Entry<O, P>)>,
    pub viewpoint: Option<[f32; 2]>,
    pub rule: R,
    pub tick: u64,
    /// The tick of its last pass.
    pub reviewed: u64,
}

/// The objects in a view that the client has yet to ack.
#[derive(Clone, Copy, Default)]
pub(super) struct Entering {
    pub count: usize,
    /// How many ticks ago none of them was in view.
    pub age: u32,
}

impl Entering {
    fn note(&mut self, view_slot: &ViewSlot, tick: u64) {
        if let Some(since) = view_slot.entering_since() {
            self.count += 1;
            self.age = self.age.max((tick as u32).wrapping_sub(since));
        }
    }
}

impl<O: Object, P: Copy + Eq, R: FnMut(&Candidate<'_, O, P>) -> bool> Viewer<'_, O, P, R> {
    /// What the object is to this client, or `None` if the client may not see it.
    fn role(&mut self, id: ObjectId, entry: &Entry<O, P>, in_view: bool) -> Option<Role> {
        if self.avatar.is_some_and(|(avatar, _)| avatar == id) {
            return Some(Role::Avatar);
        }
        let candidate = Candidate {
            peer: self.peer,
            avatar: self.avatar.map(|(_, avatar)| &avatar.state),
            id,
            object: &entry.state,
            owner: entry.owner,
            in_view,
        };
        let is_near = (self.world.grid).is_near(self.viewpoint, entry.position, in_view);
        (is_near && (self.rule)(&candidate)).then(|| match entry.owner == Some(self.peer) {
            true => Role::Owned,
            false => Role::Other,
        })
    }
}

/// Scratch space for the relevancy pass of one client after another.
pub(super) struct Relevancy<'m> {
    /// For each object, the last round in which it was dealt with.
    marks: Table<'m, u64>,
    round: u64,
    queue: Queue<'m>,
    /// For how many ticks a freed slot is left alone while there are others.
    linger: u64,
    /// What the last pass found.
    pub entering: Entering,
}

impl<'m> Relevancy<'m> {
    pub fn new(marks: Table<'m, u64>, keys: Table<'m, u64>, linger: u64) -> Self {
        Self {
            marks,
            round: 0,
            queue: Queue { keys, len: 0 },
            linger,
            entering: Entering::default(),
        }
    }

    /// Updates `view_slots`, of which the first `used` have ever held an object. Returns how many objects
    /// the client may see but has no slot for.
    pub fn run<O: Object, P: Copy + Eq>(
        &mut self,
        viewer: &mut Viewer<'_, O, P, impl FnMut(&Candidate<'_, O, P>) -> bool>,
        view_slots: &mut [Option<ViewSlot>],
        used: &mut usize,
        sent_packets: &SentPackets,
    ) -> usize {
        self.round += 1;
        (self.queue.len, self.entering) = (0, Entering::default());
        for (slot, place) in view_slots[..*used].iter_mut().enumerate() {
            self.review(viewer, slot, place, sent_packets);
        }
        self.admit(viewer, view_slots, used, sent_packets)
    }

    /// The slots that the last relevancy pass found something to send for, the most urgent first.
    pub fn due(&mut self) -> impl Iterator<Item = usize> {
        let keys = &mut self.queue.keys[..self.queue.len];
        keys.sort_unstable();
        keys.iter().map(|&key| key as usize % MAX_VIEW)
    }

    fn review<O: Object, P: Copy + Eq>(
        &mut self,
        viewer: &mut Viewer<'_, O, P, impl FnMut(&Candidate<'_, O, P>) -> bool>,
        slot: usize,
        place: &mut Option<ViewSlot>,
        sent_packets: &SentPackets,
    ) {
        let Some(view_slot) = place else { return };
        view_slot.take_acks(sent_packets);
        let entry = viewer.world.get(view_slot.id);
        if !view_slot.is_removing() {
            match entry.map(|entry| viewer.role(view_slot.id, entry, true)) {
                Some(Some(role)) => view_slot.set_role(role),
                Some(None) => view_slot.remove(Removal::Left),
                None => view_slot.remove(Removal::Destroyed),
            }
        }
        if view_slot.is_free() {
            place.take_if(|view_slot| view_slot.has_lingered(viewer.tick, self.linger));
            return;
        }
        // An object being removed is marked too: it must not have two slots at the client.
        if entry.is_some() {
            self.marks[view_slot.id.index as usize] = self.round;
        }
        let priority =
            view_slot.accumulate(entry.filter(|_| !view_slot.is_removing()), sent_packets);
        self.queue.push(slot, priority);
        self.entering.note(view_slot, viewer.tick);
    }

    fn admit<O: Object, P: Copy + Eq>(
        &mut self,
        viewer: &mut Viewer<'_, O, P, impl FnMut(&Candidate<'_, O, P>) -> bool>,
        view_slots: &mut [Option<ViewSlot>],
        used: &mut usize,
        sent_packets: &SentPackets,
    ) -> usize {
        let (world, viewpoint, avatar) = (viewer.world, viewer.viewpoint, viewer.avatar);
        let (mut unused, mut lingering) = (0..view_slots.len(), 0..*used);
        let (mut left_out, mut avatar_left_out) = (0, false);
        let mut consider = |index: usize| {
            if core::mem::replace(&mut self.marks[index], self.round) == self.round {
                return;
            }
            let (id, entry) = world.at(index).expect("the grid holds only objects");
            let Some(role) = viewer.role(id, entry, false) else {
                return;
            };
            let is_free = |&slot: &usize| view_slots[slot].as_ref().is_some_and(ViewSlot::is_free);
            let slot = unused.find(|&slot| view_slots[slot].is_none());
            match slot.or_else(|| lingering.find(is_free)) {
                Some(slot) => {
                    let view_slot =
                        view_slots[slot].insert(ViewSlot::new(id, role, viewer.reviewed));
                    self.entering.note(view_slot, viewer.tick);
                    self.queue
                        .push(slot, view_slot.accumulate(Some(entry), sent_packets));
                    *used = (*used).max(slot + 1);
                }
                None => {
                    left_out += 1;
                    avatar_left_out |= role == Role::Avatar;
                }
            }
        };
        if let Some((id, _)) = avatar {
            consider(id.index as usize);
        }
        world.grid.search(viewpoint, consider);

        // The avatar is considered first, so it gets the slot that this frees.
        if avatar_left_out
            && let Some(Some(view_slot)) = view_slots.first_mut()
            && !view_slot.is_removing()
        {
            view_slot.remove(Removal::Left);
        }
        left_out
    }
}

/// Slots with their priorities, as keys that sort by falling priority and then by rising slot.
struct Queue<'m> {
    keys: Table<'m, u64>,
    len: usize,
}

impl Queue<'_> {
    fn push(&mut self, slot: usize, priority: Option<u32>) {
        if let Some(priority) = priority {
            self.keys[self.len] = u64::from(!priority) * MAX_VIEW as u64 + slot as u64;
            self.len += 1;
        }
    }
}
