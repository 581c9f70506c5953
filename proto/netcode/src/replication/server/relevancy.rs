//! Brings one client's view up to date, and lists what it should be sent.

use super::sent_packets::SentPackets;
use super::view_slot::ViewSlot;
use super::world::{Entry, World};
use crate::replication::object::Role;
use crate::replication::table::Table;
use crate::replication::wire::SlotEvent;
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
}

impl<'m> Relevancy<'m> {
    pub fn new(marks: Table<'m, u64>, keys: Table<'m, u64>) -> Self {
        Self {
            marks,
            round: 0,
            queue: Queue { keys, len: 0 },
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
        self.queue.len = 0;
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
                Some(None) => view_slot.remove(SlotEvent::Left),
                None => view_slot.remove(SlotEvent::Destroyed),
            }
        }
        if view_slot.is_free() {
            *place = None;
            return;
        }
        // An object being removed is marked too: it must not have two slots at the client.
        if entry.is_some() {
            self.marks[view_slot.id.index as usize] = self.round;
        }
        let priority =
            view_slot.accumulate(entry.filter(|_| !view_slot.is_removing()), sent_packets);
        self.queue.push(slot, priority);
    }

    fn admit<O: Object, P: Copy + Eq>(
        &mut self,
        viewer: &mut Viewer<'_, O, P, impl FnMut(&Candidate<'_, O, P>) -> bool>,
        view_slots: &mut [Option<ViewSlot>],
        used: &mut usize,
        sent_packets: &SentPackets,
    ) -> usize {
        let (world, viewpoint, avatar) = (viewer.world, viewer.viewpoint, viewer.avatar);
        let mut free_slots =
            (view_slots.iter_mut().enumerate()).filter(|(_, place)| place.is_none());
        let (mut left_out, mut avatar_left_out) = (0, false);
        let mut consider = |index: usize| {
            if core::mem::replace(&mut self.marks[index], self.round) == self.round {
                return;
            }
            let (id, entry) = world.at(index).expect("the grid holds only objects");
            let Some(role) = viewer.role(id, entry, false) else {
                return;
            };
            match free_slots.next() {
                Some((slot, place)) => {
                    let view_slot = place.insert(ViewSlot::new(id, role));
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
            view_slot.remove(SlotEvent::Left);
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
