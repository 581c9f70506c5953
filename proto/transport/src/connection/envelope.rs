//! Puts a connection's datagrams in envelopes, and sends the envelopes that hold something else.

use super::outgoing::Written;
use super::{Compression, Peer, State};
use crate::clock::Alarm;
use crate::context::Agreed;
use crate::layers::{Content, HEADER_LEN, Pending};
use crate::wire::{Header, Writer};

impl Peer<'_, '_> {
    /// As [`write_datagram`](Self::write_datagram), for a connection with envelopes.
    #[inline(never)]
    pub(super) fn write_envelope(
        &mut self,
        buffer: &mut [u8],
        may_send_data: bool,
        compression: &mut Compression<'_>,
    ) -> Option<Written> {
        let limit = buffer.len().min(self.cx.terms.mtu.into());
        let room = limit.checked_sub(self.cx.terms.envelope_len().into())?;
        self.review_errands();
        let written = match self.session.state {
            State::Closed => return None,
            #[cfg(feature = "encryption")]
            State::Admitting => return self.write_admission(buffer),
            // A repair can need all of the MTU, and must leave before the next group begins.
            _ if self.session.errand.is_due() && limit < usize::from(self.cx.terms.mtu) => {
                return None;
            }
            _ if self.session.errand.is_due() => self.write_errand(buffer),
            // The server's table of handshakes reads no envelopes. Keys show that it is past that.
            _ if self.session.unconfirmed && !self.cx.terms.has(Agreed::Encryption) => {
                self.write_bare(&mut buffer[..room], may_send_data, compression)
            }
            _ => {
                let bare = self.write_bare(
                    &mut buffer[HEADER_LEN..][..room],
                    may_send_data,
                    compression,
                )?;
                Some(self.enclose(buffer, bare))
            }
        };
        self.review_errands();
        written
    }

    /// Finishes the envelope around a datagram that lies after the header's place.
    fn enclose(&mut self, buffer: &mut [u8], bare: Written) -> Written {
        let (_datagram, rest) = buffer[HEADER_LEN..].split_at_mut(bare.len);
        // With an empty datagram, just what follows it is written.
        let content = Content::Datagram(&[]);
        #[cfg(feature = "fec")]
        let content = match &mut self.cx.shared.layers.repairs {
            Some(repairs) if self.cx.terms.has(Agreed::Repair) => {
                let (slot, most, now) = (
                    self.cx.slot,
                    self.cx.terms.most_repairs,
                    self.cx.shared.clock.now,
                );
                let wanted = self.path.allows_repairs(&self.cx.shared.clock);
                let label = bare
                    .has_data
                    .then(|| repairs.protect(slot, most, wanted, now, _datagram));
                Content::Grouped(&[], label, repairs.loss(slot))
            }
            _ => content,
        };
        let content_len = bare.len + content.emit(rest);
        let len = self.finish_envelope(buffer, content_len);
        self.cx
            .counters
            .update(|stats| stats.bytes_sent += (len - bare.len) as u64);
        Written { len, ..bare }
    }

    fn write_errand(&mut self, buffer: &mut [u8]) -> Option<Written> {
        let mut written = None;
        #[cfg(feature = "encryption")]
        if let Some(number) = self.keys().and_then(|keys| keys.challenge.take()) {
            let len = Content::Response(&number).emit(&mut buffer[HEADER_LEN..]);
            written = Some(Written {
                len,
                has_data: false,
            });
        }
        #[cfg(feature = "fec")]
        if written.is_none() {
            written = self.write_repair(&mut buffer[HEADER_LEN..]);
        }
        let content = written?;
        let len = self.finish_envelope(buffer, content.len);
        self.cx.counters.sent(len);
        Some(Written { len, ..content })
    }

    #[cfg(feature = "fec")]
    fn write_repair(&mut self, buffer: &mut [u8]) -> Option<Written> {
        let (repairs, clock) = (
            self.cx.shared.layers.repairs.as_mut()?,
            &self.cx.shared.clock,
        );
        let repair = repairs.poll_repair(self.cx.slot, self.cx.terms.most_repairs, clock.now)?;
        let len = Content::Repair(repair).emit(buffer);
        self.path.on_repair_sent(clock, len as u32);
        self.cx.counters.update(|stats| stats.repairs_sent += 1);
        Some(Written {
            len,
            has_data: true,
        })
    }

    /// Notes when [`write_errand`](Self::write_errand) next has something.
    pub(crate) fn review_errands(&mut self) {
        let mut alarm = Alarm::NEVER;
        #[cfg(feature = "fec")]
        if let Some(repairs) = &self.cx.shared.layers.repairs {
            alarm = repairs.poll_timeout(self.cx.slot).map_or(alarm, Alarm::at);
        }
        #[cfg(feature = "encryption")]
        if self
            .keys()
            .is_some_and(|keys| keys.challenge.get().is_some())
        {
            alarm = Alarm::at(self.cx.shared.clock.now);
        }
        let due = alarm.fire(self.cx.shared.clock.now);
        if let Some(errand) = self.session.errand.get_mut() {
            *errand = Pending { alarm, due };
        }
    }

    /// Writes the header before the content and any seal after it, and returns the whole length.
    pub(super) fn finish_envelope(&mut self, buffer: &mut [u8], content_len: usize) -> usize {
        let framing = self.session.framing;
        let (header, _rest) = buffer.split_at_mut(HEADER_LEN);
        #[cfg(feature = "encryption")]
        if let Some(keys) = self.keys() {
            assert!(
                keys.keyed,
                "nothing is sealed before the handshake has given keys"
            );
            header.copy_from_slice(&keys.remote_slot.to_be_bytes());
            let (content, rest) = _rest.split_at_mut(content_len);
            let seal = keys.session.seal(header, content);
            rest[..seal.len()].copy_from_slice(&seal);
            return HEADER_LEN + content_len + seal.len();
        }
        debug_assert!(!self.cx.terms.has(Agreed::Encryption));
        let (slot, session) = (framing.remote_slot, framing.outgoing_session);
        let fits = Header {
            slot,
            session,
            compressed: false,
            sent_time: None,
        }
        .emit(framing.dialect, &mut Writer::new(header));
        debug_assert!(fits.is_ok(), "a header without a sent time has two bytes");
        HEADER_LEN + content_len
    }

    /// Writes a whole envelope, and returns its length.
    #[cfg(feature = "encryption")]
    pub(crate) fn write_content(&mut self, content: Content<'_>, buffer: &mut [u8]) -> usize {
        let len = content.emit(&mut buffer[HEADER_LEN..]);
        self.finish_envelope(buffer, len)
    }

    /// Seals the last datagram, of `len` bytes at the front of `buffer`, if there are keys.
    #[cfg(feature = "encryption")]
    pub(crate) fn seal_farewell(&mut self, buffer: &mut [u8], len: usize) -> usize {
        if !self.keys().is_some_and(|keys| keys.keyed) {
            return len;
        }
        buffer.copy_within(..len, HEADER_LEN);
        let len = len + Content::Datagram(&[]).emit(&mut buffer[HEADER_LEN + len..]);
        self.finish_envelope(buffer, len)
    }
}
