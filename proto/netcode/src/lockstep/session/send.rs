//! Messages going out.

use core::mem;
use core::ops::Range;
use core::time::Duration;

use super::Session;
use super::leaving::Presence;
use super::peer::{Peer, SendCursor};
use crate::codec::{EncodeError, Writer};
use crate::lockstep::pacer::ONE_TICK;
use crate::lockstep::store::{Stores, Streams, Table};
use crate::lockstep::wire::{self, Control, Header, RosterUpdate, SharedConfig};
use crate::lockstep::{EndReason, Player, Role, SeatKey, SessionConfig, Tick, digest};
use crate::room::MemberId;
use senet_transport::{Delivery, SendError, Transport};

/// The most packets to one peer in one frame.
const BURST: usize = 8;

/// The most frames on their way to one peer, so that the low bits of a tick say which it is.
const FEED_WINDOW: Tick = 1 << 14;

/// The room, for the length of one poll.
pub(super) struct Outbound<'a> {
    room: &'a mut dyn Transport<Peer = MemberId>,
    channels: (u8, u8),
    match_id: u32,
    lacks_channel: bool,
}

impl<'a> Outbound<'a> {
    pub fn new(room: &'a mut dyn Transport<Peer = MemberId>, config: &SessionConfig) -> Self {
        Self {
            room,
            channels: config.channels,
            match_id: config.match_id,
            lacks_channel: false,
        }
    }

    pub fn round_trip(&self, member: MemberId) -> Option<Duration> {
        self.room.round_trip(member)
    }

    /// Returns whether the room took the message. If not, a later frame tries again.
    pub fn send_control(
        &mut self,
        outbox: &mut Table<'_>,
        to: MemberId,
        message: Control,
        tail: &[u8],
    ) -> bool {
        let bytes = message.emit(self.match_id, tail, outbox.row_mut(0));
        bytes.is_ok_and(|bytes| self.send(to, self.channels.1, Delivery::Reliable, bytes))
    }

    fn send(&mut self, to: MemberId, channel: u8, delivery: Delivery, bytes: &[u8]) -> bool {
        let sent = self.room.send(to, channel, delivery, bytes);
        self.lacks_channel |= matches!(sent, Err(SendError::NoSuchChannel { .. }));
        sent.is_ok()
    }
}

/// The commitments, inputs and frames that a packet has, or is to have.
type Runs = [Option<Range<Tick>>; 3];

impl Session<'_> {
    pub(super) fn transmit(&mut self, outbound: &mut Outbound<'_>) {
        if self.me == super::NOBODY {
            return;
        }
        self.reveal();
        self.send_status(outbound);
        self.send_checksums(outbound);
        self.serve_keyframes(outbound);
        self.send_evidence(outbound);
        for index in 0..self.peers.len() {
            if self.peers[index].member != self.me {
                self.send_roster_update(outbound, index);
                self.send_keyframe(outbound, index);
                self.send_packets(outbound, index);
            }
        }
        if outbound.lacks_channel {
            self.end(EndReason::Incompatible("channels"));
        }
    }

    fn send_status(&mut self, outbound: &mut Outbound<'_>) {
        let status = self.status();
        // Two versions would go on telling each other so.
        let is_silenced = self.ended == Some(EndReason::Incompatible("version"));
        if self.lead.is_some() || self.follower.sent_status == Some(status) || is_silenced {
            return;
        }
        let (shared, roster) = (SharedConfig::of(&self.config), self.roster);
        let message = Control::Status {
            shared,
            status,
            roster,
        };
        let claim = digest::seat_claim(self.config.match_id, self.me, self.token);
        let signature = matches!(status.role, Role::Returning(_)).then(|| self.key.sign(&claim));
        let tail = signature.as_slice().as_flattened();
        if outbound.send_control(&mut self.stores.outbox, self.leader, message, tail) {
            self.follower.sent_status = Some(status);
        }
    }

    fn send_roster_update(&mut self, outbound: &mut Outbound<'_>, index: usize) {
        let peer = &mut self.peers[index];
        let Some(lead) = self.lead.as_ref().filter(|_| peer.update_due) else {
            return;
        };
        let update = RosterUpdate {
            shared: SharedConfig::of(&self.config),
            asks: peer.status.is_none(),
            ballot: lead.ballot,
            roster: self.roster.filter(|_| lead.established),
        };
        peer.update_due = !outbound.send_control(
            &mut self.stores.outbox,
            peer.member,
            Control::RosterUpdate(update),
            &[],
        );
    }

    /// Whether `peer` makes frames, and so needs this player's streams.
    pub(super) fn streams_to(&self, peer: &Peer) -> bool {
        let leads = self.established_leader() == Some(peer.member);
        peer.member != self.me && (leads || peer.seat.is_some() && !self.config.mode.has_buckets())
    }

    /// The end of the frames that `peer` may see, if it may see any.
    pub(super) fn visible_end(&self, peer: &Peer) -> Option<Tick> {
        let end = Some(self.stores.log.end()).filter(|_| self.is_synced())?;
        let Some(lead) = &self.lead else {
            return (peer.member == self.leader).then_some(end);
        };
        let status = peer
            .status
            .filter(|status| lead.established && !status.ended)?;
        let waits_for_seat =
            matches!(status.role, Role::Player | Role::Returning(_)) && !peer.restricted;
        match peer.seat.or(peer.reserved) {
            Some(_) => Some(end),
            None if waits_for_seat => None,
            None if self.presence == Presence::Leaving && self.is_deserted() => Some(end),
            None => {
                Some(end.saturating_sub(self.config.spectator_delay.saturating_sub(lead.empty_for)))
            }
        }
    }

    /// Whether the log's next frame has to come from a feed, or had better.
    fn wants_feed(&self) -> bool {
        let is_stuck = self
            .pacer
            .stalled_for
            .is_some_and(|periods| periods > self.config.rate / 2);
        let is_early = self
            .first_own_frame()
            .is_none_or(|first| self.stores.log.end() < first);
        self.lead.is_some() || is_early || is_stuck
    }

    fn send_packets(&mut self, outbound: &mut Outbound<'_>, index: usize) {
        let packet_due = mem::take(&mut self.peers[index].packet_due);
        let mut runs = self.runs_for(&self.peers[index]);
        let peer = &self.peers[index];
        let has_new_data = |run: &Option<Range<Tick>>, cursor: SendCursor| {
            run.as_ref().is_some_and(|run| run.end > cursor.offered)
        };
        if !(packet_due
            || has_new_data(&runs[0], peer.commitments)
            || has_new_data(&runs[1], peer.inputs))
        {
            return;
        }
        for _ in 0..BURST {
            let (head, member) = (
                self.header_for(&self.peers[index], &runs),
                self.peers[index].member,
            );
            if head == Header::default() {
                return;
            }
            let (me, nonce) = (self.player(), self.nonce());
            let Ok((bytes, written)) =
                write_packet(&mut self.stores, me, (&self.key, nonce), &head, &runs)
            else {
                return;
            };
            let is_whole = written == runs;
            let delivery = if is_whole {
                Delivery::Unsequenced
            } else {
                Delivery::Reliable
            };
            let sent = outbound.send(member, outbound.channels.0, delivery, bytes);
            let peer = &mut self.peers[index];
            let cursors = [
                Some(&mut peer.commitments),
                Some(&mut peer.inputs),
                peer.frames.as_mut(),
            ];
            for (cursor, run) in cursors
                .into_iter()
                .zip(written)
                .filter_map(|(cursor, run)| cursor.zip(run))
            {
                cursor.offered = run.end;
                if sent && !is_whole {
                    cursor.sent_reliably = run.end;
                }
            }
            if is_whole || !sent {
                return;
            }
            runs = self.runs_for(&self.peers[index]);
        }
    }

    fn runs_for(&self, peer: &Peer) -> Runs {
        let stores = &self.stores;
        let me = self.player().filter(|_| self.streams_to(peer));
        let unacked = |streams: &Streams<'_>, cursor: SendCursor, me, end| {
            Some(cursor.start().max(streams.start(me))..end).filter(|run| !run.is_empty())
        };
        let commitments = me.filter(|_| self.config.mode.uses_commitments());
        // A feed's run may be empty: that tells its reader that there is no more.
        let frames = peer
            .frames
            .filter(|cursor| cursor.acked >= stores.log.start())
            .and_then(|cursor| {
                let end = self.visible_end(peer)?.min(cursor.acked + FEED_WINDOW);
                Some(cursor.start()..end.max(cursor.start()))
            });
        [
            commitments.and_then(|me| {
                unacked(
                    &stores.commitments,
                    peer.commitments,
                    me,
                    stores.commitments.end(me),
                )
            }),
            me.and_then(|me| unacked(&stores.streams, peer.inputs, me, self.revealed_end(me))),
            frames,
        ]
    }

    fn header_for(&self, peer: &Peer, runs: &Runs) -> Header {
        let stores = &self.stores;
        let player = peer.seat.filter(|_| self.takes_streams());
        let committer = player.filter(|_| self.config.mode.uses_commitments());
        let feeds_me = self.source() == Some(peer.member) && self.wants_feed();
        let expired = peer
            .frames
            .filter(|cursor| cursor.acked < stores.log.start() && self.visible_end(peer).is_some());
        let [commitments, inputs, frames] =
            runs.each_ref().map(|run| Some(run.as_ref()?.start.into()));
        Header {
            commitment_ack: committer.map(|player| stores.commitments.end(player).into()),
            input_ack: player.map(|player| stores.streams.end(player).into()),
            advantage: peer
                .advantage
                .get()
                .filter(|_| player.is_some())
                .map(|advantage| (advantage * 4 / ONE_TICK) as i16),
            request: feeds_me.then_some(stores.log.end()),
            expired: expired.map(|cursor| cursor.acked.into()),
            commitments,
            inputs,
            frames,
        }
    }
}

/// Returns the packet, and as much of `runs` as it has.
fn write_packet<'s>(
    stores: &'s mut Stores<'_>,
    me: Option<Player>,
    (key, nonce): (&SeatKey, u64),
    head: &Header,
    runs: &Runs,
) -> Result<(&'s [u8], Runs), EncodeError> {
    let mut writer = Writer::new(stores.outbox.row_mut(0));
    writer.write(head)?;
    let mut written = runs.clone();
    let [commitments, inputs, frames] = &mut written;
    if let (Some(me), Some(run)) = (me, commitments) {
        run.end = wire::write_records(&mut writer, &stores.commitments, me, run.clone())?;
        writer.write(&stores.chain.before(run.start))?;
        writer.write(&stores.chain.sign(key, nonce, me, run.end))?;
    }
    if let (Some(me), Some(run)) = (me, inputs) {
        run.end = wire::write_records(&mut writer, &stores.streams, me, run.clone())?;
    }
    if let Some(run) = frames {
        run.end = wire::write_frames(&mut writer, &stores.log.frames, run.clone())?;
    }
    Ok((writer.finish(), written))
}
