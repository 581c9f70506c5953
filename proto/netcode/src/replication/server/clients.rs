//! The server's clients, their inputs and their avatars.

use super::Server;
use super::connection::{Connection, ServerStats};
use crate::replication::{NotFound, Object, ObjectId};

impl<O: Object, P: Copy + Eq> Server<'_, O, P> {
    /// The peers that are ready.
    pub fn clients(&self) -> impl Iterator<Item = P> {
        let connections = self.connections.iter().flatten();
        connections.filter_map(|connection| connection.session.map(|_| connection.peer))
    }

    /// The peers that were clients before a change of level or in a restored world, and have yet to
    /// be ready for this one.
    pub fn loading(&self) -> impl Iterator<Item = P> {
        let connections = self.connections.iter().flatten();
        connections.filter_map(|connection| connection.session.is_none().then_some(connection.peer))
    }

    /// Forgets a peer that has left. Its objects stay; this returns its avatar, to be destroyed.
    pub fn remove_client(&mut self, peer: P) -> Option<ObjectId> {
        let avatar = self.avatar(peer);
        let (index, _) = self.find(peer)?;
        self.connections[index]
            .take()?
            .end_session(&mut self.view_slots[index * self.view..]);
        avatar
    }

    /// The input that a client gave, if this tick has one. It is never a guess, and no other tick
    /// has the same one.
    pub fn input(&self, peer: P) -> Option<&O::Input> {
        self.find(peer)?.1.inputs.real()
    }

    /// Calls `step` on each client's avatar with its [`input`](Self::input). Give the clients the same
    /// function to predict with.
    ///
    /// Without one, an avatar coasts on its last input, less the [actions](Object::ACTIONS), for
    /// [`max_coast`](crate::replication::ServerConfig::max_coast), and then gets the default. In a
    /// game that has not [named its actions](Object::NAMES_ALL_ACTIONS) it coasts only on an input
    /// that was held, and otherwise waits.
    pub fn step_avatars(&mut self, mut step: impl FnMut(&mut O, &O::Input)) {
        let (max_coast, idle) = (self.rates.ticks(self.config.max_coast), O::Input::default());
        for connection in self.connections.iter().flatten() {
            if let Some(input) = connection.inputs.for_movement(max_coast, &idle)
                && let Some((id, _)) = connection.avatar(&self.world)
                && let Some(entry) = self.world.get_mut(id)
            {
                step(&mut entry.state, input);
            }
        }
    }

    /// Calls `step` on each other object that [is predicted](Object::is_predicted), with its owner's
    /// input or else the default. Call it before the tick's spawns. It looks at every object.
    pub fn step_predicted(&mut self, mut step: impl FnMut(&mut O, &O::Input)) {
        let (max_coast, idle) = (self.rates.ticks(self.config.max_coast), O::Input::default());
        for index in self.world.indices() {
            let Some((id, entry)) = self
                .world
                .at(index)
                .filter(|(_, it)| it.state.is_predicted())
            else {
                continue;
            };
            let owner = self
                .connections
                .iter()
                .flatten()
                .find(|it| Some(it.peer) == entry.owner);
            if owner.is_none_or(|owner| owner.avatar != Some(id))
                && let Some(entry) = self.world.get_mut(id)
            {
                let input = owner.and_then(|owner| owner.inputs.for_movement(max_coast, &idle));
                step(&mut entry.state, input.unwrap_or(&idle));
            }
        }
    }

    /// The object that a client plays, while that exists and is the client's.
    pub fn avatar(&self, peer: P) -> Option<ObjectId> {
        Some(self.find(peer)?.1.avatar(&self.world)?.0)
    }

    /// Gives a client an object to play, or none. The client owns it, always sees it, predicts it,
    /// and looks at the world from it.
    pub fn set_avatar(&mut self, peer: P, avatar: Option<ObjectId>) -> Result<(), NotFound> {
        self.connection_mut(peer)?;
        if let Some(id) = avatar {
            self.set_owner(id, Some(peer))?;
        }
        self.connection_mut(peer)?.avatar = avatar;
        Ok(())
    }

    /// Has a client look from this point, or with `None` from its avatar. With neither, a grid shows
    /// it only the objects that have no position.
    pub fn set_viewpoint(&mut self, peer: P, viewpoint: Option<[f32; 2]>) -> Result<(), NotFound> {
        self.connection_mut(peer)?.viewpoint = viewpoint;
        Ok(())
    }

    /// Gives one client another [`budget`](crate::replication::ServerConfig::budget).
    pub fn set_budget(&mut self, peer: P, bytes_a_second: Option<u32>) -> Result<(), NotFound> {
        self.connection_mut(peer)?.budget.limit = bytes_a_second;
        Ok(())
    }

    /// What has been counted for a client.
    pub fn stats(&self, peer: P) -> Option<ServerStats> {
        let (_, connection) = self.find(peer)?;
        Some(ServerStats {
            inputs_waiting: connection.inputs.waiting(),
            ..connection.stats
        })
    }

    pub(super) fn find(&self, peer: P) -> Option<(usize, &Connection<O, P>)> {
        let mut connections = self.connections.iter().enumerate();
        connections.find_map(|(index, connection)| {
            Some((index, connection.as_ref().filter(|s| s.peer == peer)?))
        })
    }

    /// The indices at which a connection can be added.
    pub(super) fn vacancies(&self) -> impl Iterator<Item = usize> {
        (0..self.connections.len())
            .filter(|&index| self.connections[index].is_none() && self.departures[index].is_none())
    }

    pub(super) fn find_or_add(&mut self, peer: P) -> Option<usize> {
        let known = self.find(peer).map(|(index, _)| index);
        let index = known.or_else(|| self.vacancies().next())?;
        self.connections[index].get_or_insert_with(|| Connection::new(peer, self.config.budget));
        Some(index)
    }

    pub(super) fn connection_mut(&mut self, peer: P) -> Result<&mut Connection<O, P>, NotFound> {
        let mut connections = self.connections.iter_mut().flatten();
        connections
            .find(|connection| connection.peer == peer)
            .ok_or(NotFound::Client)
    }
}
