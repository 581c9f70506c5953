//! Messages coming in, and what each sender may do.

use super::Session;
use super::commit_reveal::matches_commitment;
use super::peer::SendCursor;
use crate::codec::{DecodeError, Reader};
use crate::lockstep::digest::{self, DIGEST_LEN};
use crate::lockstep::pacer::ONE_TICK;
use crate::lockstep::seat_key::Signature;
use crate::lockstep::store::STREAM_WINDOW;
use crate::lockstep::wire::{
    Control, FrameReader, Header, MAX_CHECKSUMS, MAX_COMMITMENTS, NearTick, RecordReader,
    Unreadable,
};
use crate::lockstep::{Commands, EndReason, Foul, LAST_TICK, Player, Tick};
use crate::room::MemberId;
use senet_transport::{Delivery, Handled, Instant};

impl Session<'_> {
    pub(super) fn handle_message(
        &mut self,
        from: MemberId,
        channel: u8,
        delivery: Delivery,
        payload: &[u8],
        arrived: Instant,
    ) -> Handled {
        let (inputs, control) = self.config.channels;
        let sender = self
            .peers
            .index_of(from)
            .filter(|_| self.me != super::NOBODY);
        let is_valid = match sender {
            _ if channel != inputs && channel != control => return Handled::Foreign,
            // Nothing is lost: the first poll has both sides say everything again.
            None => return Handled::Discarded,
            Some(index) if channel == control => self.handle_control(index, payload),
            Some(index) => self
                .handle_packet(index, payload, delivery, arrived)
                .is_ok(),
        };
        self.stats.malformed += u64::from(!is_valid);
        if is_valid {
            Handled::Taken
        } else {
            Handled::Malformed
        }
    }

    /// Returns whether the message was well formed.
    fn handle_control(&mut self, index: usize, payload: &[u8]) -> bool {
        let from_leader = self.peers[index].member == self.leader;
        let (message, tail) = match Control::parse(self.config.match_id, payload) {
            Ok(parsed) => parsed,
            Err(Unreadable::Malformed) => return false,
            Err(Unreadable::OtherMatch) => return true,
            Err(Unreadable::OtherVersion) => {
                if from_leader {
                    self.end(EndReason::Incompatible("version"));
                }
                // The first byte of a roster update tells it so.
                self.peers[index].update_due |= self.peers[index].status.is_none();
                return true;
            }
        };
        match (message, tail.as_chunks()) {
            (Control::Chunk(chunk), _) => return self.handle_chunk(index, chunk, tail),
            (Control::Checksums(first), (checksums, [])) if checksums.len() <= MAX_CHECKSUMS => {
                self.handle_checksums(index, first, checksums);
            }
            (
                Control::Status {
                    shared,
                    status,
                    roster,
                },
                _,
            ) => match tail.try_into() {
                Err(_) if !tail.is_empty() => return false,
                signature => self.handle_status(index, shared, status, roster, signature.ok()),
            },
            _ if !tail.is_empty() => return false,
            (Control::RosterUpdate(update), _) if from_leader => self.handle_roster_update(&update),
            (Control::RequestKeyframe(_), _)
                if from_leader && self.seat.is_none() && !self.is_synced() =>
            {
                self.end(EndReason::BadKeyframe);
            }
            (Control::RequestKeyframe(limit), _) if from_leader => {
                self.upload_keyframe(index, limit)
            }
            (
                Control::Resume {
                    tick,
                    seed,
                    checksum,
                },
                _,
            ) if from_leader && self.follower.saved == Some(tick) => {
                self.load_received_state(tick, seed, Some(checksum));
            }
            _ => {}
        }
        true
    }

    fn handle_packet(
        &mut self,
        index: usize,
        payload: &[u8],
        delivery: Delivery,
        arrived: Instant,
    ) -> Result<(), DecodeError> {
        let mut reader = Reader::new(payload);
        let head: Header = reader.read()?;
        let is_source = self.source() == Some(self.peers[index].member);
        let player = self.peers[index].seat.filter(|_| self.takes_streams());
        // A reliable packet is part of a backlog: it is not the latest, and says nothing of timing.
        let is_latest = !delivery.is_reliable();
        if is_latest
            && let Some(earlier) = self.peers[index].heard.replace(arrived)
            && (is_source || player.is_some())
        {
            self.pacer.observe_gap(arrived - earlier);
        }
        self.handle_header(index, &head);
        if let Some(first) = head.commitments {
            self.read_commitments(
                &mut reader,
                player.filter(|_| self.config.mode.uses_commitments()),
                first,
            )?;
        }
        if let Some(first) = head.inputs {
            self.read_inputs(&mut reader, player, first)?;
        }
        if let Some(first) = head.frames {
            let first = first.near(self.stores.log.end()).filter(|_| is_source);
            let reached = self.read_frames(&mut reader, first)?;
            self.follower.fed_up_to_date |=
                is_latest && reached.is_some_and(|tick| tick <= self.stores.log.end());
        }
        // Nobody gets a whole history ahead of a player whose inputs each frame needs.
        let may_have_expired = is_source && !self.is_peer_paced();
        if may_have_expired && head.expired == Some(self.stores.log.end().into()) {
            self.lose_sync();
        }
        reader.finish()
    }

    fn handle_header(&mut self, index: usize, head: &Header) {
        let me = self
            .player()
            .filter(|_| self.streams_to(&self.peers[index]));
        let revealed_end = me.map_or(0, |me| self.revealed_end(me));
        let (peer, stores) = (&mut self.peers[index], &mut self.stores);
        peer.remote_advantage = head
            .advantage
            .map(|quarters| i32::from(quarters) * ONE_TICK / 4);
        peer.frames = head.request.filter(|&tick| tick <= LAST_TICK).map(|tick| {
            let mut cursor = peer
                .frames
                .filter(|cursor| cursor.acked <= tick)
                .unwrap_or(SendCursor::at(tick));
            cursor.ack(tick);
            cursor
        });
        let Some(me) = me else { return };
        let committed = stores.commitments.end(me);
        if let Some(tick) = head.commitment_ack.and_then(|ack| ack.near(committed)) {
            peer.commitments.ack(tick.min(committed));
        }
        let Some(tick) = head.input_ack.and_then(|ack| ack.near(revealed_end)) else {
            return;
        };
        // A leader that started from a keyframe takes no inputs from before it.
        if self.config.mode.has_buckets() && tick <= stores.log.end() {
            stores.streams.skip_to(me, tick);
            peer.inputs.ack(tick);
        }
        peer.inputs.ack(tick.min(revealed_end));
    }

    /// Whether this machine makes frames, and so needs the players' streams.
    pub(super) fn takes_streams(&self) -> bool {
        self.is_established_leader() || self.seat.is_some() && !self.config.mode.has_buckets()
    }

    /// The member whose frames this one takes.
    pub(super) fn source(&self) -> Option<MemberId> {
        let source = match &self.lead {
            Some(lead) => lead.pull.map(|pull| pull.source),
            None => self.established_leader(),
        };
        source.filter(|_| self.is_synced())
    }

    /// The first tick of `player` that there is no room for.
    fn stream_limit(&self, player: Player) -> Tick {
        let own_from = self
            .seat
            .filter(|_| self.lead.is_none())
            .map_or(0, |(_, from)| from);
        self.first_unconfirmed(player).max(own_from) + STREAM_WINDOW - 1
    }

    fn read_commitments(
        &mut self,
        reader: &mut Reader<'_>,
        player: Option<Player>,
        first: NearTick,
    ) -> Result<(), DecodeError> {
        let mut commitments = heapless::Vec::<[u8; DIGEST_LEN], MAX_COMMITMENTS>::new();
        let mut run = RecordReader::new();
        while let Some(record) = run.next(reader, self.stores.streamed.row_mut(0))? {
            let commitment = record.try_into().or(Err(DecodeError::Invalid))?;
            commitments.push(commitment).or(Err(DecodeError::TooLong))?;
        }
        let (link, signature): (_, Signature) = reader.read()?;

        let Some((player, roster)) = player.zip(self.roster.as_ref()) else {
            return Ok(());
        };
        let next = self.stores.commitments.end(player);
        let Some(first) = first.near(next).filter(|&first| first <= next) else {
            return Ok(());
        };
        let room = self.stream_limit(player).saturating_sub(next);
        let mut fresh = commitments
            .iter()
            .skip((next - first) as usize)
            .take(room as usize)
            .peekable();
        if fresh.peek().is_none() {
            return Ok(());
        }
        let (end, link) = (
            first + commitments.len() as Tick,
            commitments.iter().fold(link, digest::chain),
        );
        let digest = digest::chain_end(roster.nonce, player, end, link);
        match roster
            .occupant(player)
            .is_some_and(|it| it.key.verifies(&digest, &signature))
        {
            true => fresh.for_each(|commitment| self.stores.commitments.push(player, commitment)),
            // Not malformed: an honest packet can outrun the roster with its key.
            false => self.stats.unverified += 1,
        }
        Ok(())
    }

    fn read_inputs(
        &mut self,
        reader: &mut Reader<'_>,
        player: Option<Player>,
        first: NearTick,
    ) -> Result<(), DecodeError> {
        let (limit, nonce) = (
            player.map_or(0, |player| self.stream_limit(player)),
            self.nonce(),
        );
        let mut place =
            player.and_then(|player| Some((player, first.near(self.stores.streams.end(player))?)));
        let mut run = RecordReader::new();
        while let Some(record) = run.next(reader, self.stores.streamed.row_mut(0))? {
            let Some((player, tick)) = place else {
                continue;
            };
            place = Some((player, tick + 1));
            if tick != self.stores.streams.end(player) || tick >= limit {
                continue;
            }
            let commands = record.get(self.stores.log.frames.salt()..);
            let commands = commands.filter(|bytes| bytes.len() <= self.config.max_input);
            let well_formed = commands.and_then(Commands::from_bytes).is_some();
            let genuine = match self.config.mode.uses_commitments() {
                true => matches_commitment(&self.stores.commitments, nonce, player, tick, record),
                false if well_formed => Some(true),
                false => return Err(DecodeError::Invalid),
            };
            match genuine {
                Some(true) if well_formed => self.stores.streams.push(player, record),
                Some(_) => self.foul(player, tick, Foul::FalseReveal),
                // It comes again, after its commitment.
                None => {}
            }
        }
        Ok(())
    }

    /// Logs the frames that follow on from the log. Returns the tick after the last one read.
    fn read_frames(
        &mut self,
        reader: &mut Reader<'_>,
        mut next: Option<Tick>,
    ) -> Result<Option<Tick>, DecodeError> {
        let mut run = FrameReader::new(&mut self.stores.fed);
        while run.next(reader, &mut self.stores.fed)? {
            let Some(tick) = next else { continue };
            next = Some(tick + 1);
            if tick == self.stores.log.end()
                && self.has_room_for_frame()
                && self.verify_fed_frame(tick)?
            {
                self.stores.log.frames.copy_frame(tick, &self.stores.fed);
                self.extend_log();
            }
        }
        Ok(next)
    }
}
