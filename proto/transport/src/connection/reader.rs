//! Acts on the commands of one datagram.

use super::close::{Close, CloseFrame};
use super::dial::Answer;
use super::liveness::KeepAlive;
use super::mtu::Verdict;
use super::peer::Peer;
use super::session::State;
use crate::event::DisconnectReason;
use crate::features::{BATCHING, EXTENSIONS};
use crate::framing::Opened;
use crate::options::Delivery;
use crate::params::Extensions;
use crate::path::Feedback;
use crate::receive::{Arrival, Portion, Sink};
use crate::send::AckBatch;
use crate::stats::DropCause;
use crate::wire::extension::{self, AckSummary, Extension};
use crate::wire::run;
use crate::wire::{self, Body, CONTROL_CHANNEL, Carrier, Command, Commands, ParseError, Sequence};

/// The most commands that the ranges of one datagram may make us look up.
const MOST_RANGED_ACKS: u32 = 8192;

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

/// As [`read_commands`], with no call in the common cases: a datagram of nothing but messages that are in
/// turn, the next fragment of a long one, or a keep-alive.
pub(crate) fn read_routine(peer: &mut Peer<'_, '_>, datagram: Opened<'_>, sink: &mut Sink<'_>) {
    if peer.state() != State::Open || peer.session.owes_connected {
        return read_commands(&mut peer.reborrow(), &Opened { ..datagram }, sink);
    }
    let mut reader = Reader::new(peer, datagram.header.sent_time);
    let rest = reader
        .read_in_turn(datagram.commands, sink)
        .unwrap_or(datagram.commands);
    if rest.is_empty() || reader.read_keep_alive(rest) {
        return reader.finish_receiving();
    }
    let (peer, sums) = (&mut reader.peer.reborrow(), reader.sums);
    Reader { peer, sums }.read(rest, sink);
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
            let read = self
                .read_in_turn(bytes, sink)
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
        self.finish_acks();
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

    /// Returns what is left of `bytes`, if data at their front was simply next: messages that have gone
    /// straight to `sink`, or a fragment that has been added to its message.
    #[inline(always)]
    fn read_in_turn<'d>(&mut self, bytes: &'d [u8], sink: &mut Sink<'_>) -> Option<&'d [u8]> {
        let Peer {
            cx,
            receiver,
            inbound,
            session,
            ..
        } = &mut *self.peer;
        if !(BATCHING && session.state.carries_data()) {
            return None;
        }
        let sent_time = self.sums.sent_time.filter(|_| !self.sums.is_too_late);
        let (wanting_acks, rest) = match run::peek(bytes) {
            Some(kind) => receiver.deliver_run(inbound, cx, sink, kind, bytes, sent_time)?,
            None => (1, receiver.append_fragment(inbound, cx, bytes, sent_time?)?),
        };
        if wanting_acks > 0 {
            self.sums.wanting_acks += u16::from(wanting_acks);
            self.sums.reliable_bytes += (bytes.len() - rest.len()) as u16;
        }
        Some(rest)
    }

    /// Returns whether `bytes` are just a senet end's keep-alive and its PING, and have been read.
    fn read_keep_alive(&mut self, bytes: &[u8]) -> bool {
        let (Some((body, sequence)), Some(sent_time), true) = (
            extension::split_keep_alive(bytes),
            self.sums.sent_time,
            self.peer.cx.params.has(Extensions::KEEP_ALIVE),
        ) else {
            return false;
        };
        self.on_ping(KeepAlive::parse(body));
        self.peer
            .receiver
            .owe_control_ack(&mut self.peer.cx, sequence, sent_time, false);
        self.sums.wanting_acks += 1;
        true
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
            match receiver.accept_reliable(inbound, cx, sink, arrival, sent_time) {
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

    fn read_stock_ack(
        &mut self,
        channel: u8,
        sequence: Sequence,
        sent_time: u16,
    ) -> Result<(), Halt> {
        self.sums
            .acks
            .echo(self.peer.cx.clock, self.peer.path.rtt(), sent_time, 0);
        self.on_acked(channel, sequence)
    }

    fn read_ranged_acks(&mut self, body: &[u8]) -> Result<(), Halt> {
        let (summary, ranges) = AckSummary::parse(body).map_err(|_| MALFORMED)?;
        if !self.peer.sender.on_summary(
            &self.peer.cx,
            self.peer.path,
            &summary,
            &mut self.sums.acks,
        ) {
            return Err(Halt::Dropped(DropCause::OutOfWindow));
        }
        for range in ranges {
            self.sums.ranged_acks += u32::from(range.count);
            if range.count == 0 {
                let Peer {
                    cx,
                    sender,
                    outbound,
                    ..
                } = &mut *self.peer;
                let channel = outbound
                    .get_mut(usize::from(range.channel))
                    .ok_or(MALFORMED)?;
                sender.on_ack_through(channel, cx, range.last, &mut self.sums.acks);
            } else if self.sums.ranged_acks <= MOST_RANGED_ACKS || range.count == 1 {
                for back in (0..range.count).rev() {
                    self.on_acked(range.channel, range.last.minus(back.into()))?;
                }
            }
        }
        Ok(())
    }

    /// One command has been acked, in either form.
    fn on_acked(&mut self, number: u8, sequence: Sequence) -> Result<(), Halt> {
        let Peer {
            cx,
            sender,
            outbound,
            ..
        } = &mut *self.peer;
        match outbound.get_mut(usize::from(number)) {
            Some(channel) => sender.on_ack(channel, cx, number, sequence, &mut self.sums.acks),
            None if number == CONTROL_CHANNEL => self.on_control_acked(sequence)?,
            None => return Err(MALFORMED),
        }
        Ok(())
    }

    fn on_control_acked(&mut self, sequence: Sequence) -> Result<(), Halt> {
        let Peer {
            cold,
            cx,
            path,
            session,
            sender,
            ..
        } = &mut *self.peer;
        if session.state == State::Closing {
            let close = session.close;
            return if session.control.answers_attempt(sequence) {
                self.end(close)
            } else {
                Ok(())
            };
        }
        let Some(answer) = session.control.on_ack(cx, sequence) else {
            return Ok(());
        };
        self.sums
            .acks
            .on_control(cx.clock, answer.sent, answer.skipped);
        if let Some((time, _)) = answer.sent {
            session.liveness.put_off_ping(cx, cx.clock.age(time).max(1));
        }
        if answer.is_ping {
            cx.counters.ping_answered();
        }
        if session.doubts_mtu
            && cold
                .mtu
                .get_mut()
                .is_some_and(|mtu| mtu.on_ack(cx, sequence) == Verdict::Changed)
        {
            path.set_mtu(cx.params.mtu().into());
            sender.on_mtu_changed(cx, path);
        }
        Ok(())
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

    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn on_ping(&mut self, keep_alive: Option<KeepAlive>) {
        let Peer {
            cx,
            path,
            session,
            sender,
            ..
        } = &mut *self.peer;
        let serves_us = session.liveness.on_ping(
            cx,
            path.rtt(),
            keep_alive,
            session.identity.dialled,
            // One that waits for credit must ping, since only an ack brings more.
            sender.queue.depth().0 > 0 || sender.has_unacked(),
        );
        if let Some(KeepAlive {
            round_trip: round_trip @ 1..,
            ..
        }) = keep_alive.filter(|_| serves_us)
        {
            path.on_feedback(
                cx.clock,
                Feedback {
                    sample: Some(round_trip),
                    ..Feedback::default()
                },
                sender.next_order(),
            );
        }
        session.control.announce_bandwidth(cx);
    }

    fn on_control(
        &mut self,
        sequence: Sequence,
        ack_wanted: bool,
        body: &Body<'_>,
    ) -> Result<(), Halt> {
        let Peer {
            cx,
            path,
            session,
            sender,
            ..
        } = &mut *self.peer;
        let (sent_time, dialled) = (
            self.sums.sent_time.filter(|_| ack_wanted),
            session.identity.dialled,
        );
        match *body {
            Body::Ping if session.state == State::Closing => {}
            Body::Ping => self.on_ping(self.sums.keep_alive.filter(|_| EXTENSIONS)),
            Body::BandwidthLimit(bandwidth) => {
                path.set_bandwidth(&cx.settings.config, bandwidth, u32::MAX);
                sender.mark_sendable(cx);
            }
            Body::ThrottleConfigure(throttle) => path.set_throttle(throttle),
            Body::Disconnect(data) => {
                let frame =
                    sent_time.map_or(CloseFrame::None, |time| CloseFrame::Ack(sequence, time));
                let reason = self
                    .sums
                    .close_reason
                    .filter(|_| EXTENSIONS)
                    .map_or(DisconnectReason::Remote, DisconnectReason::heard);
                let close = if session.state == State::Closing {
                    session.close
                } else {
                    Close::silent(reason, data)
                };
                return self.end(Close { frame, ..close });
            }
            Body::VerifyConnect(theirs)
                if dialled && theirs.connect_id == session.identity.framing.connect_id =>
            {
                session.dial.owe_confirmation(cx, self.sums.sent_time);
                // What follows is the offer, which has been read before.
                return Err(Halt::Dropped(DropCause::Duplicate));
            }
            _ => return Err(MALFORMED),
        }
        if let Some(sent_time) = sent_time {
            let Peer { cx, receiver, .. } = &mut *self.peer;
            // Such a ping rode with data, and its ack may wait a little for a ride too.
            let may_wait = matches!(body, Body::Ping)
                && self.sums.keep_alive.is_none()
                && cx.params.has(Extensions::KEEP_ALIVE);
            receiver.owe_control_ack(cx, sequence, sent_time, EXTENSIONS && may_wait);
            self.sums.wanting_acks += 1;
        }
        Ok(())
    }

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

    fn finish_acks(&mut self) {
        let Peer {
            cx,
            path,
            session,
            sender,
            ..
        } = &mut *self.peer;
        if !self.sums.acks.is_empty() && session.state.carries_data() {
            session.dial.on_confirmed();
            session.liveness.on_heard(cx, sender.has_unacked());
            if self.sums.acks.has_data() {
                session.liveness.put_off_ping(cx, 0);
            }
            session.control.announce_bandwidth(cx);
            sender.finish_acks(cx, path, &self.sums.acks);
        }
    }
}
