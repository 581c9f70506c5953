//! A connection's life: opening, timers, closing, and what the program does with it.

use super::close::{Close, CloseFrame};
use super::cold::ColdParts;
use super::control::Control;
use super::negotiation::Agreement;
use super::session::LastPing;
use super::session::{Identity, Session, State};
use crate::clock::SECOND;
use crate::config::Congestion;
use crate::context::Context;
use crate::error::{InboxTooSmall, SendError};
use crate::event::{DisconnectReason, Event};
use crate::id::{MessageId, PeerId};
use crate::log::note;
use crate::options::Delivery;
use crate::params::Extensions;
use crate::path::{Feedback, Path};
use crate::receive::{Inbound, Receiver};
use crate::rng::Rng;
use crate::send::{Outbound, SendQueue, Sender, StreamTable};
use crate::settings::Timeouts;
use crate::wakeups::{Due, Timer};
use crate::wire::reset::Query;
use crate::wire::{Bandwidth, Command, Parameters, Throttle};

/// A stock peer forgets the connection as it acks DISCONNECT, so a lost ack is never repeated.
pub(super) const CLOSE_TIMEOUT: u32 = SECOND;
/// How long a client may hold a slot without being admitted.
const ADMISSION_TIMEOUT: u32 = 10 * SECOND;

/// An event other than a message, apart from whose it is.
pub(crate) enum Notice {
    Connected,
    Delivered(MessageId),
    Writable,
    Disconnected(DisconnectReason, u32),
}

/// A connection's parts, borrowed side by side.
pub(crate) struct Peer<'a, 'm> {
    pub(crate) cx: Context<'a, 'm>,
    pub(crate) path: &'a mut Path,
    pub(super) session: &'a mut Session,
    pub(super) sender: &'a mut Sender,
    pub(super) receiver: &'a mut Receiver,
    pub(super) cold: &'a mut ColdParts,
    pub(super) outbound: &'a mut [Outbound],
    pub(super) inbound: &'a mut [Inbound],
    pub(super) streams: &'a mut StreamTable<'m>,
}

impl<'a, 'm> Peer<'a, 'm> {
    pub(crate) fn state(&self) -> State {
        self.session.state
    }

    pub(crate) fn identity(&self) -> &Identity {
        &self.session.identity
    }

    /// Starts a dial in a free slot that has its identity.
    pub(crate) fn dial(&mut self, channels: Option<u8>) {
        let config = &self.cx.settings.config;
        let (session, cx) = (&mut *self.session, &mut self.cx);
        cx.params.channels = channels.unwrap_or(u8::MAX).clamp(1, config.channels);
        (cx.params.agreed_mtu, cx.params.overhead) = (
            cx.settings.mtu_limit,
            session.identity.framing.overhead() as u8,
        );
        cx.params.set_mtu(cx.params.agreed_mtu, true);
        self.path.set_throttle(config.throttle);
        (session.state, session.is_known) = (State::Dialling, true);
        session.liveness.set_timeouts(cx, cx.settings.timeouts);
        session.liveness.on_heard(cx, true);
        session.control.restart(cx);
    }

    /// Ends the handshake. `theirs` has the peer's bandwidth and the window that it grants us, and
    /// `told` is what it has heard of ours.
    pub(crate) fn open(
        &mut self,
        agreement: &Agreement,
        theirs: &Parameters,
        told: Bandwidth,
        round_trip: Option<u32>,
    ) {
        let settings = self.cx.settings;
        let (session, cx) = (&mut *self.session, &mut self.cx);
        let longest_backoff = core::mem::replace(cx.params, agreement.params).longest_backoff;
        match session.identity.dialled {
            true => cx.params.longest_backoff = longest_backoff,
            false => session.liveness.set_timeouts(cx, settings.timeouts),
        }
        cx.params
            .set_mtu(cx.params.agreed_mtu, self.cold.mtu.get().is_none());
        self.sender.set_credit(cx, agreement.credit);
        self.receiver.open(settings);
        self.path.open(
            &settings.config,
            cx.params.agreed_mtu.into(),
            theirs.throttle,
        );
        self.path
            .set_bandwidth(&settings.config, theirs.bandwidth, theirs.window);
        self.path.on_feedback(
            cx.clock,
            Feedback {
                sample: round_trip,
                ..Feedback::default()
            },
            0,
        );
        session.control.open(cx, told);
        if !settings.requires_encryption && !cx.params.has(Extensions::REPAIR) {
            session.identity.framing.on_bare();
        }
        note!(
            info,
            "peer {} connected with {} channels, MTU {}",
            cx.slot,
            cx.params.channels,
            cx.params.agreed_mtu
        );
        if !settings.has_admission() {
            return self.admit();
        }
        (session.state, session.close) = (
            State::Admitting,
            Close::silent(DisconnectReason::Timeout, 0),
        );
        cx.start(Timer::Timeout, ADMISSION_TIMEOUT);
        if session.identity.dialled {
            session.control.restart(cx);
        }
    }

    /// Lets the connection carry data, and the program hear of it.
    pub(crate) fn admit(&mut self) {
        let (session, cx) = (&mut *self.session, &mut self.cx);
        (session.state, session.owes_connected, session.is_known) = (State::Open, true, true);
        session.dial.on_confirmed();
        session.control.stop(cx);
        session.liveness.on_heard(cx, false);
        session.liveness.put_off_ping(cx, 0);
    }

    /// Takes no more messages, and closes once all that is queued has been acked.
    pub(crate) fn close_when_drained(&mut self, reason: DisconnectReason, data: u32) {
        if self.state() == State::Open {
            (self.session.state, self.session.close) =
                (State::Draining, Close::silent(reason, data));
            self.sender.queue.close_run();
        }
    }

    /// As [`Self::close_when_drained`], with a [`LastPing`].
    pub(crate) fn close_after_ping(&mut self) {
        if self.state() == State::Open {
            self.session.last_ping = LastPing::Owed;
            self.close_when_drained(DisconnectReason::Local, 0);
        }
    }

    /// Drops what is queued, and asks the peer to close.
    pub(crate) fn close(&mut self, reason: DisconnectReason, data: u32) {
        if !self.state().carries_data() {
            return;
        }
        let (session, cx) = (&mut *self.session, &mut self.cx);
        (session.state, session.close) = (State::Closing, Close::silent(reason, data));
        self.sender.abandon(self.outbound, self.streams.of(cx), cx);
        cx.wakeups.clear(Due::PING | Due::PROBE | Due::QUERY);
        cx.wakeups.stop(Timer::Ping);
        cx.start(
            Timer::Timeout,
            CLOSE_TIMEOUT.max(3 * self.path.rtt().smoothed()),
        );
        session.control.stop(cx);
        session.control.restart(cx);
    }

    /// Ends it now. Frees all but the events, which the program can take even if it had paused the peer.
    #[cold]
    pub(crate) fn end(&mut self, close: Close) {
        if !self.state().is_live() {
            return;
        }
        let (session, cx) = (&mut *self.session, &mut self.cx);
        self.sender.abandon(self.outbound, self.streams.of(cx), cx);
        self.receiver.abandon(self.inbound, cx);
        cx.wakeups.reset();
        // A dial has nobody to tell.
        if close.frame != CloseFrame::None && session.state != State::Dialling {
            cx.wakeups.raise(Due::CLOSE);
        }
        (session.state, session.close, session.owes_writable) = (State::Closed, close, false);
        note!(
            info,
            "peer {} disconnected: {}",
            cx.slot,
            close.reason.name()
        );
    }

    /// Acts on what follows from the state rather than from a time or a datagram.
    pub(crate) fn review(&mut self) {
        let queue = &mut self.sender.queue;
        if queue.is_waiting_for_room() && queue.found_room(self.outbound, &mut self.cx) {
            self.session.owes_writable = true;
        }
        if self.state() == State::Draining && self.sender.is_done(self.outbound) {
            match self.session.last_ping {
                LastPing::Owed => {
                    self.session.last_ping = LastPing::Sent;
                    self.ping();
                }
                LastPing::Sent if self.session.liveness.awaits_first_ping() => {}
                _ => self.close(self.session.close.reason, self.session.close.data),
            }
        }
    }

    /// Acts on every timer that has run out.
    pub(crate) fn on_timer(&mut self) {
        if self.state() == State::Dialling || self.state().carries_data() {
            self.session
                .liveness
                .allow_for_absence(&mut self.cx, self.path.rtt());
        }
        for timer in Timer::ALL {
            if self.cx.wakeups.fire(timer, self.cx.clock.now) {
                self.on_expiry(timer);
            }
        }
    }

    fn on_expiry(&mut self, timer: Timer) {
        let dialled = self.session.identity.dialled;
        let (session, cx) = (&mut *self.session, &mut self.cx);
        match timer {
            Timer::Loss => self.on_loss_timer(),
            Timer::Pace => self.sender.mark_sendable(cx),
            Timer::Redundancy => cx.wakeups.raise(Due::DATA),
            Timer::Ack => cx.wakeups.raise(Due::ACK),
            Timer::Control => cx.wakeups.raise(Due::CONTROL),
            Timer::Layer => cx.wakeups.raise(Due::LAYER),
            Timer::Ping => {
                session.liveness.on_ping_timer(
                    cx,
                    self.path.rtt(),
                    dialled,
                    self.sender.has_unacked(),
                );
                session.control.announce_bandwidth(cx);
                self.end_if_stuck();
            }
            Timer::Timeout => self.end(match self.state() {
                State::Closing | State::Admitting => self.session.close,
                _ if self.receiver.is_refusing() => Close::abrupt(DisconnectReason::Overrun, 0),
                _ => Close::abrupt(DisconnectReason::Timeout, 0),
            }),
            Timer::Reservation => {
                if let Some(hold) = self.cold.hold.get_mut()
                    && session.state.carries_data()
                {
                    let is_narrow = self.receiver.check_hold(self.inbound, hold, cx);
                    if session.control.announce_window(cx, is_narrow) {
                        hold.on_window_heard();
                    }
                }
                let has_stalled =
                    self.receiver.check_reservation(cx) | self.sender.queue.check_reservation(cx);
                if has_stalled && session.state.carries_data() {
                    self.end(Close::abrupt(DisconnectReason::Stalled, 0));
                }
            }
        }
    }

    fn on_loss_timer(&mut self) {
        let (session, cx) = (&mut *self.session, &mut self.cx);
        if self.sender.on_loss_timer(self.outbound, cx, self.path) {
            session.liveness.on_silence(cx, session.identity.dialled);
        }
        self.end_if_stuck();
    }

    /// Ends the connection if a command has been too long for its path for a whole timeout.
    fn end_if_stuck(&mut self) {
        let (session, cx) = (&mut *self.session, &self.cx);
        let (stalled, oversize) = (self.sender.is_stalled(), self.sender.is_stuck_on_oversize());
        session.doubts_mtu |= stalled;
        if session.doubts_mtu
            && self.cold.mtu.get_mut().is_some_and(|mtu| {
                session
                    .liveness
                    .outlasts_timeout(mtu.stuck_for(cx.clock, stalled, oversize))
            })
        {
            self.end(Close::abrupt(DisconnectReason::MtuTooLarge, 0));
        }
    }

    pub(crate) fn ping(&mut self) {
        if self.state().carries_data() {
            self.session
                .liveness
                .request_ping(&mut self.cx, self.path.rtt());
        }
    }

    pub(crate) fn set_timeouts(&mut self, timeouts: Timeouts) {
        self.session.liveness.set_timeouts(&mut self.cx, timeouts);
        if self.state() == State::Dialling || self.state().carries_data() {
            self.session.liveness.retime(&mut self.cx);
        }
    }

    pub(crate) fn restart_timeout(&mut self) {
        if self.state() == State::Dialling || self.state().carries_data() {
            self.session.liveness.restart(&mut self.cx);
        }
    }

    pub(crate) fn set_paused(&mut self, paused: bool) {
        self.receiver.set_paused(paused);
    }

    pub(crate) fn set_channel_paused(
        &mut self,
        channel: u8,
        paused: bool,
    ) -> Result<(), SendError> {
        let channels = self.cx.params.channels;
        if !self.state().carries_data() {
            return Err(SendError::NotConnected);
        } else if channel >= channels {
            return Err(SendError::NoSuchChannel { channels });
        }
        self.receiver
            .set_channel_paused(self.inbound, &mut self.cx, channel, paused);
        Ok(())
    }

    /// Serves this peer, which is first in line for a reservation. Returns whether it has left the line.
    pub(crate) fn grant_incoming(&mut self) -> bool {
        self.receiver.grant(&mut self.cx)
    }

    pub(crate) fn grant_outgoing(&mut self) -> bool {
        self.sender.queue.grant(&mut self.cx)
    }

    /// The queue, if it takes messages, with what its calls need.
    pub(crate) fn queue(
        &mut self,
    ) -> Result<(&mut SendQueue, &mut [Outbound], &mut Context<'a, 'm>), SendError> {
        match self.state() {
            State::Open => Ok((&mut self.sender.queue, self.outbound, &mut self.cx)),
            _ => Err(SendError::NotConnected),
        }
    }

    /// Adds a message to the open run, if it can join that. Only an open connection has one, and nothing
    /// else about the connection changes.
    pub(crate) fn join_run(
        &mut self,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Option<MessageId> {
        self.sender
            .queue
            .join_run(&mut self.cx, channel, delivery, payload)
    }

    pub(crate) fn begin_stream(
        &mut self,
        channel: u8,
        total: usize,
    ) -> Result<MessageId, SendError> {
        self.queue()?;
        self.sender.queue.begin_stream(
            self.outbound,
            self.streams.of(&self.cx),
            &mut self.cx,
            channel,
            total,
        )
    }

    pub(crate) fn write_stream(&mut self, channel: u8, bytes: &[u8]) -> Result<usize, SendError> {
        self.queue()?;
        self.sender.queue.write_stream(
            self.outbound,
            self.streams.of(&self.cx),
            &mut self.cx,
            channel,
            bytes,
        )
    }

    /// The host's own bandwidth limit leaves nothing for this peer now. Returns whether it has data to send.
    pub(crate) fn defer_data(&mut self) -> bool {
        let has_data = self.cx.wakeups.is_due(Due::DATA);
        if has_data {
            self.sender.defer(self.outbound, &mut self.cx);
            self.receiver.time_acks(&mut self.cx);
        }
        has_data
    }

    pub(crate) fn mark_sendable(&mut self) {
        self.sender.mark_sendable(&mut self.cx);
    }

    pub(crate) fn take_message<'b, A>(
        &mut self,
        id: PeerId,
        inbox: &'b mut [u8],
    ) -> Result<Option<Event<'b, A>>, InboxTooSmall> {
        self.receiver.take(&mut self.cx, id, inbox)
    }

    pub(crate) fn shed_unreadable(&mut self, id: PeerId, inbox_len: usize) {
        self.receiver.shed_unreadable(&mut self.cx, id, inbox_len);
    }

    /// The next event of a connection that has one, when that is no message.
    pub(crate) fn take_notice(&mut self) -> Notice {
        if core::mem::take(&mut self.session.owes_connected) {
            Notice::Connected
        } else if let Some(message) = self.sender.take_receipt(&mut self.cx) {
            Notice::Delivered(message)
        } else if core::mem::take(&mut self.session.owes_writable) {
            Notice::Writable
        } else {
            Notice::Disconnected(self.session.close.reason, self.session.close.data)
        }
    }

    /// The question whether the server, which calls it `server_id`, still knows this connection.
    pub(crate) fn query(&mut self, server_id: u16, rng: &mut Rng) -> Query {
        let Identity {
            wire_id, framing, ..
        } = self.session.identity;
        Query {
            is_reset: false,
            server_id,
            client_id: wire_id,
            connect_id: framing.connect_id,
            nonce: self.session.liveness.nonce(rng),
        }
    }

    /// The server seems to say that it does not know this connection. Returns whether that was asked.
    pub(crate) fn on_reset(&mut self, reset: &Query) -> bool {
        let is_expected = self.state().carries_data()
            && reset.connect_id == self.identity().framing.connect_id
            && self.session.liveness.expects_reset(reset.nonce);
        match is_expected {
            // Whoever can watch the path could have sent it, and must not be able to end more than that.
            true if self.cx.params.has(Extensions::ENCRYPTION) => {
                self.session.liveness.doubt(&mut self.cx, self.path.rtt())
            }
            true => self.end(Close::silent(DisconnectReason::Timeout, 0)),
            false => {}
        }
        is_expected
    }

    pub(crate) fn set_throttle(&mut self, throttle: Throttle) {
        self.path.set_throttle(throttle);
        self.session.control.announce_throttle(&mut self.cx);
    }

    pub(crate) fn set_congestion(&mut self, congestion: Congestion) {
        self.path.set_congestion(congestion);
        self.mark_sendable();
    }

    pub(crate) fn on_bandwidth_changed(&mut self) {
        if self.state().carries_data() {
            self.session.control.announce_bandwidth(&mut self.cx);
            self.mark_sendable();
        }
    }
}

/// What the layers need of a connection.
impl Peer<'_, '_> {
    /// The ack of the server's VERIFY_CONNECT.
    pub(crate) fn confirmation(&self) -> Command<'static> {
        self.session.dial.confirmation()
    }

    /// Times the repeat of a step of the admission that is being sent.
    pub(crate) fn attempt_admission(&mut self) {
        Control::attempt(
            &mut self.session.control,
            &mut self.cx,
            self.path.rtt(),
            u32::MAX,
        );
    }

    /// The admission has a new step to send.
    pub(crate) fn advance_admission(&mut self) {
        self.session.control.restart(&mut self.cx);
    }

    /// Tells a client that it is not admitted. It keeps its slot until it answers or a newer client needs
    /// that, so that it can be told again.
    pub(crate) fn refuse(&mut self, close: Close) {
        self.session.close = close;
        self.cx.wakeups.raise(Due::CLOSE);
    }

    /// What [`Self::refuse`] has told this client, which is being admitted.
    pub(crate) fn refusal(&self) -> Option<Close> {
        Some(self.session.close).filter(|close| close.frame != CloseFrame::None)
    }

    /// A datagram has come that only the peer can have sent.
    pub(crate) fn on_authentic(&mut self) {
        if self.state().carries_data() {
            self.session.liveness.on_authentic(&mut self.cx);
        }
    }

    /// Whether the server may still have only a handshake for this connection.
    pub(crate) fn is_unconfirmed(&self) -> bool {
        self.session.dial.is_unconfirmed()
    }
}
