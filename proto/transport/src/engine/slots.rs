//! Giving out slots, finding them by address, and taking them back.

use super::Engine;
use super::accept::LABEL_STRIDE;
use crate::Instant;
use crate::address::PackedRoute;

use crate::connection::{Compression, Ending, Framing, Opened, State};
use crate::layers::SEALING_LEN;
use crate::store::Index;
use crate::store::SCALE;
use crate::wire::NO_SLOT;
use crate::{ConnectError, ConnectOptions, DropCause, NoSuchPeer, PackedAddress, PeerId};

/// A connection's last datagram, ready to go. It outlives the connection, so the slot can be used
/// again at once.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct Parting {
    pub(super) route: PackedRoute,
    pub(super) bytes: [u8; 27 + SEALING_LEN],
    pub(super) len: u8,
}

pub(super) type Adopt = for<'a> fn(
    &mut Engine<'_>,
    &PackedRoute,
    u16,
    &'a [u8],
    &'a mut Compression<'_>,
) -> Result<(u16, Opened<'a>), DropCause>;

/// A dial to the broadcast address adopts the first that answers.
fn adopt<'a>(
    engine: &mut Engine<'_>,
    route: &PackedRoute,
    label: u16,
    datagram: &'a [u8],
    compression: &'a mut Compression<'_>,
) -> Result<(u16, Opened<'a>), DropCause> {
    let everyone = route.remote.broadcast();
    let slot = engine
        .find(engine.chance.hash(&everyone, label), &everyone, label)
        .ok_or(DropCause::Foreign)?;
    let session = &engine.connections[usize::from(slot)].session;
    let opened = session.framing.open(datagram, compression)?;
    if session.state != State::Dialling || engine.redirect(slot, route).is_err() {
        return Err(DropCause::Foreign);
    }
    Ok((slot, opened))
}

impl Engine<'_> {
    #[inline]
    pub(crate) fn slot_of(&self, peer: PeerId) -> Result<u16, NoSuchPeer> {
        let connection = self.connections.get(peer.index()).ok_or(NoSuchPeer)?;
        let is_current = connection.history.generation == peer.generation
            && connection.session.state != State::Free;
        if is_current {
            Ok(if SCALE { peer.slot } else { 0 })
        } else {
            Err(NoSuchPeer)
        }
    }

    /// The live connection with this address and label.
    #[inline]
    pub(super) fn find(&self, hash: u16, address: &PackedAddress, label: u16) -> Option<u16> {
        self.by_label.candidates(hash).find(|&slot| {
            let session = &self.connections[usize::from(slot)].session;
            session.label == label && session.route.remote == *address
        })
    }

    fn is_label_free(&self, address: &PackedAddress, label: u16) -> bool {
        let hash = self.chance.hash(address, label);
        self.find(hash, address, label).is_none()
            && self.handshakes.find(hash, address, label).is_none()
    }

    /// `preferred`, or else another label that `address` does not use.
    pub(super) fn free_label(&self, address: &PackedAddress, preferred: u16) -> Option<u16> {
        let labels = core::iter::successors(Some(preferred), |label| {
            Some((label + LABEL_STRIDE) % NO_SLOT)
        });
        labels
            .take(NO_SLOT.into())
            .find(|&label| self.is_label_free(address, label))
    }

    pub(super) fn take_slot(&mut self) -> Option<u16> {
        self.free.pop().or_else(|| {
            let slot =
                Some(self.slots_used).filter(|&slot| usize::from(slot) < self.connections.len())?;
            self.slots_used += 1;
            Some(slot)
        })
    }

    /// Counts a newly occupied slot as live, and lets datagrams find it.
    pub(super) fn enter(&mut self, slot: u16) {
        self.set_indexed(slot, true);
        self.shared.live += 1;
        self.shared.share_bandwidth();
        self.reschedule(slot);
    }

    pub(super) fn set_indexed(&mut self, slot: u16, indexed: bool) {
        let session = &self.connections[usize::from(slot)].session;
        let update = if indexed {
            Index::insert
        } else {
            Index::remove
        };
        update(
            &mut self.by_label,
            self.chance.hash(&session.route.remote, session.label),
            slot,
        );
        if SCALE && self.shared.config.peers_per_address.is_some() && !session.dialled {
            update(
                &mut self.by_machine,
                self.chance.hash(&session.route.remote.machine(), 0),
                slot,
            );
        }
    }

    pub(crate) fn connect(
        &mut self,
        now: Instant,
        route: &PackedRoute,
        options: &ConnectOptions,
    ) -> Result<PeerId, ConnectError> {
        self.advance(now);
        #[cfg(feature = "encryption")]
        if !self.shared.layers.suit(options) {
            return Err(ConnectError::NoKey);
        }
        let slot = self.take_slot().ok_or(ConnectError::NoFreeSlot)?;
        // As in stock ENet the label is the slot, which lets a server see that we have restarted.
        let Some(label) = self.free_label(&route.remote, slot) else {
            self.free.push(slot);
            return Err(ConnectError::NoFreeSlot);
        };
        let framing = Framing::new(
            options.dialect,
            self.shared.config.checksum,
            self.chance.next(),
        );
        let mut peer = self.peer(slot);
        peer.session.framing = framing;
        peer.occupy(route, label, options.data);
        peer.dial(options);
        self.adopt = Some(adopt);
        self.enter(slot);
        self.settle(slot);
        Ok(self.connections[usize::from(slot)].id(slot))
    }

    /// Points a dial that has had no answer at another address.
    pub(crate) fn redirect(&mut self, slot: u16, route: &PackedRoute) -> Result<(), NoSuchPeer> {
        let session = &self.connections[usize::from(slot)].session;
        let is_same = session.route.remote == route.remote;
        if session.state != State::Dialling
            || !(is_same || self.is_label_free(&route.remote, session.label))
        {
            return Err(NoSuchPeer);
        }
        self.set_indexed(slot, false);
        self.connections[usize::from(slot)].session.route = *route;
        self.set_indexed(slot, true);
        Ok(())
    }

    /// Ends a live connection. Its slot stays until the program has taken its events.
    pub(crate) fn end(&mut self, slot: u16, ending: &Ending) {
        let mut bytes = [0; _];
        let mut peer = self.peer(slot);
        let (route, len) = (peer.session.route, peer.write_farewell(ending, &mut bytes));
        #[cfg(feature = "encryption")]
        let len = len.map(|len| peer.seal_farewell(&mut bytes, len));
        let is_unheard_of = peer.session.state.is_admitting() && !peer.session.dialled;
        peer.end(ending);
        if let Some(len) = len {
            self.partings[usize::from(slot)] = Parting {
                route,
                bytes,
                len: len as u8,
            };
            self.parting.push(slot);
        }
        self.set_indexed(slot, false);
        let session = &self.connections[usize::from(slot)].session;
        if SCALE && !session.dialled {
            let hash = self.chance.hash(&session.route.remote, session.label);
            self.departed.note(hash, &session.framing);
        }
        self.timers.clear(slot);
        self.shared.live -= 1;
        self.shared.share_bandwidth();
        if is_unheard_of {
            return self.vacate(slot);
        }
        self.announce(slot);
    }

    /// Frees a closed slot whose last event has been taken.
    pub(super) fn vacate(&mut self, slot: u16) {
        let connection = &mut self.connections[usize::from(slot)];
        if let (Some(total), Some(own)) = (self.counters.get_mut(), connection.counters.get()) {
            total.add(own);
        }
        let mut history = connection.history;
        history.generation = history.generation.wrapping_add(1);
        bytemuck::write_zeroes(connection);
        connection.history = history;
        self.free.push(slot);
    }
}
