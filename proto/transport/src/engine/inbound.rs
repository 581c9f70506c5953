//! Finds out whose a datagram is.

use super::{Engine, Filter};
use crate::Instant;
use crate::address::PackedRoute;
use crate::connection::{Compression, Opened, State, Step};
#[cfg(any(feature = "encryption", feature = "fec"))]
use crate::layers;

use crate::wire::{Header, MAX_MTU, NO_SLOT};
use crate::{DropCause, Received};

/// Stock ENet with a checksum can overshoot its MTU by four bytes.
const LONGEST_DATAGRAM: usize = MAX_MTU + 4;

impl Engine<'_> {
    #[cfg_attr(target_os = "none", inline(never))]
    pub(crate) fn handle_datagram(
        &mut self,
        now: Instant,
        route: &PackedRoute,
        datagram: &[u8],
        compression: &mut Compression<'_>,
        filter: Filter<'_>,
    ) -> Received {
        self.advance(now);
        let outcome = match Header::slot_of(datagram) {
            Some(_) if datagram.len() > LONGEST_DATAGRAM => Err(DropCause::Foreign),
            #[cfg(feature = "encryption")]
            Some(..NO_SLOT) if self.shared.layers.encrypts() && layers::is_envelope(datagram) => {
                self.on_sealed_envelope(route, datagram, compression, filter)
                    .map(Some)
            }
            Some(NO_SLOT) => self
                .on_connect(route, datagram, compression, filter)
                .map(|()| None),
            Some(label) => self.on_labelled(route, label, datagram, compression),
            None => Err(DropCause::Foreign),
        };
        match outcome {
            Ok(Some(slot)) if !self.was_turned_away(slot) => {
                self.connections[usize::from(slot)]
                    .counters
                    .received(datagram.len());
                Received::Enet
            }
            Ok(_) => {
                self.counters.received(datagram.len());
                Received::Enet
            }
            Err(cause) => {
                self.counters.dropped(cause);
                Received::Foreign
            }
        }
    }

    /// A client that fails its admission leaves its slot at once.
    #[inline]
    fn was_turned_away(&self, slot: u16) -> bool {
        self.shared.layers.encrypts()
            && self.connections[usize::from(slot)].session.state == State::Free
    }

    /// Returns the slot that the datagram was for, or `None` if it was for a handshake.
    #[inline]
    fn on_labelled(
        &mut self,
        route: &PackedRoute,
        label: u16,
        datagram: &[u8],
        compression: &mut Compression<'_>,
    ) -> Result<Option<u16>, DropCause> {
        #[cfg(feature = "fec")]
        if layers::is_envelope(datagram)
            && let Some(slot) = self.on_open_envelope(route, datagram, compression)
        {
            return Ok(Some(slot));
        }
        let hash = self.chance.hash(&route.remote, label);
        let connected = self.find(hash, &route.remote, label);
        if let Some(slot) = connected {
            let connection = &mut self.connections[usize::from(slot)];
            match connection.session.framing.open(datagram, compression) {
                Ok(opened) => self.deliver(slot, &opened),
                // A client that has restarted has the same label, and another session.
                Err(DropCause::WrongSession) => {
                    return self.on_unconnected(route, label, datagram, compression, connected);
                }
                Err(cause) => connection.counters.dropped(cause),
            }
            return Ok(connected);
        }
        self.on_unconnected(route, label, datagram, compression, None)
    }

    #[cold]
    fn on_unconnected(
        &mut self,
        route: &PackedRoute,
        label: u16,
        datagram: &[u8],
        compression: &mut Compression<'_>,
        predecessor: Option<u16>,
    ) -> Result<Option<u16>, DropCause> {
        let hash = self.chance.hash(&route.remote, label);
        let (slot, opened) = if let Some(entry) = self.handshakes.find(hash, &route.remote, label) {
            let opened = self
                .handshakes
                .get(entry)
                .framing
                .open(datagram, compression)?;
            (
                self.confirm(entry, &opened, datagram.len(), predecessor),
                opened,
            )
        } else if predecessor.is_some() {
            return Err(DropCause::WrongSession);
        } else {
            let (slot, opened) =
                self.adopt.ok_or(DropCause::Foreign)?(self, route, label, datagram, compression)?;
            (Some(slot), opened)
        };
        if let Some(slot) = slot {
            self.deliver(slot, &opened);
        }
        Ok(slot)
    }

    fn deliver(&mut self, slot: u16, datagram: &Opened<'_>) {
        #[cfg(feature = "encryption")]
        if self.shared.layers.encrypts() {
            let outcome = self.peer(slot).receive_unsealed(datagram);
            return self.conclude(slot, outcome);
        }
        let mut peer = self.peer(slot);
        let step = peer
            .receive(datagram)
            .map_or_else(Step::End, |()| peer.next_step());
        self.take_step(slot, step);
    }
}
