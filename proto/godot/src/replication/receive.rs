//! Following peers' spawners and synchronizers.

use alloc::vec::Vec;

use super::Origin;
use super::state::{Incoming, Selection};
use super::wire::{BY_PATH, Entry, Spawn, Update};
use crate::packet::NodeRef;
use crate::session::Outcome;
use crate::storage::Storage;
use crate::{DecodeError, Event, Id, NodeId, Refusal, Session, Variant};
use senet_transport::Transport;

/// A property has a new value.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Change<'a> {
    /// The root of its scene.
    pub node: NodeId,
    /// Its name.
    pub property: &'static str,
    /// The value, whose type is the sender's choice.
    pub value: Variant<'a>,
}

impl<S: Storage, P: Copy + Ord> Session<S, P> {
    pub(crate) fn handle_replication<'a>(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        from: Id,
        message: &'a [u8],
    ) -> Outcome<'a> {
        match Update::parse(message)? {
            Update::Spawn(spawn) => self.handle_spawn(from, spawn).map(Some),
            Update::Despawn { net_id } => {
                // We may have refused its spawn, or removed it ourselves.
                let node = self.replication.by_net_id.get(&(from, net_id)).copied();
                let Some(node) = node.filter(|node| self.replication.instances.contains_key(node))
                else {
                    return Ok(None);
                };
                self.remove_node(host, node)?;
                Ok(Some(Event::Despawned { from, node }))
            }
            Update::Sync { counter, entries } => self.handle_entries(from, Some(counter), &entries),
            Update::Delta(entries) => self.handle_entries(from, None, &entries),
        }
    }

    fn handle_spawn<'a>(&mut self, from: Id, spawn: Spawn<'a>) -> Result<Event<'a>, Refusal> {
        let spawner = self.announced(from, spawn.spawner)?;
        self.check_authority(from, spawner)?;
        let mismatch = Refusal::SceneMismatch(self.label(spawner));
        let spawner_state = self
            .replication
            .spawners
            .get(&spawner)
            .ok_or(mismatch.clone())?;
        let scene = spawner_state.scene(spawn.source).ok_or(mismatch)?;

        let root = self.instantiate(
            &spawner_state.path_of(spawn.name)?,
            scene,
            spawn.source.argument(),
        )?;
        self.apply_spawn_state(from, root, &spawn)
            .inspect_err(|_| self.discard(root))?;
        let origin = Origin {
            spawner,
            by: from,
            net_id: spawn.net_id,
            source: None,
        };
        self.replication
            .instances
            .entry(root)
            .and_modify(|instance| instance.origin = Some(origin));
        self.replication
            .spawners
            .entry(spawner)
            .and_modify(|state| state.spawned += 1);
        self.show_unspawned(root);
        Ok(Event::Spawned {
            from,
            node: root,
            spawner,
            source: spawn.source,
        })
    }

    /// Gives a new scene the values and the numbers that its spawn message holds.
    fn apply_spawn_state(
        &mut self,
        from: Id,
        root: NodeId,
        spawn: &Spawn<'_>,
    ) -> Result<(), Refusal> {
        let theirs: Vec<_> = self
            .states(root)
            .filter(|&(node, state)| state.is_in_spawn && self.authority(node) == Some(from))
            .map(|(node, _)| node)
            // The sender leaves out one that it has since given away, and Godot spawns all the same.
            .take(spawn.synchronizers.len())
            .collect();
        let mut rest = spawn.state;
        for &node in &theirs {
            let values = self.read_state(node, Selection::Spawn, &mut rest)?;
            self.store(node, values, &mut Vec::new());
        }
        if !rest.is_empty() || theirs.len() != spawn.synchronizers.len() {
            return Err(Refusal::SceneMismatch(self.label(root)));
        }

        let ids = [&[spawn.net_id], &spawn.synchronizers[..]].concat();
        let replication = &mut self.replication;
        let is_taken = |(at, id): (usize, &u32)| {
            ids[..at].contains(id) || replication.by_net_id.contains_key(&(from, *id))
        };
        if ids.iter().enumerate().any(is_taken) {
            return Err(DecodeError::Invalid("id of a spawned node").into());
        }
        for (id, node) in ids.into_iter().zip([root].into_iter().chain(theirs)) {
            replication.by_net_id.insert((from, id), node);
            replication
                .synchronizers
                .entry(node)
                .and_modify(|state| state.net_id = Some((from, id)));
        }
        Ok(())
    }

    /// Applies each entry that is sound. A refusal is reported only when nothing else came of them.
    fn handle_entries<'a>(
        &mut self,
        from: Id,
        counter: Option<u16>,
        entries: &[Entry<'a>],
    ) -> Outcome<'a> {
        let (mut changes, mut outcome) = (Vec::new(), Ok(None));
        for entry in entries {
            if let Err(refusal) = self.apply(from, counter, entry, &mut changes) {
                outcome = outcome.and(Err(refusal));
            }
        }
        if changes.is_empty() {
            outcome
        } else {
            Ok(Some(Event::Synchronized { from, changes }))
        }
    }

    fn apply<'a>(
        &mut self,
        from: Id,
        counter: Option<u16>,
        entry: &Entry<'a>,
        changes: &mut Vec<Change<'a>>,
    ) -> Result<(), Refusal> {
        let node = match entry.synchronizer & BY_PATH {
            0 => self
                .replication
                .by_net_id
                .get(&(from, entry.synchronizer))
                .copied(),
            _ => self.announced(from, entry.synchronizer & !BY_PATH).ok(),
        };
        // A sync can overtake its spawn, or trail its despawn.
        let Some(node) = node else { return Ok(()) };
        self.check_authority(from, node)?;
        let mismatch = || Refusal::SceneMismatch(self.label(node));
        let state = self
            .replication
            .synchronizers
            .get(&node)
            .ok_or_else(mismatch)?;
        if counter.is_some_and(|counter| state.is_stale(from, counter)) {
            return Ok(());
        }

        let mut rest = entry.state;
        let values = self.read_state(
            node,
            entry.mask.map_or(Selection::Always, Selection::Changed),
            &mut rest,
        )?;
        if !rest.is_empty() {
            return Err(mismatch());
        }
        self.store(node, values, changes);
        if let Some(counter) = counter {
            self.replication
                .synchronizers
                .entry(node)
                .and_modify(|state| state.latest_sync = Some((from, counter)));
        }
        Ok(())
    }

    fn read_state<'a>(
        &self,
        node: NodeId,
        selection: Selection,
        rest: &mut &'a [u8],
    ) -> Result<Vec<Incoming<'a>>, Refusal> {
        self.replication.synchronizers[&node]
            .read(selection, rest)
            .map_err(|error| match error {
                DecodeError::Truncated => Refusal::SceneMismatch(self.label(node)),
                other => other.into(),
            })
    }

    fn store<'a>(
        &mut self,
        node: NodeId,
        values: Vec<Incoming<'a>>,
        changes: &mut Vec<Change<'a>>,
    ) {
        let Some(state) = self.replication.synchronizers.get_mut(&node) else {
            return;
        };
        let first_new = changes.len();
        for Incoming {
            index,
            value,
            bytes,
        } in values
        {
            if state.set(index, bytes) {
                changes.push(Change {
                    node: state.root,
                    property: state.properties[index].name,
                    value,
                });
            }
        }
        for change in &changes[first_new..] {
            self.follow_property(change.node, change.property, change.value);
        }
    }

    fn announced(&self, from: Id, id: u32) -> Result<NodeId, Refusal> {
        self.resolve(from, NodeRef::Cached { id, wide: true })
            .map(|(node, _)| node)
    }

    fn check_authority(&self, from: Id, node: NodeId) -> Result<(), Refusal> {
        if self.authority(node) != Some(from) {
            return Err(Refusal::NotAuthority(self.label(node)));
        }
        Ok(())
    }
}
