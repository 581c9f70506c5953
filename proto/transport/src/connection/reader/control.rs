//! Reads the commands that concern the whole connection.

use super::{Halt, MALFORMED, Reader};
use crate::connection::close::{Close, CloseFrame};
use crate::connection::liveness::KeepAlive;
use crate::connection::peer::Peer;
use crate::connection::session::State;
use crate::event::DisconnectReason;
use crate::features::EXTENSIONS;
use crate::params::Extensions;
use crate::path::Feedback;
use crate::stats::DropCause;
use crate::wire::{Body, Sequence, extension};

impl Reader<'_, '_, '_> {
    /// Returns whether `bytes` are just a senet end's keep-alive and its PING, and have been read.
    // Saves 105 instructions a keep-alive.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn read_keep_alive(&mut self, bytes: &[u8]) -> bool {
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

    // Saves 65 instructions a keep-alive.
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

    pub(super) fn on_control(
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
}
