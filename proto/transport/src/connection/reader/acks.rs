//! Reads acks, in ENet's form and in ranges.

use super::{Halt, MALFORMED, Reader};
use crate::connection::mtu::Verdict;
use crate::connection::peer::Peer;
use crate::connection::session::State;
use crate::params::Extensions;
use crate::send::AckBatch;
use crate::stats::DropCause;
use crate::wire::extension::{AckSummary, split_lone_ack};
use crate::wire::{CONTROL_CHANNEL, Sequence};

/// The most commands that the ranges of one datagram may make us look up.
const MOST_RANGED_ACKS: u32 = 8192;

impl Reader<'_, '_, '_> {
    pub(super) fn read_stock_ack(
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

    pub(super) fn read_ranged_acks(&mut self, body: &[u8]) -> Result<(), Halt> {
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
            outbound,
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
        } else if let Some(hold) = cold.hold.get_mut() {
            hold.on_window_heard();
        }
        if session.doubts_mtu
            && cold
                .mtu
                .get_mut()
                .is_some_and(|mtu| mtu.on_ack(cx, sequence) == Verdict::Changed)
        {
            path.set_mtu(cx.params.mtu().into());
            sender.on_mtu_changed(outbound, cx, path);
        }
        Ok(())
    }
}

/// Reads `commands` if they are just a cumulative ack of one channel. Otherwise it changes nothing.
pub(super) fn read_lone_ack(peer: &mut Peer<'_, '_>, commands: &[u8]) -> Option<()> {
    let Peer {
        cx,
        path,
        sender,
        outbound,
        ..
    } = peer;
    let (summary, range) =
        split_lone_ack(commands).filter(|_| cx.params.has(Extensions::CREDIT))?;
    let (channel, acks) = (
        outbound.get_mut(usize::from(range.channel))?,
        &mut bytemuck::zeroed(),
    );
    if range.count != 0 || !sender.on_summary(cx, path, &summary, acks) {
        return None;
    }
    sender.on_ack_through(channel, &mut cx.reborrow(), range.last, acks);
    finish_acks(peer, acks);
    Some(())
}

/// Draws the conclusions from all the `acks` of a datagram.
// Saves 45 instructions a datagram under a layer.
#[cfg_attr(not(target_os = "none"), inline(always))]
pub(super) fn finish_acks(peer: &mut Peer<'_, '_>, acks: &AckBatch) {
    let Peer {
        cx,
        path,
        session,
        sender,
        outbound,
        ..
    } = peer;
    if !acks.is_empty() && session.state.carries_data() {
        session.dial.on_confirmed();
        session.liveness.on_heard(cx, sender.has_unacked());
        if acks.has_data() {
            session.liveness.put_off_ping(cx, 0);
        }
        session.control.announce_bandwidth(cx);
        sender.finish_acks(outbound, &mut cx.reborrow(), path, acks);
    }
}
