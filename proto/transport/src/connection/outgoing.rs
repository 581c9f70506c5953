//! Writes a connection's next datagram.

use super::lifecycle::CLOSE_PATIENCE;
use super::{Compression, Ending, Farewell, Peer, State};
use crate::DisconnectReason;
use crate::context::{Agreed, Terms};
use crate::wire::extension::{self, Extension};
use crate::wire::{Body, BufferFull, CONTROL_CHANNEL, Command, Writer};

/// Room for every control command that can be due at once.
const CONTROL_ROOM: usize = 48;
/// A close is tried at least this often before it is given up.
const CLOSE_ATTEMPTS: u32 = 8;

/// A datagram that has been written.
#[derive(Clone, Copy)]
pub(crate) struct Written {
    pub(crate) len: usize,
    pub(crate) has_data: bool,
}

impl Peer<'_, '_> {
    /// Whether anything but messages is due.
    #[inline]
    fn has_business(&self) -> bool {
        let (session, liveness) = (&*self.session, &self.session.liveness);
        match session.state {
            State::Free | State::Closed => false,
            State::Dialling => session.control.due,
            #[cfg(feature = "encryption")]
            State::Admitting => session.control.due,
            State::Closing => {
                session.control.due || session.owes_confirmation || self.receiver.acks.due
            }
            State::Open | State::Draining => {
                session.control.due
                    | session.owes_confirmation
                    | self.receiver.acks.due
                    | liveness.ping_due
                    | liveness.is_probe_due()
            }
        }
    }

    #[inline]
    pub(crate) fn wants_to_send(&self) -> bool {
        self.sender.wants_to_send() || self.has_business() || self.session.errand.is_due()
    }

    /// Writes at most one datagram of at most the MTU into `buffer`.
    #[inline]
    pub(crate) fn write_datagram(
        &mut self,
        buffer: &mut [u8],
        may_send_data: bool,
        compression: &mut Compression<'_>,
    ) -> Option<Written> {
        #[cfg(any(feature = "encryption", feature = "fec"))]
        if self.cx.terms.has_envelopes() {
            return self.write_envelope(buffer, may_send_data, compression);
        }
        self.write_bare(buffer, may_send_data, compression)
    }

    #[inline]
    pub(super) fn write_bare(
        &mut self,
        buffer: &mut [u8],
        may_send_data: bool,
        compression: &mut Compression<'_>,
    ) -> Option<Written> {
        let (overhead, limit) = (
            self.session.framing.overhead(),
            buffer.len().min(self.cx.terms.mtu.into()),
        );
        let mut writer = Writer::new(buffer.get_mut(overhead..limit)?);
        let (mut wants_ack, mut is_probe, mut has_data) = (false, false, false);
        if self.has_business() {
            (wants_ack, is_probe) = self.write_business(&mut writer, limit).unwrap_or_default();
        }
        // While data is stalled, perhaps for its length, pings and acks must not share its fate.
        let travels_alone =
            cfg!(feature = "adaptive") && self.sender.flight.stalled && writer.position() > 0;
        if may_send_data && !travels_alone && self.sender.wants_to_send() {
            let before = writer.position();
            wants_ack |= self
                .sender
                .fill(self.outbound, &mut self.cx, self.path, &mut writer);
            has_data = writer.position() > before;
            if cfg!(feature = "extensions")
                && has_data
                && !self.receiver.acks.is_empty()
                && !self.sender.flight.stalled
            {
                self.receiver
                    .write_acks(self.inbound, &mut self.cx, &mut writer);
            }
        }
        if writer.position() == 0 {
            return None;
        }
        self.sender.flight.next_order =
            self.sender.flight.next_order.wrapping_add(wants_ack.into());
        let end = overhead + writer.position();
        let len = self.session.framing.seal(
            &mut buffer[..end],
            self.cx.shared.clock.millis,
            (!is_probe).then_some(compression),
        );
        self.cx.counters.sent(len);
        Some(Written { len, has_data })
    }

    /// Returns whether an ack is wanted, and whether the datagram is now padded to the MTU.
    fn write_business(
        &mut self,
        writer: &mut Writer<'_>,
        limit: usize,
    ) -> Result<(bool, bool), BufferFull> {
        let is_dialling = self.session.state == State::Dialling;
        // A stock server reads no further if another ack comes before the handshake's.
        if (is_dialling || self.session.owes_confirmation || self.session.unconfirmed)
            && let Some(dialler) = self.cx.shared.dialler
        {
            (dialler.write_handshake)(self, writer)?;
        }
        if is_dialling {
            return Ok((false, false));
        }
        if !self.receiver.acks.is_empty() {
            self.receiver.write_acks(self.inbound, &mut self.cx, writer);
        }
        if writer.room() < CONTROL_ROOM {
            return Ok((false, false));
        }
        let before = writer.position();
        if self.session.control.due {
            self.write_attempt(writer)?;
        }
        if self.session.state == State::Closing {
            return Ok((false, false));
        }
        if core::mem::take(&mut self.session.liveness.ping_due) {
            self.write_control(Body::Ping, writer)?;
            self.cx.counters.update(|stats| stats.pings_sent += 1);
        }
        let is_probe = self.session.liveness.is_probe_due()
            && writer.position() == 0
            && limit == usize::from(self.cx.terms.mtu - self.cx.terms.envelope_len());
        if is_probe {
            let sequence = self.write_control(Body::Ping, writer)?;
            self.cx.counters.update(|stats| stats.pings_sent += 1);
            self.session.liveness.probe_due = false;
            self.session.liveness.on_probe_sent(sequence);
            writer.claim(writer.room())?.fill(0);
        } else if self.session.liveness.is_probe_due() {
            // The probe needs a datagram to itself, and cannot wait for a confirmation.
            self.session.unconfirmed = false;
        }
        Ok((writer.position() > before, is_probe))
    }

    fn write_control(
        &mut self,
        body: Body<'_>,
        writer: &mut Writer<'_>,
    ) -> Result<crate::wire::Sequence, BufferFull> {
        self.session.control.write(
            &self.cx.shared.clock,
            self.sender.flight.next_order,
            body,
            writer,
        )
    }

    /// Writes DISCONNECT, or the settings that are unacked.
    fn write_attempt(&mut self, writer: &mut Writer<'_>) -> Result<(), BufferFull> {
        let is_closing = self.session.state == State::Closing;
        let longest_wait = if is_closing {
            CLOSE_PATIENCE / CLOSE_ATTEMPTS
        } else {
            u32::MAX
        };
        self.session
            .control
            .attempt(&self.cx.shared.clock, self.path.rtt(), longest_wait);
        if is_closing {
            write_reason(self.cx.terms, self.session.reason, writer)?;
            self.write_control(Body::Disconnect(self.session.disconnect_data), writer)?;
        }
        if cfg!(feature = "adaptive") && self.session.control.bandwidth_unacked {
            self.write_control(
                Body::BandwidthLimit(self.cx.shared.bandwidth_implying_window()),
                writer,
            )?;
        }
        if cfg!(feature = "adaptive") && self.session.control.throttle_unacked {
            self.write_control(Body::ThrottleConfigure(self.path.throttle()), writer)?;
        }
        Ok(())
    }

    /// Writes the last datagram of a connection that is ending, and returns its length.
    pub(crate) fn write_farewell(&mut self, ending: &Ending, buffer: &mut [u8]) -> Option<usize> {
        let overhead = self.session.framing.overhead();
        let mut writer = Writer::new(buffer.get_mut(overhead..)?);
        match ending.farewell {
            _ if self.session.state == State::Dialling => return None,
            Farewell::Nothing => return None,
            Farewell::Ack(sequence, sent_time) => {
                Command::ack(CONTROL_CHANNEL, sequence, sent_time)
                    .emit_control(&mut writer)
                    .ok()?
            }
            Farewell::Disconnect => ending.write_disconnect(self.cx.terms, &mut writer).ok()?,
        }
        let end = overhead + writer.position();
        Some(
            self.session
                .framing
                .seal(&mut buffer[..end], self.cx.shared.clock.millis, None),
        )
    }
}

impl Ending {
    /// Writes the DISCONNECT that wants no ack.
    pub(crate) fn write_disconnect(
        &self,
        terms: &Terms,
        writer: &mut Writer<'_>,
    ) -> Result<(), BufferFull> {
        write_reason(terms, self.reason, writer)?;
        Command::disconnect_now(self.data).emit_control(writer)
    }
}

fn write_reason(
    terms: &Terms,
    reason: DisconnectReason,
    writer: &mut Writer<'_>,
) -> Result<(), BufferFull> {
    if terms.has(Agreed::CloseReason) && reason != DisconnectReason::Local {
        extension::begin(Extension::CLOSE_REASON, 1, writer)?.array([reason as u8]);
    }
    Ok(())
}
