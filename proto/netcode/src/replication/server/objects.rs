//! The server's objects, now and as a client saw them.

use super::Server;
use crate::replication::object::Role;
use crate::replication::wire::SUBTICKS;
use crate::replication::{NotFound, Object, ObjectId, SpawnError};

impl<O: Object, P: Copy + Eq> Server<'_, O, P> {
    /// Adds an object. With no `owner` it is the server's.
    pub fn spawn(&mut self, object: O, owner: Option<P>) -> Result<ObjectId, SpawnError> {
        self.world.spawn(object, owner, self.ended + 1)
    }

    /// Adds an object of `peer`'s for its [`input`](Self::input) of this tick. It merges with the one
    /// that the client has [predicted](Object::spawns) for that input.
    pub fn spawn_predicted(&mut self, object: O, peer: P) -> Result<ObjectId, SpawnError> {
        let cause = self
            .connection_mut(peer)
            .ok()
            .and_then(|connection| connection.inputs.next_cause());
        let id = self.spawn(object, Some(peer))?;
        self.world
            .get_mut(id)
            .expect("it has just been spawned")
            .cause = cause;
        Ok(id)
    }

    /// Destroys an object, and returns it. References to it lead nowhere from now on.
    pub fn despawn(&mut self, id: ObjectId) -> Option<O> {
        self.world.despawn(id)
    }

    /// An object, unless it has been destroyed.
    pub fn get(&self, id: ObjectId) -> Option<&O> {
        Some(&self.world.get(id)?.state)
    }

    /// An object to change. Only those that were lent out are looked at when the tick ends.
    pub fn get_mut(&mut self, id: ObjectId) -> Option<&mut O> {
        Some(&mut self.world.get_mut(id)?.state)
    }

    /// Every object.
    pub fn objects(&self) -> impl Iterator<Item = (ObjectId, &O)> {
        let entries = self
            .world
            .indices()
            .filter_map(|index| self.world.at(index));
        entries.map(|(id, entry)| (id, &entry.state))
    }

    /// Lends out every object, and destroys those for which `keep` returns false.
    pub fn retain(&mut self, mut keep: impl FnMut(ObjectId, &mut O) -> bool) {
        for index in self.world.indices() {
            if let Some((id, _)) = self.world.at(index)
                && self.get_mut(id).is_some_and(|object| !keep(id, object))
            {
                self.despawn(id);
            }
        }
    }

    /// The peer that owns an object. `None` for one of the server's, or one that is gone.
    pub fn owner(&self, id: ObjectId) -> Option<P> {
        self.world.get(id)?.owner
    }

    /// Gives an object to a peer, or with `None` to the server.
    pub fn set_owner(&mut self, id: ObjectId, owner: Option<P>) -> Result<(), NotFound> {
        let entry = self.world.get_mut(id).ok_or(NotFound::Object)?;
        if entry.owner != owner {
            (entry.owner, entry.cause) = (owner, None);
        }
        Ok(())
    }

    /// Lag compensation: the objects in a client's view, as it showed them when the player gave this
    /// tick's [`input`](Self::input). Its avatar is as it is now, and nothing is concealed.
    ///
    /// The client says what time it showed, and is believed up to
    /// [`max_rewind`](crate::replication::ServerConfig::max_rewind). Objects that have since been
    /// destroyed, or have entered or left its view, are not among these.
    #[doc(alias("lag_compensation", "rewind"))]
    pub fn seen_by(&self, peer: P) -> impl Iterator<Item = (ObjectId, O)> {
        let (view_slots, lag) = self
            .find(peer)
            .map_or((&[][..], 0.0), |(index, connection)| {
                let view_slots = &self.view_slots[index * self.view..][..connection.used];
                (view_slots, connection.inputs.lag)
            });
        let limit = self.rates.ticks(self.config.max_rewind);
        let [time, earliest] =
            [(lag / SUBTICKS).min(limit), limit].map(|rewind| (self.tick as f64 - rewind).max(0.0));
        // The client had only the ticks with a snapshot to blend, but those can lie beyond the limit.
        let (before, after) = self.rates.sends_around(time as u64);
        let before = before.max(earliest as u64);
        let after = after.min(self.tick).max(before + 1);
        let share = ((time - before as f64) / (after - before) as f64) as f32;

        view_slots.iter().flatten().filter_map(move |view_slot| {
            let entry = self.world.get(view_slot.id)?;
            let at = |tick| match tick < self.tick {
                true => &self.world.history.at(&entry.published, tick).state,
                false => &entry.state,
            };
            let state = match view_slot.role {
                Role::Avatar => view_slot
                    .is_shown_since(self.tick)
                    .then(|| entry.state.clone()),
                _ => (view_slot.is_shown_since(before))
                    .then(|| at(before).interpolate(at(after), share)),
            };
            Some((view_slot.id, state?))
        })
    }
}
