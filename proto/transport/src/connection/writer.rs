//! Writes the commands of a connection's next datagram.

use super::peer::{CLOSE_TIMEOUT, Peer};
use super::session::State;
use crate::features::{ADAPTIVE, EXTENSIONS};
use crate::send::{Filled, Routine};
use crate::wakeups::Due;
use crate::wire::{Body, BufferFull, Sequence, Writer};

/// Room for every control command that can be due at once.
const CONTROL_ROOM: usize = 56;
/// A close is tried at least this often before it is given up.
const CLOSE_ATTEMPTS: u32 = 8;
/// What shares a datagram with messages.
const SHARED: Due = Due::ACK
    .union(Due::PING)
    .union(Due::CONTROL)
    .union(Due::CONFIRMATION);

/// Commands that have been written, or the datagram that they have become.
#[derive(Clone, Copy, Default)]
pub(crate) struct Written {
    pub(crate) len: usize,
    pub(crate) holds: Holds,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Holds {
    #[default]
    Control,
    /// Messages or a repair of some, which count against the host's bandwidth.
    Data,
    /// A probe, whose length must not change.
    Padding,
}

/// Fills the front of `buffer`, which is the room for commands in a datagram of the agreed MTU, or in a
/// shorter one of a batch. It has `slack` bytes more that only a probe may use.
pub(crate) fn write_commands(
    peer: &mut Peer<'_, '_>,
    buffer: &mut [u8],
    slack: usize,
    may_send_data: bool,
) -> Option<Written> {
    if peer
        .cx
        .wakeups
        .is_due(Due::CLOSE | Due::PROBE | Due::OVERSIZE)
    {
        return write_alone(peer, buffer, slack);
    }
    if EXTENSIONS
        && may_send_data
        && peer.cx.wakeups.is_due(Due::DATA)
        && peer.session.liveness.would_ping_with_data(&peer.cx)
    {
        peer.session
            .liveness
            .request_ping(&mut peer.cx, peer.path.rtt());
    }
    let room = (buffer.len() - slack).min(peer.cx.params.room() as usize);
    let mut writer = Writer::new(&mut buffer[..room]);
    let wants_ack =
        peer.cx.wakeups.is_due(SHARED) && write_control(peer, &mut writer).unwrap_or(false);

    // While data is stalled, perhaps for its length, pings and acks must not share its fate.
    let is_stalled = ADAPTIVE && peer.sender.is_stalled();
    let Peer {
        cx,
        path,
        sender,
        cold,
        outbound,
        ..
    } = peer;
    let mut filled = Filled::default();
    if may_send_data && cx.wakeups.is_due(Due::DATA) && !(is_stalled && writer.position() > 0) {
        filled = sender.fill(outbound, &mut cold.redundancy, cx, path, &mut writer);
    }
    note_sent(peer, filled.has_data(), wants_ack | filled.reliable);
    if EXTENSIONS && peer.receiver.owes_acks() {
        if filled.has_data() && !is_stalled {
            peer.receiver
                .write_acks(peer.inbound, &mut peer.cx, &mut writer);
        }
        peer.receiver.time_acks(&mut peer.cx);
    }
    let len = writer.position();
    if filled.has_data() {
        watch_mtu(peer, len, filled.unreliable, is_stalled);
    }
    let holds = if filled.has_data() {
        Holds::Data
    } else {
        Holds::Control
    };
    (len > 0).then_some(Written { len, holds })
}

/// The data of a datagram that may have yet to get its acks.
#[derive(Clone, Copy, Default)]
pub(crate) struct Draft {
    len: usize,
    /// Whether its data is reliable, if it has any.
    reliable: Option<bool>,
}

impl Draft {
    /// Starts the common cases of [`write_commands`]: only acks are due, or only data that is [`Routine`].
    /// In any other it writes nothing.
    pub(crate) fn write(peer: &mut Peer<'_, '_>, buffer: &mut [u8]) -> Option<Self> {
        let Peer {
            cx,
            path,
            session,
            sender,
            outbound,
            ..
        } = peer;
        if !cx.wakeups.is_only_due(Due::DATA) {
            let has_only_acks = cx.wakeups.is_only_due(Due::ACK) && !session.dial.is_unconfirmed();
            return has_only_acks.then(Self::default);
        } else if session.liveness.would_ping_with_data(cx) {
            return None;
        }
        let room = buffer.len().min(cx.params.room() as usize);
        let buffer = &mut buffer[..room];
        let filled = match sender.routine(outbound, cx, path)? {
            Routine::ReliableRun(next) => sender.send_reliable_run(next, cx, path, buffer)?,
            Routine::UnreliableRun(next) => sender.send_unreliable_run(next, cx, path, buffer)?,
            Routine::Fragment(next) => sender.send_fragment(next, cx, path, buffer)?,
        };
        note_sent(peer, true, filled.reliable);
        Some(Self {
            len: filled.len,
            reliable: Some(filled.reliable),
        })
    }

    pub(crate) fn lacks_acks(self, peer: &Peer<'_, '_>) -> bool {
        self.reliable.is_none() || EXTENSIONS && peer.receiver.owes_acks()
    }

    /// Adds those that fit. `buffer` is the one that it was written to.
    pub(crate) fn add_acks(&mut self, peer: &mut Peer<'_, '_>, buffer: &mut [u8]) {
        let room = buffer.len().min(peer.cx.params.room() as usize);
        let mut writer = Writer::new(&mut buffer[self.len..room]);
        peer.receiver
            .write_acks(peer.inbound, &mut peer.cx.reborrow(), &mut writer);
        peer.receiver.time_acks(&mut peer.cx);
        self.len += writer.position();
    }

    /// Returns the length of its commands, if it has any.
    pub(crate) fn finish(self, peer: &mut Peer<'_, '_>) -> Option<usize> {
        if let Some(reliable) = self.reliable {
            watch_mtu(peer, self.len, !reliable, false);
        }
        (self.len > 0).then_some(self.len)
    }
}

fn note_sent(peer: &mut Peer<'_, '_>, has_data: bool, wants_ack: bool) {
    if has_data {
        peer.receiver.on_data_sent(peer.cx.clock);
    }
    if wants_ack {
        peer.sender.count_datagram();
    }
    peer.session
        .liveness
        .on_sent(&mut peer.cx, wants_ack, has_data);
}

/// Has the path probed if a datagram with `len` bytes of commands gives cause.
fn watch_mtu(peer: &mut Peer<'_, '_>, len: usize, has_unreliable: bool, is_stalled: bool) {
    if let Some(mtu) = peer.cold.mtu.get_mut() {
        let len = len as u16 + u16::from(peer.cx.params.overhead);
        mtu.on_sent(&mut peer.cx, len, is_stalled, has_unreliable);
    }
}

/// Writes acks and control commands. Returns whether any of that wants an ack.
fn write_control(peer: &mut Peer<'_, '_>, writer: &mut Writer<'_>) -> Result<bool, BufferFull> {
    let Peer {
        cx,
        session,
        receiver,
        inbound,
        ..
    } = peer;
    if session.state == State::Dialling
        && let Some(dialler) = cx.settings.dialler
    {
        return (dialler.write_connect)(peer, writer).map(|()| false);
    }
    // A stock server reads no further if another ack comes before the handshake's.
    if cx.wakeups.take(Due::CONFIRMATION) | session.dial.is_unconfirmed() {
        session.dial.confirmation().emit_control(writer)?;
    }
    if receiver.owes_acks() || cx.wakeups.is_due(Due::ACK) {
        receiver.write_acks(inbound, cx, writer);
    }
    let before = writer.position();
    if writer.room() < CONTROL_ROOM {
        return Ok(false);
    }
    if cx.wakeups.is_due(Due::CONTROL) {
        write_attempt(peer, writer)?;
    }
    if peer.cx.wakeups.take(Due::PING) {
        peer.session
            .liveness
            .write_keep_alive(&peer.cx, peer.path.rtt(), writer)?;
        write_ping(peer, writer)?;
    }
    Ok(writer.position() > before && peer.state() != State::Closing)
}

pub(crate) fn write_connect(
    peer: &mut Peer<'_, '_>,
    writer: &mut Writer<'_>,
) -> Result<(), BufferFull> {
    let Peer {
        cx, path, session, ..
    } = peer;
    session.control.attempt(cx, path.rtt(), u32::MAX);
    let (identity, attempt) = (&session.identity, session.control.attempts());
    session.dial.write_connect(
        cx,
        &identity.framing,
        identity.wire_id,
        identity.connect_data,
        path.throttle(),
        attempt,
        writer,
    )
}

fn write_numbered(
    peer: &mut Peer<'_, '_>,
    body: Body<'_>,
    writer: &mut Writer<'_>,
) -> Result<Sequence, BufferFull> {
    peer.session
        .control
        .write(peer.cx.clock, peer.sender.next_order(), body, writer)
}

fn write_ping(peer: &mut Peer<'_, '_>, writer: &mut Writer<'_>) -> Result<Sequence, BufferFull> {
    peer.cx.counters.ping_sent();
    write_numbered(peer, Body::Ping, writer)
}

/// Writes DISCONNECT, or the settings that are unacked.
#[cold]
fn write_attempt(peer: &mut Peer<'_, '_>, writer: &mut Writer<'_>) -> Result<(), BufferFull> {
    let (is_closing, close) = (peer.state() == State::Closing, peer.session.close);
    let longest_wait = if is_closing {
        CLOSE_TIMEOUT / CLOSE_ATTEMPTS
    } else {
        u32::MAX
    };
    peer.session
        .control
        .attempt(&mut peer.cx, peer.path.rtt(), longest_wait);
    if is_closing {
        close.write_reason(peer.cx.params, writer)?;
        write_numbered(peer, Body::Disconnect(close.data), writer)?;
    }
    let (bandwidth, throttle) = peer.session.control.unacked_settings();
    if bandwidth {
        write_numbered(
            peer,
            Body::BandwidthLimit(peer.session.control.bandwidth(peer.cx.settings)),
            writer,
        )?;
    }
    if throttle {
        write_numbered(peer, Body::ThrottleConfigure(peer.path.throttle()), writer)?;
    }
    Ok(())
}

/// Writes what needs a datagram to itself.
#[cold]
fn write_alone(peer: &mut Peer<'_, '_>, buffer: &mut [u8], slack: usize) -> Option<Written> {
    let (room, mut written) = (buffer.len() - slack, Written::default());
    if peer.cx.wakeups.take(Due::CLOSE) {
        let mut writer = Writer::new(buffer);
        peer.session
            .close
            .write_frame(peer.cx.params, &mut writer)
            .ok()?;
        return Some(Written {
            len: writer.position(),
            ..written
        });
    }
    // In a batch of shorter datagrams, the others wait for one of their own.
    peer.session.doubts_mtu = true;
    let mtu = peer
        .cold
        .mtu
        .get_mut()
        .filter(|_| room >= peer.cx.params.agreed_room() as usize)?;
    if peer.cx.wakeups.take(Due::PROBE) {
        let len =
            usize::from(mtu.next_probe(&peer.cx)? - u16::from(peer.cx.params.overhead)) + slack;
        buffer[..len].fill(0);
        let sequence = write_ping(peer, &mut Writer::new(buffer)).ok()?;
        peer.cold.mtu.get_mut()?.on_probe_sent(sequence);
        peer.ping();
        (written.len, written.holds) = (len, Holds::Padding);
    } else {
        peer.cx.wakeups.clear(Due::OVERSIZE);
        let mut writer = Writer::new(&mut buffer[..room]);
        peer.sender
            .write_oversize(&mut peer.cx, peer.path, &mut writer);
        (written.len, written.holds) =
            (Some(writer.position()).filter(|&len| len > 0)?, Holds::Data);
        mtu.on_sent(&mut peer.cx, u16::MAX / 2, peer.sender.is_stalled(), false);
    }
    peer.sender.count_datagram();
    peer.session
        .liveness
        .on_sent(&mut peer.cx, true, written.holds == Holds::Data);
    Some(written)
}
