//! Acts on the commands of one datagram.

mod acks;
mod control;
mod routine;

pub(crate) use self::routine::{Front, Lead, read_lone_ack, read_rest, read_routine};
use super::close::Close;
use super::dial::Answer;
use super::liveness::KeepAlive;
use super::peer::Peer;
use super::session::State;
use crate::event::DisconnectReason;
use crate::framing::Opened;
use crate::options::Delivery;
use crate::params::Extensions;
use crate::receive::{Arrival, Portion, Sink};
use crate::send::AckBatch;
use crate::stats::DropCause;
use crate::wire::extension::Extension;
use crate::wire::{self, Body, Carrier, Command, Commands, ParseError, Sequence};

/// Why the rest of a datagram is not read.
enum Halt {
    Dropped(DropCause),
    Ended,
}

const MALFORMED: Halt = Halt::Dropped(DropCause::Malformed);

/// Reads a datagram that has passed its checks. Messages that are in turn are offered to `sink`.
pub(crate) fn read_commands(peer: &mut Peer<'_, '_>, datagram: &Opened<'_>, sink: &mut Sink<'_>) {
    if peer.state() != State::Open || peer.session.owes_connected {
        // A message must not overtake `Connected`.
        sink.take.take_if(|_| peer.session.owes_connected);
        match peer.state() {
            State::Dialling => {
                return peer
                    .cx
                    .settings
                    .dialler
                    .map_or((), |dialler| (dialler.read_answer)(peer, datagram));
            }
            State::Open | State::Draining | State::Closing => {}
            _ => return peer.cx.losses.dropped(DropCause::NotConnected),
        }
    }
    Reader::new(peer, datagram.header.sent_time).read(datagram.commands, sink);
}

#[cold]
pub(crate) fn read_answer(peer: &mut Peer<'_, '_>, datagram: &Opened<'_>) {
    let session = &mut *peer.session;
    match session
        .dial
        .read_answer(&peer.cx, &mut session.identity.framing, datagram)
    {
        Ok(Answer::Accepted(agreement, theirs)) => {
            let round_trip = session.control.age_of_only_attempt(peer.cx.clock);
            peer.open(
                &agreement,
                &theirs,
                peer.cx.settings.advertised(),
                round_trip,
            );
            peer.session
                .dial
                .owe_confirmation(&mut peer.cx, datagram.header.sent_time);
        }
        Ok(Answer::Refused(close)) => peer.end(close),
        Err(cause) => peer.cx.losses.dropped(cause),
    }
}

struct Reader<'p, 'a, 'm> {
    peer: &'p mut Peer<'a, 'm>,
    sums: Sums,
}

/// What one datagram's commands add up to.
struct Sums {
    sent_time: Option<u16>,
    /// Its reliable numbers may be from an earlier turn.
    is_too_late: bool,
    acks: AckBatch,
    ranged_acks: u32,
    /// The commands that want acks, and the length of those that hold data.
    wanting_acks: u16,
    reliable_bytes: u16,
    /// What the peer has said about the DISCONNECT or PING to come.
    close_reason: Option<u8>,
    keep_alive: Option<KeepAlive>,
}

impl<'p, 'a, 'm> Reader<'p, 'a, 'm> {
    fn new(peer: &'p mut Peer<'a, 'm>, sent_time: Option<u16>) -> Self {
        let is_too_late = sent_time.is_some_and(|time| {
            peer.receiver
                .is_too_late(&peer.cold.marks, peer.cx.clock, time)
        });
        let sums = Sums {
            sent_time,
            is_too_late,
            acks: bytemuck::zeroed(),
            ranged_acks: 0,
            wanting_acks: 0,
            reliable_bytes: 0,
            close_reason: None,
            keep_alive: None,
        };
        Self { peer, sums }
    }

    /// Acts on `bytes`, which end the datagram, and draws the conclusions.
    fn read(&mut self, mut bytes: &[u8], sink: &mut Sink<'_>) {
        while !bytes.is_empty() {
            let read = Lead::of(bytes)
                .and_then(|lead| self.read_in_turn(lead, bytes, sink))
                .map_or_else(|| self.read_command(bytes, sink), Ok);
            bytes = match read {
                Ok(rest) => rest,
                Err(Halt::Dropped(cause)) => {
                    self.peer.cx.losses.dropped(cause);
                    break;
                }
                Err(Halt::Ended) => return,
            };
        }
        self.finish_receiving();
        acks::finish_acks(self.peer, &self.sums.acks);
    }

    /// Acts on the first command of `bytes`, and returns what is left.
    fn read_command<'d>(&mut self, bytes: &'d [u8], sink: &mut Sink<'_>) -> Result<&'d [u8], Halt> {
        let mut fields = wire::Reader::new(bytes);
        let Command {
            channel,
            sequence,
            ack_wanted,
            unsequenced,
            body,
        } = match Command::parse(&mut fields) {
            Ok(command) => command,
            // The padding of a PING that probes the MTU.
            Err(ParseError::UnknownKind(0)) if self.sums.wanting_acks > 0 => return Ok(&[]),
            Err(_) => return Err(MALFORMED),
        };
        match body {
            Body::Data(carrier, payload) => {
                let arrival = self.arrival(channel, sequence, unsequenced, &carrier, payload)?;
                return self.on_data(&arrival, fields.rest(), sink);
            }
            Body::Ack {
                sequence,
                sent_time,
            } => self.read_stock_ack(channel, sequence, sent_time)?,
            Body::Extension(extension) => self.on_extension(extension, sink)?,
            body => self.on_control(sequence, ack_wanted, &body)?,
        }
        Ok(fields.rest())
    }

    fn arrival<'d>(
        &self,
        channel: u8,
        sequence: Sequence,
        unsequenced: bool,
        carrier: &'d Carrier,
        payload: &'d [u8],
    ) -> Result<Arrival<'d>, Halt> {
        let reliable = match unsequenced && self.peer.cx.params.has(Extensions::UNORDERED) {
            true => Delivery::ReliableUnordered,
            false => Delivery::Reliable,
        };
        let (delivery, unreliable, fragment) = match carrier {
            Carrier::Reliable => (reliable, Sequence(0), None),
            Carrier::Fragment(fragment) => (reliable, Sequence(0), Some(fragment)),
            Carrier::Unreliable(number) => (Delivery::Unreliable, *number, None),
            Carrier::UnreliableFragment(fragment) => {
                (Delivery::Unreliable, fragment.start, Some(fragment))
            }
            Carrier::Unsequenced(group) => (Delivery::Unsequenced, *group, None),
        };
        if usize::from(channel) >= self.peer.inbound.len()
            || fragment.is_some_and(|fragment| !fragment.is_consistent(payload.len()))
        {
            return Err(MALFORMED);
        }
        Ok(Arrival {
            channel,
            sequence,
            unreliable,
            delivery,
            portion: Portion::Whole,
            fragment,
            payload,
        })
    }

    /// Returns what is left of `rest`, the commands after this one, of which some may be taken with it.
    fn on_data<'d>(
        &mut self,
        arrival: &Arrival<'_>,
        rest: &'d [u8],
        sink: &mut Sink<'_>,
    ) -> Result<&'d [u8], Halt> {
        let Peer {
            cx,
            receiver,
            inbound,
            session,
            cold,
            ..
        } = &mut *self.peer;
        let is_reliable = arrival.delivery.is_reliable();
        let sent_time = if is_reliable {
            self.sums.sent_time.ok_or(MALFORMED)?
        } else {
            0
        };
        let is_taken = if !session.state.carries_data() {
            cx.losses.dropped(DropCause::NotConnected);
            false
        } else if !is_reliable {
            receiver.accept_unreliable(inbound, &mut cold.groups, cx, sink, arrival)
        } else if self.sums.is_too_late {
            return Err(Halt::Dropped(DropCause::OutOfWindow));
        } else {
            self.sums.wanting_acks += 1;
            self.sums.reliable_bytes += arrival.weight();
            match receiver.accept_reliable(inbound, &mut cold.hold, cx, sink, arrival, sent_time) {
                Ok(is_taken) => is_taken,
                Err(reason) => return Err(self.reject(reason)),
            }
        };
        let channel = &mut inbound[usize::from(arrival.channel)];
        let Some(followers) = is_taken
            .then(|| receiver.accept_followers(channel, cx, arrival, rest, sent_time))
            .flatten()
        else {
            return Ok(rest);
        };
        if is_reliable {
            self.sums.wanting_acks += u16::from(followers.count);
            self.sums.reliable_bytes += followers.bytes.len() as u16;
        }
        Ok(&rest[followers.bytes.len()..])
    }

    #[cold]
    fn reject(&mut self, reason: DisconnectReason) -> Halt {
        self.peer.close(reason, 0);
        Halt::Dropped(if reason == DisconnectReason::MessageTooLarge {
            DropCause::TooLarge
        } else {
            DropCause::Malformed
        })
    }

    #[cold]
    fn on_part(&mut self, body: &[u8], sink: &mut Sink<'_>) -> Result<(), Halt> {
        let (&is_last, command) = body.split_first().ok_or(MALFORMED)?;
        let command = Commands::new(command)
            .next()
            .and_then(Result::ok)
            .ok_or(MALFORMED)?;
        let Body::Data(carrier @ Carrier::Fragment(_), payload) = command.body else {
            return Err(MALFORMED);
        };
        let arrival = self.arrival(
            command.channel,
            command.sequence,
            command.unsequenced,
            &carrier,
            payload,
        )?;
        // A part that ends its message can only be the last.
        let ends_message = arrival
            .fragment
            .is_some_and(|fragment| fragment.offset + payload.len() as u32 == fragment.total);
        let portion = if is_last != 0 || ends_message {
            Portion::LastPart
        } else {
            Portion::Part
        };
        self.on_data(&Arrival { portion, ..arrival }, &[], sink)
            .map(drop)
    }

    fn end(&mut self, close: Close) -> Result<(), Halt> {
        self.peer.end(close);
        Err(Halt::Ended)
    }

    fn on_extension(&mut self, extension: Extension<'_>, sink: &mut Sink<'_>) -> Result<(), Halt> {
        let params = &*self.peer.cx.params;
        match extension.kind {
            Extension::ACKS if params.has(Extensions::CREDIT) => {
                self.read_ranged_acks(extension.body)?
            }
            _ if !params.has(Extensions::all()) => return Err(MALFORMED),
            Extension::KEEP_ALIVE if params.has(Extensions::KEEP_ALIVE) => {
                self.sums.keep_alive = KeepAlive::parse(extension.body)
            }
            Extension::PART if params.has(Extensions::PARTS) => {
                self.on_part(extension.body, sink)?
            }
            Extension::CLOSE_REASON => self.sums.close_reason = extension.body.first().copied(),
            _ => {}
        }
        Ok(())
    }

    // Saves 80 instructions a datagram.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn finish_receiving(&mut self) {
        let Peer {
            cx, receiver, cold, ..
        } = &mut *self.peer;
        if let Some(sent_time) = self.sums.sent_time.filter(|_| self.sums.wanting_acks > 0) {
            receiver.finish_datagram(
                &mut cold.marks,
                cx,
                sent_time,
                self.sums.wanting_acks,
                self.sums.reliable_bytes,
            );
        }
    }
}
