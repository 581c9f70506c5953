//! Sending our synchronizers' values.

use alloc::vec::Vec;

use super::state::Selection;
use super::wire::{BY_PATH, Entry, Update};
use crate::packet::{Envelope, Message};
use crate::session::network::is_gone;
use crate::session::outbox::Policy;
use crate::session::paths::PathState;
use crate::storage::{Map, Storage};
use crate::{Id, NodeId, SendError, Session, Target, Transfer};
use senet_transport::Transport;

/// Where Godot itself splits a delta.
const MAX_DELTA: usize = 65535;

/// An entry on its way to one peer.
struct Outgoing {
    node: NodeId,
    id: u32,
    mask: Option<u64>,
    state: Vec<u8>,
}

impl Outgoing {
    fn entry(&self) -> Entry<'_> {
        Entry {
            synchronizer: self.id,
            mask: self.mask,
            state: &self.state,
        }
    }
}

impl<S: Storage, P: Copy + Ord> Session<S, P> {
    /// Sends each peer what it sees of the synchronizers that we are the authority of. Call it once
    /// a tick.
    ///
    /// A synchronizer's "always" properties go once all of them have a value. A peer whose queue is
    /// full gets its changes at a later call. Every peer is tried, and the first failure reported.
    pub fn synchronize(&mut self, host: &mut impl Transport<Peer = P>) -> Result<(), SendError> {
        let owned: Vec<_> = self
            .replication
            .synchronizers
            .keys()
            .copied()
            .filter(|&node| self.owns(node))
            .collect();
        let mut outcome = Ok(());
        for peer in self.peers().collect::<Vec<_>>() {
            outcome = outcome.and(match self.synchronize_peer(host, peer, &owned) {
                Err(SendError::Transport(_, error))
                    if error == senet_transport::SendError::Full || is_gone(error) =>
                {
                    Ok(())
                }
                sent => sent,
            });
        }
        outcome
    }

    fn synchronize_peer(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        peer: Id,
        owned: &[NodeId],
    ) -> Result<(), SendError> {
        // These would only take the room that older packets wait for.
        if self
            .network
            .peers
            .lookup(peer)
            .is_some_and(|peer| peer.outbox.is_blocked())
        {
            return Ok(());
        }
        let (mut syncs, mut deltas, mut sees_any) = (Vec::new(), Vec::new(), false);
        for &node in owned {
            let root = self.replication.synchronizers[&node].root;
            if !self
                .replication
                .instances
                .get(&root)
                .is_some_and(|instance| instance.viewers.contains(&peer))
            {
                continue;
            }
            sees_any = true;
            let Some(id) = self.wire_id_for(host, peer, node)? else {
                continue;
            };
            let synchronizer = &self.replication.synchronizers[&node];
            let outgoing = |selection, mask| {
                let state = synchronizer
                    .write(selection)
                    .ok()
                    .filter(|state| !state.is_empty())?;
                Some(Outgoing {
                    node,
                    id,
                    mask,
                    state,
                })
            };
            let mask = synchronizer.undelivered(peer);
            syncs.extend(outgoing(Selection::Always, None));
            deltas.extend(outgoing(Selection::Changed(mask), Some(mask)));
        }
        if !sees_any {
            return Ok(());
        }
        let counter = self.replication.sync_counters.entry(peer).or_default();
        *counter = counter.wrapping_add(1);
        let counter = *counter;

        // A sync that fits one datagram is not lost with another.
        let datagram = self
            .link(peer)
            .and_then(|link| host.max_unfragmented(link))
            .unwrap_or(0);
        let mut outcome = Ok(());
        for batch in batches(&syncs, datagram.min(self.network.max_packet())) {
            let entries = batch.iter().map(Outgoing::entry).collect();
            outcome = outcome.and(self.send_update(
                host,
                peer,
                Transfer::UNRELIABLE,
                &Update::Sync { counter, entries },
                Policy::Drop,
            ));
        }
        for batch in batches(&deltas, MAX_DELTA.min(self.network.max_packet())) {
            let entries = batch.iter().map(Outgoing::entry).collect();
            let sent = self.send_update(
                host,
                peer,
                Transfer::RELIABLE,
                &Update::Delta(entries),
                Policy::Report,
            );
            for delta in batch.iter().filter(|_| sent.is_ok()) {
                self.replication
                    .synchronizers
                    .entry(delta.node)
                    .and_modify(|state| state.mark_delivered(peer));
            }
            outcome = outcome.and(sent);
        }
        outcome
    }

    /// The number that `peer` knows a synchronizer by. One that no spawn of ours announced goes by
    /// its path, and has none until the peer has confirmed that.
    fn wire_id_for(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        peer: Id,
        node: NodeId,
    ) -> Result<Option<u32>, SendError> {
        if let Some((by, id)) = self.replication.synchronizers[&node].net_id
            && by == self.id()
        {
            return Ok(Some(id));
        }
        self.announce_to(host, peer, node, Policy::Report)?;
        let is_known = matches!(
            self.path_state(peer, node),
            Some(PathState::Confirmed | PathState::Mismatched)
        );
        Ok(self
            .nodes
            .cached(node)
            .filter(|_| is_known)
            .map(|(_, id)| BY_PATH | id))
    }

    pub(super) fn send_update(
        &mut self,
        host: &mut impl Transport<Peer = P>,
        peer: Id,
        transfer: Transfer,
        update: &Update<'_>,
        policy: Policy,
    ) -> Result<(), SendError> {
        self.network.send(
            host,
            Target::Peer(peer),
            transfer,
            &Message::Replication(&update.to_bytes()?),
            policy,
        )
    }
}

/// Splits `entries` into packets of at most `limit` bytes. One that is longer goes alone.
fn batches(mut entries: &[Outgoing], limit: usize) -> impl Iterator<Item = &[Outgoing]> {
    core::iter::from_fn(move || {
        let mut len = Envelope::RELAY_LEN + Update::HEADER_LEN;
        let fitting = entries.iter().take_while(|next| {
            len += next.entry().wire_len();
            len <= limit
        });
        let count = fitting.count().max(1);
        entries.split_off(..count)
    })
}
