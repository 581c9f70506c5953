//! Acts on the commands of one datagram.

use super::{Ending, Farewell, Opened, Peer, State};
use crate::context::Agreed;
use crate::receive::Arrival;
use crate::send::AckBatch;
use crate::wire::extension::{AckSummary, Extension};
use crate::wire::{Body, CONTROL_CHANNEL, Carrier, Command, Commands, ParseError, Sequence};
use crate::{Delivery, DisconnectReason, DropCause};

/// The most commands that the ranges of one datagram may make us look up.
const MOST_RANGED_ACKS: u32 = 8192;

/// Why the rest of a datagram is not read.
pub(super) enum Halt {
    Dropped(DropCause),
    Ended(Ending),
}

pub(super) const MALFORMED: Halt = Halt::Dropped(DropCause::Malformed);

/// What one datagram's commands add up to.
#[derive(Default)]
pub(super) struct Reading {
    sent_time: Option<u16>,
    acks: AckBatch,
    ranged_acks: u32,
    /// The commands that want acks, and their payload.
    commands: u32,
    bytes: u32,
    /// The code that the peer gives for the DISCONNECT to come.
    pub(super) close_reason: Option<u8>,
}

impl Peer<'_, '_> {
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(crate) fn receive(&mut self, datagram: &Opened<'_>) -> Result<(), Ending> {
        let mut reading = Reading {
            sent_time: datagram.header.sent_time,
            acks: AckBatch::new(self.path),
            ..Reading::default()
        };
        let mut commands = Commands::new(datagram.commands);
        let outcome = match (self.session.state, self.cx.shared.dialler) {
            (State::Dialling, Some(dialler)) => {
                (dialler.read_answer)(self, &mut commands, datagram.header.session, &mut reading)
            }
            _ => self.read(&mut commands, &mut reading),
        };
        match outcome {
            Ok(()) => {}
            Err(Halt::Dropped(cause)) => self.cx.counters.dropped(cause),
            Err(Halt::Ended(ending)) => return Err(ending),
        }
        if let Some(sent_time) = reading.sent_time.filter(|_| reading.commands > 0) {
            self.receiver
                .finish_datagram(&self.cx, sent_time, reading.commands, reading.bytes);
        }
        if !reading.acks.is_empty() && self.carries_data() {
            self.session.unconfirmed = false;
            self.session
                .liveness
                .on_ack(&self.cx.shared.clock, reading.acks.has_data());
            self.sender
                .finish_acks(&mut self.cx, self.path, &reading.acks);
        }
        Ok(())
    }

    #[inline]
    fn read(&mut self, commands: &mut Commands<'_>, reading: &mut Reading) -> Result<(), Halt> {
        while let Some(command) = commands.next() {
            let command = match command {
                Ok(command) => command,
                // The padding of a PING that probes the MTU.
                Err(ParseError::UnknownKind(0)) if reading.commands > 0 => break,
                Err(_) => return Err(MALFORMED),
            };
            match command.body {
                Body::Data(carrier, payload) => {
                    self.on_data(&command, carrier, payload, commands, reading)?
                }
                Body::Ack {
                    sequence,
                    sent_time,
                } => {
                    reading.acks.echo(&self.cx, sent_time);
                    self.on_ack(command.channel, sequence, &mut reading.acks)?;
                }
                Body::Extension(extension) => self.on_extension(extension, reading)?,
                _ => self.on_control(&command, reading)?,
            }
        }
        Ok(())
    }

    #[inline]
    fn on_data(
        &mut self,
        command: &Command<'_>,
        carrier: Carrier,
        payload: &[u8],
        rest: &mut Commands<'_>,
        reading: &mut Reading,
    ) -> Result<(), Halt> {
        let reliable = match command.unsequenced && self.cx.terms.has(Agreed::Unordered) {
            true => Delivery::ReliableUnordered,
            false => Delivery::Reliable,
        };
        let (delivery, unreliable, fragment) = match carrier {
            Carrier::Reliable => (reliable, Sequence(0), None),
            Carrier::Fragment(fragment) => (reliable, Sequence(0), Some(fragment)),
            Carrier::Unreliable(number) => (Delivery::Unreliable, number, None),
            Carrier::UnreliableFragment(fragment) => {
                (Delivery::Unreliable, fragment.start, Some(fragment))
            }
            Carrier::Unsequenced(group) => (Delivery::Unsequenced, group, None),
        };
        if usize::from(command.channel) >= self.inbound.len()
            || fragment.is_some_and(|fragment| !fragment.is_consistent(payload.len()))
            || delivery.is_reliable() && reading.sent_time.is_none()
        {
            return Err(MALFORMED);
        }
        if !self.carries_data() {
            self.cx.counters.dropped(DropCause::NotConnected);
            return Ok(());
        }
        let sent_time = reading.sent_time.unwrap_or(0);
        if delivery.is_reliable() {
            if self
                .receiver
                .horizon
                .get()
                .is_some_and(|horizon| horizon.hides(&self.cx.shared.clock, sent_time))
            {
                return Err(Halt::Dropped(DropCause::OutOfWindow));
            }
            (reading.commands, reading.bytes) =
                (reading.commands + 1, reading.bytes + payload.len() as u32);
        }
        let arrival = Arrival {
            channel: command.channel,
            sequence: command.sequence,
            unreliable,
            delivery,
            fragment,
            payload,
        };
        let is_stored = self
            .receiver
            .accept(self.inbound, &mut self.cx, &arrival, sent_time)
            .map_err(|reason| {
                self.close(reason, 0);
                Halt::Dropped(if reason == DisconnectReason::MessageTooLarge {
                    DropCause::TooLarge
                } else {
                    DropCause::Malformed
                })
            })?;

        let channel = &mut self.inbound[usize::from(command.channel)];
        if cfg!(feature = "batching")
            && is_stored
            && !rest.rest().is_empty()
            && let Some(followers) = self.receiver.accept_followers(
                channel,
                &mut self.cx,
                &arrival,
                carrier,
                rest.rest(),
                sent_time,
            )
        {
            *rest = Commands::new(&rest.rest()[followers.bytes.len()..]);
            if delivery.is_reliable() {
                let count = u32::from(followers.count);
                reading.commands += count;
                reading.bytes += followers.bytes.len() as u32 - count * carrier.overhead() as u32;
            }
        }
        Ok(())
    }

    #[inline]
    fn on_ack(
        &mut self,
        channel: u8,
        sequence: Sequence,
        batch: &mut AckBatch,
    ) -> Result<(), Halt> {
        match self.outbound.get_mut(usize::from(channel)) {
            Some(outbound) => self
                .sender
                .on_ack(outbound, &mut self.cx, channel, sequence, batch),
            None if channel == CONTROL_CHANNEL => self.on_control_ack(sequence, batch)?,
            None => return Err(MALFORMED),
        }
        Ok(())
    }

    fn on_control_ack(&mut self, sequence: Sequence, batch: &mut AckBatch) -> Result<(), Halt> {
        if self.session.state == State::Closing {
            let is_closed = self.session.control.answers_attempt(sequence);
            return if is_closed {
                Err(Halt::Ended(self.closed(Farewell::Nothing)))
            } else {
                Ok(())
            };
        }
        if let Some(answer) = self.session.control.on_ack(sequence) {
            let clock = &self.cx.shared.clock;
            batch.control(&self.cx, answer.sent, answer.skipped);
            self.session.liveness.on_control_ack(
                clock,
                sequence,
                answer.sent.map(|(time, _)| clock.age(time)),
            );
            self.cx
                .counters
                .update(|stats| stats.pings_answered += u64::from(answer.is_ping));
        }
        Ok(())
    }

    #[inline]
    fn on_extension(
        &mut self,
        extension: Extension<'_>,
        reading: &mut Reading,
    ) -> Result<(), Halt> {
        match extension.kind {
            _ if !self.cx.terms.is_extended() => return Err(MALFORMED),
            Extension::ACKS if self.cx.terms.has(Agreed::Credit) => {
                self.on_ranged_ack(extension.body, reading)?
            }
            Extension::CLOSE_REASON => reading.close_reason = extension.body.first().copied(),
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn on_ranged_ack(&mut self, body: &[u8], reading: &mut Reading) -> Result<(), Halt> {
        let (summary, ranges) = AckSummary::parse(body).map_err(|_| MALFORMED)?;
        if !self
            .sender
            .on_summary(&self.cx, &summary, &mut reading.acks)
        {
            return Err(Halt::Dropped(DropCause::OutOfWindow));
        }
        for range in ranges {
            reading.ranged_acks += u32::from(range.count);
            if reading.ranged_acks > MOST_RANGED_ACKS && range.count > 1 {
                continue;
            }
            if range.count == 0 {
                let outbound = self
                    .outbound
                    .get_mut(usize::from(range.channel))
                    .ok_or(MALFORMED)?;
                self.sender
                    .on_ack_through(outbound, &mut self.cx, range.last, &mut reading.acks);
            }
            for back in (0..range.count).rev() {
                self.on_ack(
                    range.channel,
                    range.last.minus(back.into()),
                    &mut reading.acks,
                )?;
            }
        }
        Ok(())
    }

    fn on_control(&mut self, command: &Command<'_>, reading: &mut Reading) -> Result<(), Halt> {
        let sent_time = reading.sent_time.filter(|_| command.ack_wanted);
        match command.body {
            Body::Ping => self
                .session
                .liveness
                .on_ping(&self.cx.shared.clock, self.path.rtt()),
            Body::BandwidthLimit(bandwidth) => {
                self.path
                    .set_bandwidth(&self.cx.shared.config, bandwidth, u32::MAX);
                self.sender.stir();
            }
            Body::ThrottleConfigure(throttle) => self.path.set_throttle(throttle),
            Body::Disconnect(data) => {
                let farewell = sent_time.map_or(Farewell::Nothing, |time| {
                    Farewell::Ack(command.sequence, time)
                });
                let reason = reading
                    .close_reason
                    .map_or(DisconnectReason::Remote, DisconnectReason::heard);
                let is_closing = self.session.state == State::Closing;
                return Err(Halt::Ended(if is_closing {
                    self.closed(farewell)
                } else {
                    Ending {
                        reason,
                        data,
                        farewell,
                    }
                }));
            }
            Body::VerifyConnect(theirs)
                if self.session.dialled && theirs.connect_id == self.session.framing.connect_id =>
            {
                self.owe_confirmation(reading);
                // What follows is the offer, which has been read before.
                return Err(Halt::Dropped(DropCause::Duplicate));
            }
            _ => return Err(MALFORMED),
        }
        if let Some(sent_time) = sent_time {
            self.receiver
                .acks
                .owe_control(&mut self.cx, command.sequence, sent_time);
            reading.commands += 1;
        }
        Ok(())
    }

    pub(super) fn owe_confirmation(&mut self, reading: &Reading) {
        self.session.verify_time = reading.sent_time.unwrap_or(0);
        (self.session.unconfirmed, self.session.owes_confirmation) = (true, true);
    }
}
