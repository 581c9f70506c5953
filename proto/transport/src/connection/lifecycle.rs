//! Opening, timing and closing a connection.

use super::{Agreement, Dialler, Peer, State};
use crate::address::PackedRoute;
use crate::clock::{Alarm, SECOND};
use crate::log::note;
use crate::path::Feedback;
use crate::wire::{Bandwidth, Parameters, Sequence};
use crate::{ConnectOptions, DisconnectReason};

/// A stock peer forgets the connection as it acks DISCONNECT, so a lost ack is never repeated.
pub(super) const CLOSE_PATIENCE: u32 = SECOND;

/// The last datagram of a connection.
#[derive(Clone, Copy)]
pub(crate) enum Farewell {
    Nothing,
    /// One DISCONNECT that wants no ack.
    Disconnect,
    /// The ack of the peer's DISCONNECT, with its sent time.
    Ack(Sequence, u16),
}

/// How a connection ends, now.
#[derive(Clone, Copy)]
pub(crate) struct Ending {
    pub(crate) reason: DisconnectReason,
    pub(crate) data: u32,
    pub(crate) farewell: Farewell,
}

impl Ending {
    pub(crate) const fn abrupt(reason: DisconnectReason, data: u32) -> Self {
        Self {
            reason,
            data,
            farewell: Farewell::Disconnect,
        }
    }
}

pub(crate) enum Step {
    Nothing,
    Send,
    Wait(Alarm),
    End(Ending),
}

impl Peer<'_, '_> {
    /// Makes a free slot the home of a connection that has its framing.
    pub(crate) fn occupy(&mut self, route: &PackedRoute, label: u16, connect_data: u32) {
        (
            self.session.route,
            self.session.label,
            self.session.connect_data,
        ) = (*route, label, connect_data);
        let shared = &*self.cx.shared;
        self.session.liveness.set_patience(shared.patience);
        self.session.liveness.on_ack(&shared.clock, true);
    }

    pub(crate) fn dial(&mut self, options: &ConnectOptions) {
        self.cx.shared.dialler = Some(Dialler::LINKED);
        let config = &self.cx.shared.config;
        self.cx.terms.channels = options
            .channels
            .unwrap_or(u8::MAX)
            .min(config.channels)
            .max(1);
        self.cx.terms.mtu = config.mtu as u16;
        self.path.set_throttle(config.throttle);
        (self.session.state, self.session.dialled) = (State::Dialling, true);
        self.session.control.restart();
        #[cfg(feature = "encryption")]
        self.keep_credentials(options);
    }

    /// `theirs` has the peer's bandwidth, and the window that it grants us.
    pub(crate) fn open(
        &mut self,
        agreement: &Agreement,
        theirs: &Parameters,
        told: Bandwidth,
        round_trip: Option<u32>,
    ) {
        let shared = &*self.cx.shared;
        *self.cx.terms = agreement.terms;
        self.sender.credit = agreement.credit;
        self.receiver.open(shared);
        self.path
            .open(&shared.config, agreement.terms.mtu.into(), theirs.throttle);
        self.path
            .set_bandwidth(&shared.config, theirs.bandwidth, theirs.window);
        self.path.on_feedback(
            &shared.clock,
            Feedback {
                sample: round_trip,
                ..Feedback::default()
            },
            0,
        );
        self.session.control.open(told);
        self.session.liveness.on_ack(&shared.clock, true);
        (self.session.state, self.session.owes_connected) = (State::Open, true);
        #[cfg(feature = "encryption")]
        self.begin_admission();
        note!(
            info,
            "peer {} connected with {} channels, MTU {}",
            self.cx.slot,
            agreement.terms.channels,
            agreement.terms.mtu
        );
    }

    #[cfg(feature = "adaptive")]
    pub(crate) fn set_throttle(&mut self, throttle: crate::Throttle) {
        self.path.set_throttle(throttle);
        self.session.control.throttle_unacked = true;
        self.session.control.restart();
    }

    pub(crate) fn ping(&mut self) {
        self.session
            .liveness
            .request_ping(&self.cx.shared.clock, self.path.rtt());
    }

    pub(crate) fn close_when_drained(&mut self, reason: DisconnectReason, data: u32) {
        if self.session.state == State::Open {
            (
                self.session.state,
                self.session.reason,
                self.session.disconnect_data,
            ) = (State::Draining, reason, data);
        }
    }

    /// Drops what is queued, and asks the peer to close.
    pub(crate) fn close(&mut self, reason: DisconnectReason, data: u32) {
        if !self.carries_data() {
            return;
        }
        (
            self.session.state,
            self.session.reason,
            self.session.disconnect_data,
        ) = (State::Closing, reason, data);
        self.sender.abandon(self.outbound, &mut self.cx);
        let patience = CLOSE_PATIENCE.max(3 * self.path.rtt().smoothed());
        self.session.give_up = self.cx.shared.clock.alarm_in(patience);
        let control = &mut self.session.control;
        (control.bandwidth_unacked, control.throttle_unacked) = (false, false);
        control.restart();
    }

    /// The end of a close that this side began.
    pub(super) fn closed(&self, farewell: Farewell) -> Ending {
        Ending {
            reason: self.session.reason,
            data: self.session.disconnect_data,
            farewell,
        }
    }

    /// Frees all but the events, which the program can take even if it had paused the peer.
    pub(crate) fn end(&mut self, ending: &Ending) {
        #[cfg(feature = "encryption")]
        self.count_applicant(-1);
        self.sender.abandon(self.outbound, &mut self.cx);
        self.receiver.abandon(self.inbound, &mut self.cx);
        if self.cx.shared.outgoing.is_contended() || self.cx.shared.incoming.is_contended() {
            self.cx.shared.incoming.withdraw(self.cx.slot);
            self.cx.shared.outgoing.withdraw(self.cx.slot);
            self.cx.shared.room_freed = true;
        }
        self.cx.shared.layers.clear(self.cx.slot);
        self.session.errand = bytemuck::zeroed();
        (
            self.session.state,
            self.session.reason,
            self.session.disconnect_data,
        ) = (State::Closed, ending.reason, ending.data);
        (self.receiver.paused, self.session.owes_writable) = (false, false);
        note!(
            info,
            "peer {} disconnected: {}",
            self.cx.slot,
            ending.reason.name()
        );
    }

    #[inline]
    pub(crate) fn carries_data(&self) -> bool {
        matches!(self.session.state, State::Open | State::Draining)
    }

    /// What a connection that has been acted on needs next.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(crate) fn next_step(&mut self) -> Step {
        match self.review() {
            Err(ending) => Step::End(ending),
            // Sending changes the deadline again.
            Ok(()) if self.wants_to_send() => Step::Send,
            Ok(()) if matches!(self.session.state, State::Free | State::Closed) => Step::Nothing,
            Ok(()) => Step::Wait(self.deadline()),
        }
    }

    /// Whether only its control command's repeats and `give_up` are timed.
    #[inline]
    fn waits_for_answer(&self) -> bool {
        self.session.state == State::Closing || self.session.state.is_admitting()
    }

    /// Acts on what follows from the state rather than from a time.
    #[inline]
    fn review(&mut self) -> Result<(), Ending> {
        if !self.carries_data() {
            return Ok(());
        }
        let shared = &*self.cx.shared;
        if shared.incoming.is_contended()
            && self.receiver.account.progress.has_stalled(&shared.clock)
            || shared.outgoing.is_contended()
                && self.sender.account.progress.has_stalled(&shared.clock)
        {
            return Err(Ending::abrupt(DisconnectReason::Stalled, 0));
        }
        self.session
            .control
            .announce(&shared.clock, shared.advertised);
        self.session
            .liveness
            .note_stall(&shared.clock, self.sender.flight.stalled);
        if self.session.state == State::Draining && self.sender.is_done(self.outbound) {
            self.close(self.session.reason, self.session.disconnect_data);
        }
        Ok(())
    }

    /// The next time that [`on_timer`](Self::on_timer) has work. After that call it lies ahead.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(crate) fn deadline(&self) -> Alarm {
        let others = match self.waits_for_answer() {
            true => self.session.give_up,
            false => {
                let data = self
                    .sender
                    .deadline(&self.cx, self.path)
                    .or_sooner(self.receiver.acks.alarm);
                self.session
                    .liveness
                    .deadline()
                    .or_sooner(data)
                    .or_sooner(self.session.errand.deadline())
            }
        };
        self.session.control.deadline().or_sooner(others)
    }

    pub(crate) fn on_timer(&mut self) -> Result<(), Ending> {
        let clock = self.cx.shared.clock;
        self.session.control.on_timer(&clock);
        if self.waits_for_answer() {
            return if self.session.give_up.is_due(clock.now) {
                Err(self.closed(Farewell::Nothing))
            } else {
                Ok(())
            };
        }
        self.session
            .liveness
            .on_timer(&clock, self.path.rtt(), self.sender.flight.has_unacked())
            .map_err(|reason| match reason {
                DisconnectReason::Timeout if self.receiver.refusing => {
                    Ending::abrupt(DisconnectReason::Overrun, 0)
                }
                reason => Ending::abrupt(reason, 0),
            })?;
        self.receiver.acks.due |= self.receiver.acks.alarm.fire(clock.now);
        self.session.errand.on_timer(clock.now);
        self.sender.on_timer(&mut self.cx, self.path);
        Ok(())
    }
}
