//! Brings one client's view up to date, and lists what it should be sent.

use super::flight::Flight;
use super::link::Link;
use super::world::{Entry, World};
use crate::replication::object::Role;
use crate::replication::table::Table;
use crate::replication::wire::Occurrence;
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

/// One client's claim to see things.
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

/// The room in which surveys are made, one client after another.
pub(super) struct Survey<'m> {
    /// For each object, the last round in which it was dealt with.
    marks: Table<'m, u64>,
    round: u64,
    queue: Queue<'m>,
}

impl<'m> Survey<'m> {
    pub fn new(marks: Table<'m, u64>, keys: Table<'m, u64>) -> Self {
        Self {
            marks,
            round: 0,
            queue: Queue { keys, len: 0 },
        }
    }

    /// Updates `links`, of which the first `used` have ever held an object. Returns how many objects
    /// the client may see but has no slot for.
    pub fn run<O: Object, P: Copy + Eq>(
        &mut self,
        viewer: &mut Viewer<'_, O, P, impl FnMut(&Candidate<'_, O, P>) -> bool>,
        links: &mut [Option<Link>],
        used: &mut usize,
        flight: &Flight,
    ) -> usize {
        self.round += 1;
        self.queue.len = 0;
        for (slot, place) in links[..*used].iter_mut().enumerate() {
            self.review(viewer, slot, place, flight);
        }
        self.admit(viewer, links, used, flight)
    }

    /// The slots that the last survey found something to send for, the most urgent first.
    pub fn due(&mut self) -> impl Iterator<Item = usize> {
        let keys = &mut self.queue.keys[..self.queue.len];
        keys.sort_unstable();
        keys.iter().map(|&key| key as usize % MAX_VIEW)
    }

    fn review<O: Object, P: Copy + Eq>(
        &mut self,
        viewer: &mut Viewer<'_, O, P, impl FnMut(&Candidate<'_, O, P>) -> bool>,
        slot: usize,
        place: &mut Option<Link>,
        flight: &Flight,
    ) {
        let Some(link) = place else { return };
        link.take_acks(flight);
        let entry = viewer.world.get(link.id);
        if !link.is_parting() {
            match entry.map(|entry| viewer.role(link.id, entry, true)) {
                Some(Some(role)) => link.set_role(role),
                Some(None) => link.part(Occurrence::Left),
                None => link.part(Occurrence::Destroyed),
            }
        }
        if link.is_over() {
            *place = None;
            return;
        }
        // A parting object is marked too: it must not have two slots at the client.
        if entry.is_some() {
            self.marks[link.id.index as usize] = self.round;
        }
        let priority = link.accumulate(entry.filter(|_| !link.is_parting()), flight);
        self.queue.push(slot, priority);
    }

    fn admit<O: Object, P: Copy + Eq>(
        &mut self,
        viewer: &mut Viewer<'_, O, P, impl FnMut(&Candidate<'_, O, P>) -> bool>,
        links: &mut [Option<Link>],
        used: &mut usize,
        flight: &Flight,
    ) -> usize {
        let (world, viewpoint, avatar) = (viewer.world, viewer.viewpoint, viewer.avatar);
        let mut vacancies = (links.iter_mut().enumerate()).filter(|(_, place)| place.is_none());
        let (mut left_out, mut avatar_left_out) = (0, false);
        let mut consider = |index: usize| {
            if core::mem::replace(&mut self.marks[index], self.round) == self.round {
                return;
            }
            let (id, entry) = world.at(index).expect("the grid holds only objects");
            let Some(role) = viewer.role(id, entry, false) else {
                return;
            };
            match vacancies.next() {
                Some((slot, place)) => {
                    let link = place.insert(Link::new(id, role));
                    self.queue.push(slot, link.accumulate(Some(entry), flight));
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
            && let Some(Some(link)) = links.first_mut()
            && !link.is_parting()
        {
            link.part(Occurrence::Left);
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
