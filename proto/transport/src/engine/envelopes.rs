//! Opens envelopes, and hands on what they hold.

use super::Engine;
use crate::DropCause;
use crate::address::PackedRoute;
use crate::connection::{Compression, Ending, State};
use crate::layers::Content;

impl Engine<'_> {
    /// Handles an envelope without a seal, and returns its slot if it has one.
    #[cfg(feature = "fec")]
    #[inline(never)]
    pub(super) fn on_open_envelope(
        &mut self,
        route: &PackedRoute,
        envelope: &[u8],
        compression: &mut Compression<'_>,
    ) -> Option<u16> {
        let (header, content) = crate::wire::Header::parse(envelope, crate::Dialect::Stock).ok()?;
        let slot = self.find(
            self.chance.hash(&route.remote, header.slot),
            &route.remote,
            header.slot,
        )?;
        let connection = &self.connections[usize::from(slot)];
        if !connection.terms.has_envelopes()
            || header.session != connection.session.framing.incoming_session
        {
            return None;
        }
        self.on_content(slot, Content::parse(content), compression);
        Some(slot)
    }

    /// Handles an envelope for a host that encrypts. Its address does not matter to finding it.
    #[cfg(feature = "encryption")]
    #[inline(never)]
    pub(super) fn on_sealed_envelope(
        &mut self,
        route: &PackedRoute,
        envelope: &[u8],
        compression: &mut Compression<'_>,
        filter: super::Filter<'_>,
    ) -> Result<u16, DropCause> {
        use crate::layers::HEADER_LEN;
        use crate::secure::session::OpenError;

        let (header, sealed) = envelope
            .split_first_chunk::<HEADER_LEN>()
            .ok_or(DropCause::Foreign)?;
        let slot = u16::from_be_bytes(*header);
        let keys = self
            .shared
            .layers
            .vault
            .as_mut()
            .and_then(|vault| vault.keys.get_mut(usize::from(slot)));
        let keys = keys.filter(|keys| keys.keyed).ok_or(DropCause::Foreign)?;
        let connection = &mut self.connections[usize::from(slot)];
        let is_elsewhere = connection.session.route.remote != route.remote;

        let mut copy = [0; crate::wire::MAX_MTU];
        let copy = copy.get_mut(..sealed.len()).ok_or(DropCause::Foreign)?;
        copy.copy_from_slice(sealed);
        let opened = match keys.session.open(header, copy) {
            Ok(opened) => opened,
            Err(OpenError::Forged) if is_elsewhere => return Err(DropCause::Foreign),
            Err(error) => {
                connection.counters.dropped(if error == OpenError::Forged {
                    DropCause::Unauthentic
                } else {
                    DropCause::Duplicate
                });
                return Ok(slot);
            }
        };
        keys.heard = self.shared.clock.now;

        match Content::parse(opened.body) {
            Some(Content::Response(number)) => self.on_response(slot, route, number, filter),
            content => {
                if is_elsewhere && opened.newest {
                    self.challenge(slot, route);
                }
                self.on_content(slot, content, compression);
            }
        }
        Ok(slot)
    }

    fn on_content(
        &mut self,
        slot: u16,
        content: Option<Content<'_>>,
        compression: &mut Compression<'_>,
    ) {
        match content {
            Some(Content::Datagram(datagram)) => self.on_enclosed(slot, datagram, compression),
            #[cfg(feature = "fec")]
            Some(Content::Grouped(datagram, label, loss)) => {
                if let Some(repairs) = &mut self.shared.layers.repairs {
                    repairs.handle_datagram(slot, datagram, label, loss);
                }
                self.connections[usize::from(slot)]
                    .path
                    .on_loss_report(&self.shared.clock, loss);
                self.on_enclosed(slot, datagram, compression);
                self.deliver_rebuilt(slot, compression);
            }
            #[cfg(feature = "fec")]
            Some(Content::Repair(repair)) => {
                if let Some(repairs) = &mut self.shared.layers.repairs {
                    repairs.handle_repair(slot, repair);
                }
                self.deliver_rebuilt(slot, compression);
            }
            #[cfg(feature = "encryption")]
            Some(Content::Token(token)) if self.shared.layers.encrypts() => {
                let accepting = self.accepting;
                let outcome = self.peer(slot).on_token(token, accepting);
                self.conclude(slot, outcome);
            }
            #[cfg(feature = "encryption")]
            Some(Content::Challenge(number)) => self.on_challenge(slot, number),
            _ => self.connections[usize::from(slot)]
                .counters
                .dropped(DropCause::Malformed),
        }
    }

    fn on_enclosed(&mut self, slot: u16, datagram: &[u8], compression: &mut Compression<'_>) {
        let mut peer = self.peer(slot);
        debug_assert!(!matches!(peer.session.state, State::Free | State::Closed));
        let outcome = match peer.session.framing.open(datagram, compression) {
            #[cfg(feature = "encryption")]
            Ok(opened) => peer.receive_enclosed(&opened),
            #[cfg(not(feature = "encryption"))]
            Ok(opened) => peer.receive(&opened),
            Err(cause) => return peer.cx.counters.dropped(cause),
        };
        self.conclude(slot, outcome);
    }

    /// A connection that ends meanwhile has its coder cleared, which ends this too.
    #[cfg(feature = "fec")]
    fn deliver_rebuilt(&mut self, slot: u16, compression: &mut Compression<'_>) {
        while let Some(rebuilt) = self
            .shared
            .layers
            .repairs
            .as_mut()
            .and_then(|repairs| repairs.poll_rebuilt(slot))
        {
            let mut copy = [0; crate::wire::MAX_MTU];
            let copy = &mut copy[..rebuilt.len()];
            copy.copy_from_slice(rebuilt);
            self.connections[usize::from(slot)]
                .counters
                .update(|stats| stats.datagrams_rebuilt += 1);
            self.on_enclosed(slot, copy, compression);
        }
    }

    pub(super) fn conclude(&mut self, slot: u16, outcome: Result<(), Ending>) {
        match outcome {
            Ok(()) => self.settle(slot),
            Err(ending) => self.end(slot, &ending),
        }
    }
}
