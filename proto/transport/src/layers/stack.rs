//! Takes a datagram through each layer that its host has on.

use super::KeyStore;
use super::outcome::Outcome;
use super::repairs::Repairs;
use crate::address::PackedRoute;
use crate::clock::Deadline;
use crate::compression::Compression;
use crate::connection::{Holds, Peer, State, Written, read_commands, write_commands};
use crate::features::IfFec;
use crate::options::ConnectOptions;
use crate::params::Extensions;
use crate::receive::Sink;
use crate::stats::DropCause;
use crate::wakeups::{Due, Timer};
use crate::wire::envelope::{Content, HEADER_LEN, UNGROUPED_SLACK, is_envelope};
use crate::wire::{Header, NO_SLOT, Writer};

pub(crate) struct Layers<'m> {
    pub(crate) compression: Compression<'m>,
    pub(crate) repairs: IfFec<Option<Repairs<'m>>>,
    pub(crate) keys: Option<KeyStore<'m>>,
}

impl Layers<'_> {
    pub(crate) fn new() -> Self {
        Self {
            compression: Compression::none(),
            repairs: IfFec::new(None),
            keys: None,
        }
    }

    /// Whether a dial would be encrypted exactly if the host or its options ask for that.
    pub(crate) fn suit(&self, options: &ConnectOptions) -> bool {
        KeyStore::suits(self.keys.as_ref(), options)
    }

    pub(crate) fn on_dial(&mut self, slot: u16, options: &ConnectOptions) {
        if let Some(keys) = &mut self.keys {
            keys.on_dial(slot, options);
        }
    }

    /// Forgets a connection that has sent its last datagram.
    pub(crate) fn clear(&mut self, slot: u16) {
        if let Some(Some(repairs)) = self.repairs.get_mut() {
            repairs.clear(slot);
        }
        if let Some(keys) = &mut self.keys {
            keys.clear(slot);
        }
    }

    /// Whether peers name a connection by its slot here, so that it is found from any address.
    pub(crate) fn names_slots(&self) -> bool {
        self.keys.is_some()
    }

    /// What `peer`'s datagrams call their connection.
    pub(crate) fn remote_id(&self, peer: &Peer<'_, '_>) -> u16 {
        let slot = self
            .keys
            .as_ref()
            .and_then(|keys| keys.remote_slot(peer.cx.slot));
        slot.unwrap_or(peer.identity().framing.remote_slot)
    }

    /// The slot that `datagram` names, if it is of a kind that does.
    pub(crate) fn slot_named_by(&self, datagram: &[u8]) -> Option<u16> {
        let slot = u16::from_be_bytes(*datagram.first_chunk()?);
        (self.names_slots() && is_envelope(datagram) && slot & NO_SLOT != NO_SLOT).then_some(slot)
    }

    /// Whether `peer` has proved itself too lately for a new handshake from its port to end it.
    pub(crate) fn vouches_for(&mut self, peer: &mut Peer<'_, '_>) -> bool {
        self.keys
            .as_mut()
            .is_some_and(|keys| keys.vouches_for(peer))
    }

    /// Unwraps a datagram that came by `route`, and has `peer` read its commands.
    pub(crate) fn read(
        &mut self,
        peer: &mut Peer<'_, '_>,
        route: &PackedRoute,
        datagram: &[u8],
        sink: &mut Sink<'_>,
    ) -> Outcome {
        let repairs_it = self.repairs.get().is_some() && peer.cx.params.has(Extensions::REPAIR);
        if (self.keys.is_some() || repairs_it) && is_envelope(datagram) {
            return self.read_envelope(peer, route, datagram, sink);
        }
        let opened = peer.identity().framing.open(
            datagram,
            &peer.cx.settings.checksum_function,
            &mut self.compression,
        );
        match (&opened, &mut self.keys) {
            (Ok(opened), None) => read_commands(peer, opened, sink),
            (Ok(opened), Some(keys)) => keys.read_unsealed(peer, opened),
            (Err(DropCause::WrongSession), _) => return Outcome::OtherSession,
            (Err(cause), _) => peer.cx.losses.dropped(*cause),
        }
        Outcome::Read
    }

    fn read_envelope(
        &mut self,
        peer: &mut Peer<'_, '_>,
        route: &PackedRoute,
        envelope: &[u8],
        sink: &mut Sink<'_>,
    ) -> Outcome {
        let (compression, repairs) = (
            &mut self.compression,
            self.repairs.get_mut().and_then(Option::as_mut),
        );
        let read = |peer: &mut Peer<'_, '_>, content: Option<Content<'_>>| {
            read_content(peer, compression, repairs, content, sink)
        };
        if let Some(keys) = &mut self.keys {
            return keys.read_sealed(peer, route, envelope, read);
        }
        match Header::parse(envelope, peer.identity().framing.dialect) {
            Ok((header, content)) if header.session == peer.identity().framing.incoming_session => {
                read(peer, Content::parse(content))
            }
            _ => return Outcome::OtherSession,
        }
        Outcome::Read
    }

    /// Whether no layer has anything to do to `peer`'s datagrams.
    pub(crate) fn leave_bare(&self, peer: &Peer<'_, '_>) -> bool {
        peer.identity().framing.is_bare() && !self.compression.is_on()
    }

    /// Writes `peer`'s next datagram at the front of `buffer`, if it has one that fits.
    // Saves 40 instructions a datagram.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(crate) fn write(
        &mut self,
        peer: &mut Peer<'_, '_>,
        buffer: &mut [u8],
        may_send_data: bool,
    ) -> Option<Written> {
        let len = buffer.len().min(peer.cx.params.agreed_mtu.into());
        let buffer = &mut buffer[..len];
        let written = match self.keys.is_some()
            || self.repairs.get().is_some() && peer.cx.params.has(Extensions::REPAIR)
        {
            true => self.write_with_layers(peer, buffer, may_send_data),
            false => write_bare(peer, &mut self.compression, buffer, 0, may_send_data),
        }?;
        peer.cx.counters.sent(written.len);
        Some(written)
    }

    fn write_with_layers(
        &mut self,
        peer: &mut Peer<'_, '_>,
        buffer: &mut [u8],
        may_send_data: bool,
    ) -> Option<Written> {
        let envelope_len =
            usize::from(peer.cx.params.overhead) - peer.identity().framing.overhead();
        let is_enclosed = match &mut self.keys {
            Some(keys)
                if peer.state() == State::Admitting && !peer.cx.wakeups.is_due(Due::CLOSE) =>
            {
                return keys.write_admission(peer, buffer).map(|len| Written {
                    len,
                    ..Written::default()
                });
            }
            Some(keys) => keys.remote_slot(peer.cx.slot).is_some(),
            // The server's table of handshakes reads no envelopes.
            None => !peer.is_unconfirmed() && peer.state() != State::Closed,
        };
        if !is_enclosed {
            assert!(
                self.keys.is_none() || !peer.state().carries_data(),
                "no message leaves unsealed"
            );
            let room = buffer.len().checked_sub(envelope_len)?;
            let written = write_bare(
                peer,
                &mut self.compression,
                &mut buffer[..room],
                0,
                may_send_data,
            );
            // Nothing but a datagram can be sent yet.
            peer.cx.wakeups.clear(Due::LAYER);
            return written;
        }
        self.time_repairs(peer);
        let content = match peer.cx.wakeups.is_due(Due::LAYER) {
            // A repair can need all of the MTU, and must leave before the next group begins.
            true if buffer.len() < peer.cx.params.agreed_mtu.into() => return None,
            true => self.write_own(peer, &mut buffer[HEADER_LEN..]),
            false => self.write_enclosed(
                peer,
                &mut buffer[HEADER_LEN..],
                envelope_len - HEADER_LEN,
                may_send_data,
            ),
        };
        self.time_repairs(peer);
        content.map(|content| Written {
            len: self.finish_envelope(peer, buffer, content.len),
            ..content
        })
    }

    /// Writes content that is a datagram, and leaves `trailer` bytes of `buffer` for what follows that.
    fn write_enclosed(
        &mut self,
        peer: &mut Peer<'_, '_>,
        buffer: &mut [u8],
        trailer: usize,
        may_send_data: bool,
    ) -> Option<Written> {
        let repairs = self
            .repairs
            .get_mut()
            .and_then(Option::as_mut)
            .filter(|_| peer.cx.params.has(Extensions::REPAIR));
        let slack = if repairs.is_some() {
            UNGROUPED_SLACK
        } else {
            0
        };
        let room = buffer.len().checked_sub(trailer)? + slack;
        let bare = write_bare(
            peer,
            &mut self.compression,
            &mut buffer[..room],
            slack,
            may_send_data,
        )?;
        let (datagram, rest) = buffer.split_at_mut(bare.len);
        // With an empty datagram, just what follows it is written.
        let content = repairs.map_or(Content::Datagram(&[]), |repairs| {
            let (cx, path) = (&peer.cx, &mut *peer.path);
            let label = (bare.holds == Holds::Data).then(|| {
                repairs.protect(
                    cx.slot,
                    cx.params.most_repairs,
                    path.allows_repairs(cx.clock),
                    cx.clock.now,
                    datagram,
                )
            });
            Content::Grouped(&[], label, repairs.loss(cx.slot))
        });
        Some(Written {
            len: bare.len + content.emit(rest),
            ..bare
        })
    }

    /// Writes content that is no datagram: the response to a challenge, or a repair.
    fn write_own(&mut self, peer: &mut Peer<'_, '_>, buffer: &mut [u8]) -> Option<Written> {
        let (cx, path) = (&mut peer.cx, &mut *peer.path);
        cx.wakeups.clear(Due::LAYER);
        if let Some(number) = self
            .keys
            .as_mut()
            .and_then(|keys| keys.take_challenge(cx.slot))
        {
            return Some(Written {
                len: Content::Response(&number).emit(buffer),
                ..Written::default()
            });
        }
        let repair = self.repairs.get_mut()?.as_mut()?.poll_repair(
            cx.slot,
            cx.params.most_repairs,
            cx.clock.now,
        )?;
        let len = Content::Repair(repair).emit(buffer);
        path.on_repair_sent(cx.clock, len as u32);
        cx.losses.repair_sent();
        Some(Written {
            len,
            holds: Holds::Data,
        })
    }

    fn time_repairs(&self, peer: &mut Peer<'_, '_>) {
        let Some(Some(repairs)) = self.repairs.get().filter(|_| peer.state().is_live()) else {
            return;
        };
        let mut deadline = repairs
            .poll_timeout(peer.cx.slot)
            .map_or(Deadline::NEVER, Deadline::at);
        if deadline.fire(peer.cx.clock.now) {
            peer.cx.wakeups.raise(Due::LAYER);
        }
        peer.cx.wakeups.set(Timer::Layer, deadline);
    }

    /// Writes the header before the content and any seal after it, and returns the whole length.
    fn finish_envelope(
        &mut self,
        peer: &Peer<'_, '_>,
        buffer: &mut [u8],
        content_len: usize,
    ) -> usize {
        if let Some(keys) = &mut self.keys {
            return keys.seal(peer.cx.slot, buffer, content_len);
        }
        let framing = &peer.identity().framing;
        let header = Header {
            slot: framing.remote_slot,
            session: framing.outgoing_session,
            compressed: false,
            sent_time: None,
        };
        let fits = header.emit(framing.dialect, &mut Writer::new(&mut buffer[..HEADER_LEN]));
        debug_assert!(fits.is_ok(), "a header without a sent time has two bytes");
        HEADER_LEN + content_len
    }

    /// Writes a whole envelope with `content`, and returns its length.
    pub(crate) fn write_content(
        &mut self,
        peer: &Peer<'_, '_>,
        content: Content<'_>,
        buffer: &mut [u8],
    ) -> usize {
        let len = content.emit(&mut buffer[HEADER_LEN..]);
        self.finish_envelope(peer, buffer, len)
    }
}

/// Writes a datagram without an envelope. See [`write_commands`] for `slack`.
fn write_bare(
    peer: &mut Peer<'_, '_>,
    compression: &mut Compression<'_>,
    buffer: &mut [u8],
    slack: usize,
    may_send_data: bool,
) -> Option<Written> {
    let overhead = peer.identity().framing.overhead();
    let written = write_commands(peer, buffer.get_mut(overhead..)?, slack, may_send_data)?;
    let compression = (written.holds != Holds::Padding).then_some(compression);
    let len = peer.identity().framing.seal(
        &mut buffer[..overhead + written.len],
        peer.cx.clock.millis,
        &peer.cx.settings.checksum_function,
        compression,
    );
    Some(Written { len, ..written })
}

fn read_content(
    peer: &mut Peer<'_, '_>,
    compression: &mut Compression<'_>,
    mut repairs: Option<&mut Repairs<'_>>,
    content: Option<Content<'_>>,
    sink: &mut Sink<'_>,
) {
    let slot = peer.cx.slot;
    match (content, &mut repairs) {
        (Some(Content::Datagram(datagram)), _) => {
            return read_enclosed(peer, compression, datagram, sink);
        }
        (Some(Content::Grouped(datagram, label, loss)), Some(repairs)) => {
            repairs.handle_datagram(slot, datagram, label, loss);
            peer.path.on_loss_report(peer.cx.clock, loss);
            read_enclosed(peer, compression, datagram, sink);
        }
        (Some(Content::Repair(repair)), Some(repairs)) => repairs.handle_repair(slot, repair),
        _ => return peer.cx.losses.dropped(DropCause::Malformed),
    }
    while peer.state().is_live()
        && let Some(rebuilt) = repairs
            .as_mut()
            .and_then(|repairs| repairs.poll_rebuilt(slot))
    {
        peer.cx.losses.datagram_rebuilt();
        read_enclosed(peer, compression, rebuilt, sink);
    }
}

fn read_enclosed(
    peer: &mut Peer<'_, '_>,
    compression: &mut Compression<'_>,
    datagram: &[u8],
    sink: &mut Sink<'_>,
) {
    match peer
        .identity()
        .framing
        .open(datagram, &peer.cx.settings.checksum_function, compression)
    {
        Ok(ref opened) if peer.state() != State::Admitting || KeyStore::admit_by(peer, opened) => {
            read_commands(peer, opened, sink)
        }
        Ok(_) => {}
        Err(cause) => peer.cx.losses.dropped(cause),
    }
}
